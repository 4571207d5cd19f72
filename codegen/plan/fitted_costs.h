// Written by benchmarks/costs/fit_costs.cc, from times on an H100.
#pragma once

#include "codegen/plan/costs.h"

namespace gridmark::codegen {

inline constexpr Costs kWgmmaCosts = {
    .load_bytes_per_cycle = 79.33,
    .memory_bytes_per_cycle = 15.87,
    .unhidden_share = 0.3965,
    .tile_start_cycles = 100.9,
    .store_elements_per_cycle = 7.869,
    .ragged_store_factor = 1.558,
    .epilogue_ops_per_store = 9.026,
    .extra_launch_cycles = 1555,
    .cycles_per_split = 42.74,
    .partial_sum_bytes = 7.273,
    .rows_latency_cycles = 121.9,
    .strided_rows_factor = 1.39,
    .operand_bytes_per_cycle = 86.36,
    .overlap_norm = 2.768,
    .lone_load_bytes_per_cycle = 147.1,
    .aligned_16_factor = 3.191,
    .aligned_32_factor = 1.805,
    .aligned_64_factor = 1.618,
    .half_line_store_factor = 1.113,
    .unaligned_store_factor = 1.044,
    .direct_store_factor = 6.916,
    .lone_block_factor = 1.144,
    .cluster_load_share = 0.3912,
    .cluster_step_factor = 1.071,
    .cluster_start_cycles = 387.4,
    .last_wave_exponent = 0.09003,
    .turn_overlap_share = 0.4902,
    .last_turn_share = 0.6732,
    .streamed_step_factor = 1.485,
    .hand_over_cycles = 1086,
    .hand_over_stores = 1.629,
};

inline constexpr Costs kFmaCosts = {
    .load_latency_cycles = 896,
    .memory_bytes_per_cycle = 27.43,
    .unhidden_share = 1.461,
    .store_elements_per_cycle = 4.071,
    .ragged_store_factor = 1.814,
    .epilogue_ops_per_store = 10.07,
    .extra_launch_cycles = 1804,
    .cycles_per_split = 140.8,
    .rows_latency_cycles = 838.5,
    .step_overhead_cycles = 28.2,
    .operand_bytes_per_cycle = 11.11,
    .overlap_norm = 3.894,
    .fma_per_cycle = 128.1,
    .lone_step_factor = 0.5134,
};

}  // namespace gridmark::codegen
