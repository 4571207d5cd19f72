#pragma once

#include "codegen/plan/matrix_planner.h"

namespace gridmark::codegen {

// Appends copies of the operands that the hardware cannot read in place, the kernel with its
// schedule, and the kernel that joins the parts if its keys are split.
absl::StatusOr<Tunable> AddAttention(const Hardware& hardware, const CompileConfig& config,
                                     AttentionDispatch attention, PlanBuilder& plan,
                                     ScheduleLog& log);

}  // namespace gridmark::codegen
