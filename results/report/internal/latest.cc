#include "results/report/internal/latest.h"

#include <algorithm>
#include <cmath>

#include "results/history/baseline.h"
#include "results/history/internal/findings.h"
#include "results/outcome.h"

namespace gridmark {
namespace {

// A step is found as lasting once it has this many values. Until then, each of them is judged as
// `compare` would have judged it: the last alone is no worse than the one before, with its code.
constexpr size_t kFreshPoints = 4;

// One timed point of a series, to be judged against those before it.
struct Candidate {
  const SeriesState* state = nullptr;
  std::vector<const Point*> points;  // All that are timed as it was.
  size_t index = 0;
};

// The records of one call of Compare.
struct RecordPairs {
  std::vector<Record> base;
  std::vector<Record> next;
  std::map<std::pair<RecordKind, std::string>, Candidate> candidates;

  void Add(Record before, Record after, const Point& point) {
    // The commit's time is the median of its records'.
    if (const std::optional<TimeSummary> time = TimeOf(after); time && point.value > 0) {
      for (double& sample : after.samples_ns) sample *= point.value / time->median;
    }
    base.push_back(std::move(before));
    next.push_back(std::move(after));
  }
};

// Adds the series' point that has `later` timed ones after it. With none, the latest may also fail.
absl::Status AddCandidate(const HistoryDb& db, const SeriesState& state, size_t later,
                          RecordPairs& pairs) {
  if (later == 0 && state.previous) pairs.Add(*state.previous, state.record, *state.latest);
  std::vector<const Point*> points = TimedPoints(*state.series, state.latest->setup);
  if (state.retired || IsFailure(state.latest->status) || points.size() < later + 2)
    return absl::OkStatus();
  const size_t index = points.size() - 1 - later;
  if (later > 0) {
    GM_ASSIGN_OR_RETURN(Record before, db.RecordOf(*points[index - 1]));
    GM_ASSIGN_OR_RETURN(Record after, db.RecordOf(*points[index]));
    pairs.Add(std::move(before), std::move(after), *points[index]);
  }
  pairs.candidates[{state.series->kind, state.series->id}] = {&state, std::move(points), index};
  return absl::OkStatus();
}

Cause CauseOfFreshStep(const History& history, const Point& before, const Point& after) {
  const bool code_is_known = before.code != 0 && after.code != 0;
  const bool code_changed = code_is_known && before.code != after.code;
  if (before.driver != 0 && after.driver != 0 && before.driver != after.driver) {
    Cause driver = DriverCause(history, before, after);
    if (code_is_known && !code_changed) return driver;
    return {.summary = (code_changed ? "the code changed, and " : "") + driver.summary};
  }
  if (code_changed) return CodeCause();
  return {};
}

// As in `history changes`, a series' own mark has the last word.
void ApplyMark(const History& history, SeriesChange& change) {
  for (const std::string& id : {std::string(), change.series->id}) {
    for (const Expectation& mark : history.expectations) {
      if (mark.id != id) continue;
      for (int commit = change.previous->commit + 1; commit <= change.first->commit; ++commit) {
        if (history.commits[commit].name != mark.commit) continue;
        change.state = mark.state;
        change.note = mark.note;
        change.link = mark.link;
      }
    }
  }
}

// Adds the change that was found at a candidate, unless it is over or is listed already.
void AddFresh(const Candidate& candidate, double ratio, Analysis& analysis) {
  const SeriesState& state = *candidate.state;
  const std::vector<const Point*>& points = candidate.points;
  const bool is_run = state.series->kind == RecordKind::kRun;
  const double after = state.LevelOf(*points[candidate.index]);
  const auto has_moved = [&](const Point* point) {
    return (state.LevelOf(*point) > after / std::sqrt(ratio)) == (ratio > 1);
  };
  if (!std::all_of(points.begin() + candidate.index, points.end(), has_moved)) return;
  size_t first = candidate.index;
  while (first > 1 && has_moved(points[first - 1])) --first;
  // Noise may move a point just before the step, but then nothing else differs there.
  const auto is_as_before = [&](size_t i) {
    return points[i]->code != 0 && points[i]->code == points[i - 1]->code &&
           points[i]->driver == points[i - 1]->driver;
  };
  while (is_run && first < candidate.index && is_as_before(first)) ++first;
  // A compile time has no verdict against a window, and a speed-up may only be the end of a few
  // slow commits. So these must pass all of the times before them.
  const auto window = points.begin() + first - std::min(first, kDefaultWindow);
  if ((!is_run || ratio < 1) && std::any_of(window, points.begin() + first, has_moved)) return;

  const auto covers = [&](const SeriesChange& known) {
    return known.series == state.series && known.is_worse() == (ratio > 1) &&
           known.last->commit >= points[first]->commit;
  };
  if (std::ranges::any_of(analysis.fresh, covers) ||
      std::ranges::any_of(state.changes, [&](const SeriesChange* one) { return covers(*one); })) {
    return;
  }
  SeriesChange& change = analysis.fresh.emplace_back();
  change.series = state.series;
  change.previous = points[first - 1];
  change.first = change.last = points[first];
  change.before = after / ratio;
  change.after = change.lasting = after;
  change.metric = is_run ? ChangeMetric::kTime : ChangeMetric::kCompileTime;
  if (is_run) change.cause = CauseOfFreshStep(analysis.history, *change.previous, *change.first);
  for (const SeriesChange* earlier : state.changes) {
    const bool is_back = ratio < 1 && after > earlier->before * (1 - kDefaultMinStep);
    if (is_back && earlier->is_worse() && !earlier->recovered) change.undoes = earlier->first;
  }
  ApplyMark(analysis.history, change);
}

void AddFindings(const Comparison& comparison, const RecordPairs& pairs, Analysis& analysis) {
  const auto add = [&](RecordKind kind, const std::string& id, double ratio) {
    const auto candidate = pairs.candidates.find({kind, id});
    if (candidate != pairs.candidates.end()) AddFresh(candidate->second, ratio, analysis);
  };
  for (const CaseComparison& result : comparison.cases) {
    const bool moved =
        result.verdict == Verdict::kRegressed || result.verdict == Verdict::kImproved;
    if (result.kind == RecordKind::kRun && moved && result.ratio)
      add(RecordKind::kRun, result.id, result.ratio->value);
  }
  for (const CompilationComparison& result : comparison.compilations) {
    for (const Difference& difference : result.differences) {
      if (difference.metric == "compile_time_ns" && difference.after > difference.before)
        add(RecordKind::kCompile, result.id, difference.after / difference.before);
    }
  }
}

}  // namespace

absl::Status JudgeLatest(const HistoryDb& db, const ReportOptions& options, Analysis& analysis) {
  for (size_t later = kFreshPoints; later-- > 0;) {
    RecordPairs pairs;
    for (const auto& [id, compilation] : analysis.compilations)
      GM_RETURN_IF_ERROR(AddCandidate(db, compilation, later, pairs));
    for (const SeriesState& run : analysis.runs)
      GM_RETURN_IF_ERROR(AddCandidate(db, run, later, pairs));
    if (pairs.next.empty()) continue;
    GM_ASSIGN_OR_RETURN(const Comparison comparison,
                        Compare(pairs.base, pairs.next,
                                {.min_effect = options.min_effect,
                                 .force = true,
                                 .history = WindowsFor(analysis.history, pairs.next),
                                 .window_is_base = true}));
    AddFindings(comparison, pairs, analysis);
    if (later > 0) continue;
    for (const CaseComparison& result : comparison.cases) {
      if (result.kind == RecordKind::kRun) analysis.verdicts[result.id] = result;
    }
    for (const CompilationComparison& result : comparison.compilations)
      analysis.compile_changes[result.id] = result;
  }
  return absl::OkStatus();
}

}  // namespace gridmark
