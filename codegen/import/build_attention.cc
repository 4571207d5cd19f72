#include <cmath>

#include "codegen/import/build_operation.h"
#include "codegen/import/function_builder.h"
#include "codegen/internal/types.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int kHeads = 1;

// The product of `lhs` [batch, heads, (group,) m, k] and `rhs` [batch, heads, k, n], in f32.
Value Product(FunctionBuilder& f, Value lhs, Value rhs, bool transpose_rhs) {
  const unsigned rank = SizesOf(lhs).size();
  const unsigned n = rank - 1;
  const unsigned k = rank;
  const auto result_loops = llvm::to_vector(llvm::seq(rank));
  auto lhs_loops = result_loops;
  lhs_loops.back() = k;
  const SmallVector<unsigned> rhs_loops = {0, 1, transpose_rhs ? n : k, transpose_rhs ? k : n};
  Sizes sizes(SizesOf(lhs));
  sizes.back() = SizesOf(rhs)[transpose_rhs ? 2 : 3];
  return f.Contract(
      lhs, rhs, f.Zeros(sizes, kF32),
      {f.Map(rank + 1, lhs_loops), f.Map(rank + 1, rhs_loops), f.Map(rank + 1, result_loops)});
}

Value ScaleAndMask(FunctionBuilder& f, Value scores, int64_t depth, const VisibleKeys& visible) {
  const unsigned rank = SizesOf(scores).size();
  const mlir::AffineMap same = f.builder().getMultiDimIdentityMap(rank);
  const Value scale = f.Scalar(1 / std::sqrt(static_cast<double>(depth)), kF32);
  const bool hides = visible.causal || visible.keys < SizesOf(scores).back();
  const Value hidden = hides ? f.Scalar(-HUGE_VAL, kF32) : Value();
  const auto body = [&](Builder& b, ValueRange elements) -> Value {
    const Value scaled = arith::MulFOp::create(b, elements[0], scale);
    if (!hides) return scaled;
    const Value last = visible.causal ? Value(linalg::IndexOp::create(b, rank - 2))
                                      : arith::ConstantIndexOp::create(b, visible.keys - 1);
    const Value key = linalg::IndexOp::create(b, rank - 1);
    const Value is_visible = arith::CmpIOp::create(b, arith::CmpIPredicate::sle, key, last);
    return arith::SelectOp::create(b, is_visible, scaled, hidden);
  };
  return f.Generic(scores, f.Empty(SizesOf(scores), kF32), {same, same}, body);
}

}  // namespace

Value Attend(FunctionBuilder& f, Value queries, Value keys, Value values,
             const VisibleKeys& visible) {
  const ElementType type = *ToElementType(mlir::getElementTypeOrSelf(queries));
  const Value products = Product(f, queries, keys, /*transpose_rhs=*/true);
  const Value scores = ScaleAndMask(f, products, SizesOf(queries).back(), visible);
  return f.Cast(Product(f, f.Cast(f.Softmax(scores), type), values, /*transpose_rhs=*/false), type);
}

BuiltModule BuildOperation(mlir::MLIRContext* context, const AttentionShape& shape) {
  FunctionBuilder f(context, "attention");
  const auto argument = [&](int64_t heads, int64_t length, int64_t width) {
    return f.AddArgument({shape.batch, heads, length, width}, shape.dtype);
  };
  Value queries = argument(shape.heads_q, shape.seq_q, shape.head_dim_qk);
  const Value keys = argument(shape.heads_kv, shape.seq_kv, shape.head_dim_qk);
  const Value values = argument(shape.heads_kv, shape.seq_kv, shape.head_dim_v);
  const bool is_grouped = shape.heads_q != shape.heads_kv;
  if (is_grouped) queries = f.Split(queries, kHeads, shape.heads_kv);

  const Value result = Attend(f, queries, keys, values, {shape.seq_kv, shape.causal});
  return f.Finish(is_grouped ? f.Join(result, kHeads) : result);
}

}  // namespace gridmark::codegen
