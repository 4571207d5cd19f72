// Which kernel of one side is which of the other.
#pragma once

#include "experiments/code/kernel_profile.h"

namespace gridmark {

// Positions on the two sides. A kernel that was added or removed has only one.
using PairedPositions = std::array<std::optional<size_t>, 2>;

// Generations pair by ID, or else by name, or else by model and target.
std::vector<PairedPositions> PairGroups(const std::vector<SideCompilation>& base,
                                        const std::vector<SideCompilation>& next);

// Every kernel is in one pair. Those of the new side come first, in its order. The surest signs are
// tried first: the file and the name, then equal code, then the model's operations, then the name
// alone. Where several kernels share those, the most alike pair. docs/diff.md has the order.
std::vector<PairedPositions> PairKernels(absl::Span<const KernelProfile> base,
                                         absl::Span<const KernelProfile> next);

}  // namespace gridmark
