// The threads and memory that follow from a schedule of the kernels in emit/tiled_*. Both the
// choice of a schedule and the kernels' emitters take them from here.
#pragma once

#include "codegen/plan/attention_schedule.h"
#include "codegen/plan/schedule.h"

namespace gridmark::codegen {

// One operand's tile in shared memory, as lines that are spread over the banks in one of two ways:
//
//   padded    A chunk of padding follows each. This is for scalar arithmetic.
//   swizzled  The number of a chunk in its line is XORed with bits of the line's.
//
// Lines run as they do in the operand, but along k for AMD's matrix instructions.
struct TileLayout {
  TileLayout(MatmulPath path, int extent, int tile_k, ElementType type, bool operand_k_major);

  int extent;  // The rows of A, or columns of B.
  int depth;
  bool k_major;
  bool is_transposed;  // Whether the operand's lines run the other way.
  int chunk_elements;
  int swizzle_chunks;  // How many neighbours change places. That is 1 if it is padded.
  int pitch;           // In elements.
  int64_t bytes;
};

// One pass over the 32 banks of shared memory.
inline constexpr int kBankChunks = 8;

// The grid of warps that shares a tile, if they multiply with matrix instructions.
struct WarpGrid {
  explicit WarpGrid(const MatmulSchedule& schedule);
  WarpGrid(int rows, int cols) : rows(rows), cols(cols) {}

  int rows;
  int cols;
};

// On the FMA path, the threads form a square of this side.
inline constexpr int kFmaThreadsPerSide = 16;

// Both operands' tiles in one stage of a matmul, whose shared memory holds nothing but its stages.
int64_t TiledStageBytes(const MatmulProblem& problem, const MatmulSchedule& schedule);

// Attention's shared memory holds one tile each of queries, keys and values.
struct TiledAttentionBytes {
  TiledAttentionBytes(const AttentionProblem& problem, const AttentionSchedule& schedule);

  TileLayout q;
  TileLayout k;
  TileLayout v;
  // If so, the queries move on to registers at the start, and the values take their place.
  bool holds_queries;
  int64_t q_offset;
  int64_t k_offset;
  int64_t v_offset;
  int64_t total;
};

}  // namespace gridmark::codegen
