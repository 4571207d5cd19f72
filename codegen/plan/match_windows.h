#pragma once

#include "codegen/graph/match_matmul.h"
#include "codegen/plan/plan.h"
#include "codegen/plan/schedule_space.h"

namespace gridmark::codegen {

// The matmul's first operand as windows over images with their channels last, if it is that within
// the limits of `rules`. `width` is the elements in 16 bytes.
std::optional<ImageWindows> MatchWindows(const Nest& nest, const Matmul& matmul, int width,
                                         WindowRules rules);

}  // namespace gridmark::codegen
