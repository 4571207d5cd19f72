// NVIDIA's assembler. It is taken from GRIDMARK_PTXAS if that is set, otherwise from the CUDA that
// Gridmark was built with, from the one installed beside it, from CUDA_HOME or from PATH.
#pragma once

#include <map>
#include <string>

#include "definitions/manifest.h"
#include "support/status.h"

namespace gridmark::codegen {

// Such as "13.0.88".
absl::StatusOr<std::string> PtxasVersion();

struct Cubin {
  std::string bytes;
  std::map<std::string, KernelStatistics> kernels;
};

absl::StatusOr<Cubin> AssemblePtx(const std::string& ptx, absl::string_view target);

}  // namespace gridmark::codegen
