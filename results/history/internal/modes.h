// Finds the two levels between which a series switches by itself, and takes the switches out.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace gridmark {

// What is known of the code at a value, against the value before.
enum class CodeEvent : char {
  kUnknown,  // It has no hash, or it changes so often that a change says nothing.
  kEqual,
  kChanged,
  kOtherCard,  // It did not change, or that says nothing, but the card's speed is unknown.
};

struct Modes {
  double gap = 0;         // Between the logarithms of the two levels.
  double high_share = 0;  // Of its last episode of switching.
  int switches = 0;
  bool is_current = false;  // It has switched lately.
};

// How far each value lies from the next. `logs` is not empty.
std::vector<double> JumpsOf(absl::Span<const double> logs);

// If the series of logarithms has two modes that are `min_gap` or more apart, moves the values of
// the high one down to the low one. A step that moves both modes is then a plain step.
std::optional<Modes> FoldModes(std::vector<double>& logs, const std::vector<CodeEvent>& events,
                               double min_gap);

}  // namespace gridmark
