#include "codegen/import/build_operation.h"
#include "codegen/import/function_builder.h"
#include "codegen/import/operation_constants.h"

namespace gridmark::codegen {
namespace {

constexpr ElementType kSumType = ElementType::kF32;

Value PerRow(FunctionBuilder& f, Value input, FunctionBuilder::Body body) {
  return f.Generic(input, f.Empty(SizesOf(input), kSumType), {f.Map(1, {0}), f.Map(1, {0})}, body);
}

// 1 / sqrt(squares / cols + epsilon)
Value InverseRootOfMean(FunctionBuilder& f, Value squares, int64_t cols) {
  const Value count = f.Scalar(static_cast<double>(cols), kSumType);
  const Value epsilon = f.Scalar(kLayerNormEpsilon, kSumType);
  return PerRow(f, squares, [&](Builder& b, ValueRange e) -> Value {
    const Value mean = arith::DivFOp::create(b, e[0], count);
    return math::RsqrtOp::create(b, arith::AddFOp::create(b, mean, epsilon));
  });
}

}  // namespace

BuiltModule BuildOperation(mlir::MLIRContext* context, const SoftmaxShape& shape) {
  FunctionBuilder f(context, "softmax");
  const Value x = f.AddArgument({shape.rows, shape.cols}, shape.dtype);
  return f.Finish(f.Cast(f.Softmax(f.Cast(x, kSumType)), shape.dtype));
}

BuiltModule BuildOperation(mlir::MLIRContext* context, const LayerNormShape& shape) {
  FunctionBuilder f(context, "layer_norm");
  const Value x = f.Cast(f.AddArgument({shape.rows, shape.cols}, shape.dtype), kSumType);
  const Value scale = f.Cast(f.AddArgument({shape.cols}, shape.dtype), kSumType);
  const Value bias = f.Cast(f.AddArgument({shape.cols}, shape.dtype), kSumType);
  const Value count = f.Scalar(static_cast<double>(shape.cols), kSumType);
  const mlir::AffineMap all = f.Map(2, {0, 1});
  const mlir::AffineMap row = f.Map(2, {0});
  const mlir::AffineMap column = f.Map(2, {1});

  const Value sum = f.Generic(
      x, f.Zeros({shape.rows}, kSumType), {all, row},
      [](Builder& b, ValueRange e) -> Value { return arith::AddFOp::create(b, e[1], e[0]); });
  const Value mean = PerRow(f, sum, [&](Builder& b, ValueRange e) -> Value {
    return arith::DivFOp::create(b, e[0], count);
  });
  const Value squares =
      f.Generic({x, mean}, f.Zeros({shape.rows}, kSumType), {all, row, row},
                [](Builder& b, ValueRange e) -> Value {
                  const Value centred = arith::SubFOp::create(b, e[0], e[1]);
                  return arith::AddFOp::create(b, e[2], arith::MulFOp::create(b, centred, centred));
                });
  const Value inverse_deviation = InverseRootOfMean(f, squares, shape.cols);
  const Value result = f.Generic(
      {x, mean, inverse_deviation, scale, bias}, f.Empty(SizesOf(x), kSumType),
      {all, row, row, column, column, all}, [](Builder& b, ValueRange e) -> Value {
        const Value normal = arith::MulFOp::create(b, arith::SubFOp::create(b, e[0], e[1]), e[2]);
        return arith::AddFOp::create(b, arith::MulFOp::create(b, normal, e[3]), e[4]);
      });
  return f.Finish(f.Cast(result, shape.dtype));
}

BuiltModule BuildOperation(mlir::MLIRContext* context, const RmsNormShape& shape) {
  FunctionBuilder f(context, "rms_norm");
  const Value x = f.Cast(f.AddArgument({shape.rows, shape.cols}, shape.dtype), kSumType);
  const Value scale = f.Cast(f.AddArgument({shape.cols}, shape.dtype), kSumType);
  const mlir::AffineMap all = f.Map(2, {0, 1});
  const mlir::AffineMap row = f.Map(2, {0});
  const Value squares = f.Generic(
      x, f.Zeros({shape.rows}, kSumType), {all, row}, [](Builder& b, ValueRange e) -> Value {
        return arith::AddFOp::create(b, e[1], arith::MulFOp::create(b, e[0], e[0]));
      });
  const Value factor = InverseRootOfMean(f, squares, shape.cols);
  const Value result =
      f.Generic({x, factor, scale}, f.Empty(SizesOf(x), kSumType), {all, row, f.Map(2, {1}), all},
                [](Builder& b, ValueRange e) -> Value {
                  return arith::MulFOp::create(b, arith::MulFOp::create(b, e[0], e[1]), e[2]);
                });
  return f.Finish(f.Cast(result, shape.dtype));
}

}  // namespace gridmark::codegen
