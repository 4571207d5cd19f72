// The last steps of all kinds that compile CUDA, HIP, LLVM IR or PTX: from the back end's output to
// the launches of a job.
#pragma once

#include <string>
#include <vector>

#include "codegen/compilers/external/external_job.h"

namespace gridmark::codegen {

// Each adds the job's launch, once it is known to fit its kernel. Without one, it adds every kernel
// that the model names.

// `ptxas` is a command.
absl::Status AddKernelsOfPtx(const std::string& ptx, const std::vector<std::string>& ptxas,
                             ExternalJob& job);
// `object` is for AMD, and not yet linked.
absl::Status AddKernelsOfObject(const std::string& object, ExternalJob& job);

}  // namespace gridmark::codegen
