#include <numeric>

#include "codegen/import/build_operation.h"
#include "codegen/import/function_builder.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

// Page i of all sequences together is at i * step modulo their number. A step of about the golden
// section of that number scatters neighbours evenly.
std::vector<int32_t> ScatteredPages(int64_t count) {
  int64_t step = count * 618 / 1000;
  while (std::gcd(step, count) != 1) ++step;
  std::vector<int32_t> pages(count);
  for (int64_t i = 0; i < count; ++i) pages[i] = static_cast<int32_t>(i * step % count);
  return pages;
}

// An array of `sizes`, whose dimensions `table_loops` pick an entry of `table`. That is the first
// index into `source`, and the dimensions `loops` are the others.
Value Gather(FunctionBuilder& f, Value source, Value table, ArrayRef<unsigned> table_loops,
             ArrayRef<int64_t> sizes, ArrayRef<unsigned> loops, ElementType type) {
  const unsigned rank = sizes.size();
  return f.Generic(table, f.Empty(sizes, type),
                   {f.Map(rank, table_loops), f.builder().getMultiDimIdentityMap(rank)},
                   [&](Builder& b, ValueRange e) -> Value {
                     Values indices = {Convert(b, e[0], b.getIndexType())};
                     for (const unsigned loop : loops)
                       indices.push_back(linalg::IndexOp::create(b, loop));
                     return tensor::ExtractOp::create(b, source, indices);
                   });
}

// x [(batch,) m, k] times the transpose of w [(batch,) n, k].
Value TimesTransposed(FunctionBuilder& f, Value x, Value w, ElementType type) {
  const unsigned loops = SizesOf(x).size() + 1;
  const auto map = [&](unsigned first, unsigned second) {
    return loops == 3 ? f.Map(3, {first, second}) : f.Map(4, {0, first + 1, second + 1});
  };
  Sizes sizes(SizesOf(x));
  sizes.back() = SizesOf(w).drop_back().back();
  return f.Cast(
      f.Contract(x, w, f.Zeros(sizes, ElementType::kF32), {map(0, 2), map(1, 2), map(0, 1)}), type);
}

// Two codes share a byte, the first in its low half, and each is 8 above its value.
Value UnpackInt4(FunctionBuilder& f, const QuantizedMatmulShape& s, Value bytes, Value scales) {
  const int64_t groups = s.k / s.group;
  const auto unpack = [&](Builder& b, ValueRange e) -> Value {
    const auto number = [&](int value) -> Value {
      return arith::ConstantIntOp::create(b, value, 32);
    };
    const Value half = Convert(b, linalg::IndexOp::create(b, 3), b.getI32Type());
    const Value shifted = arith::ShRUIOp::create(b, arith::ExtUIOp::create(b, b.getI32Type(), e[0]),
                                                 arith::MulIOp::create(b, half, number(4)));
    const Value code =
        arith::SubIOp::create(b, arith::AndIOp::create(b, shifted, number(15)), number(8));
    return arith::MulFOp::create(b, arith::SIToFPOp::create(b, e[1].getType(), code), e[1]);
  };
  const Value weights = f.Generic(
      {f.Split(bytes, 1, groups), scales}, f.Empty({s.n, groups, s.group / 2, 2}, s.dtype),
      {f.Map(4, {0, 1, 2}), f.Map(4, {0, 1}), f.Map(4, {0, 1, 2, 3})}, unpack);
  return f.Join(f.Join(weights, 2), 1);
}

// The scales are [n / rows, k / group].
Value ScaleBytes(FunctionBuilder& f, const QuantizedMatmulShape& s, Value codes, Value scales) {
  const Value blocks = f.Split(f.Split(codes, 1, SizesOf(scales)[1]), 0, SizesOf(scales)[0]);
  const mlir::AffineMap each = f.Map(4, {0, 1, 2, 3});
  const auto scale = [](Builder& b, ValueRange e) {
    const Type type = e[1].getType();
    const Value code = e[0].getType().isInteger() ? arith::SIToFPOp::create(b, type, e[0])
                                                  : Convert(b, e[0], type);
    return Convert(b, arith::MulFOp::create(b, code, e[1]), e[2].getType());
  };
  const Value weights = f.Generic({blocks, scales}, f.Empty(SizesOf(blocks), s.dtype),
                                  {each, f.Map(4, {0, 2}), each}, scale);
  return f.Join(f.Join(weights, 2), 0);
}

}  // namespace

