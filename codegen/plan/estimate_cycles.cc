#include "codegen/plan/estimate_cycles.h"

#include <algorithm>

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

// Rates are for one multiprocessor.
constexpr double kLoadBytesPerCycle = 55;  // Fitted. Tiles of operands mostly come from L2.
// Fitted. An H100's stated 3.35 TB/s would give 13 at its highest clock.
constexpr double kMemoryBytesPerCycle = 15;
constexpr double kStoreElementsPerCycle = 30;  // Fitted.

constexpr double kTileStartCycles = 110;  // Fitted.
// Fitted: how many times as long a store takes if tile_n is no multiple of 32.
constexpr double kRaggedStoreFactor = 3;
// Fitted: this many of the epilogue's ops and loads take as long as the store.
constexpr double kEpilogueOpsPerStore = 4;
// Fitted: of the traffic and the work on tiles, this much of the shorter is not hidden.
constexpr double kUnhiddenShare = 0.6;

constexpr double kExtraLaunchCycles = 2000;  // Fitted, for the kernel that adds a split's parts.
constexpr double kCyclesPerSplit = 100;      // Fitted.
constexpr int kPartialSumBytes = 8;          // Four are written, and then read again.

// The style 'rows' is taken to cost its traffic and the latency of one load, as that was fitted.
constexpr double kRowsLatencyCycles = 2200;

}  // namespace

// Operands of half the width multiply twice as fast.
double MatrixFmaPerCycle(const Hardware& hardware, ElementType type) {
  return hardware.matrix_fma_per_cycle * 2.0 / ByteWidth(type);
}

double LoadCycles(int64_t bytes) { return bytes / kLoadBytesPerCycle; }

int StepsAhead(const MatmulSchedule& schedule) { return std::max(schedule.stages - 1, 1); }

TileCycles::TileCycles(const Hardware& hardware, const MatmulProblem& problem,
                       const MatmulSchedule& s, double step_cycles)
    : count(CountTiles(problem, s) * s.split_k),
      waves(CeilDiv(count, hardware.multiprocessors)),
      loop(CeilDiv(CeilDiv(problem.k, s.tile_k), s.split_k) * step_cycles),
      store(s.tile_m * s.tile_n / kStoreElementsPerCycle),
      finish(kTileStartCycles + store * ((s.tile_n % 32 == 0 ? 1 : kRaggedStoreFactor) +
                                         problem.epilogue_ops / kEpilogueOpsPerStore)) {}

// Each operand is read from memory once, and the result written once.
double WithMemory(const Hardware& hardware, const MatmulProblem& problem, double cycles) {
  const double bytes = 1.0 * problem.batch *
                       ((problem.m + problem.n) * problem.k * ByteWidth(problem.type) +
                        problem.m * problem.n * problem.result_bytes);
  const double memory = bytes / kMemoryBytesPerCycle / hardware.multiprocessors;
  return std::max(cycles, memory) + kUnhiddenShare * std::min(cycles, memory);
}

double WithSplit(const Hardware& hardware, const MatmulProblem& problem, const MatmulSchedule& s,
                 double cycles) {
  if (s.split_k == 1) return cycles;
  const double partials = 1.0 * problem.batch * problem.m * problem.n * s.split_k;
  return cycles + kExtraLaunchCycles + kCyclesPerSplit * s.split_k +
         kPartialSumBytes * partials / kMemoryBytesPerCycle / hardware.multiprocessors;
}

double RowsCycles(const Hardware& hardware, const MatmulProblem& problem) {
  return WithMemory(hardware, problem, kRowsLatencyCycles) +
         (problem.has_plain_rows ? 0 : kExtraLaunchCycles);
}

}  // namespace gridmark::codegen
