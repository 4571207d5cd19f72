// TMA, Hopper's Tensor Memory Accelerator. One thread names a box of a tensor, and TMA moves it
// between global and shared memory while the thread goes on (PTX ISA 5.5, "Tensors", and
// 9.7.9.27.1.2, "cp.async.bulk.tensor").
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

// A matrix as a tensor map among the kernel's parameters. What lies outside the matrix is loaded as
// zeros, and is not stored (5.5.3.3), so a tile at an edge needs no code of its own.
//
// In shared memory a box's rows follow each other, but the 16-byte chunks of each are swizzled
// (5.5.7). With rows of 128 bytes, chunk c of row r is at place c ^ r % 8:
//
//     row 0:  0 1 2 3 4 5 6 7
//     row 1:  1 0 3 2 5 4 7 6      The same chunk of 8 rows is then in 8 different groups of
//     row 2:  2 3 0 1 6 7 4 5      banks, with no padding.
//      ...
//     row 7:  7 6 5 4 3 2 1 0
//
// The row's number comes from the address, so such a box must start at a multiple of 1024 bytes.
class TmaMatrix {
 public:
  struct Box {
    int rows;
    int row_bytes;  // 32, 64 or 128, which is also the span of the swizzle.
    // Whether f32 is rounded to tf32 on loading. wgmma itself would cut the low bits off.
    bool rounds_to_tf32 = false;
  };

  // The view must be IsPitched, unless `windows` stand for it. A column then counts each tap's
  // channels up to whole boxes.
  TmaMatrix(Kernel& kernel, const MatrixView& view, const Box& box,
            const std::optional<ImageWindows>& windows = std::nullopt);

  // Brings the tensor map into TMA's cache.
  void Prefetch() const;

  // Starts loading the box at `from`. The mbarrier counts its bytes as they arrive, zeros included.
  // In a cluster, the box and the count are multicast to the same places in each of its blocks.
  void Load(Value to, const Position& from, Value barrier, int cluster) const;

  // Starts a store, as part of this thread's current bulk group (9.7.9.27.2). The threads that
  // wrote the box must have called FenceForTma.
  void Store(const Position& to, Value from) const;

 private:
  Values Coordinates(const Position& at) const;
  void LoadWindows(Value to, const Position& from, Value barrier) const;

  Kernel& k_;
  const Axis batch_;
  const std::optional<MatrixLookup> lookup_;
  const int box_cols_;
  const std::optional<ImageWindows> windows_;
  Value map_;
};

}  // namespace gridmark::codegen
