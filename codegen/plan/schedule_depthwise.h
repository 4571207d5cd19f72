#pragma once

#include "codegen/plan/plan_builder.h"

namespace gridmark::codegen {

// For a GPU. Nothing unless the nest is a depthwise convolution of floats with its epilogue. It may
// add a copy of the filter to the plan.
std::optional<DepthwiseDispatch> ScheduleDepthwise(const Hardware& hardware, Nest nest,
                                                   PlanBuilder& plan);

}  // namespace gridmark::codegen
