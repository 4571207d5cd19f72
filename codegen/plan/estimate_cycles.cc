#include "codegen/plan/estimate_cycles.h"

#include <algorithm>
#include <cmath>

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {

// Operands of half the width multiply twice as fast.
double MatrixFmaPerCycle(const Hardware& hardware, ElementType type) {
  return hardware.matrix_fma_per_cycle * 2.0 / ByteWidth(type);
}

double CycleModel::LatencyPerStep() const {
  return costs.load_latency_cycles / std::max(schedule.stages - 1, 1);
}

double CycleModel::Overlapped(double first, double second) const {
  const double norm = costs.overlap_norm;
  return std::pow(std::pow(first, norm) + std::pow(second, norm), 1 / norm);
}

TileCycles CycleModel::Tile(double step_cycles) const {
  const MatmulSchedule& s = schedule;
  const int64_t count = CountTiles(problem, s) * s.split_k;
  const double store = s.tile_m * s.tile_n / costs.store_elements_per_cycle;
  const double stores = (s.tile_n % 32 == 0 ? 1 : costs.ragged_store_factor) +
                        problem.epilogue_ops / costs.epilogue_ops_per_store;
  return {.count = count,
          .waves = 1.0 * CeilDiv(count, hardware.multiprocessors),
          .loop = CeilDiv(CeilDiv(problem.k, s.tile_k), s.split_k) * step_cycles,
          .store = store,
          .finish = costs.tile_start_cycles + store * stores};
}

// Each operand is read from memory once, and the result written once.
double CycleModel::WithMemory(double cycles) const {
  const double bytes = 1.0 * problem.batch *
                       ((problem.m + problem.n) * problem.k * ByteWidth(problem.type) +
                        problem.m * problem.n * problem.result_bytes);
  const double memory = bytes / costs.memory_bytes_per_cycle / hardware.multiprocessors;
  return std::max(cycles, memory) + costs.unhidden_share * std::min(cycles, memory);
}

double CycleModel::WithSplit(double cycles) const {
  if (schedule.split_k == 1) return cycles;
  const double partials = 1.0 * problem.batch * problem.m * problem.n * schedule.split_k;
  return cycles + costs.extra_launch_cycles + costs.cycles_per_split * schedule.split_k +
         costs.partial_sum_bytes * partials / costs.memory_bytes_per_cycle /
             hardware.multiprocessors;
}

double CycleModel::Rows() const {
  const double cycles = WithMemory(costs.rows_latency_cycles);
  return problem.has_plain_rows ? cycles
                                : cycles * costs.strided_rows_factor + costs.extra_launch_cycles;
}

}  // namespace gridmark::codegen
