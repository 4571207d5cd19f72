// The names that people call C++ kernels by, and the symbols that compilers give them.
#pragma once

#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark::codegen {

// A symbol in its parts. That of an `extern "C"` kernel is its `name`, and has no parameters.
struct KernelName {
  std::string name;        // "blas::gemm<float, 128>"
  std::string parameters;  // "(float const*, int)"
};

KernelName DemangleKernel(const std::string& symbol);

// The one of `symbols` that `wanted` names: as it is, or as C++ spells it, with as much of its
// namespace, template arguments and parameters as tells it from the others. An empty `wanted` means
// the only one.
absl::StatusOr<std::string> FindKernelSymbol(const std::string& wanted,
                                             const std::vector<std::string>& symbols);

}  // namespace gridmark::codegen
