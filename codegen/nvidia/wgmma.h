// The warpgroup matrix instructions, and their operands in shared memory (PTX ISA 9.7.15).
//
// One wgmma multiplies 64 rows of A by n columns of B, over 32 bytes of k. It runs on after it is
// issued: its sums may be read, and its stage released, only after a wait for its group (9.7.15.7).
//
// Warp w of the warpgroup has the sums of rows 16w to 16w + 15, n / 2 in each lane (9.7.15.5.1.1).
// These are the lanes, and the numbers of their sums, for every 8 columns:
//
//               columns 0-1   2-3     4-5     6-7         8-9    ...
//     row 0     lane 0        1       2       3           0
//     row 1          4        5       6       7           4           sums 0-1, then 4-5, ...
//      ...
//     row 7          28       29      30      31          28
//     row 8          0        1       2       3           0
//      ...                                                            sums 2-3, then 6-7, ...
//     row 15         28       29      30      31          28
//
// A 16-bit A in registers has the same layout, with each pair in one register. So the result of one
// product can be the left operand of the next without leaving its lanes.
#pragma once

#include "codegen/nvidia/tma.h"

namespace gridmark::codegen {

// An operand's tile: TMA boxes whose rows are one swizzle span of 128 bytes along the contiguous
// dimension, one after the other. A line is a row of A or a column of B. For 16-bit elements:
//
//     K-major: a box's row is a line.             MN-major: a box's row is one k.
//
//                 box 0       box 1                          box 0         box 1
//                 k 0..63     k 64..127                      lines 0..63   lines 64..127
//     line 0      [.|.|.|.]   [.|.|.|.]           k 0        [.........]   [.........]
//     line 1      [.|.|.|.]   [.|.|.|.]           k 1        [.........]   [.........]
//      ...                                         ...
//
//     An instruction takes a quarter of           An instruction takes 16 rows of as many
//     each of its lines' rows in one box.         boxes as its lines are in.
//
// A tile's place is its offset in shared memory, in bytes, and a multiple of 1024.
class StagedOperand {
 public:
  struct Layout {
    bool k_major;
    int extent;  // The tile's lines.
    int depth;   // Its elements of k.
    std::optional<ImageWindows> windows = std::nullopt;
    int cluster = 1;  // Each block of a cluster loads a part of every box for all.
    // Whether lines beyond the operand may keep what the stage held before. TMA takes several times
    // as long to fill a line with zeros as to load one.
    bool may_skip_missing = false;
  };

  StagedOperand(Kernel& kernel, const MatrixView& view, const Layout& layout);

  ElementType type() const { return type_; }
  bool k_major() const { return k_major_; }
  int extent() const { return extent_; }
  int depth() const { return depth_; }
  int64_t bytes() const { return bytes_; }

  void Prefetch() const;
  // What a load of the tile that starts at `line` brings.
  Index LoadedBytes(const Index& line) const;
  void Load(const Index& place, const Position& from, Value barrier) const;

  // The matrix descriptor of the lines from `i` on and the instruction at `k`.
  Value Descriptor(const Index& place, const Index& i, int k) const;

 private:
  Value IsLastTile(const Index& line) const { return k_.Less(lines_ - last_lines_ - 1, line); }

  Kernel& k_;
  const int cluster_;
  const ElementType type_;
  const bool k_major_;
  const int extent_;
  const int depth_;
  const int64_t box_bytes_;
  const int64_t bytes_;
  const int64_t lines_;
  const int last_lines_;                  // Those that are loaded of the last tile.
  std::optional<TmaMatrix> whole_tiles_;  // Nothing if the only tile is shorter.
  std::optional<TmaMatrix> short_tile_;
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
