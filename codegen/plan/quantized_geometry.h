// How a product of a few rows with quantised weights is divided. Both the planner and the kernel's
// emitter take it from here.
#pragma once

#include <cstdint>

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {

enum class QuantizedFormat { kInt4, kInt8, kFp8 };

// A block has some columns of the result, and its warps share their sums by units of k. The weights
// are the left operand of mma.sync, which has 16 rows, so that the input need fill only the 8
// columns of the right one.
//
// The packed codes are an array of words. A warp loads each piece with one instruction:
//
//     [column / 16] [piece of k] [lane] [4]
//
// Lane 4 * i + j has the columns i and i + 8, and of each step the 8 elements of k from 8 * j on.
// Its words are, for 4 bits, the two columns of one step and then of the next. For 8 bits they are
// the first four elements of both columns, and then the last four. Within a word, even elements lie
// in the low half, so that one shift and mask gives a pair of neighbours.
struct QuantizedGeometry {
  static constexpr int kWarps = 8;
  static constexpr int kTileColumns = 16;
  static constexpr int kTileRows = 8;
  static constexpr int kStepDepth = 32;  // Two instructions, and one chunk of the input for a lane.
  static constexpr int kUnitDepth = 128;
  static constexpr int kPieceWords = 32 * 4;

  int bits() const { return format == QuantizedFormat::kInt4 ? 4 : 8; }
  int PieceDepth() const { return kPieceWords * 32 / bits() / kTileColumns; }
  int RowTiles() const { return CeilDiv(m, kTileRows); }
  // With more than a few rows, two tiles of columns share each load of the input.
  int ColumnTiles() const { return m > 4 ? 2 : 1; }
  int64_t Blocks() const { return CeilDiv(n, kTileColumns * ColumnTiles()); }
  int64_t WordsPerBlock() const { return ColumnTiles() * k / PieceDepth() * kPieceWords; }
  // Every warp's sums, as f32.
  int64_t SharedBytes() const { return kWarps * m * ColumnTiles() * kTileColumns * 4; }

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  QuantizedFormat format = QuantizedFormat::kInt4;
  int period = 0;  // The elements of k that share a scale: whole steps, and at most a unit.
};

}  // namespace gridmark::codegen