BuiltModule BuildOperation(mlir::MLIRContext* context, const RopeShape& shape) {
  FunctionBuilder f(context, "rope");
  const int64_t half = shape.head_dim / 2;
  const Value x =
      f.Split(f.AddArgument({shape.tokens, shape.heads, shape.head_dim}, shape.dtype), 2, 2);
  const Value cosines = f.AddArgument({shape.tokens, half}, shape.dtype);
  const Value sines = f.AddArgument({shape.tokens, half}, shape.dtype);
  const mlir::AffineMap each = f.Map(4, {0, 1, 2, 3});
  const auto in_half = [&](int which) {
    return each.dropResult(2).insertResult(f.builder().getAffineConstantExpr(which), 2);
  };
  const auto turn = [](Builder& b, ValueRange e) {
    const auto times = [&](Value one, Value other) -> Value {
      return arith::MulFOp::create(b, Convert(b, one, b.getF32Type()),
                                   Convert(b, other, b.getF32Type()));
    };
    const Value is_first =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, linalg::IndexOp::create(b, 2),
                              arith::ConstantIndexOp::create(b, 0));
    const Value first = arith::SubFOp::create(b, times(e[0], e[2]), times(e[1], e[3]));
    const Value second = Add(b, times(e[1], e[2]), times(e[0], e[3]));
    return Convert(b, arith::SelectOp::create(b, is_first, first, second), e[4].getType());
  };
  const Value turned =
      f.Generic({x, x, cosines, sines}, f.Empty(SizesOf(x), shape.dtype),
                {in_half(0), in_half(1), f.Map(4, {0, 3}), f.Map(4, {0, 3}), each}, turn);
  return f.Finish(f.Join(turned, 2));
}

BuiltModule BuildOperation(mlir::MLIRContext* context, const PagedAttentionShape& shape) {
  FunctionBuilder f(context, "paged_attention");
  const int64_t pages = shape.PagesPerSequence();
  const Value queries = f.AddArgument({shape.batch, shape.heads_q, shape.head_dim}, shape.dtype);
  const Value table = f.Table({shape.batch, pages}, ScatteredPages(shape.batch * pages));
  const auto gather = [&] {
    const Value cache = f.AddArgument(
        {shape.batch * pages, shape.page_size, shape.heads_kv, shape.head_dim}, shape.dtype);
    const Sizes sizes = {shape.batch, shape.heads_kv, pages, shape.page_size, shape.head_dim};
    return f.Join(Gather(f, cache, table, {0, 2}, sizes, {3, 1, 4}, shape.dtype), 2);
  };
  const Value keys = gather();
  const Value values = gather();
  // The heads that share their keys take the place of a sequence of queries.
  const Value result =
      Attend(f, f.Split(queries, 1, shape.heads_kv), keys, values, {.keys = shape.seq_kv});
  return f.Finish(f.Join(result, 1));
}

BuiltModule BuildOperation(mlir::MLIRContext* context, const GroupedMatmulShape& shape) {
  FunctionBuilder f(context, "grouped_matmul");
  const int64_t blocks = shape.m / shape.block;
  const Value x = f.AddArgument({shape.m, shape.k}, shape.dtype);
  const Value experts = f.AddArgument({shape.experts, shape.n, shape.k}, shape.dtype);
  std::vector<int32_t> chosen(blocks);
  for (int64_t i = 0; i < blocks; ++i) chosen[i] = static_cast<int32_t>(shape.ExpertOf(i));
  const Value weights = Gather(f, experts, f.Table({blocks}, chosen), {0},
                               {blocks, shape.n, shape.k}, {1, 2}, shape.dtype);
  return f.Finish(f.Join(TimesTransposed(f, f.Split(x, 0, blocks), weights, shape.dtype), 0));
}

// The ranges of the scales bring the weights to about [-1, 1].
BuiltModule BuildOperation(mlir::MLIRContext* context, const QuantizedMatmulShape& shape) {
  FunctionBuilder f(context, "quantized_matmul");
  const Value x = f.AddArgument({shape.m, shape.k}, shape.dtype);
  const int64_t groups = shape.k / shape.group;
  Value weights;
  if (shape.weights == WeightFormat::kInt4) {
    const Value bytes = f.AddWeights({shape.n, shape.k / 2}, ElementType::kI8, -128, 127);
    weights =
        UnpackInt4(f, shape, bytes, f.AddWeights({shape.n, groups}, shape.dtype, 0x1p-4, 0x1p-3));
  } else if (shape.weights == WeightFormat::kInt8) {
    const Value codes = f.AddWeights({shape.n, shape.k}, ElementType::kI8, -128, 127);
    weights =
        ScaleBytes(f, shape, codes, f.AddWeights({shape.n, groups}, shape.dtype, 0x1p-8, 0x1p-7));
  } else {
    const Value codes = f.AddWeights({shape.n, shape.k}, ElementType::kFp8, -448, 448);
    const Sizes blocks = {shape.n / shape.group, groups};
    weights = ScaleBytes(f, shape, codes, f.AddWeights(blocks, ElementType::kF32, 0x1p-10, 0x1p-9));
  }
  return f.Finish(TimesTransposed(f, x, weights, shape.dtype));
}

}  // namespace gridmark::codegen
