// Finds the loops of a program from nothing but the order of its launches.
#pragma once

#include <set>

#include "absl/types/span.h"
#include "runners/trace/timeline.h"

namespace gridmark::trace {

// A step of this many kernels is a model's. Small loops before it fill its weights or tune its
// kernels. In a program of small loops only, each may be a benchmark.
inline constexpr size_t kKernelsOfModel = 6;
// With this many steps, a loop is the program's purpose however little time it takes.
inline constexpr size_t kManySteps = 10;

// The launches from `begin` up to `end`.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
};

struct Loop {
  // At least two, in order. They launch the same kernels, in any order. Other launches may lie
  // between them, such as those of a step that also logs. A launch follows the last.
  std::vector<Stretch> steps;
  Stretch extent;  // With the parts of steps at either end.
  // The codes whose launch configuration changes from step to step, as attention's does while a
  // model decodes.
  std::set<uint32_t> varying;
};

// A step runs from one launch of some kernel to its next, or to one of its next few. The loop whose
// equal steps hold the most launches is taken first, which makes it the outermost, and then the
// launches outside its steps are searched. `launches` are in the host's order.
std::vector<Loop> FindLoops(absl::Span<const Event> launches, const std::vector<Shape>& shapes);

}  // namespace gridmark::trace
