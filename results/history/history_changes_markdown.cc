#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "results/history/history_changes.h"
#include "results/history/internal/change_writer.h"
#include "results/markdown.h"

namespace gridmark {
namespace {

// GitHub links a bare hash to its commit.
std::string MarkdownCommit(const Commit& commit) {
  return IsFullHash(commit.name) ? ShortCommit(commit.name) : MarkdownCode(commit.name);
}

std::string MarkdownLink(const std::string& link) {
  static const RE2 plain(R"(https?://[\w./?=&#%+:~,-]{1,300})");
  return RE2::FullMatch(link, plain) ? "<" + link + ">" : MarkdownCode(link);
}

// Adds the rows that fit, and the changes that they stand for to `shown`.
void AppendChangeRows(const ChangeWriter& writer, const std::vector<ChangeRow>& rows, bool is_open,
                      size_t limit, std::string& text, std::set<const SeriesChange*>& shown) {
  MarkdownSection section = {.title = is_open ? "Open" : "Other changes",
                             .header =
                                 "| Commit | Case | Before | After | Change | Cause | Note |\n"
                                 "|---|---|--:|--:|--:|---|---|\n"};
  std::vector<const ChangeRow*> taken;
  for (const ChangeRow& row : rows) {
    if (row.change().is_open() != is_open) continue;
    const Commit& commit = writer.CommitOf(row.change().first);
    const bool is_first =
        taken.empty() || &writer.CommitOf(taken.back()->change().first) != &commit;
    const std::vector<std::string> cells = {
        is_first ? MarkdownCommit(commit) + " " + MarkdownCode(SubjectAndAuthor(commit)) : "",
        MarkdownCode(row.name),
        row.before,
        row.after,
        row.size,
        MarkdownCode(row.cause),
        MarkdownCode(row.note) + " " + MarkdownLink(row.change().link)};
    section.rows.push_back(absl::StrCat("| ", absl::StrJoin(cells, " | "), " |\n"));
    taken.push_back(&row);
  }
  taken.resize(AppendSection(section, limit, text));
  for (const ChangeRow* row : taken) shown.insert(row->changes.begin(), row->changes.end());
}

// Adds the entries that fit, and removes the others.
template <typename Entry>
void AppendSeriesRows(const ChangeWriter& writer, const char* title, size_t limit,
                      std::string& text, std::vector<Entry>& entries) {
  MarkdownSection section = {.title = title, .folded = true, .header = "| Case | |\n|---|---|\n"};
  for (const Entry& entry : entries) {
    section.rows.push_back(absl::StrCat("| ", MarkdownCode(entry.series->name), " | ",
                                        MarkdownCode(writer.Describe(entry)), " |\n"));
  }
  entries.resize(AppendSection(section, limit, text));
}

}  // namespace

std::string ChangesMarkdown(const History& history, HistoryChanges& found, bool in_nanoseconds,
                            size_t max_bytes) {
  if (found.only_new && found.size() == 0) return "";
  constexpr size_t kRoomForTitles = 1000;
  const size_t limit = max_bytes - std::min(max_bytes, kRoomForTitles);
  const ChangeWriter writer(history, found, in_nanoseconds);
  std::string text =
      absl::StrCat("<!-- gridmark history changes -->\n## Gridmark: ", writer.Totals(), "\n");
  const std::vector<ChangeRow> rows = writer.Rows();
  std::set<const SeriesChange*> shown;
  // A tenth is kept for the sections below.
  for (const bool is_open : {true, false})
    AppendChangeRows(writer, rows, is_open, limit - limit / 10, text, shown);

  MarkdownSection unmeasured = {.title = "Commits that were not measured",
                                .header = "| Shows at | May come from |\n|---|---|\n"};
  std::vector<SeriesChange> kept;
  for (const SeriesChange* change : shown) {
    const Commit& commit = writer.CommitOf(change->first);
    if (kept.empty() || kept.back().first->commit != change->first->commit) {
      for (const std::string& line : writer.Unmeasured(commit)) {
        unmeasured.rows.push_back(
            absl::StrCat("| ", MarkdownCommit(commit), " | ", MarkdownCode(line), " |\n"));
      }
    }
    kept.push_back(*change);
  }
  AppendSection(unmeasured, limit, text);
  AppendSeriesRows(writer, "Flaky cases", limit, text, found.flaky);
  AppendSeriesRows(writer, "Cases with two modes", limit, text, found.two_modes);
  found.changes = std::move(kept);
  return text;
}

}  // namespace gridmark
