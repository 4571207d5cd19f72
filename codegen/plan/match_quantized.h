// Weights that are stored as narrow codes, and the products that use them.
#pragma once

#include "codegen/plan/plan.h"

namespace gridmark::codegen {

// Nothing unless the nest's one stored result is `(code - zero) * scale`, with a code of at most 8
// bits.
std::optional<Quantization> MatchQuantization(const Nest& nest, const std::vector<Buffer>& buffers);

// A product behind the steps of `unpacking`, which make one of its factors. Nothing unless it reads
// all that they make.
std::optional<Nest> JoinUnpacking(const Nest& unpacking, const Nest& product);

// Nothing unless the kernel for quantised weights can do both nests. Its codes and its input, `a`,
// may not have been packed yet.
std::optional<QuantizedDispatch> MatchQuantizedProduct(const Nest& unpacking, const Nest& product,
                                                       const std::vector<Buffer>& buffers);

}  // namespace gridmark::codegen
