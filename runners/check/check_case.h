// All the checks that a case must pass before it is timed.
#pragma once

#include "absl/functional/function_ref.h"
#include "runners/bundle/case.h"
#include "runners/check/loaded_case.h"
#include "runners/run_settings.h"

namespace gridmark {

struct CheckContext {
  Driver& driver;
  ThreadPool& pool;
  const Case& subject;
  const RunSettings& settings;
  uint32_t sample_seed;
  absl::FunctionRef<void(absl::string_view)> enter;  // Told what comes next.
};

struct DispatchFigures {
  int checked = 0;
  double used = 0;  // As in CheckSummary.
};

// Puts the figures into the record's `error_norms` and `check`.
void DescribeCheck(const CheckFigures& figures, Record& record);

// Checks each distinct dispatch of a whole model alone. One that cannot be checked, such as one
// that only builds a mask of infinities, is left to the check of the whole.
absl::StatusOr<CheckResult> CheckDispatches(const CheckContext& context, DispatchFigures& figures);

// Checks the program on the user's inputs, on random ones and on extreme ones, as far as it has
// those. Saves the outputs if that is asked for, right or not. Fills the record's `error_norms` and
// `check`, and leaves the random inputs on the device.
absl::StatusOr<CheckResult> CheckProgram(const CheckContext& context, LoadedCase& loaded,
                                         const Candidate& program, Record& record);

}  // namespace gridmark
