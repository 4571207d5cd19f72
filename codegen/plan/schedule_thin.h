#pragma once

#include "codegen/plan/plan_builder.h"

namespace gridmark::codegen {

// Adds the dispatches of a convolution with few channels or few filters in each group, whose
// operands are multiplied in `type`. For any other, or on other hardware than the kernel needs, it
// returns false and adds nothing.
bool AddThinConvolution(const Hardware& hardware, Nest conv, ElementType type, PlanBuilder& plan);

}  // namespace gridmark::codegen
