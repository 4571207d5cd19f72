#include "definitions/serving.h"

#include "definitions/json_fields.h"

namespace gridmark {

int64_t GroupedMatmulShape::ExpertOf(int64_t block_number) const {
  const int64_t blocks = m / block;
  const double along = static_cast<double>(block_number) / static_cast<double>(blocks);
  return static_cast<int64_t>(along * (along + 1) / 2 * static_cast<double>(experts));
}

template <typename F>
static void Fields(F& f, RopeShape& v) {
  f("tokens", v.tokens);
  f("heads", v.heads);
  f("head_dim", v.head_dim);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(RopeShape)

template <typename F>
static void Fields(F& f, RmsNormShape& v) {
  f("rows", v.rows);
  f("cols", v.cols);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(RmsNormShape)

template <typename F>
static void Fields(F& f, PagedAttentionShape& v) {
  f("batch", v.batch);
  f("heads_q", v.heads_q);
  f("heads_kv", v.heads_kv);
  f("seq_kv", v.seq_kv);
  f("head_dim", v.head_dim);
  f("page_size", v.page_size);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(PagedAttentionShape)

template <typename F>
static void Fields(F& f, GroupedMatmulShape& v) {
  f("experts", v.experts);
  f("m", v.m);
  f("n", v.n);
  f("k", v.k);
  f("block", v.block);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(GroupedMatmulShape)

constexpr std::array kWeightFormatNames = {"int4", "int8", "fp8"};
GM_DEFINE_ENUM_JSON(WeightFormat, kWeightFormatNames)

template <typename F>
static void Fields(F& f, QuantizedMatmulShape& v) {
  f("m", v.m);
  f("n", v.n);
  f("k", v.k);
  f("weights", v.weights);
  f("group", v.group);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(QuantizedMatmulShape)

Json OperationJson(const Model& model) {
  Json json = ShapeJson(model.source);
  if (model.serving != nullptr)
    std::visit([&](const auto& shape) { json[shape.kOp] = shape; }, model.serving->shape);
  return json;
}

}  // namespace gridmark
