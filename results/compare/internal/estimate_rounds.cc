#include <algorithm>
#include <cmath>

#include "results/compare/internal/estimate.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// The least that loading both sides anew moves their ratio, beyond the error of the samples.
constexpr double kRoundNoiseOfGpu = 0.001;
constexpr double kRoundNoiseOfHost = 0.01;
// What no number of rounds averages out, such as where in a module a kernel lies.
constexpr double kLeastError = 0.0007;
constexpr double kLeastErrorNs = 8;
// How many rounds of its own the group's noise counts as for a case: from that of a lone case to
// that among many. Cases differ, so no number of others makes it certain.
constexpr double kLeastPriorRounds = 2;
constexpr double kMostPriorRounds = 16;

struct RoundsSummary {
  double count = 0;
  double change = 0;
  double between = 0;  // The variance of one round, as the rounds show it.
  double within = 0;   // And as their samples do.
};

double LeastRoundNoise(const TimedPair& pair) {
  return pair.timed_by_host ? kRoundNoiseOfHost : kRoundNoiseOfGpu;
}

RoundsSummary SummaryOf(const TimedPair& pair) {
  // A round whose samples scatter this much more than those of the second calmest was disturbed.
  constexpr double kDisturbed = 5;
  std::vector<PairedChange> rounds = pair.rounds;
  std::ranges::sort(rounds, {}, &PairedChange::error);
  const double limit = kDisturbed * std::max(rounds[1].error, LeastRoundNoise(pair));
  std::erase_if(rounds, [&](const PairedChange& round) { return round.error > limit; });
  RoundsSummary summary = {.count = static_cast<double>(rounds.size())};
  std::vector<double> ratios;
  std::vector<double> variances;
  for (const PairedChange& round : rounds) {
    ratios.push_back(std::exp(round.change));
    variances.push_back(round.error * round.error);
  }
  // From five rounds on, this passes over one that is far out.
  const PairedChange all = ChangeOfPairs(std::vector<double>(ratios.size(), 1), ratios);
  summary.change = all.change;
  summary.between = all.error * all.error * summary.count;
  summary.within = Mean(variances);
  return summary;
}

// The variance that rounds have beyond their samples', in a usual case of the group.
double UsualExcess(const std::vector<RoundsSummary>& summaries) {
  std::vector<double> excesses;
  for (const RoundsSummary& summary : summaries) {
    if (summary.count > 1) excesses.push_back(summary.between - summary.within);
  }
  if (excesses.empty()) return 0;
  const double limit = Quantile(excesses, 0.9);
  for (double& excess : excesses) excess = std::min(excess, limit);
  return Mean(excesses);
}

}  // namespace

std::vector<ChangeEstimate> EstimateRounds(const std::vector<const TimedPair*>& pairs) {
  std::vector<RoundsSummary> summaries;
  double degrees_of_all = 0;
  for (const TimedPair* pair : pairs) {
    degrees_of_all += summaries.emplace_back(SummaryOf(*pair)).count - 1;
  }
  const double excess = UsualExcess(summaries);
  std::vector<ChangeEstimate> estimates;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const RoundsSummary& own = summaries[i];
    const double least = LeastRoundNoise(*pairs[i]);
    const double prior = own.within + std::max(excess, least * least);
    const double weight =
        std::min(kLeastPriorRounds + degrees_of_all - (own.count - 1), kMostPriorRounds);
    const double degrees = weight + own.count - 1;
    const double variance = (weight * prior + (own.count - 1) * own.between) / degrees;
    std::vector<double> times;
    for (const TimeSummary& time : pairs[i]->base) times.push_back(std::log(time.median));
    const double error = std::hypot(std::sqrt(std::max(variance, own.within) / own.count),
                                    std::max(kLeastError, kLeastErrorNs / std::exp(Median(times))));
    // A run stops at the first round that settles a case, so each round is one more chance of a
    // false alarm. Round k gets 1 / (k (k - 1)) of the allowed rate, and those shares add up to 1.
    const double looks = pairs[i]->rounds.size() * (pairs[i]->rounds.size() - 1.0);
    estimates.push_back({.base = Median(times),
                         .next = Median(times) + own.change,
                         .reach = StudentBound(0.05, degrees) * error,
                         .chance = std::min(1.0, looks * StudentTails(own.change / error, degrees)),
                         .source = "rounds"});
  }
  return estimates;
}

}  // namespace gridmark
