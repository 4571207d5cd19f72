#include "definitions/model.h"

#include "definitions/json_fields.h"

namespace gridmark {
namespace {

int64_t WindowCount(int64_t padded, int64_t window, int64_t dilation, int64_t stride) {
  const int64_t slack = padded - ((window - 1) * dilation + 1);
  return slack < 0 ? 0 : slack / stride + 1;
}

}  // namespace

int64_t ConvShape::OutHeight() const { return WindowCount(h + 2 * pad_h, r, dilation_h, stride_h); }
int64_t ConvShape::OutWidth() const { return WindowCount(w + 2 * pad_w, s, dilation_w, stride_w); }

template <typename F>
static void Fields(F& f, MatmulShape& v) {
  f.Optional("batch", v.batch, 1);
  f("m", v.m);
  f("n", v.n);
  f("k", v.k);
  f("dtype", v.dtype);
  f("out_dtype", v.out_dtype);
  f.Optional("transpose_a", v.transpose_a);
  f.Optional("transpose_b", v.transpose_b);
  f.Optional("bias_gelu", v.bias_gelu);
}
GM_DEFINE_JSON(MatmulShape)

constexpr std::array kLayoutNames = {"nchw", "nhwc"};
GM_DEFINE_ENUM_JSON(ConvLayout, kLayoutNames)

template <typename F>
static void Fields(F& f, ConvShape& v) {
  f("n", v.n);
  f("c", v.c);
  f("h", v.h);
  f("w", v.w);
  f("k", v.k);
  f("r", v.r);
  f("s", v.s);
  f("stride_h", v.stride_h);
  f("stride_w", v.stride_w);
  f("pad_h", v.pad_h);
  f("pad_w", v.pad_w);
  f("dilation_h", v.dilation_h);
  f("dilation_w", v.dilation_w);
  f("groups", v.groups);
  f("layout", v.layout);
  f("dtype", v.dtype);
  f("out_dtype", v.out_dtype);
}
GM_DEFINE_JSON(ConvShape)

template <typename F>
static void Fields(F& f, AttentionShape& v) {
  f("batch", v.batch);
  f("heads_q", v.heads_q);
  f("heads_kv", v.heads_kv);
  f("seq_q", v.seq_q);
  f("seq_kv", v.seq_kv);
  f("head_dim_qk", v.head_dim_qk);
  f("head_dim_v", v.head_dim_v);
  f("causal", v.causal);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(AttentionShape)

template <typename F, typename Shape>
  requires requires(Shape shape) { shape.cols; }
static void Fields(F& f, Shape& v) {
  f("rows", v.rows);
  f("cols", v.cols);
  f("dtype", v.dtype);
}
GM_DEFINE_JSON(SoftmaxShape)
GM_DEFINE_JSON(LayerNormShape)

template <typename F>
static void Fields(F& f, ParameterFile& v) {
  f("scope", v.scope);
  f("path", v.path);
}
GM_DEFINE_JSON(ParameterFile)

Json ShapeJson(const ModelSource& source) {
  Json json;
  VisitShape(source, [&](const auto& shape) { return json[shape.kOp] = shape; });
  return json;
}

}  // namespace gridmark
