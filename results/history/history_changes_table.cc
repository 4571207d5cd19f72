#include <utility>

#include "results/history/history_changes.h"
#include "results/history/internal/change_writer.h"
#include "support/table.h"

namespace gridmark {
namespace {

// A list of series under a title, or nothing.
template <typename Entry>
std::string SeriesTableText(const ChangeWriter& writer, const char* title,
                            const std::vector<Entry>& entries) {
  Table table({{title}, {""}});
  for (const Entry& entry : entries) table.AddRow({entry.series->name, writer.Describe(entry)});
  return entries.empty() ? "" : table.ToString() + "\n";
}

}  // namespace

std::string ChangesTable(const History& history, const HistoryChanges& found, bool in_nanoseconds) {
  if (found.only_new && found.size() == 0) return "";
  constexpr auto kRight = Table::Align::kRight;
  const ChangeWriter writer(history, found, in_nanoseconds);
  Table table({{"commit"},
               {"case"},
               {"before", kRight},
               {"after", kRight},
               {"change", kRight},
               {"cause"},
               {"note"}});
  Table commits({{"commit"}, {"subject and author"}});
  bool knows_commits = false;
  const Commit* last = nullptr;
  for (const ChangeRow& row : writer.Rows()) {
    const Commit& commit = writer.CommitOf(row.change().first);
    const std::string& link = row.change().link;
    table.AddRow({&commit == last ? "" : ShortCommit(commit.name), row.name, row.before, row.after,
                  row.size, row.cause,
                  absl::StrCat(row.note, row.note.empty() || link.empty() ? "" : "; ", link)});
    if (std::exchange(last, &commit) == &commit) continue;
    knows_commits |=
        !commit.subject.empty() || !commit.author.empty() || commit.unmeasured_count > 0;
    commits.AddRow({ShortCommit(commit.name), SubjectAndAuthor(commit)});
    for (const std::string& line : writer.Unmeasured(commit))
      commits.AddRow({"", "or, not measured: " + line});
  }
  return absl::StrCat(last == nullptr ? "" : table.ToString() + "\n",
                      knows_commits ? commits.ToString() + "\n" : "",
                      SeriesTableText(writer, "flaky", found.flaky),
                      SeriesTableText(writer, "two modes", found.two_modes), writer.Totals(), "\n");
}

}  // namespace gridmark
