// Sparklines: a few heights from 0 to 100, on a scale that no outlier can flatten.
#pragma once

#include <vector>

#include "absl/types/span.h"

namespace gridmark {

// The whole of a series, which is not empty.
std::vector<int> SparkOfSeries(absl::Span<const double> values);

// A series' values around one change.
struct Stretches {
  absl::Span<const double> before;  // Since the change before it.
  absl::Span<const double> during;  // Of a drift.
  absl::Span<const double> after;   // Up to the next change.
  absl::Span<const double> later;
};

// Each stretch gets its own share of the width, so a change shows however old or short-lived it is.
std::vector<int> SparkOfChange(const Stretches& stretches);

}  // namespace gridmark
