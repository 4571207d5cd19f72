#include "results/report/internal/spark.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "results/statistics.h"

namespace gridmark {
namespace {

constexpr size_t kSparkPoints = 36;  // One for every two pixels.
constexpr size_t kLevelPoints = 9;   // On each side of a change, these set the scale.
// A series that moved by less than this share does not fill the height, so noise looks flat.
constexpr double kLeastSparkRange = 0.03;

void AddBlockMedians(absl::Span<const double> values, size_t most, std::vector<double>& medians) {
  const size_t blocks = std::min(values.size(), most);
  for (size_t i = 0; i < blocks; ++i) {
    const size_t begin = values.size() * i / blocks;
    medians.push_back(Median(values.subspan(begin, values.size() * (i + 1) / blocks - begin)));
  }
}

// Values beyond `low` and `high` lie on the edge.
std::vector<int> Heights(const std::vector<double>& values, double low, double high) {
  std::vector<int> heights(values.size());
  std::ranges::transform(values, heights.begin(), [&](double value) {
    return high > low ? std::lround(100 * std::clamp((value - low) / (high - low), 0.0, 1.0)) : 50;
  });
  return heights;
}

}  // namespace

std::vector<int> SparkOfSeries(absl::Span<const double> values) {
  std::vector<double> medians;
  AddBlockMedians(values, kSparkPoints, medians);
  // The scale is that of the medians of each three, and of the last value.
  std::vector<double> held = medians.size() < 3 ? medians : std::vector{medians.back()};
  for (size_t i = 0; i + 3 <= medians.size(); ++i)
    held.push_back(Median(absl::MakeSpan(medians).subspan(i, 3)));
  const auto [low, high] = std::ranges::minmax(held);
  const double slack = std::max(kLeastSparkRange * high - (high - low), 0.0) / 2;
  return Heights(medians, low - slack, high + slack);
}

std::vector<int> SparkOfChange(const Stretches& stretches) {
  const auto& [before, during, after, later] = stretches;
  if (before.empty() || after.empty()) return {};
  const size_t parts = 2 + !during.empty() + !later.empty();
  std::vector<double> medians;
  for (const absl::Span<const double> part : {before, during, after, later})
    AddBlockMedians(part, kSparkPoints / parts, medians);
  const auto [low, high] =
      std::ranges::minmax(std::array{Median(before.last(std::min(before.size(), kLevelPoints))),
                                     Median(after.subspan(0, kLevelPoints))});
  const double slack = (high - low) / 4;
  return Heights(medians, low - slack, high + slack);
}

}  // namespace gridmark
