// The kernels that are the same for all vendors. Each is in the file of its name.
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

void EmitClear(Kernel& kernel, const ClearDispatch& clear);
void EmitDepthwise(Kernel& kernel, const DepthwiseDispatch& conv);
void EmitExplicitLoops(Kernel& kernel, const LoopNestDispatch& dispatch);
void EmitLoopNest(Kernel& kernel, const LoopNestDispatch& dispatch);
void EmitRows(Kernel& kernel, const RowsDispatch& rows);
void EmitPack(Kernel& kernel, const PackDispatch& pack);
void EmitSplitSum(Kernel& kernel, const SplitSumDispatch& sum);

}  // namespace gridmark::codegen
