#include "results/compare/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "definitions/json_fields.h"
#include "results/compare/internal/causes.h"
#include "results/compare/internal/differences.h"
#include "results/compare/internal/driver_code.h"
#include "results/compare/internal/gate.h"
#include "results/compare/internal/judge.h"
#include "results/compare/internal/pairs.h"
#include "results/compare/internal/programs.h"
#include "results/compare/internal/workloads.h"
#include "results/compare/min_effect.h"

namespace gridmark {
namespace {

constexpr std::array kCauseNames = {"unknown",      "code",          "environment",  "schedule",
                                    "launch",       "fusion",        "spills",       "occupancy",
                                    "matrix_units", "memory_access", "instructions", "stalls"};

constexpr double kMinCompileTimeEffect = 0.25;
constexpr double kMinCompileTimeChangeNs = 50e6;

CaseComparison NewCase(const OutcomePair& pair, const SeriesWindow* window = nullptr) {
  const Record& record = pair.newest();
  CaseComparison result = {
      .kind = record.kind, .id = record.id, .name = record.name, .device = record.device.name};
  JudgeUntimed(pair, window, result);
  result.cause = result.flaky ? Cause{.summary = "it fails now and then"}
                              : CauseWithoutRatio(pair, result.verdict);
  if (pair.matched()) {
    result.binary_changed = BinaryChanged(*pair.base.record, *pair.next.record);
    result.only_launch_changed = OnlyLaunchChanged(*pair.base.record, *pair.next.record);
  }
  if (!pair.base.repeats.empty()) result.base_ns = TimeOf(*pair.base.repeats.back())->median;
  if (!pair.next.repeats.empty()) result.new_ns = TimeOf(*pair.next.repeats.back())->median;
  return result;
}

std::vector<TimeSummary> TimesOf(const Outcome& outcome) {
  std::vector<TimeSummary> times;
  times.reserve(outcome.repeats.size());
  for (const Record* record : outcome.repeats) times.push_back(*TimeOf(*record));
  return times;
}

std::vector<PairedChange> RoundsOf(const OutcomePair& pair) {
  std::vector<PairedChange> rounds;
  for (const Record* next : pair.next.repeats) {
    if (next->round_id.empty() || next->samples_ns.empty()) continue;
    const auto base = std::ranges::find(pair.base.repeats, next->round_id, &Record::round_id);
    if (base != pair.base.repeats.end() && (*base)->samples_ns.size() == next->samples_ns.size())
      rounds.push_back(ChangeOfPairs((*base)->samples_ns, next->samples_ns));
  }
  return rounds;
}

const SeriesWindow* WindowFor(const OutcomePair& pair, const CompareOptions& options) {
  const auto window = options.history.find(pair.newest().id);
  return window == options.history.end() ? nullptr : &window->second;
}

bool CanBeTimed(const OutcomePair& pair, const CompareOptions& options) {
  return pair.timed() && (options.force || MixedMethods(pair).empty());
}

TimedPair TimedPairOf(const OutcomePair& pair, double min_effect, const CompareOptions& options) {
  const Record& record = pair.newest();
  const SeriesWindow* window = WindowFor(pair, options);
  std::vector<PairedChange> rounds = RoundsOf(pair);
  if (window != nullptr && (window->times_ns.empty() || !rounds.empty())) window = nullptr;
  const bool on_purpose = IsMixedOnPurpose(pair, options);
  const std::optional<bool> same_code = RanTheSameCode(pair);
  const bool across_cards =
      !on_purpose && CardChanged(pair) && (window == nullptr || !window->knows_card);
  // Across cards, nothing tells a driver's share from the card's.
  const bool tests_driver = DriverChanged(pair) && !across_cards;
  TimedPair timed = {.group = record.device.name,
                     .base = TimesOf(pair.base),
                     .next = TimesOf(pair.next),
                     .window = window,
                     .min_effect = min_effect,
                     .is_control = same_code == true && !tests_driver && !on_purpose,
                     .code_changed = same_code == false || on_purpose,
                     .across_cards = across_cards,
                     .timed_by_host = record.timing && record.timing->method != "cupti" &&
                                      record.timing->method != "events",
                     .rounds = std::move(rounds)};
  if (IsTraced(pair)) AdaptToTrace(pair, timed);
  return timed;
}

void Apply(const Judgement& judgement, const OutcomePair& pair, CaseComparison& result) {
  result.verdict = judgement.verdict;
  result.note = judgement.note;
  result.base_ns = judgement.base_ns;
  result.new_ns = judgement.new_ns;
  result.ratio = judgement.ratio;
  result.differences = KernelTimeDifferences(pair.base, pair.next);
}

std::vector<CompilationComparison> CompareCompilations(const std::vector<OutcomePair>& pairs,
                                                       const CompareOptions& options) {
  std::vector<CompilationComparison> results;
  std::vector<TimedPair> timed;
  std::vector<size_t> places;
  for (const OutcomePair& pair : pairs) {
    if (!pair.matched() || !pair.base.record->compile || !pair.next.record->compile) continue;
    const Record& base = *pair.base.record;
    const Record& next = *pair.next.record;
    if (const double a = CompileTimeOf(base), b = CompileTimeOf(next); a > 0 && b > 0) {
      places.push_back(results.size());
      timed.push_back(
          {.base = {{a, a, a}},
           .next = {{b, b, b}},
           .min_effect = std::min(kMinCompileTimeEffect, options.compile_limit.value_or(1))});
    }
    results.push_back(
        {next.id, next.name, BinaryChanged(base, next), CompileDifferences(base, next)});
  }
  const std::vector<Judgement> judgements = Judge(timed, {});
  for (size_t i = 0; i < timed.size(); ++i) {
    const Difference time = {"compile_time_ns", "", timed[i].base[0].median,
                             timed[i].next[0].median};
    if (HasMoved(judgements[i].verdict) &&
        std::abs(time.after - time.before) >= kMinCompileTimeChangeNs) {
      std::vector<Difference>& differences = results[places[i]].differences;
      differences.insert(differences.begin(), time);
    }
  }
  return results;
}

bool IsPastLimit(const Difference& difference, double limit) {
  if (difference.metric == "spill_bytes") return difference.after > difference.before;
  // More shared memory is a choice of schedule, and a count of zero is an unknown one.
  return difference.metric != "shared_bytes" && difference.before > 0 &&
         difference.after > difference.before * (1 + limit);
}

// Adds the runs, and returns the generations of those that failed.
std::set<std::string> AddRuns(const std::vector<OutcomePair>& pairs, const MinEffectOf& min_effect,
                              const CompareOptions& options, Comparison& comparison) {
  std::map<std::string, const CompilationComparison*> compilations;
  for (const auto& compilation : comparison.compilations)
    compilations[compilation.id] = &compilation;
  std::vector<TimedPair> timed;
  for (const OutcomePair& pair : pairs) {
    if (CanBeTimed(pair, options))
      timed.push_back(TimedPairOf(pair, min_effect(pair.newest().name), options));
  }
  const std::vector<Judgement> judgements = Judge(timed, options);
  size_t judged = 0;
  std::set<std::string> failed;
  for (const OutcomePair& pair : pairs) {
    if (!WasTried(pair.base.record) && !WasTried(pair.next.record)) continue;
    CaseComparison& result = comparison.cases.emplace_back(NewCase(pair, WindowFor(pair, options)));
    if (CanBeTimed(pair, options)) {
      Apply(judgements[judged], pair, result);
      ExplainRatio(pair, options, timed[judged++].across_cards, result);
      if (HasMoved(result.verdict))
        result.moved_kernel = MovedKernel(result.differences, result.ratio->value > 1);
    } else if (pair.timed()) {
      result.note = "the timing methods differ: " + MixedMethods(pair);
    }
    // A kernel that now writes zeros is faster, and may be within a wide tolerance.
    if (pair.matched() && pair.base.record->verified && pair.next.record->check &&
        !pair.next.record->check->unchecked.empty() &&
        // Only a paired run has a base build to check against.
        !(pair.base.record->check && pair.base.record->check->reference == "base")) {
      result.verdict = Verdict::kFailed;
      result.note = "no longer verified: " + pair.next.record->check->unchecked;
      result.cause = CauseWithoutRatio(pair, result.verdict);
    }
    const std::string& generation = pair.newest().generation_id;
    if (result.verdict == Verdict::kFailed) failed.insert(generation);
    if (const auto found = compilations.find(generation); found != compilations.end()) {
      std::ranges::copy(found->second->differences, std::back_inserter(result.differences));
      DropFiguresOfUntimedCode(pair.base.record, pair.next.record, result.differences);
    }
  }
  return failed;
}

void AddSchedules(const std::vector<OutcomePair>& runs,
                  const std::vector<OutcomePair>& compilations, Comparison& comparison) {
  std::map<absl::string_view, const OutcomePair*> generations;
  for (const OutcomePair& pair : compilations) {
    if (pair.matched() && pair.base.record->compile && pair.next.record->compile)
      generations[pair.newest().id] = &pair;
  }
  std::map<absl::string_view, const OutcomePair*> of_run;
  for (const OutcomePair& run : runs)
    of_run[run.newest().id] = generations[run.newest().generation_id];
  for (CaseComparison& result : comparison.cases) {
    const OutcomePair* pair = of_run[result.id];
    if (pair != nullptr && HasMoved(result.verdict))
      result.schedules = ScheduleChange(*pair->base.record->compile, *pair->next.record->compile,
                                        result.moved_kernel);
  }
}

void AddBadCompilations(const std::vector<OutcomePair>& pairs, const std::set<std::string>& known,
                        const CompareOptions& options, Comparison& comparison) {
  for (const OutcomePair& pair : pairs) {
    CaseComparison result = NewCase(pair);
    if (result.verdict == Verdict::kFailed && !known.contains(result.id)) {
      comparison.cases.push_back(std::move(result));
    }
  }
  if (!options.compile_limit) return;
  const auto is_bad = [&](const Difference& d) { return IsPastLimit(d, *options.compile_limit); };
  for (const CompilationComparison& compilation : comparison.compilations) {
    if (std::ranges::none_of(compilation.differences, is_bad)) continue;
    comparison.cases.push_back({.kind = RecordKind::kCompile,
                                .id = compilation.id,
                                .name = compilation.name,
                                .verdict = Verdict::kRegressed,
                                .note = "past the compile limit",
                                .binary_changed = compilation.binary_changed,
                                .differences = compilation.differences,
                                .cause = {Cause::Kind::kCode, "", "the compilation changed"}});
  }
}

void Summarize(Comparison& comparison) {
  std::ranges::sort(comparison.cases, {}, [](const CaseComparison& c) {
    const bool moved = c.ratio && c.verdict != Verdict::kSame;
    return std::tuple(c.verdict, !c.flaky, -std::abs(c.lost_ns.value_or(0)),
                      moved ? -std::abs(std::log(c.ratio->value)) : 0.0, absl::string_view(c.name),
                      absl::string_view(c.id));
  });
  double logs = 0;
  int count = 0;
  bool assumed = false;
  for (const CaseComparison& result : comparison.cases) {
    if (!result.ratio) continue;
    logs += std::log(result.ratio->value);
    ++count;
    assumed |= result.ratio->noise_source == "assumed" && result.binary_changed != false;
  }
  if (count > 0) comparison.geometric_mean = std::exp(logs / count);
  if (assumed) {
    comparison.warnings.emplace_back(
        "too few cases to estimate the noise between runs, so a ratio's is taken to be about 1%; "
        "repeated runs or a history would measure it");
  }
}

}  // namespace

absl::string_view VerdictName(Verdict verdict) {
  constexpr std::array kNames = {"failed", "regressed", "improved", "unsure",
                                 "added",  "removed",   "same"};
  return kNames[static_cast<size_t>(verdict)];
}

absl::string_view CauseName(Cause::Kind kind) { return kCauseNames[static_cast<size_t>(kind)]; }

void to_json(Json& json, const Cause& value) { json = CauseJson(value); }

void from_json(const Json& json, Cause& value) {
  FieldReader f(json);
  Json kind;
  f("kind", kind);
  value.kind = EnumFromJson<Cause::Kind>(kind, kCauseNames);
  f.Optional("factor", value.factor);
  f("summary", value.summary);
}

int Comparison::Count(Verdict verdict) const {
  return static_cast<int>(std::ranges::count(cases, verdict, &CaseComparison::verdict));
}

bool Comparison::Passed() const {
  return Count(Verdict::kFailed) + Count(Verdict::kRegressed) == 0 && problems.empty();
}

absl::StatusOr<Comparison> Compare(absl::Span<const Record> base, absl::Span<const Record> next,
                                   const CompareOptions& options) {
  GM_ASSIGN_OR_RETURN(const MinEffectOf min_effect, CompileMinEffect(options.min_effect));
  const std::vector<OutcomePair> runs = MatchOutcomes(base, next, RecordKind::kRun);
  const std::vector<OutcomePair> compilations = MatchOutcomes(base, next, RecordKind::kCompile);
  Comparison comparison;
  GM_RETURN_IF_ERROR(CheckSides(runs, compilations, options, comparison));
  comparison.compilations = CompareCompilations(compilations, options);
  const std::set<std::string> failed = AddRuns(runs, min_effect, options, comparison);
  AddSchedules(runs, compilations, comparison);
  AddBadCompilations(compilations, failed, options, comparison);
  ComparePrograms(runs, options, comparison);
  Summarize(comparison);
  comparison.problems = FindProblems(runs, options, comparison);
  comparison.workloads = EstimateWorkloads(runs, comparison.cases);
  return comparison;
}

}  // namespace gridmark
