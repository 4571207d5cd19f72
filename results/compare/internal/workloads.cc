#include "results/compare/internal/workloads.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "definitions/weights.h"
#include "results/compare/by_model.h"
#include "results/compare/internal/estimate.h"

namespace gridmark {
namespace {

constexpr size_t kMostContributors = 10;

struct WeightedRun {
  const OutcomePair* pair = nullptr;
  CaseWeights weights;
  std::string model;
  // Of the base and the new side. They differ only by model, and are empty for an absent side.
  std::array<std::string, 2> configurations;
};

std::vector<WeightedRun> WeightedRunsOf(const std::vector<OutcomePair>& runs) {
  std::vector<WeightedRun> weighted;
  std::array<std::map<std::string, std::string>, 2> partners;  // By the other side's.
  for (const OutcomePair& pair : runs) {
    CaseWeights weights = WeightsInTags(pair.newest().tags);
    if (weights.empty()) continue;
    WeightedRun& run = weighted.emplace_back(WeightedRun{.pair = &pair, .weights = weights});
    ConfiguredModel own = ConfiguredModelOf(pair.newest());
    run.model = std::move(own.model);
    run.configurations[pair.next.record != nullptr ? 1 : 0] = std::move(own.configuration);
    if (!pair.matched()) continue;
    // Two runs of one ID have one configuration, even if it has been renamed.
    const bool is_by_model =
        std::ranges::any_of(pair.base.record->tags,
                            [](const std::string& tag) { return tag.starts_with(kOwnNameTag); });
    run.configurations[0] =
        is_by_model ? ConfiguredModelOf(*pair.base.record).configuration : run.configurations[1];
    for (const int side : {0, 1})
      partners[side].emplace(run.configurations[1 - side], run.configurations[side]);
  }
  for (WeightedRun& run : weighted) {
    if (run.pair->matched()) continue;
    const int absent = run.pair->base.record == nullptr ? 0 : 1;
    const std::string& own = run.configurations[1 - absent];
    run.configurations[absent] = partners[absent].try_emplace(own, own).first->second;
  }
  return weighted;
}

class WorkloadSum {
 public:
  // `result` is null if neither side tried the case.
  void Add(const WeightedRun& run, double weight, const CaseComparison* result) {
    const OutcomePair& pair = *run.pair;
    models_.insert(run.model);
    has_new_side_ |= pair.next.record != nullptr;
    const auto either = [&](auto test) {
      return (pair.base.record != nullptr && test(*pair.base.record)) ||
             (pair.next.record != nullptr && test(*pair.next.record));
    };
    const double ns = result == nullptr ? 0 : result->base_ns.value_or(result->new_ns.value_or(0));
    every_time_is_known_ &= ns > 0;
    whole_ns_ += weight * ns;
    if (either([](const Record& record) { return IsFailure(record.status); }) ||
        (result != nullptr && result->verdict == Verdict::kFailed)) {
      ++sum_.failed;
    } else if (result != nullptr && result->ratio) {
      AddCompared(weight, *result);
    } else if (result != nullptr && result->verdict == Verdict::kSame && either(IsUnchanged)) {
      ++(ns > 0 ? sum_.unchanged : sum_.unchanged_without_time);
      sum_.base_ns += weight * ns;
      sum_.new_ns += weight * ns;
    } else {
      ++sum_.missing;
    }
  }

  bool has_new_side() const { return has_new_side_; }

