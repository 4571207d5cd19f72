// Turns the kernels that a GPU executed into samples.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runners/drivers/driver.h"

namespace gridmark {

struct TracedKernel {
  std::string name;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint32_t call = 0;  // Shared by the kernels of one launch of a graph. Zero if unknown.
};

// Each gate kernel begins a sample, which holds the kernels up to the next gate except for cache
// flushes. What precedes the first gate is ignored. It is an error unless that gives `expected`
// samples with sound timestamps. `trace` may be in any order.
absl::StatusOr<std::vector<Sample>> SamplesFromTrace(std::vector<TracedKernel> trace, int expected);

// The whole trace as one sample, without the time in which the device waited for the host. The gaps
// within one launch of a graph count. What overlaps counts once.
absl::StatusOr<Sample> BusySample(std::vector<TracedKernel> trace);

}  // namespace gridmark
