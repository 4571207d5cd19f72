#include "definitions/paired_samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gridmark {
namespace {

// On a busy host, more than a fifth of the samples may be interrupted, and take many times as long.
// `logs` is sorted.
void DropInterrupted(std::vector<double>& logs) {
  constexpr double kLeastDistance = 0.1;
  constexpr double kUsualDistances = 10;
  const double median = logs[logs.size() / 2];
  std::vector<double> distances(logs.size());
  std::ranges::transform(logs, distances.begin(),
                         [&](double log) { return std::abs(log - median); });
  std::ranges::sort(distances);
  const double limit = std::max(kLeastDistance, kUsualDistances * distances[logs.size() / 2]);
  std::erase_if(logs, [&](double log) { return std::abs(log - median) > limit; });
}

}  // namespace

// The mean without the lowest and the highest fifth, and its error from the winsorised variance
// (Tukey and McLaughlin, 1963). A median would ignore outliers too, but on a short kernel it could
// only move in whole ticks of the GPU's clock.
PairedChange ChangeOfPairs(absl::Span<const double> first, absl::Span<const double> second) {
  constexpr double kShortestNs = 1e-9;
  std::vector<double> logs(first.size());
  for (size_t i = 0; i < logs.size(); ++i)
    logs[i] = std::log(std::max(second[i], kShortestNs) / std::max(first[i], kShortestNs));
  std::ranges::sort(logs);
  DropInterrupted(logs);
  const size_t count = logs.size();
  const size_t cut = count / 5;
  const auto kept = static_cast<double>(count - 2 * cut);
  const double change = std::reduce(logs.begin() + cut, logs.end() - cut) / kept;

  std::fill_n(logs.begin(), cut, logs[cut]);
  std::fill_n(logs.rbegin(), cut, logs[count - 1 - cut]);
  const double mean = std::reduce(logs.begin(), logs.end()) / count;
  double squares = 0;
  for (const double value : logs) squares += (value - mean) * (value - mean);
  return {change, kept < 2 ? 0 : std::sqrt(squares / (kept * (kept - 1)))};
}

}  // namespace gridmark
