// A product of a few rows with quantised weights. plan/quantized_geometry.h has its layout.
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

void EmitQuantizedMatmul(Kernel& kernel, const QuantizedDispatch& product);
void EmitPackedCodes(Kernel& kernel, const QuantizedDispatch& product);

}  // namespace gridmark::codegen
