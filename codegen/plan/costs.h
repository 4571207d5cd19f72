// The constants of the GPU matmuls' cost models. estimate_cycles.h has the models' outline.
//
// They are no properties of the hardware, and each means little alone. `fit_costs` adjusts them
// together to measured times (docs/compiler.md), and fitted_costs.h holds its results. The defaults
// here serve the kernels that have no fit of their own: those with mma.sync, MFMA and WMMA.
#pragma once

namespace gridmark::codegen {

// Rates are for one multiprocessor. A factor says how many times as long something takes.
struct Costs {
  // All paths.
  double load_bytes_per_cycle = 55;    // Into shared memory, mostly from L2, if all load at once.
  double load_latency_cycles = 900;    // It is spread over the stages in flight.
  double memory_bytes_per_cycle = 15;  // An H100's stated 3.35 TB/s would give 13.
  double unhidden_share = 0.6;         // Of the traffic or the work on tiles, whichever is shorter.
  double tile_start_cycles = 110;
  double store_elements_per_cycle = 30;
  double ragged_store_factor = 3;     // If tile_n is no multiple of 32.
  double epilogue_ops_per_store = 4;  // So many ops and loads take as long as the store.
  double extra_launch_cycles = 2000;  // For the kernel that adds a split's parts.
  double cycles_per_split = 100;
  double partial_sum_bytes = 8;       // Four are written, and then read again.
  double rows_latency_cycles = 2200;  // The style 'rows' costs this and its traffic.
  double strided_rows_factor = 1.5;   // For that, if the sums do not lie along rows.

  // The kernels in which every warp both loads and multiplies.
  double exposed_load_share = 0.5;
  double step_overhead_cycles = 60;

  // Scalar arithmetic and wgmma.
  double operand_bytes_per_cycle = 95;  // From shared memory into the arithmetic.
  double overlap_norm = 3;  // A step is this norm of what it waits for: 1 adds, infinity overlaps.

  // Scalar arithmetic.
  double fma_per_cycle = 100;
  double lone_step_factor = 1.3;  // With no second block on the multiprocessor to hide its waits.

  // wgmma.
  double lone_load_bytes_per_cycle = 150;  // The most that a block gets if few others load.
  double aligned_16_factor = 1.5;          // For a load whose lines start at such multiples.
  double aligned_32_factor = 1.2;
  double aligned_64_factor = 1.1;
  double half_line_store_factor = 1.2;  // If tile_n is an odd multiple of 32.
  double unaligned_store_factor = 1.2;  // If the result's rows start within cache lines.
  double direct_store_factor = 2;   // If they start within chunks, so that TMA cannot store them.
  double lone_block_factor = 1.1;   // With one block of rows, one instruction runs at a time.
  double cluster_load_share = 0.6;  // Of an unaligned B, which a cluster loads together.
  double cluster_step_factor = 1.03;
  double cluster_start_cycles = 400;
  double last_wave_exponent = 0.3;  // A wave that is partly empty runs faster.
  double turn_overlap_share = 0.5;  // In ping-pong, of a loop or a finish, whichever is shorter.
  double last_turn_share = 0.6;     // Likewise, once more for the last tile.
  double streamed_step_factor = 1.4;
  double hand_over_cycles = 1300;  // In stream-K, for each block that has a part of a tile.
  double hand_over_stores = 2.8;   // Likewise, in stores of a tile.
};

}  // namespace gridmark::codegen
