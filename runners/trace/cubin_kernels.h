// The little that a trace needs from a cubin, on a host without LLVM.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "runners/trace/timeline.h"

namespace gridmark::trace {

// The kernels whose symbol is wanted, without their `file`. The hash is of a kernel's instructions
// and constants, so its name, its neighbours and debug lines do not move it. Bytes that are no
// cubin, or only the start of one, have none.
std::vector<Code> KernelsOfCubin(std::string_view bytes,
                                 absl::FunctionRef<bool(const std::string&)> is_wanted);

}  // namespace gridmark::trace
