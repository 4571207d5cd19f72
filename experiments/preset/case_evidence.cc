#include "experiments/preset/case_evidence.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "definitions/serving.h"
#include "definitions/weights.h"
#include "results/history/baseline.h"
#include "results/history/history_changes.h"
#include "results/outcome.h"
#include "results/statistics.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr size_t kRecordsForACost = 3;  // Their median passes over one run on a busy host.

struct RecordedCost {
  double wall_s = 0;  // Zero if no record has it.
  double samples_s = 0;
  std::string generation_id;
};

// Of the last records that have a time. There must be one.
absl::StatusOr<RecordedCost> RecordedCostOf(const HistoryDb& db, const Series& series) {
  RecordedCost cost;
  std::vector<double> walls;
  std::vector<double> samples;
  for (const Point& point : std::views::reverse(series.points)) {
    if (point.value == 0) continue;
    GM_ASSIGN_OR_RETURN(const Record record, db.RecordOf(point));
    if (samples.empty()) cost.generation_id = record.generation_id;
    if (record.wall_time_ns > 0) walls.push_back(1e-9 * record.wall_time_ns);
    samples.push_back(1e-9 * point.value * std::max<size_t>(1, record.samples_ns.size()));
    if (samples.size() == kRecordsForACost) break;
  }
  cost.wall_s = walls.empty() ? 0 : Median(walls);
  cost.samples_s = Median(samples);
  return cost;
}

// Zero if it has never passed, or is null. One from the cache counts with the time that it once
// took, since a pull request changes the compiler.
absl::StatusOr<double> CompileSecondsOf(const HistoryDb& db, const Series* series) {
  if (series == nullptr) return 0.0;
  std::vector<double> seconds;
  for (const Point& point : std::views::reverse(series->points)) {
    if (point.status != RecordStatus::kOk) continue;
    GM_ASSIGN_OR_RETURN(const Record record, db.RecordOf(point));
    const bool has_wall_time = record.compile && record.compile->wall_time_ns > 0;
    seconds.push_back(1e-9 *
                      (has_wall_time ? record.compile->wall_time_ns : CompileTimeOf(record)));
    if (seconds.size() == kRecordsForACost) break;
  }
  return seconds.empty() ? 0 : Median(seconds);
}

absl::Status AddCaseCosts(const HistoryDb& db, const History& history,
                          const std::vector<const Series*>& cases, CaseEvidence& evidence) {
  std::map<absl::string_view, const Series*> compilations;
  for (const Series& series : history.series) {
    if (series.kind == RecordKind::kCompile) compilations[series.id] = &series;
  }
  CaseCosts& costs = evidence.costs;
  std::vector<RecordedCost> recorded;
  std::vector<double> overheads;
  std::map<std::string, int> generations;
  for (const Series* series : cases) {
    GM_ASSIGN_OR_RETURN(const RecordedCost cost, RecordedCostOf(db, *series));
    recorded.push_back(cost);
    if (cost.wall_s > 0) overheads.push_back(std::max(0.0, cost.wall_s - cost.samples_s));
    const auto [place, is_new] = generations.emplace(cost.generation_id, generations.size());
    costs.generation.push_back(place->second);
    if (!is_new) continue;
    GM_ASSIGN_OR_RETURN(costs.compile_s.emplace_back(),
                        CompileSecondsOf(db, compilations[cost.generation_id]));
  }
  const double usual_overhead = overheads.empty() ? 0 : Median(overheads);
  for (const RecordedCost& cost : recorded) {
    costs.run_s.push_back(cost.wall_s > 0 ? cost.wall_s : cost.samples_s + usual_overhead);
    evidence.guessed_costs += cost.wall_s == 0;
  }
  return absl::OkStatus();
}

// Whether a gate on pull requests should have stopped it. One that was mended since still counts.
bool IsRegressionOfACommit(const SeriesChange& change) {
  return change.series->kind == RecordKind::kRun && change.is_worse() && !change.excused &&
         !change.unconfirmed && !change.is_drift() && change.previous != change.first &&
         change.cause.kind != Cause::Kind::kEnvironment && change.state != ChangeState::kExpected;
}

// The first commit that may have made the change. A skip as unchanged clears those up to it.
int FirstSuspectOf(const SeriesChange& change) {
  int cleared = change.previous->commit;
  const std::vector<Point>& points = change.series->points;
  for (auto point = std::ranges::upper_bound(points, cleared, {}, &Point::commit);
       point != points.end() && point->commit < change.first->commit; ++point) {
    if (point->unchanged) cleared = point->commit;
  }
  return cleared + 1;
}

// A case that runs less often shows a commit's regression later than the others. So the changes
// with the fewest suspects name the commits, and the rest join one of those if they can.
void AddRegressions(const HistoryChanges& found, const std::map<const Series*, int>& cases,
                    CaseEvidence& evidence) {
  struct Shown {
    int first_suspect = 0;
    int last_suspect = 0;
    const Series* series = nullptr;
  };
  std::vector<Shown> all;
  for (const SeriesChange& change : found.changes) {
    if (IsRegressionOfACommit(change))
      all.push_back({FirstSuspectOf(change), change.first->commit, change.series});
  }
  std::ranges::sort(all, {}, [](const Shown& one) {
    return std::tuple(one.last_suspect - one.first_suspect, one.last_suspect, one.series);
  });
  std::map<int, std::set<int>> commits;
  for (const Shown& one : all) {
    auto commit = commits.lower_bound(one.first_suspect);
    if (commit == commits.end() || commit->first > one.last_suspect)
      commit = commits.try_emplace(one.last_suspect).first;
    if (const auto own = cases.find(one.series); own != cases.end())
      commit->second.insert(own->second);
  }
  for (const auto& [commit, shown_by] : commits) {
    if (shown_by.empty()) {
      ++evidence.regressions_elsewhere;
    } else {
      evidence.regressions[commit].assign(shown_by.begin(), shown_by.end());
    }
  }
}

