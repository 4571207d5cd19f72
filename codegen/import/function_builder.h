// Builds a module of one function from a few kinds of linalg op on tensors.
#pragma once

#include "codegen/internal/mlir.h"
#include "definitions/element_type.h"

namespace gridmark::codegen {

using Sizes = SmallVector<int64_t>;

inline ArrayRef<int64_t> SizesOf(Value tensor) {
  return cast<mlir::ShapedType>(tensor.getType()).getShape();
}

class FunctionBuilder {
 public:
  // Computes an element of the result from those of the inputs, and lastly of the initial value.
  using Body = function_ref<Value(Builder&, ValueRange)>;

  FunctionBuilder(mlir::MLIRContext* context, llvm::StringRef name);

  Value AddArgument(ArrayRef<int64_t> sizes, ElementType type);
  // An argument that stays the same from one use to the next, with the range of its values.
  Value AddWeights(ArrayRef<int64_t> sizes, ElementType type, double min, double max);

  Value Table(ArrayRef<int64_t> sizes, ArrayRef<int32_t> entries);
  Value Empty(ArrayRef<int64_t> sizes, ElementType type);
  Value Zeros(ArrayRef<int64_t> sizes, ElementType type);
  Value Scalar(double value, ElementType type);
  Value Cast(Value input, ElementType type);

  // Splits a dimension into `outer` parts, and joins it with the next again.
  Value Split(Value input, int dimension, int64_t outer);
  Value Join(Value input, int dimension);

  // The map that takes `loops`, of `count` in all.
  mlir::AffineMap Map(unsigned count, ArrayRef<unsigned> loops);

  // `maps` are those of the inputs and then of `init`. The loops that `init` lacks are reductions.
  Value Generic(ValueRange inputs, Value init, ArrayRef<mlir::AffineMap> maps, Body body);
  Value Contract(Value lhs, Value rhs, Value init, ArrayRef<mlir::AffineMap> maps);
  // Along the last dimension of an f32 tensor.
  Value Softmax(Value input);

  // Returns `result` from the function, and verifies it.
  absl::StatusOr<mlir::OwningOpRef<ModuleOp>> Finish(Value result);

  Builder& builder() { return b_; }

 private:
  Builder b_;
  mlir::OwningOpRef<ModuleOp> module_;
  func::FuncOp function_;
};

// FunctionBuilder::Generic, at any builder's insertion point.
Value MakeGeneric(Builder& outer, ValueRange inputs, Value init, ArrayRef<mlir::AffineMap> maps,
                  FunctionBuilder::Body body);

}  // namespace gridmark::codegen
