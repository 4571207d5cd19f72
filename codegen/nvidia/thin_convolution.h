#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

void EmitThinConvolution(Kernel& kernel, const ThinDispatch& conv);

}  // namespace gridmark::codegen
