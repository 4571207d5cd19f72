// Finds where one series of times changed for good. docs/changes.md describes the method.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"

namespace gridmark {

inline constexpr double kDefaultMinStep = 0.01;

// A step, or a drift from `first` to `last`.
struct ChangePoint {
  size_t first = 0;  // The index of the first value after the change.
  size_t last = 0;   // The same as `first` for a step.
  double before = 0;
  double after = 0;

  bool is_drift() const { return last != first; }
  double ratio() const { return after / before; }
};

// The changes in order. All of `values` are above zero. A step is at least `min_step`, as a
// fraction, and a drift at least twice that.
std::vector<ChangePoint> FindChangePoints(absl::Span<const double> values,
                                          double min_step = kDefaultMinStep);

}  // namespace gridmark
