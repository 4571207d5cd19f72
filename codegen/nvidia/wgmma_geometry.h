// The threads and memory that follow from a schedule on the wgmma path. Both the choice of a
// schedule and the kernels' emitters take them from here.
#pragma once

#include "codegen/plan/tile_geometry.h"

namespace gridmark::codegen {

// An operand's tile in shared memory, whose lines are whole swizzle spans.
int64_t SwizzledTileBytes(int extent, int tile_k, ElementType type, bool k_major);

// A matmul's shared memory holds its stages, then the staging area, then the mbarriers.
struct WgmmaGeometry {
  static constexpr int kSwizzleBytes = 128;    // The widest swizzle that TMA and wgmma have.
  static constexpr int kInstructionRows = 64;  // Every shape of wgmma is m64nNkK.
  static constexpr int kWarpgroupThreads = 128;
  static constexpr int kWarpsPerGroup = 4;
  static constexpr int kStagingBytesPerWarp = 4096;  // For results on their way to a TMA store.
  // Two mbarriers of 8 bytes for each stage, and for two more slots that are not stages.
  static constexpr int kBarrierBytes = 2 * (kMaxStages + 2) * 8;
  static constexpr int kMaxConsumerWarps = 8;  // Two warpgroups.

  WgmmaGeometry(const MatmulProblem& problem, const MatmulSchedule& schedule);

  int consumers;            // Warpgroups that multiply.
  int blocks_per_consumer;  // Of kInstructionRows rows.
  int accumulators;         // Per thread.
  // wgmma sums fp8 products with few bits, so each stage's are added to the sums apart.
  bool promotes;
  int registers;    // For sums, per thread.
  int64_t a_bytes;  // Per stage.
  int64_t b_bytes;
  int64_t staging_bytes;
  int64_t shared_bytes;  // In all.
};

// Attention's holds the queries, then the stages, the staging area and the mbarriers.
struct WgmmaAttentionBytes {
  WgmmaAttentionBytes(const AttentionProblem& problem, const AttentionSchedule& schedule);

  int64_t q;
  int64_t k;
  int64_t v;
  int64_t stage;  // Any stage may hold either keys or values.
  int64_t staging;
  int64_t total;
};

}  // namespace gridmark::codegen
