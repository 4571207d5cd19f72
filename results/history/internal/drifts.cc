#include "results/history/internal/drifts.h"

#include <algorithm>
#include <cmath>

#include "results/history/internal/modes.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// A drift is fitted to the medians of blocks, each of enough values to outvote an outlier.
constexpr size_t kShortestBlock = 3;
constexpr size_t kFewestBlocks = 6;
constexpr size_t kMostBlocks = 32;
// In deviations. The best of some 500 ramps is taken and the noise is only estimated, so it is far
// above the usual 2 or 3. The value is empirical, like those of steps.cc.
constexpr double kLeastScore = 7;

// Level up to block `from`, straight from there to block `to`, and level again.
struct Ramp {
  size_t from = 0;
  size_t to = 0;
  double start = 0;
  double rise = 0;
  double explained = 0;  // The sum of squares that it accounts for.

  double Share(size_t block) const {
    return static_cast<double>(std::clamp(block, from, to) - from) / (to - from);
  }
};

Ramp BestRamp(const std::vector<double>& blocks) {
  const double mean = Mean(blocks);
  Ramp best = {.to = 1};
  for (size_t from = 0; from < blocks.size(); ++from) {
    for (size_t to = from + 1; to < blocks.size(); ++to) {
      Ramp ramp = {.from = from, .to = to};
      double sum = 0;
      double squares = 0;
      double product = 0;
      for (size_t i = from + 1; i < blocks.size(); ++i) {
        const double share = ramp.Share(i);
        sum += share;
        squares += share * share;
        product += share * (blocks[i] - mean);
      }
      ramp.rise = product / (squares - sum * sum / blocks.size());
      ramp.start = mean - ramp.rise * sum / blocks.size();
      ramp.explained = ramp.rise * product;
      if (ramp.explained > best.explained) best = ramp;
    }
  }
  return best;
}

// How far a block's median strays by chance: the more of what its own values and what its
// neighbours suggest.
double BlockNoise(const std::vector<double>& blocks, const Ramp& ramp, double from_values) {
  double squares = 0;
  for (size_t i = 1; i < blocks.size(); ++i) {
    squares +=
        std::pow(blocks[i] - blocks[i - 1] - ramp.rise * (ramp.Share(i) - ramp.Share(i - 1)), 2);
  }
  return std::max(std::sqrt(squares / (blocks.size() - 1) / 2), from_values);
}

}  // namespace

void AddDrifts(absl::Span<const double> logs, size_t begin, size_t end, double min_size,
               std::vector<ChangePoint>& changes) {
  const size_t count = std::min((end - begin) / kShortestBlock, kMostBlocks);
  if (count < kFewestBlocks) return;
  const auto edge = [&](size_t block) { return begin + (end - begin) * block / count; };
  std::vector<double> blocks(count);
  for (size_t i = 0; i < count; ++i)
    blocks[i] = Median(logs.subspan(edge(i), edge(i + 1) - edge(i)));
  if (std::ranges::max(blocks) - std::ranges::min(blocks) < min_size) return;

  const std::vector<double> jumps = JumpsOf(logs.subspan(begin, end - begin));
  // Three quarters of normal values lie within 1.15 deviations, a jump has twice the variance of a
  // value, and a median strays 1.25 times as far as a mean.
  const double of_one = Quantile(jumps, 0.75) / (1.15 * std::sqrt(2));
  const Ramp ramp = BestRamp(blocks);
  const double noise = BlockNoise(blocks, ramp, 1.25 * of_one / std::sqrt(edge(1) - begin));
  // A ramp of one block at either end is a burst of outliers.
  if (ramp.to < 2 || ramp.from + 2 >= count) return;
  if (std::abs(ramp.rise) < min_size || std::sqrt(ramp.explained) <= kLeastScore * noise) return;

  const auto middle = [&](size_t block) { return (edge(block) + edge(block + 1)) / 2; };
  const size_t first = ramp.from == 0 ? begin + 1 : middle(ramp.from);
  const size_t last = ramp.to + 1 == count ? end - 1 : middle(ramp.to);
  changes.push_back({first, last, ramp.start, ramp.start + ramp.rise});
  AddDrifts(logs, begin, first, min_size, changes);
  AddDrifts(logs, last, end, min_size, changes);
}

}  // namespace gridmark
