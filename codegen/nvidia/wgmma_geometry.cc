#include "codegen/nvidia/wgmma_geometry.h"

#include <algorithm>
#include <cassert>

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {

int64_t SwizzledTileBytes(int extent, int tile_k, ElementType type, bool k_major) {
  const int64_t line =
      RoundUp((k_major ? tile_k : extent) * ByteWidth(type), WgmmaGeometry::kSwizzleBytes);
  return line * (k_major ? extent : tile_k);
}

WgmmaGeometry::WgmmaGeometry(const MatmulProblem& problem, const MatmulSchedule& schedule) {
  const bool takes_turns = schedule.style == MatmulStyle::kPingPong;
  consumers = takes_turns || schedule.tile_m > kInstructionRows ? 2 : 1;
  const int sharing = takes_turns ? 1 : consumers;
  assert(schedule.tile_m % (sharing * kInstructionRows) == 0 && schedule.stages <= kMaxStages);
  blocks_per_consumer = schedule.tile_m / kInstructionRows / sharing;
  accumulators = blocks_per_consumer * kInstructionRows * schedule.tile_n / kWarpgroupThreads;
  promotes = problem.type == ElementType::kFp8;
  registers = promotes ? 2 * accumulators : accumulators;
  a_bytes = SwizzledTileBytes(schedule.tile_m, schedule.tile_k, problem.type, problem.a_k_major);
  b_bytes = SwizzledTileBytes(schedule.tile_n, schedule.tile_k, problem.type, problem.b_k_major);
  staging_bytes = consumers * kWarpsPerGroup * kStagingBytesPerWarp;
  shared_bytes = schedule.stages * (a_bytes + b_bytes) + staging_bytes + kBarrierBytes;
}

WgmmaAttentionBytes::WgmmaAttentionBytes(const AttentionProblem& problem,
                                         const AttentionSchedule& s)
    : q(SwizzledTileBytes(s.queries, s.depth, problem.type, problem.q_k_major)),
      k(SwizzledTileBytes(s.keys, s.depth, problem.type, problem.k_k_major)),
      v(SwizzledTileBytes(s.width, s.keys, problem.type, problem.v_k_major)),
      stage(std::max(k, v)),
      staging(s.queries / kQueriesPerWarp * WgmmaGeometry::kStagingBytesPerWarp),
      total(q + s.stages * stage + staging + WgmmaGeometry::kBarrierBytes) {}

}  // namespace gridmark::codegen
