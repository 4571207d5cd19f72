#include "support/build_paths.h"

namespace gridmark {

const char* const kBuildCudaRoot = GRIDMARK_CUDA_ROOT;
const char* const kBuildCudaTools = GRIDMARK_CUDA_TOOLS;

}  // namespace gridmark