  // `models` are the workload's in any configuration.
  WorkloadEstimate Finish(const std::set<std::string>& models) const {
    WorkloadEstimate sum = sum_;
    const auto absent = std::ranges::count_if(
        models, [&](const std::string& model) { return !models_.contains(model); });
    sum.missing += absent;
    if (every_time_is_known_ && absent == 0) sum.share = sum.base_ns / whole_ns_;
    if (sum.base_ns > 0) {
      const double value = sum.new_ns / sum.base_ns;
      const double noise = (shared_error_ns_ + std::sqrt(own_variance_)) / sum.new_ns;
      sum.ratio = {.value = value,
                   .low = value * std::exp(-kHalfOf95 * noise),
                   .high = value * std::exp(kHalfOf95 * noise),
                   .noise = noise};
    }
    std::ranges::sort(sum.contributors, {}, [](const WorkloadContributor& one) {
      return std::tuple(-std::abs(one.change_ns()), absl::string_view(one.name));
    });
    sum.contributors.resize(std::min(sum.contributors.size(), kMostContributors));
    return sum;
  }

 private:
  void AddCompared(double weight, const CaseComparison& result) {
    const WorkloadContributor& one =
        sum_.contributors.emplace_back(WorkloadContributor{.id = result.id,
                                                           .name = result.name,
                                                           .verdict = result.verdict,
                                                           .weight = weight,
                                                           .base_ns = *result.base_ns,
                                                           .new_ns = *result.new_ns});
    ++sum_.compared;
    sum_.base_ns += weight * one.base_ns;
    sum_.new_ns += weight * one.new_ns;
    if (result.verdict == Verdict::kUnsure) sum_.unsure_ns += one.change_ns();
    // Taking turns cancels what the cases have in common. Between separate runs, a warm card moves
    // all of them one way, so their errors may add up.
    const double error_ns = weight * one.new_ns * result.ratio->noise;
    if (result.ratio->noise_source == "rounds") {
      own_variance_ += error_ns * error_ns;
    } else {
      shared_error_ns_ += error_ns;
    }
  }

  WorkloadEstimate sum_;
  std::set<std::string> models_;
  bool has_new_side_ = false;
  bool every_time_is_known_ = true;
  double whole_ns_ = 0;
  double own_variance_ = 0;
  double shared_error_ns_ = 0;
};

}  // namespace

ConfiguredModel ConfiguredModelOf(const Record& run) {
  Record named = {.name = run.name, .device = run.device, .target = run.target};
  for (absl::string_view tag : run.tags) {
    if (absl::ConsumePrefix(&tag, kOwnNameTag)) named.name = std::string(tag);
  }
  ConfiguredModel parts = {.model = SplitRun(named).model};
  std::string rest = named.name.substr(parts.model.size());
  if (!absl::StrContains(rest, " @ ") && !run.device.name.empty())
    absl::StrAppend(&rest, " @ ", run.device.name);
  parts.configuration = std::string(absl::StripLeadingAsciiWhitespace(rest));
  return parts;
}

std::vector<WorkloadEstimate> EstimateWorkloads(const std::vector<OutcomePair>& runs,
                                                const std::vector<CaseComparison>& cases) {
  const std::vector<WeightedRun> weighted = WeightedRunsOf(runs);
  if (weighted.empty()) return {};
  std::map<absl::string_view, const CaseComparison*> results;
  for (const CaseComparison& result : cases) {
    if (result.kind == RecordKind::kRun) results[result.id] = &result;
  }
  std::map<std::pair<std::string, std::array<std::string, 2>>, WorkloadSum> sums;
  std::map<std::string, std::set<std::string>> models;  // The new side's, by workload.
  for (const WeightedRun& run : weighted) {
    for (const auto& [workload, weight] : run.weights) {
      sums[{workload, run.configurations}].Add(run, weight, results[run.pair->newest().id]);
      if (run.pair->next.record != nullptr) models[workload].insert(run.model);
    }
  }
  std::vector<WorkloadEstimate> estimates;
  for (const auto& [key, sum] : sums) {
    if (!sum.has_new_side()) continue;
    const auto& [base, next] = key.second;
    WorkloadEstimate& estimate = estimates.emplace_back(sum.Finish(models[key.first]));
    estimate.name = key.first;
    estimate.configuration = base == next ? next : absl::StrCat(base, " -> ", next);
  }
  return estimates;
}

}  // namespace gridmark
