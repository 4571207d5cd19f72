// Tells a program's steady work from its set-up, warm-up and autotuning, and measures it.
#pragma once

#include "runners/trace/timeline.h"

namespace gridmark::trace {

// A record has at most this many samples, spread evenly over the steps.
inline constexpr size_t kMostSamples = 200;

// Which launches count.
enum class Scope {
  kSteady,
  kAll,
  kRange,  // All those in the NVTX range. If its openings launch the same, each is a step.
};

struct StepFigures {
  double wall_ns = 0;
  double busy_ns = 0;  // In which any kernel or copy ran.
  double gaps = 0;
  double longest_gap_ns = 0;
  double copies = 0;
  double copy_bytes = 0;
  double copy_ns = 0;
};

// A kernel is a shape, or all shapes of a code whose launch configuration varies. It is known by
// one of them.
struct SteadyKernel {
  bool varies = false;
  uint64_t last_order = 0;
  int64_t steps = 0;
  // The mean of its launches in each step. For a kernel that is in no step, each launch's time.
  std::vector<double> samples_ns;
};

struct SteadyLoop {
  std::map<uint32_t, int> launches;  // Of each kernel, in one step.
  int64_t step_count = 0;
  std::vector<StepFigures> steps;
  // The kernels that are measured in it, by their last launch in its first step.
  std::vector<uint32_t> first_step = {};
};

struct SteadyWork {
  std::map<uint32_t, SteadyKernel> kernels;
  // A program without any loop has one with a single step, which is all that it did.
  std::vector<SteadyLoop> loops;
  int64_t warmup_launches = 0;
};

// `launches` are those of one device, in the host's order, and `copies` its own, by their start.
SteadyWork FindSteadyWork(std::vector<Event> launches, const std::vector<Event>& copies,
                          const Timeline& timeline, Scope scope);

// At most `count` of the indices below `size`, evenly spread.
std::vector<size_t> SpreadIndices(size_t size, size_t count = kMostSamples);

}  // namespace gridmark::trace
