#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "results/compare/internal/wording.h"
#include "results/history/history_changes.h"
#include "results/internal/markdown.h"
#include "support/json.h"
#include "support/table.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr size_t kLongestSubject = 100;  // In bytes.
constexpr size_t kMostUnmeasured = 5;    // That are named for one commit.

bool IsFullHash(const std::string& name) {
  return name.size() >= 40 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string ShortCommit(const std::string& name) {
  return IsFullHash(name) ? name.substr(0, 12) : name;
}

std::string Counted(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

const char* StateWord(ChangeState state) {
  if (state == ChangeState::kOpen) return "open";
  return state == ChangeState::kExpected ? "expected" : "fixed";
}

// "Tile the loop (Ada)", of a measured or an unmeasured commit.
template <typename AnyCommit>
std::string SubjectAndAuthor(const AnyCommit& commit) {
  return absl::StrCat(Shorten(commit.subject, kLongestSubject),
                      commit.author.empty() ? "" : " (" + commit.author + ")");
}

// The printed cells of one change, or of all at one commit that only undo one earlier commit.
struct ChangeRow {
  std::vector<const SeriesChange*> changes;
  std::string name;
  std::string before;
  std::string after;
  std::string size;
  std::string cause;
  std::string note;

  const SeriesChange& change() const { return *changes[0]; }
};

class ChangeWriter {
 public:
  ChangeWriter(const History& history, const HistoryChanges& found, bool in_nanoseconds)
      : history_(history), found_(found), in_nanoseconds_(in_nanoseconds) {}

  const Commit& CommitOf(const Point* point) const { return history_.commits[point->commit]; }
  std::string NameOf(const Point* point) const { return ShortCommit(CommitOf(point).name); }

  std::vector<ChangeRow> Rows() const {
    std::vector<ChangeRow> rows;
    for (const absl::Span<const SeriesChange> group : GroupChanges(found_.changes)) {
      std::map<int, std::vector<const SeriesChange*>> recoveries;
      for (const SeriesChange& change : group) {
        if (change.is_recovery()) {
          recoveries[change.undoes->commit].push_back(&change);
        } else {
          rows.push_back(RowOf(change));
        }
      }
      for (const auto& [commit, changes] : recoveries) {
        if (changes.size() == 1) {
          rows.push_back(RowOf(*changes[0]));
          continue;
        }
        rows.push_back({.changes = changes,
                        .name = Counted(changes.size(), "case") + MetricSuffix(*changes[0]),
                        .note = "undoes " + NameOf(changes[0]->undoes)});
      }
    }
    return rows;
  }

  std::string Describe(const TwoModeSeries& modes) const {
    const ChangeMetric metric = ChangeMetric::kTime;
    return absl::StrCat(Value(metric, modes.low), " and ", Value(metric, modes.high), " (",
                        FormatChange(modes.high / modes.low), ", in ",
                        std::lround(100 * modes.high_share), "% of the runs)");
  }

  std::string Describe(const FlakySeries& flaky) const {
    return absl::StrCat("failed at ", flaky.failures, " of its last ",
                        Counted(flaky.tries, "commit"), ", most recently at ",
                        NameOf(flaky.last_failure));
  }

  // The commits before a measured one that may have made its changes, the latest first.
  std::vector<std::string> Unmeasured(const Commit& commit) const {
    std::vector<std::string> lines;
    for (size_t i = commit.unmeasured.size(); i-- > 0 && lines.size() < kMostUnmeasured;) {
      const UnmeasuredCommit& one = commit.unmeasured[i];
      lines.push_back(absl::StrCat(ShortCommit(one.name), " ", SubjectAndAuthor(one)));
    }
    if (commit.unmeasured_count > std::ssize(lines))
      lines.push_back(absl::StrCat(commit.unmeasured_count - lines.size(), " more"));
    return lines;
  }

  std::string Totals() const {
    const size_t recoveries = std::ranges::count_if(found_.changes, &SeriesChange::is_recovery);
    std::string text = absl::StrCat(
        Counted(found_.changes.size(), found_.only_new ? "new change" : "change"), " in ",
        found_.series_count, " series over ", Counted(history_.commits.size(), "commit"));
    if (recoveries > 0) absl::StrAppend(&text, "; that only undo another: ", recoveries);
    if (!found_.changes.empty()) {
      const bool has_others = std::ranges::any_of(found_.changes, [](const SeriesChange& change) {
        return change.metric > ChangeMetric::kCompileTime;
      });
      absl::StrAppend(&text, has_others ? "; regressions" : "; slowdowns",
                      " that last and are not expected: ",
                      std::ranges::count_if(found_.changes, &SeriesChange::is_open));
    }
    if (const size_t count = std::ranges::count_if(found_.changes, &SeriesChange::unconfirmed))
      absl::StrAppend(&text, "; not confirmed yet: ", count);
    if (!found_.flaky.empty()) absl::StrAppend(&text, "; flaky: ", found_.flaky.size());
    if (!found_.two_modes.empty())
      absl::StrAppend(&text, "; with two modes: ", found_.two_modes.size());
    return text;
  }

  // One line for a chat, or nothing if there is nothing new.
  std::string ChatLine() const {
    if (found_.only_new && found_.size() == 0) return "";
    std::string text = "Gridmark: " + Totals() + ".";
    const auto open = std::ranges::find_if(found_.changes, &SeriesChange::is_open);
    if (open == found_.changes.end()) return text;
    const ChangeRow row = RowOf(*open);
    const std::string about = SubjectAndAuthor(CommitOf(open->first));
    // In a code span nobody is mentioned, but Slack reads its three control characters even there.
    const std::string latest = absl::StrReplaceAll(
        absl::StrCat(Shorten(row.name, kLongestSubject), ": ",
                     row.size.empty() ? row.after : row.size, " at ", NameOf(open->first),
                     about.empty() ? "" : " ", about, "; cause: ", row.cause),
        {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"`", "'"}});
    return absl::StrCat(text, " The latest: ", MarkdownCode(latest, /*in_table=*/false));
  }

 private:
  std::string Value(ChangeMetric metric, double value) const {
    if (metric == ChangeMetric::kRegisters) return absl::StrCat(std::lround(value));
    if (metric == ChangeMetric::kSpills || metric == ChangeMetric::kSize) return FormatBytes(value);
    return in_nanoseconds_ ? FormatNanoseconds(value) : Significant(value, 4);
  }

  static std::string MetricSuffix(const SeriesChange& change) {
    if (change.metric == ChangeMetric::kTime) return "";
    if (change.metric == ChangeMetric::kFailures)
      return change.series->kind == RecordKind::kRun ? "" : " (compilation)";
    return absl::StrCat(" (", absl::StrReplaceAll(ChangeMetricName(change.metric), {{"_", " "}}),
                        ")");
  }

  ChangeRow RowOf(const SeriesChange& change) const {
    ChangeRow row = {.changes = {&change},
                     .name = change.series->name + MetricSuffix(change),
                     .cause = std::string(CauseName(change.cause.kind)),
                     .note = NoteOf(change)};
    const std::string& summary = change.cause.summary;
    if (!summary.empty() && summary != "the code changed")
      absl::StrAppend(&row.cause, ": ", summary);
    if (change.metric == ChangeMetric::kFailures) {
      if (change.previous != change.first)
        row.before = std::string(RecordStatusName(change.previous->status));
      row.after = std::string(RecordStatusName(change.first->status));
      return row;
    }
    row.before = Value(change.metric, change.before);
    row.after = Value(change.metric, change.after);
    if (change.before > 0) row.size = FormatChange(change.ratio());
    return row;
  }

  std::string NoteOf(const SeriesChange& change) const {
    std::vector<std::string> parts;
    if (change.higher_is_better) parts.emplace_back(change.is_worse() ? "slower" : "faster");
    if (change.is_drift()) {
      parts.push_back("drift until " + NameOf(change.last));
    } else if (change.previous->commit + 1 < change.first->commit) {
      parts.push_back("last measured at " + NameOf(change.previous));
    }
    if (change.undoes != nullptr) parts.push_back("undoes " + NameOf(change.undoes));
    if (change.undone_by != nullptr && change.lasting == change.before) {
      parts.push_back((change.recovered ? "recovered at " : "undone at ") +
                      NameOf(change.undone_by));
    } else if (change.undone_by != nullptr) {
      parts.push_back(absl::StrCat(change.before > 0 ? FormatChange(change.lasting_ratio())
                                                     : Value(change.metric, change.lasting),
                                   " lasts"));
    }
    if (change.is_worse() && change.excused && !change.recovered) parts.emplace_back("no alert");
    if (change.unconfirmed) parts.emplace_back("not confirmed yet");
    if (change.state != ChangeState::kOpen || !change.note.empty()) {
      parts.push_back(
          absl::StrCat(StateWord(change.state), change.note.empty() ? "" : ": ", change.note));
    }
    return absl::StrJoin(parts, "; ");
  }

  const History& history_;
  const HistoryChanges& found_;
  bool in_nanoseconds_;
};

// A list of series under a title, or nothing.
template <typename Entry>
std::string SeriesTableText(const ChangeWriter& writer, const char* title,
                            const std::vector<Entry>& entries) {
  Table table({{title}, {""}});
  for (const Entry& entry : entries) table.AddRow({entry.series->name, writer.Describe(entry)});
  return entries.empty() ? "" : table.ToString() + "\n";
}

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

void AddCommitJson(const Commit& commit, Json& json) {
  if (!commit.subject.empty()) json["subject"] = commit.subject;
  if (!commit.author.empty()) json["author"] = commit.author;
  json["unmeasured_count"] = commit.unmeasured_count;
}

Json OneChangeJson(const History& history, const SeriesChange& change) {
  const auto name = [&](const Point* point) { return history.commits[point->commit].name; };
  const bool is_failure = change.metric == ChangeMetric::kFailures;
  Json json = {{"id", change.series->id},
               {"name", change.series->name},
               {"metric", ChangeMetricName(change.metric)},
               {"kind", change.is_drift() ? "drift" : "step"},
               {"commit", name(change.first)},
               {"previous_commit", name(change.previous)},
               {"index", change.first->commit},
               {"worse", change.is_worse()},
               {"recovered", change.recovered},
               {"expected", change.expectation.has_value()},
               {"state", StateWord(change.state)},
               {"alert", change.is_open()},
               {"unconfirmed", change.unconfirmed},
               {"cause", CauseJson(change.cause)}};
  if (is_failure) {
    json["status"] = RecordStatusName(change.first->status);
  } else {
    json.update({{"before", change.before}, {"after", change.after}, {"lasting", change.lasting}});
  }
  if (!is_failure && change.before > 0)
    json.update({{"ratio", change.ratio()}, {"lasting_ratio", change.lasting_ratio()}});
  if (change.is_drift()) json["last_commit"] = name(change.last);
  if (change.undoes != nullptr) json["undoes"] = name(change.undoes);
  if (change.undone_by != nullptr) json["undone_by"] = name(change.undone_by);
  if (change.expectation || !change.note.empty())
    json["note"] = change.expectation.value_or(change.note);
  if (!change.link.empty()) json["link"] = change.link;
  AddCommitJson(history.commits[change.first->commit], json);
  return json;
}

Json GroupJson(const History& history, absl::Span<const SeriesChange> group) {
  const Commit& commit = history.commits[group[0].first->commit];
  Json json = {{"commit", commit.name},
               {"metric", ChangeMetricName(group[0].metric)},
               {"kind", group[0].is_drift() ? "drift" : "step"},
               {"ids", Json::array()},
               {"unmeasured", Json::array()}};
  double logs = 0;
  for (const SeriesChange& change : group) {
    json["ids"].push_back(change.series->id);
    logs += std::log(change.ratio());
  }
  if (std::isfinite(logs)) json["geometric_mean"] = std::exp(logs / group.size());
  AddCommitJson(commit, json);
  for (const UnmeasuredCommit& one : commit.unmeasured) {
    json["unmeasured"].push_back(
        {{"commit", one.name}, {"subject", one.subject}, {"author", one.author}});
  }
  return json;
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

Json ChangesJson(const History& history, const HistoryChanges& found) {
  Json json = {{"series", found.series_count},
               {"commits", history.commits.size()},
               {"warnings", found.warnings},
               {"count", found.size()},
               {"alerts", std::ranges::count_if(found.changes, &SeriesChange::is_open)},
               {"text", ChangeWriter(history, found, /*in_nanoseconds=*/false).ChatLine()}};
  for (const char* key : {"changes", "groups", "failures", "flaky", "two_modes"})
    json[key] = Json::array();
  for (const absl::Span<const SeriesChange> group : GroupChanges(found.changes)) {
    // Failures have a list of their own, since scripts expect a size of each change.
    const bool is_failure = group[0].metric == ChangeMetric::kFailures;
    for (const SeriesChange& change : group)
      json[is_failure ? "failures" : "changes"].push_back(OneChangeJson(history, change));
    if (!is_failure) json["groups"].push_back(GroupJson(history, group));
  }
  for (const FlakySeries& flaky : found.flaky) {
    json["flaky"].push_back({{"id", flaky.series->id},
                             {"name", flaky.series->name},
                             {"failures", flaky.failures},
                             {"tries", flaky.tries},
                             {"last_commit", history.commits[flaky.last_failure->commit].name}});
  }
  for (const TwoModeSeries& modes : found.two_modes) {
    json["two_modes"].push_back({{"id", modes.series->id},
                                 {"name", modes.series->name},
                                 {"low", modes.low},
                                 {"high", modes.high},
                                 {"high_share", modes.high_share},
                                 {"switches", modes.switches}});
  }
  return json;
}

}  // namespace gridmark
