#pragma once

#include "experiments/code/code_side.h"

namespace gridmark {

// If `binary` lies in a Triton cache, adds what the files beside it say: the kernel's block, shared
// memory and options, and the traits that tell it from the function's other specialisations.
void AddTritonMetadata(const std::filesystem::path& binary, SideKernel& kernel);

}  // namespace gridmark
