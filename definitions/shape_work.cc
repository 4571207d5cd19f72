#include "definitions/shape_work.h"

#include <algorithm>

#include "definitions/serving.h"

namespace gridmark {
namespace {

Work WorkOf(const MatmulShape& s) {
  const int64_t operands = (s.m * s.k + s.k * s.n) * ByteWidth(s.dtype);
  const int64_t results_and_bias = s.batch * s.m * s.n + (s.bias_gelu ? s.n : 0);
  return {2 * s.batch * s.m * s.n * s.k,
          s.batch * operands + results_and_bias * ByteWidth(s.out_dtype),
          std::string(ElementTypeName(s.dtype))};
}

Work WorkOf(const ConvShape& s) {
  const int64_t results = s.n * s.k * s.OutHeight() * s.OutWidth();
  const int64_t sum_length = s.c / s.groups * s.r * s.s;
  // A stride beyond the filter's size skips pixels.
  const int64_t pixels = std::min(s.h, s.OutHeight() * s.r) * std::min(s.w, s.OutWidth() * s.s);
  const int64_t operands = s.n * s.c * pixels + s.k * sum_length;
  return {2 * results * sum_length,
          operands * ByteWidth(s.dtype) + results * ByteWidth(s.out_dtype),
          std::string(ElementTypeName(s.dtype))};
}

// The two products, for the pairs of a query and a key that the mask leaves.
Work WorkOf(const AttentionShape& s) {
  const int64_t keys = s.causal ? std::min(s.seq_q, s.seq_kv) : s.seq_kv;
  const int64_t pairs = s.seq_q * keys - (s.causal ? keys * (keys - 1) / 2 : 0);
  const int64_t width = s.head_dim_qk + s.head_dim_v;
  return {2 * s.batch * s.heads_q * pairs * width,
          s.batch * (s.heads_q * s.seq_q + s.heads_kv * keys) * width * ByteWidth(s.dtype),
          std::string(ElementTypeName(s.dtype))};
}

// Per element: a maximum, a difference, an exponential, a sum and a quotient.
Work WorkOf(const SoftmaxShape& s) {
  return {5 * s.rows * s.cols, 2 * s.rows * s.cols * ByteWidth(s.dtype), "f32"};
}

// Per element: two sums, a difference, a square, two products and the bias.
Work WorkOf(const LayerNormShape& s) {
  return {7 * s.rows * s.cols, 2 * (s.rows + 1) * s.cols * ByteWidth(s.dtype), "f32"};
}

// Per element: a square, a sum and two products.
Work WorkOf(const RmsNormShape& s) {
  return {4 * s.rows * s.cols, (2 * s.rows + 1) * s.cols * ByteWidth(s.dtype), "f32"};
}

// Per element: two products and a sum. Each token has half a head of cosines, and of sines.
Work WorkOf(const RopeShape& s) {
  const int64_t row = s.tokens * s.head_dim;
  return {3 * s.heads * row, (2 * s.heads + 1) * row * ByteWidth(s.dtype), "f32"};
}

Work WorkOf(const PagedAttentionShape& s) {
  return WorkOf(AttentionShape{s.batch, s.heads_q, s.heads_kv, /*seq_q=*/1, s.seq_kv, s.head_dim,
                               s.head_dim, /*causal=*/false, s.dtype});
}

Work WorkOf(const GroupedMatmulShape& s) {
  int64_t used = 1;
  for (int64_t block = 1; block < s.m / s.block; ++block)
    used += s.ExpertOf(block) != s.ExpertOf(block - 1) ? 1 : 0;
  return {2 * s.m * s.n * s.k, (s.m * (s.k + s.n) + used * s.n * s.k) * ByteWidth(s.dtype),
          std::string(ElementTypeName(s.dtype))};
}

Work WorkOf(const QuantizedMatmulShape& s) {
  const int64_t codes = s.weights == WeightFormat::kInt4 ? s.n * s.k / 2 : s.n * s.k;
  const int64_t scales = s.n * s.k / s.group / (s.weights == WeightFormat::kFp8 ? s.group : 1);
  const int64_t scale_width = s.weights == WeightFormat::kFp8 ? 4 : ByteWidth(s.dtype);
  return {2 * s.m * s.n * s.k,
          codes + scales * scale_width + s.m * (s.k + s.n) * ByteWidth(s.dtype),
          std::string(ElementTypeName(s.dtype))};
}

Work NarrowedWork(auto shape, std::optional<ElementType> precision) {
  const auto narrow = [&](ElementType& type) {
    if (type == ElementType::kF32) type = precision.value_or(type);
  };
  narrow(shape.dtype);
  if constexpr (requires { shape.out_dtype; }) narrow(shape.out_dtype);
  return WorkOf(shape);
}

}  // namespace

std::optional<Work> ShapeWork(const ModelSource& source, std::optional<ElementType> precision) {
  return VisitShape(source, [&](const auto& shape) { return NarrowedWork(shape, precision); });
}

std::optional<Work> OperationWork(const Model& model, std::optional<ElementType> precision) {
  if (model.serving == nullptr) return ShapeWork(model.source, precision);
  return std::visit([&](const auto& shape) { return NarrowedWork(shape, precision); },
                    model.serving->shape);
}

}  // namespace gridmark
