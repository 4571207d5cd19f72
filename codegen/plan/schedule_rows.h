#pragma once

#include "codegen/plan/plan_builder.h"

namespace gridmark::codegen {

// Whether a row's columns are needed again after its first reduction.
bool HasSeveralPasses(const Nest& nest);

// Adds the kernel of a nest of elementwise steps and reorderable reductions, and one more if the
// parts of a long sum must be added up.
void AddRows(const Hardware& hardware, Nest nest, PlanBuilder& plan);

}  // namespace gridmark::codegen
