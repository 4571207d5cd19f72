// LLVM reads the IR of earlier releases, but not of later ones. This takes today's back.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace gridmark::codegen {

// The text of a GPU module, as near to the same as release `major` can read it. Hints that it lacks
// are dropped, kernels' NVVM attributes become annotations, and the Hopper intrinsics that it lacks
// become inline PTX. Whatever else is new stays, for that release to refuse.
std::string ForOlderLlvm(absl::string_view ir, int major);

}  // namespace gridmark::codegen