void AddCodeChanges(const Series& series, int own, CasesByCommit& code_changes) {
  uint32_t code = 0;
  for (const Point& point : series.points) {
    if (point.code == 0) continue;
    if (code != 0 && point.code != code) code_changes[point.commit].push_back(own);
    code = point.code;
  }
}

// What a compiler may treat a run differently by.
std::set<std::string> TraitsOfRun(const RunConfig& run) {
  // Sizes that are multiples of a large tile take other code than those that are multiples only of
  // a 16-byte vector of f16, and the rest take other code again.
  constexpr int kTile = 128;
  constexpr int kVector = 8;
  const Model& model = *run.generation->model;
  const CompileConfig& compile = *run.generation->compile;
  std::set<std::string> traits = {"table " + model.family,     "target " + compile.target,
                                  "compile " + compile.name,   "execution " + run.execution->name,
                                  "inputs " + run.input->name, "device " + run.device->name};
  for (const std::string& tag : WithoutWeightTags(run.tags)) traits.insert("tag " + tag);
  for (const auto& [workload, weight] : WeightsInTags(run.tags)) traits.insert("tag " + workload);
  const Json shape = OperationJson(model);
  if (shape.is_null()) return traits;
  const std::string op = "op " + shape.begin().key();
  traits.insert(op);
  for (const auto& [key, value] : shape.front().items()) {
    if (!value.is_number_integer()) {
      traits.insert(absl::StrCat("key ", key, " ", value.dump()));
      continue;
    }
    const auto size = value.get<uint64_t>();
    // Each class of size is four times the one before, and 1 has its own.
    traits.insert(absl::StrCat(op, " ", key, " class ", std::bit_width(size) / 2));
    traits.insert(absl::StrCat(op, " ", key, " multiple of ",
                               size % kTile == 0     ? kTile
                               : size % kVector == 0 ? kVector
                                                     : 1));
  }
  return traits;
}

std::vector<std::vector<int>> KinOf(const Matrix& matrix, const std::vector<size_t>& runs) {
  std::map<std::string, std::vector<int>> by_trait;
  for (int one = 0; one < std::ssize(runs); ++one) {
    for (const std::string& trait : TraitsOfRun(matrix.runs[runs[one]]))
      by_trait[trait].push_back(one);
  }
  std::set<std::vector<int>> kin;
  for (auto& [trait, cases] : by_trait) kin.insert(std::move(cases));
  std::vector<std::vector<int>> traits_of(runs.size());
  int trait = 0;
  for (const std::vector<int>& cases : kin) {
    for (const int one : cases) traits_of[one].push_back(trait);
    ++trait;
  }
  std::map<std::pair<int, int>, std::vector<int>> by_pair;
  for (int one = 0; one < std::ssize(runs); ++one) {
    for (size_t i = 0; i < traits_of[one].size(); ++i) {
      for (size_t j = 0; j < i; ++j) by_pair[{traits_of[one][i], traits_of[one][j]}].push_back(one);
    }
  }
  for (auto& [pair, cases] : by_pair) kin.insert(std::move(cases));
  return {kin.begin(), kin.end()};
}

}  // namespace

absl::StatusOr<CaseEvidence> GatherCaseEvidence(const HistoryDb& db, const History& history,
                                                const Matrix& matrix,
                                                const MinEffectOf& min_effect) {
  std::map<absl::string_view, const Series*> timed;
  for (const Series& series : history.series) {
    const auto has_time = [](const Point& point) { return point.value > 0; };
    if (series.kind == RecordKind::kRun && std::ranges::any_of(series.points, has_time))
      timed[series.id] = &series;
  }
  CaseEvidence evidence;
  std::vector<const Series*> cases;
  std::map<const Series*, int> numbers;
  for (size_t run = 0; run < matrix.runs.size(); ++run) {
    const auto found = timed.find(matrix.runs[run].id);
    (found == timed.end() ? evidence.unknown : evidence.runs).push_back(run);
    if (found == timed.end()) continue;
    const Series& series = *found->second;
    numbers[&series] = std::ssize(cases);
    cases.push_back(&series);
    evidence.first_commits.push_back(series.points.front().commit);
    evidence.fails_now.push_back(IsFailure(LastTried(series, INT32_MAX)->status));
    AddCodeChanges(series, numbers[&series], evidence.code_changes);
  }
  if (cases.empty()) return evidence;
  GM_RETURN_IF_ERROR(AddCaseCosts(db, history, cases, evidence));
  const ChangeOptions options = {
      .min_step = min_effect, .record_of = [&](const Point& point) { return db.RecordOf(point); }};
  AddRegressions(FindChanges(history, options), numbers, evidence);
  evidence.kin = KinOf(matrix, evidence.runs);
  return evidence;
}

}  // namespace gridmark
