// The error for branches and loops whose tensors have no fixed place in memory.
#pragma once

#include "codegen/internal/context.h"

namespace gridmark::codegen {

inline absl::Status UnsupportedControlFlow(Operation* op) {
  return ErrorAt(
      op,
      "the built-in compiler cannot compile this control flow on tensors, a branch or a loop "
      "that depends on data; --compiler iree can");
}

}  // namespace gridmark::codegen
