// What nvcc and clang share in compiling a CUDA or HIP file.
#pragma once

#include <string>
#include <vector>

#include "codegen/compilers/external/external_job.h"

namespace gridmark::codegen {

// The last arguments of the compiler: the macros, the search path and the file. That file is one
// around the user's if the kernel is a template, and must be instantiated.
absl::StatusOr<std::vector<std::string>> CppSourceArguments(const ExternalJob& job);

// `ptxas`, with those of the compiler's flags that it would have passed on to its own.
absl::StatusOr<std::vector<std::string>> PtxasWithFlags(std::vector<std::string> ptxas,
                                                        const ExternalJob& job);

}  // namespace gridmark::codegen
