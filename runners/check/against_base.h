// The check of a kernel that has no reference: against what the base build's code gives.
#pragma once

#include "runners/check/loaded_case.h"

namespace gridmark {

// Why such a kernel is not verified when it runs alone.
inline constexpr char kHasNoReference[] =
    "it has no reference: declare one, or run it against a base build";

// Both have been checked against themselves, on the same inputs, and `base_record` says how that
// went. Rewrites the summary and the norms of `record`.
absl::StatusOr<CheckResult> CheckAgainstBase(LoadedCase& base, const Record& base_record,
                                             const Candidate& candidate, Record& record);

}  // namespace gridmark
