// Holds one output against what it should be: each element, each row, and the whole.
#pragma once

#include "runners/check/check_result.h"
#include "runners/check/spread.h"

namespace gridmark {

struct ComparedOutput {
  const OutputRows& rows;
  const OutputCheck& check;
  const Spread& spread;
  DeviceAddress actual;
  DeviceAddress expected;
  uint8_t poison;  // What `actual` was filled with.
  Strictness strictness = Strictness::kFull;
  bool is_given = false;  // `expected` is the user's, and not the reference's.
  // `rows` has more than the sample that `spread` was measured on.
  bool beyond_sample = false;
};

struct OutputVerdict {
  CheckResult result;
  bool unwritten = false;    // No noise could excuse it.
  bool is_gross = false;     // It is as far off as zeros would be, or is wrongly not finite.
  bool may_be_ties = false;  // It is stepped, and wrong in just a few elements.
  // It is not wrong, and its expected values are all zero or lost in the noise, with this RMS.
  std::optional<double> blank_rms = std::nullopt;
  CheckFigures figures = {};
  int64_t wrong_elements = 0;
};

// Looks only at the sample, if `rows` has one. A NaN or an infinity passes only where the expected
// value is the same.
absl::StatusOr<OutputVerdict> CompareOutput(const ComparedOutput& output, Driver& driver);

}  // namespace gridmark
