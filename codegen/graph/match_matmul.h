// Recognises reductions and matmuls by the structure of a step, whatever its op was called.
#pragma once

#include <array>

#include "codegen/graph/matrix_view.h"
#include "definitions/element_type.h"

namespace gridmark::codegen {

// A result that is `combiner(old value, term)`, where the order of the terms does not matter.
struct Reduction {
  Operation* combiner = nullptr;
  Value term;

  bool IsSum() const { return isa<arith::AddFOp, arith::AddIOp>(combiner); }
  bool IsMaximum() const { return isa<arith::MaximumFOp, arith::MaxNumFOp>(combiner); }
};
std::optional<Reduction> MatchReduction(const Step& step, int result = 0);

// If the one result is a sum of products of two operands in memory: which those are.
std::optional<std::array<int, 2>> MatchProduct(const Step& step);

// result[batch, m, n] += a[batch, m, k] * b[batch, n, k]. Each of batch, m, n and k is any number
// of loops, outermost first. A convolution is a matmul too: its image is `a`.
struct Matmul {
  const Access* a = nullptr;
  const Access* b = nullptr;
  SmallVector<int> batch;
  SmallVector<int> m;
  SmallVector<int> n;
  SmallVector<int> k;
  ElementType type = ElementType::kF32;  // Of the operands in the model: a float up to f32, or i8.
};

// Looks at the first step. The operands are swapped if that makes the rows of the nest's last
// result contiguous.
std::optional<Matmul> MatchMatmul(const Nest& nest);

// A convolution in which no two results of a pixel share their inputs, so that it is no matmul.
struct Depthwise {
  int image_operand = 0;
  int filter_operand = 0;
  const Access* image = nullptr;
  SmallVector<int> channels;  // The parallel loops that move the filter.
};
std::optional<Depthwise> MatchDepthwise(const Nest& nest);

// Whether `loop` slides over elements of `access` that another loop visits too.
bool IsWindowLoop(const Nest& nest, const Access& access, int loop);
bool HasWindows(const Nest& nest, const Access& access);
// The loops of a convolution's sum that are no windows.
SmallVector<int> ChannelLoops(const Nest& nest, const Matmul& conv);

}  // namespace gridmark::codegen
