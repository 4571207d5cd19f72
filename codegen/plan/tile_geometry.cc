#include "codegen/plan/tile_geometry.h"

#include <algorithm>
#include <numeric>

namespace gridmark::codegen {
namespace {

// A warp has at most 64 x 64 sums, which is 128 for each of 32 lanes.
int WarpsAlong(int tile) { return tile >= 256 ? 4 : tile >= 64 ? 2 : 1; }

// WMMA's operands take up to twice the registers, and so does the next tile while it waits in them.
constexpr int kWmmaWarpRows = 32;

bool ReadsAlongK(MatmulPath path) { return path == MatmulPath::kMfma || path == MatmulPath::kWmma; }
bool Swizzles(MatmulPath path) { return path != MatmulPath::kFma; }

}  // namespace

TileLayout::TileLayout(MatmulPath path, int extent, int tile_k, ElementType type,
                       bool operand_k_major)
    : extent(extent),
      depth(tile_k),
      k_major(operand_k_major || ReadsAlongK(path)),
      is_transposed(k_major != operand_k_major),
      chunk_elements(kChunkBytes / ByteWidth(type)),
      swizzle_chunks(
          Swizzles(path) ? std::gcd((k_major ? tile_k : extent) / chunk_elements, kBankChunks) : 1),
      pitch((k_major ? tile_k : extent) + (Swizzles(path) ? 0 : chunk_elements)),
      bytes(int64_t{k_major ? extent : tile_k} * pitch * ByteWidth(type)) {}

WarpGrid::WarpGrid(const MatmulSchedule& schedule)
    : rows(schedule.path == MatmulPath::kWmma ? std::max(schedule.tile_m / kWmmaWarpRows, 1)
                                              : WarpsAlong(schedule.tile_m)),
      cols(WarpsAlong(schedule.tile_n)) {}

int64_t TiledStageBytes(const MatmulProblem& problem, const MatmulSchedule& schedule) {
  return TileLayout(schedule.path, schedule.tile_m, schedule.tile_k, problem.type,
                    problem.a_k_major)
             .bytes +
         TileLayout(schedule.path, schedule.tile_n, schedule.tile_k, problem.type,
                    problem.b_k_major)
             .bytes;
}

TiledAttentionBytes::TiledAttentionBytes(const AttentionProblem& problem,
                                         const AttentionSchedule& s)
    : q(s.path, s.queries, s.depth, problem.type, problem.q_k_major),
      k(s.path, s.keys, s.depth, problem.type, problem.k_k_major),
      v(s.path, s.width, s.keys, problem.type, problem.v_k_major),
      // Only with 64 lanes are there registers to spare.
      holds_queries(s.path == MatmulPath::kMfma),
      q_offset(holds_queries ? k.bytes : 0),
      k_offset(holds_queries ? 0 : q.bytes),
      v_offset(k_offset + k.bytes),
      total(std::max(q_offset + q.bytes, v_offset + v.bytes)) {}

}  // namespace gridmark::codegen
