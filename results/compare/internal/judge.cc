#include "results/compare/internal/judge.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "results/compare/internal/estimate.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// A case is `same` only if its interval would have shown a change of this size.
constexpr double kWidestSameInterval = 0.05;
// No tail is so heavy that a change of 30%, and of ten times its interval, should be doubted.
constexpr double kPlainChange = 0.26;
constexpr double kPlainReaches = 10;
// Two H100s have run one binary 19% apart. No card explains 50%.
constexpr double kBeyondAnyCard = 0.405;

std::vector<ChangeEstimate> EstimatesOf(const std::vector<TimedPair>& pairs,
                                        const CompareOptions& options) {
  // One round does not show what loading anew changes, so it counts as one run of each side.
  const auto has_rounds = [&](const TimedPair& pair) {
    return pair.rounds.size() > 1 && !options.noise;
  };
  std::map<std::tuple<bool, bool, std::string>, std::vector<const TimedPair*>> groups;
  for (const TimedPair& pair : pairs)
    groups[{has_rounds(pair), pair.across_cards, pair.group}].push_back(&pair);
  std::vector<ChangeEstimate> estimates(pairs.size());
  for (const auto& [key, group] : groups) {
    std::vector<ChangeEstimate> found =
        has_rounds(*group[0]) ? EstimateRounds(group) : EstimateRuns(group, options);
    for (size_t i = 0; i < group.size(); ++i)
      estimates[group[i] - pairs.data()] = std::move(found[i]);
  }
  return estimates;
}

// Which changes are real, with `rate` as the chance of any if nothing changed. Where many cases
// moved, each needs less evidence (Benjamini and Hochberg, 1995), which is what finds them under
// heavy tails. Each direction is counted alone, so that speed-ups vouch for no slowdown.
std::vector<bool> AreReal(const std::vector<TimedPair>& pairs,
                          const std::vector<ChangeEstimate>& estimates, double rate) {
  const auto tests = std::ranges::count(pairs, false, &TimedPair::is_control);
  // Noise hardly ever takes several cases past a limit that it seldom takes one past, so the limit
  // may grow faster than their number. It passes `rate` only where few cases are left to be
  // wronged.
  const auto limit = [&](double found) {
    const double share = found / tests;
    return rate *
           std::min(share * std::min(5.0, 0.5 + found / 2), std::max(1.0, 2 * share * share));
  };
  std::vector<bool> real(pairs.size());
  for (const bool slower : {false, true}) {
    std::vector<std::pair<double, size_t>> chances;
    for (size_t i = 0; i < pairs.size(); ++i) {
      const ChangeEstimate& estimate = estimates[i];
      if (pairs[i].is_control || (estimate.change() > 0) != slower) continue;
      const double size = std::abs(estimate.change()) - std::abs(estimate.shift);
      const bool is_plain = size > std::max(kPlainChange, kPlainReaches * estimate.reach);
      chances.emplace_back(is_plain ? 0 : estimate.chance, i);
    }
    std::ranges::sort(chances);
    while (!chances.empty() && chances.back().first > limit(chances.size())) chances.pop_back();
    for (const auto& [chance, index] : chances) real[index] = true;
  }
  return real;
}

// Whether the new time is the series' usual one, and the base's is not: within the interval of the
// level, and beyond twice that. Fewer than five runs do not make a level.
bool BaseIsOutlier(const TimedPair& pair, const ChangeEstimate& estimate) {
  const SeriesWindow* window = pair.window;
  if (window == nullptr || window->level_count < 5 || window->base_has_other_code) return false;
  const double level = Median(LevelOf(*window));
  return std::abs(estimate.next - level) < estimate.reach &&
         std::abs(estimate.base - level) > 2 * estimate.reach;
}

Judgement JudgementOf(const TimedPair& pair, const ChangeEstimate& estimate, bool is_real) {
  const double change = estimate.change();
  Judgement judgement = {.base_ns = std::exp(estimate.base),
                         .new_ns = std::exp(estimate.next),
                         .ratio = {.value = std::exp(change),
                                   .low = std::exp(change - estimate.reach),
                                   .high = std::exp(change + estimate.reach),
                                   .noise = estimate.reach / kHalfOf95,
                                   .noise_source = estimate.source}};
  const double size = std::abs(judgement.ratio.value - 1);
  const double beside_controls = std::abs(std::expm1(change - estimate.shift));
  if (pair.across_cards && std::abs(change) < kBeyondAnyCard) is_real = false;
  if (is_real && std::min(size, beside_controls) >= pair.min_effect) {
    if (BaseIsOutlier(pair, estimate)) {
      judgement.note = "the base is off its own history, and the new time is not";
    } else {
      judgement.verdict = change > 0 ? Verdict::kRegressed : Verdict::kImproved;
    }
  } else if (size <= pair.min_effect) {
    const bool would_show = estimate.reach <= std::max(pair.min_effect, kWidestSameInterval) &&
                            beside_controls <= std::max(pair.min_effect, estimate.reach);
    if (pair.is_control || would_show) judgement.verdict = Verdict::kSame;
  } else if (!pair.is_control && beside_controls < pair.min_effect) {
    judgement.note = "the cases with unchanged code moved as much";
  }
  return judgement;
}

}  // namespace

std::vector<Judgement> Judge(const std::vector<TimedPair>& pairs, const CompareOptions& options) {
  const std::vector<ChangeEstimate> estimates = EstimatesOf(pairs, options);
  const std::vector<bool> real = AreReal(pairs, estimates, options.false_alarm_rate);
  std::vector<Judgement> judgements(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    judgements[i] = JudgementOf(pairs[i], estimates[i], real[i]);
  }
  return judgements;
}

}  // namespace gridmark
