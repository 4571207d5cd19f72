// The operations that a suite can generate, as plain linalg on tensors. Nothing in the IR names the
// operation: the compiler recognises it as it would in a user's file.
#pragma once

#include "codegen/import/function_builder.h"
#include "definitions/serving.h"

namespace gridmark::codegen {

using BuiltModule = absl::StatusOr<mlir::OwningOpRef<ModuleOp>>;

// (A, B): a fill, a contraction, and a cast to the result.
BuiltModule BuildOperation(mlir::MLIRContext* context, const MatmulShape& shape);

// (input, filter): a pad, a fill, one generic, and a cast. Groups split the channels by reshapes.
BuiltModule BuildOperation(mlir::MLIRContext* context, const ConvShape& shape);

// (Q, K, V): two contractions into f32, with a scale, a mask and a linalg.softmax between them.
BuiltModule BuildOperation(mlir::MLIRContext* context, const AttentionShape& shape);

// (x) and (x, scale, bias): computed in f32, between casts.
BuiltModule BuildOperation(mlir::MLIRContext* context, const SoftmaxShape& shape);
BuiltModule BuildOperation(mlir::MLIRContext* context, const LayerNormShape& shape);
// (x, scale), likewise.
BuiltModule BuildOperation(mlir::MLIRContext* context, const RmsNormShape& shape);

// (x, cosines, sines): one generic.
BuiltModule BuildOperation(mlir::MLIRContext* context, const RopeShape& shape);

// (Q, K, V) and (A, B): a gather by a constant table, and then attention or a contraction.
BuiltModule BuildOperation(mlir::MLIRContext* context, const PagedAttentionShape& shape);
BuiltModule BuildOperation(mlir::MLIRContext* context, const GroupedMatmulShape& shape);

// (A, codes, scales): a generic that makes the weights, and a contraction.
BuiltModule BuildOperation(mlir::MLIRContext* context, const QuantizedMatmulShape& shape);

struct VisibleKeys {
  int64_t keys = 0;     // Any after these are padding.
  bool causal = false;  // Query i sees key j if j <= i.
};

// Attention of queries [batch, heads, (group,) seq, head_dim] to keys and values without the group.
Value Attend(FunctionBuilder& f, Value queries, Value keys, Value values,
             const VisibleKeys& visible);

}  // namespace gridmark::codegen
