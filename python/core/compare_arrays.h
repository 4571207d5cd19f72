// Hands the arrays that a Python function gave to the comparison that judges a bundle's outputs.
#pragma once

#include "runners/python/python_outcome.h"
#include "support/json.h"

namespace gridmark {

// `outputs` is a list as python/gridmark/_check.py makes it: for each a name, a shape, the rules,
// and the type and address of both sides' elements in the host's memory.
absl::StatusOr<PythonOutcome> CompareArrays(const Json& outputs);

}  // namespace gridmark
