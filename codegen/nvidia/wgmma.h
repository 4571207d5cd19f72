// The warpgroup matrix instructions, and their operands in shared memory.
#pragma once

#include "codegen/nvidia/tma.h"

namespace gridmark::codegen {

// An operand's tile: boxes whose rows are one swizzle span along the contiguous dimension, one
// after the other. A tile's place is its offset in shared memory, in bytes.
class StagedOperand {
 public:
  // A tile has `extent` rows of A or columns of B, and `depth` elements of k. Each block of a
  // cluster loads a part of every box for all.
  StagedOperand(Kernel& kernel, const MatrixView& view, bool k_major, int extent, int depth,
                const std::optional<ImageWindows>& windows = std::nullopt, int cluster = 1);

  ElementType type() const { return type_; }
  bool k_major() const { return k_major_; }
  int extent() const { return extent_; }
  int depth() const { return depth_; }
  int64_t bytes() const { return bytes_; }

  void Prefetch() const { matrix_.Prefetch(); }
  void Load(const Index& place, const Position& from, Value barrier) const;

  // The matrix descriptor, as PTX defines it, of the lines from `i` on and the instruction at `k`.
  Value Descriptor(const Index& place, const Index& i, int k) const;

 private:
  Kernel& k_;
  const int cluster_;
  const ElementType type_;
  const bool k_major_;
  const int extent_;
  const int depth_;
  const int64_t box_bytes_;
  const int64_t bytes_;
  const TmaMatrix matrix_;
};

struct StagedTile {
  const StagedOperand& operand;
  Index place;
};

// Starts adding the product of two tiles to `sums`, as one group. Those are for blocks of 64 rows
// of A, from `row` on. Without `accumulate`, their earlier values do not matter.
void StartProduct(Kernel& kernel, const StagedTile& a, const Index& row, const StagedTile& b,
                  Values& sums, bool accumulate = true);

// Likewise for 64 rows of 16-bit elements, laid out as sums are and packed in pairs.
void StartProduct(Kernel& kernel, ArrayRef<Value> a, const StagedTile& b, Values& sums);

// LLVM does not know that wgmma uses its registers late. An empty statement with side effects on
// each keeps what computes them before this point, and what reads them after it.
void PinRegisters(Kernel& kernel, Values& registers);

}  // namespace gridmark::codegen
