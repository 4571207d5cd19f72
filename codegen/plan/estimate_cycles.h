// The parts of a GPU matmul's cost model that do not depend on its instructions. An estimate is a
// rough count of cycles, good only for ranking the schedules of one problem:
//
//   step    what a space says that one tile_k of the sum takes
//   tile    its steps, and then its epilogue and store                TileCycles
//   kernel  waves of tiles, which in part overlap the memory traffic  WithMemory
//   split   the launch and the traffic that add up the parts          WithSplit
//
// costs.h has the constants, and nvidia/nvidia_schedules.cc a worked example.
#pragma once

#include "codegen/plan/costs.h"
#include "codegen/plan/schedule.h"

namespace gridmark::codegen {

// The multiply-adds of one multiprocessor's matrix units in a cycle.
double MatrixFmaPerCycle(const Hardware& hardware, ElementType type);

struct TileCycles {
  int64_t count;  // Of tiles, with each part of a split as one.
  double waves;   // Of tiles, if a multiprocessor works on one at a time.
  double loop;    // All steps of one.
  double store;   // Writing its sums as they are.
  double finish;  // All that it needs besides its steps.
};

// One schedule of one problem. It refers to all four.
struct CycleModel {
  // A step's share of the latency of a load.
  double LatencyPerStep() const;
  // Two things that run at once, and slow each other down if they take about as long.
  double Overlapped(double first, double second) const;

  TileCycles Tile(double step_cycles) const;

  // Each adds to the `cycles` so far.
  double WithMemory(double cycles) const;
  double WithSplit(double cycles) const;

  // The whole estimate for the style 'rows'.
  double Rows() const;

  const Hardware& hardware;
  const Costs& costs;
  const MatmulProblem& problem;
  const MatmulSchedule& schedule;
};

}  // namespace gridmark::codegen
