// Written by benchmarks/costs/fit_costs.cc, from times on an H100.
#pragma once

#include "codegen/plan/costs.h"

namespace gridmark::codegen {

inline constexpr Costs kWgmmaCosts = {
    .load_bytes_per_cycle = 53.92,
    .memory_bytes_per_cycle = 10.79,
    .unhidden_share = 0.4992,
    .tile_start_cycles = 110.5,
    .store_elements_per_cycle = 14.03,
    .ragged_store_factor = 2.269,
    .epilogue_ops_per_store = 16.24,
    .extra_launch_cycles = 1818,
    .cycles_per_split = 72.67,
    .partial_sum_bytes = 6.453,
    .rows_latency_cycles = 108.2,
    .strided_rows_factor = 1.53,
    .operand_bytes_per_cycle = 63.33,
    .overlap_norm = 1.929,
    .lone_load_bytes_per_cycle = 270.3,
    .aligned_16_factor = 2.553,
    .aligned_32_factor = 1.702,
    .aligned_64_factor = 1.8,
    .lone_block_factor = 0.9804,
    .cluster_load_share = 0.3923,
    .cluster_step_factor = 1.071,
    .cluster_start_cycles = 318.8,
    .last_wave_exponent = 0.1495,
    .turn_overlap_share = 0.1236,
    .last_turn_share = 1.215,
    .streamed_step_factor = 1.456,
    .hand_over_cycles = 1008,
    .hand_over_stores = 2.322,
};

inline constexpr Costs kFmaCosts = {
    .memory_bytes_per_cycle = 33.09,
    .unhidden_share = 1.418,
    .store_elements_per_cycle = 6.538,
    .ragged_store_factor = 2.593,
    .epilogue_ops_per_store = 5.593,
    .extra_launch_cycles = 1558,
    .cycles_per_split = 120.5,
    .partial_sum_bytes = 11.09,
    .rows_latency_cycles = 746.6,
    .step_overhead_cycles = 17.86,
    .operand_bytes_per_cycle = 12.51,
    .overlap_norm = 3.755,
    .fma_per_cycle = 141.4,
    .lone_step_factor = 0.4722,
};

}  // namespace gridmark::codegen
