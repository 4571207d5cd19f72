#include "results/history/internal/change_writer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "results/history/internal/findings.h"
#include "results/markdown.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr size_t kMostUnmeasured = 5;  // That are named for one commit.

std::string Counted(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

bool IsFullHash(const std::string& name) {
  return name.size() >= 40 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string ShortCommit(const std::string& name) {
  return IsFullHash(name) ? name.substr(0, 12) : name;
}

const char* StateWord(ChangeState state) {
  if (state == ChangeState::kOpen) return "open";
  return state == ChangeState::kExpected ? "expected" : "fixed";
}

std::vector<ChangeRow> ChangeWriter::Rows() const {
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

std::string ChangeWriter::Describe(const TwoModeSeries& modes) const {
  const ChangeMetric metric = ChangeMetric::kTime;
  return absl::StrCat(Value(*modes.series, metric, modes.low), " and ",
                      Value(*modes.series, metric, modes.high), " (",
                      FormatChange(modes.high / modes.low), ", in ",
                      std::lround(100 * modes.high_share), "% of the runs)");
}

std::string ChangeWriter::Describe(const FlakySeries& flaky) const {
  return absl::StrCat("failed at ", flaky.failures, " of its last ", Counted(flaky.tries, "commit"),
                      ", most recently at ", NameOf(flaky.last_failure));
}

std::vector<std::string> ChangeWriter::Unmeasured(const Commit& commit) const {
  std::vector<std::string> lines;
  for (size_t i = commit.unmeasured.size(); i-- > 0 && lines.size() < kMostUnmeasured;) {
    const UnmeasuredCommit& one = commit.unmeasured[i];
    lines.push_back(absl::StrCat(ShortCommit(one.name), " ", SubjectAndAuthor(one)));
  }
  if (commit.unmeasured_count > std::ssize(lines))
    lines.push_back(absl::StrCat(commit.unmeasured_count - lines.size(), " more"));
  return lines;
}

std::string ChangeWriter::Totals() const {
  const size_t recoveries = std::ranges::count_if(found_.changes, &SeriesChange::is_recovery);
  std::string text = absl::StrCat(
      Counted(found_.changes.size(), found_.only_new ? "new change" : "change"), " in ",
      found_.series_count, " series over ", Counted(history_.commits.size(), "commit"));
  if (recoveries > 0) absl::StrAppend(&text, "; that only undo another: ", recoveries);
  if (!found_.changes.empty()) {
    const bool has_others = std::ranges::any_of(
        found_.changes, [](const SeriesChange& change) { return !IsTimeMetric(change.metric); });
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

std::string ChangeWriter::ChatLine() const {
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

std::string ChangeWriter::Value(const Series& series, ChangeMetric metric, double value) const {
  if (metric == ChangeMetric::kRegisters) return absl::StrCat(std::lround(value));
  if (metric == ChangeMetric::kSpills || metric == ChangeMetric::kSize) return FormatBytes(value);
  return in_nanoseconds_ || found_.times.contains(series.id) ? FormatNanoseconds(value)
                                                             : Significant(value, 4);
}

std::string ChangeWriter::MetricSuffix(const SeriesChange& change) {
  if (change.metric == ChangeMetric::kTime) return "";
  if (change.metric == ChangeMetric::kFailures)
    return change.series->kind == RecordKind::kRun ? "" : " (compilation)";
  return absl::StrCat(" (", absl::StrReplaceAll(ChangeMetricName(change.metric), {{"_", " "}}),
                      ")");
}

ChangeRow ChangeWriter::RowOf(const SeriesChange& change) const {
  ChangeRow row = {.changes = {&change},
                   .name = change.series->name + MetricSuffix(change),
                   .cause = std::string(CauseName(change.cause.kind)),
                   .note = NoteOf(change)};
  const std::string& summary = change.cause.summary;
  if (!summary.empty() && summary != CodeCause().summary)
    absl::StrAppend(&row.cause, ": ", summary);
  if (change.metric == ChangeMetric::kFailures) {
    if (change.previous != change.first)
      row.before = std::string(RecordStatusName(change.previous->status));
    row.after = std::string(RecordStatusName(change.first->status));
    return row;
  }
  row.before = Value(*change.series, change.metric, change.before);
  row.after = Value(*change.series, change.metric, change.after);
  if (change.before > 0) row.size = FormatChange(change.ratio());
  return row;
}

std::string ChangeWriter::NoteOf(const SeriesChange& change) const {
  std::vector<std::string> parts;
  if (change.higher_is_better) parts.emplace_back(change.is_worse() ? "slower" : "faster");
  if (change.is_drift()) {
    parts.push_back("drift until " + NameOf(change.last));
  } else if (change.previous->commit + 1 < change.first->commit) {
    parts.push_back("last measured at " + NameOf(change.previous));
  }
  if (change.undoes != nullptr) parts.push_back("undoes " + NameOf(change.undoes));
  if (change.undone_by != nullptr && change.lasting == change.before) {
    parts.push_back((change.recovered ? "recovered at " : "undone at ") + NameOf(change.undone_by));
  } else if (change.undone_by != nullptr) {
    parts.push_back(absl::StrCat(change.before > 0
                                     ? FormatChange(change.lasting_ratio())
                                     : Value(*change.series, change.metric, change.lasting),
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

}  // namespace gridmark
