// The steps that make a parsed function a model, in the order in which they run. Each is a
// pass in passes/registry.cc.
#pragma once

#include "codegen/internal/mlir.h"
#include "definitions/model.h"

namespace gridmark::codegen {

// Removes what only a host could do and no result needs: reading a clock, printing and asserting.
void DropHostOps(ModuleOp module);

// Refuses sparse tensors. Any other encoding is a hint to some compiler, and is removed.
absl::Status DropEncodings(ModuleOp module);

// Replaces a bufferization.materialize_in_destination into a tensor by its value, as results get
// buffers of their own. One into an argument that nothing uses becomes a result. One into the
// tensor of a memref writes that memref.
void ResolveDestinations(ModuleOp module);

// Turns weights without data into further arguments.
void LiftElidedWeights(ModuleOp module);

// Gives the arguments' dynamic dimensions their sizes, and infers all others from those. `arg1_0`
// names one dimension of one argument, and `dim0` that dimension of every argument.
absl::Status BindDims(ModuleOp module, const ModelFile& file);
// Only the first half of that: the types of the arguments of `entry`, with those sizes.
absl::StatusOr<SmallVector<Type>> BindSizes(Operation* entry, mlir::TypeRange arguments,
                                            const ModelFile& file);

// Rewrites tosa ops as linalg, tensor and arith ops.
absl::Status LowerTosa(ModuleOp module);

// Rewrites types such as ui8 and si32 as i8 and i32, and marks the unsigned arguments and results.
absl::Status MakeSignless(ModuleOp module);

// Makes arguments of the operands of matmuls and convolutions that hold one repeated value, on
// which a wrong index would go unnoticed.
void LiftSplatWeights(ModuleOp module);

}  // namespace gridmark::codegen
