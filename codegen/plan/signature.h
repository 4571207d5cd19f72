#pragma once

#include "codegen/plan/plan.h"

namespace gridmark::codegen {

// Everything about a dispatch that its kernel depends on. Dispatches with equal text share one
// kernel, and differ only in which buffers they hand to it.
struct Signature {
  std::string text;
  SmallVector<int> buffers;  // In order of their first mention.
  int64_t largest = 0;       // The most elements in a row, or in one of those that are in memory.
};

Signature SignatureOf(const Graph& graph, const std::vector<Buffer>& buffers,
                      const Dispatch& dispatch);

}  // namespace gridmark::codegen
