#include "results/report/analysis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "absl/strings/match.h"
#include "results/compare/internal/differences.h"
#include "results/compare/internal/driver_code.h"
#include "results/compare/internal/wording.h"
#include "results/compare/internal/workloads.h"
#include "results/history/baseline.h"
#include "results/history/internal/findings.h"
#include "results/report/internal/explanations.h"
#include "results/report/internal/latest.h"

namespace gridmark {
namespace {

constexpr int64_t kRetiredAfterMicroseconds = int64_t{30} * 24 * 3600 * 1'000'000;
// An explanation reads four records, so only this many of the newest changes get one, and all that
// are open.
constexpr size_t kMostExplained = 2000;

// Notes where the weights change between two points, whose own are given. Reading every record
// would take minutes for a long history, so it halves the range, and stops where the ends agree.
absl::Status FindWeightChanges(const HistoryDb& db, const Point* first, const CaseWeights& before,
                               const Point* last, const CaseWeights& after, int forced_halvings,
                               std::map<int, CaseWeights>& weights) {
  if (before == after && forced_halvings <= 0) return absl::OkStatus();
  if (last - first <= 1) {
    if (before != after) weights[last->commit] = after;
    return absl::OkStatus();
  }
  const Point* middle = first + (last - first) / 2;
  GM_ASSIGN_OR_RETURN(const Record record, db.RecordOf(*middle));
  const CaseWeights between = WeightsInTags(record.tags);
  GM_RETURN_IF_ERROR(
      FindWeightChanges(db, first, before, middle, between, forced_halvings - 1, weights));
  return FindWeightChanges(db, middle, between, last, after, forced_halvings - 1, weights);
}

// Gives a run the tags of its very last record, which may be a skip, and its weights over time.
absl::Status FollowTags(const HistoryDb& db, SeriesState& run) {
  // So that a weight which changed and changed back is seen, if it held for an eighth of the time.
  constexpr int kForcedHalvings = 3;
  const std::vector<Point>& points = run.series->points;
  if (run.latest != &points.back()) {
    GM_ASSIGN_OR_RETURN(Record last, db.RecordOf(points.back()));
    run.record.tags = std::move(last.tags);
  }
  GM_ASSIGN_OR_RETURN(const Record first, db.RecordOf(points.front()));
  const CaseWeights before = WeightsInTags(first.tags);
  const CaseWeights after = WeightsInTags(run.record.tags);
  run.record.tags = SelectableTags(std::move(run.record.tags));
  if (before.empty() && after.empty()) return absl::OkStatus();
  run.weights[points.front().commit] = before;
  return FindWeightChanges(db, &points.front(), before, &points.back(), after, kForcedHalvings,
                           run.weights);
}

absl::StatusOr<SeriesState> StateOf(const HistoryDb& db, const History& history,
                                    const Series& series) {
  SeriesState state = {.series = &series, .latest = LastTried(series, INT32_MAX)};
  if (state.latest == nullptr) state.latest = &series.points.back();
  GM_ASSIGN_OR_RETURN(state.record, db.RecordOf(*state.latest));
  const int setup = state.latest->value > 0 ? state.latest->setup : -1;
  if (const Point* previous = LastTried(series, state.latest->commit, setup)) {
    GM_ASSIGN_OR_RETURN(state.previous, db.RecordOf(*previous));
  }
  if (series.kind == RecordKind::kRun) GM_RETURN_IF_ERROR(FollowTags(db, state));
  state.retired = history.commits.back().time - history.commits[series.points.back().commit].time >
                  kRetiredAfterMicroseconds;
  for (const Point& point : series.points) {
    if (series.kind == RecordKind::kRun && point.value > 0 && !state.cards.contains(point.setup))
      state.cards[point.setup] = FindCardOffsets(series, point.setup);
  }
  return state;
}

// The statistics of the last compilation up to a commit, if that passed.
absl::StatusOr<std::optional<CompileStatistics>> CompiledAt(const HistoryDb& db,
                                                            const Analysis& analysis,
                                                            const std::string& id, int commit) {
  const auto compilation = analysis.compilations.find(id);
  if (compilation == analysis.compilations.end()) return std::nullopt;
  const Point* point = LastTried(*compilation->second.series, commit + 1);
  if (point == nullptr) return std::nullopt;
  GM_ASSIGN_OR_RETURN(const Record record, db.RecordOf(*point));
  return record.compile;
}

// The last point that is as the one before the change, but on the card of the one after it. Null if
// there is none.
const Point* BeforeOnSameCard(const SeriesChange& change) {
  const Point& previous = *change.previous;
  if (previous.card == change.last->card) return &previous;
  const std::vector<const Point*> points =
      TimedPoints(*change.series, previous.setup, previous.commit);
  for (const Point* point : std::views::reverse(points)) {
    if (point->code != previous.code || point->driver != previous.driver) break;
    if (point->card == change.last->card) return point;
  }
  return nullptr;
}

// What differs in the kernel that moved most, between the records on the two sides of the change.
absl::StatusOr<std::string> KernelThatMoved(const HistoryDb& db, const Analysis& analysis,
                                            const SeriesChange& change) {
  const Point* alike = BeforeOnSameCard(change);
  GM_ASSIGN_OR_RETURN(const Record base, db.RecordOf(alike != nullptr ? *alike : *change.previous));
  GM_ASSIGN_OR_RETURN(const Record next, db.RecordOf(*change.last));
  std::vector<Difference> differences;
  if (change.metric != ChangeMetric::kTime) {
    if (!base.compile || !next.compile || next.compile->kernels.size() < 2) return "";
    differences = CompileDifferences(*base.compile, *next.compile);
    const char* metric = change.metric == ChangeMetric::kSpills ? "spill_bytes" : "registers";
    std::erase_if(differences, [&](const Difference& one) { return one.metric != metric; });
    return differences.empty() ? "" : DescribeDifferences(differences);
  }
  if (alike != nullptr)
    differences = KernelTimeDifferences({.repeats = {&base}}, {.repeats = {&next}});
  const std::string kernel = MovedKernel(differences, change.is_worse());
  if (differences.size() == 1) differences.clear();  // Its time is the case's.
  GM_ASSIGN_OR_RETURN(const auto before,
                      CompiledAt(db, analysis, base.generation_id, change.previous->commit));
  GM_ASSIGN_OR_RETURN(const auto after,
                      CompiledAt(db, analysis, next.generation_id, change.last->commit));
  if (before && after)
    std::ranges::copy(CompileDifferences(*before, *after), std::back_inserter(differences));
  DropFiguresOfUntimedCode(&base, &next, differences);
  if (!kernel.empty())
    std::erase_if(differences, [&](const Difference& one) { return one.kernel != kernel; });
  return differences.empty() ? "" : DescribeDifferences(differences);
}

absl::Status ExplainChanges(const HistoryDb& db, Analysis& analysis) {
  constexpr std::array kOfKernels = {ChangeMetric::kTime, ChangeMetric::kRegisters,
                                     ChangeMetric::kSpills};
  for (const std::vector<SeriesChange>* changes : {&analysis.fresh, &analysis.found.changes}) {
    for (const SeriesChange& change : *changes) {
      if (std::ranges::count(kOfKernels, change.metric) == 0) continue;
      if (!change.is_open() && analysis.causes.size() >= kMostExplained) continue;
      GM_ASSIGN_OR_RETURN(analysis.causes[&change], KernelThatMoved(db, analysis, change));
    }
  }
  return absl::OkStatus();
}

// `min_step` is meant for run times, so each figure of a compilation keeps its own.
HistoryChanges ChangesOfEveryMetric(const HistoryDb& db, const History& history,
                                    const MinEffectOf& min_step) {
  HistoryChanges found =
      FindChanges(history, {.metrics = {ChangeMetric::kTime, ChangeMetric::kFailures},
                            .min_step = min_step,
                            .record_of = [&](const Point& point) { return db.RecordOf(point); }});
  const HistoryChanges compiled =
      FindChanges(history, {.metrics = {ChangeMetric::kCompileTime, ChangeMetric::kRegisters,
                                        ChangeMetric::kSpills, ChangeMetric::kSize}});
  std::vector<SeriesChange> changes;
  std::ranges::merge(found.changes, compiled.changes, std::back_inserter(changes),
                     [](const SeriesChange& a, const SeriesChange& b) {
                       return a.first->commit > b.first->commit;
                     });
  found.changes = std::move(changes);
  return found;
}

void AttachFindings(Analysis& analysis) {
  std::map<const Series*, SeriesState*> states;
  for (SeriesState& run : analysis.runs) states[run.series] = &run;
  for (auto& [id, compilation] : analysis.compilations) states[compilation.series] = &compilation;
  const HistoryChanges& found = analysis.found;
  for (const SeriesChange& change : std::views::reverse(found.changes)) {
    SeriesState& state = *states.at(change.series);
    if (IsTimeMetric(change.metric)) state.changes.push_back(&change);
    if (change.metric == ChangeMetric::kFailures)
      state.failure = change.is_worse() && !change.recovered ? &change : nullptr;
  }
  for (const FlakySeries& flaky : found.flaky) states.at(flaky.series)->flaky = &flaky;
  for (const TwoModeSeries& modes : found.two_modes) states.at(modes.series)->modes = &modes;
}

void SplitRunNames(Analysis& analysis) {
  std::map<std::pair<std::string, std::string>, std::string> compilers;  // By target and config.
  for (SeriesState& run : analysis.runs) {
    const auto compilation = analysis.compilations.find(run.record.generation_id);
    const bool is_compiled = compilation != analysis.compilations.end();
    run.parts = SplitRun(run.record, is_compiled ? compilation->second.series->name : "");
    const RunParts& parts = run.parts;
    if (!parts.target.empty() && !parts.compiler.empty() &&
        !absl::StrContains(run.record.name, " by " + parts.compiler)) {
      compilers[{parts.target, parts.config}] = parts.compiler;
    }
  }
  // A case that failed early names no compiler. It must not drop out of its compiler's group.
  for (SeriesState& run : analysis.runs) {
    if (run.parts.compiler.empty())
      run.parts.compiler = compilers[{run.parts.target, run.parts.config}];
  }
}

}  // namespace

const CardOffset* SeriesState::CardOf(const Point& point) const {
  const auto offsets = cards.find(point.setup);
  return offsets == cards.end() ? nullptr : offsets->second.Find(point.card);
}

double SeriesState::LevelOf(const Point& point) const {
  const CardOffset* card = CardOf(point);
  return card == nullptr ? point.value : point.value / std::exp(card->log_ratio);
}

std::vector<double> SeriesState::LevelsOf(absl::Span<const Point* const> points) const {
  std::vector<double> levels(points.size());
  std::ranges::transform(points, levels.begin(),
                         [&](const Point* point) { return LevelOf(*point); });
  return levels;
}

absl::Status Analyze(const HistoryDb& db, const ReportOptions& options, Analysis& analysis,
                     std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(const MinEffectOf min_step, CompileMinEffect(options.min_step));
  GM_ASSIGN_OR_RETURN(analysis.history, db.Load(options.repository, warnings));
  if (analysis.history.series.empty()) return absl::OkStatus();
  analysis.found = ChangesOfEveryMetric(db, analysis.history, min_step);
  warnings.insert(warnings.end(), analysis.found.warnings.begin(), analysis.found.warnings.end());
  for (const Series& series : analysis.history.series) {
    GM_ASSIGN_OR_RETURN(SeriesState state, StateOf(db, analysis.history, series));
    (series.kind == RecordKind::kRun ? analysis.runs.emplace_back()
                                     : analysis.compilations[series.id]) = std::move(state);
  }
  AttachFindings(analysis);
  SplitRunNames(analysis);
  GM_RETURN_IF_ERROR(JudgeLatest(db, options, analysis));
  GM_RETURN_IF_ERROR(PlaceExplanations(db, options.causes, analysis, warnings));
  return ExplainChanges(db, analysis);
}

}  // namespace gridmark
