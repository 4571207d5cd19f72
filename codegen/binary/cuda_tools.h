// NVIDIA's tools for binaries, which a CUDA Toolkit may lack.
#pragma once

#include <filesystem>

#include "support/status.h"

namespace gridmark::codegen {

enum class CudaTool { kNvdisasm, kCuobjdump };

// From GRIDMARK_NVDISASM or GRIDMARK_CUOBJDUMP if that is set. Otherwise the one that scripts/setup
// installed, since one in PATH may be too old for a GPU, and only then as FindTool. The error says
// how to get it.
absl::StatusOr<std::filesystem::path> FindCudaTool(CudaTool tool);

}  // namespace gridmark::codegen
