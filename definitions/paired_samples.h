// The ratio of two programs' times, from samples that were taken by turns.
#pragma once

#include "absl/types/span.h"

namespace gridmark {

// Both are logarithms, so 0.01 is 1%.
struct PairedChange {
  double change = 0;  // Of the second program's time over the first's.
  double error = 0;   // Its standard error.
};

// Samples at one index are neighbours in time, so a drift of the device's speed cancels in their
// ratio. Both lists have the same number of samples, at least one.
PairedChange ChangeOfPairs(absl::Span<const double> first, absl::Span<const double> second);

}  // namespace gridmark
