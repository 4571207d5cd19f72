// Whether a kernel's new code looks slower than its old, and why. None of this is a measurement:
// docs/diff.md says how often it is right.
#pragma once

#include "experiments/code/kernel_profile.h"

namespace gridmark {

// From the most urgent to the least.
enum class CodeAssessment { kWorse, kBetter, kChanged, kAdded, kRemoved, kSame };

// "worse"
absl::string_view AssessmentName(CodeAssessment assessment);

struct CodeReason {
  // "spills", "occupancy", "matrix_units", "memory_access", "instructions", "launch" or "schedule".
  std::string kind;
  std::string summary;
  // A guess at the logarithm of the ratio of the times, good only for ranking. Zero for a
  // difference that may go either way.
  double weight = 0;
  // Of `memory_access`: "width", "async_copies", "shared_accesses", "traffic" or "atomics". Of
  // `instructions`: "count", "barriers" or "vectors".
  std::string factor = {};
};

struct KernelAssessment {
  CodeAssessment assessment = CodeAssessment::kSame;
  std::vector<CodeReason> reasons;  // The weightiest first.
  bool code_changed = false;
  bool launch_changed = false;
  // How much work one pass through the new hot loop does for one through the old, as after
  // unrolling. Absent if the two cannot be compared.
  std::optional<double> work_ratio;
  double risk =
      0;  // Higher for a kernel that is likelier to have slowed down. Zero if it is the same.
};

KernelAssessment AssessKernel(const KernelProfile& base, const KernelProfile& next);

}  // namespace gridmark
