// All that is known of a kernel without running it.
#pragma once

#include "experiments/code/code_side.h"
#include "experiments/code/hot_loop.h"
#include "experiments/code/occupancy.h"

namespace gridmark {

struct KernelProfile : SideKernel {
  std::string name;                     // For people.
  std::optional<int64_t> shared_bytes;  // Static and dynamic.
  std::optional<Occupancy> occupancy;   // Of its first launch.

  // The other two are empty without the first.
  std::optional<Disassembly> listing;
  InstructionMix mix;
  HotLoop hot_loop;
};

// In the same order. Give it both sides at once, as they share most instructions.
std::vector<KernelProfile> ProfileKernels(std::vector<SideKernel> kernels,
                                          std::set<std::string>& warnings);

// A figure by which kernels are totalled, gated and bisected.
struct KernelMetric {
  const char* name;   // "spill_bytes"
  const char* label;  // "spilled bytes"
  std::optional<int64_t> (*of)(const KernelProfile&);
  bool more_is_better = false;
};

absl::Span<const KernelMetric> KernelMetrics();

// Null for an unknown name.
const KernelMetric* FindKernelMetric(absl::string_view name);

}  // namespace gridmark
