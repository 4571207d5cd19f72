#include "definitions/paired_samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gridmark {

// The mean without the lowest and the highest fifth, and its error from the winsorised variance
// (Tukey and McLaughlin, 1963). A median would ignore outliers too, but on a short kernel it could
// only move in whole ticks of the GPU's clock.
PairedChange ChangeOfPairs(absl::Span<const double> first, absl::Span<const double> second) {
  constexpr double kShortestNs = 1e-9;
  const size_t count = first.size();
  std::vector<double> logs(count);
  for (size_t i = 0; i < count; ++i)
    logs[i] = std::log(std::max(second[i], kShortestNs) / std::max(first[i], kShortestNs));
  std::ranges::sort(logs);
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
