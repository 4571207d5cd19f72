// Each operation's fields, checks and label. A label must never change, as IDs derive from it.
#include "definitions/serving.h"
#include "suites/internal/operation.h"
#include "support/json.h"

namespace gridmark::internal {
namespace {

using enum Field::Kind;
using Titles = std::vector<std::string>;

Field Required(std::string key, Titles titles = {}) {
  return {.key = std::move(key), .titles = std::move(titles)};
}

Field Optional(std::string key, Field::Kind kind, int64_t fallback, Titles titles = {}) {
  return {std::move(key), kind, fallback, "", std::move(titles)};
}

Field Derived(std::string key, Field::Kind kind, std::string follows, Titles titles = {}) {
  return {std::move(key), kind, Field::kDerived, std::move(follows), std::move(titles)};
}

Field Dtype(Field::Kind kind) {
  return Optional("dtype", kind, static_cast<int64_t>(ElementType::kF16),
                  {"type", "datatype", "precision", "indtype", "inputdtype", "inputtype"});
}

// Hands out the values of a point in order.
class Cursor {
 public:
  explicit Cursor(const Point& point) : next_(point.begin()) {}

  template <typename... T>
  void Read(T&... values) {
    ((values = static_cast<T>(*next_++)), ...);
  }

 private:
  Point::const_iterator next_;
};

// "_f16", or "_f16_f32" for a result whose type is not the usual one.
absl::StatusOr<std::string> TypesLabel(ElementType dtype, ElementType out_dtype) {
  if (IsFloat(dtype) != IsFloat(out_dtype)) {
    return BadInput("dtype ", ElementTypeName(dtype), " cannot give out_dtype ",
                    ElementTypeName(out_dtype));
  }
  std::string label = absl::StrCat("_", ElementTypeName(dtype));
  if (out_dtype != DefaultOutDtype(dtype)) absl::StrAppend(&label, "_", ElementTypeName(out_dtype));
  return label;
}

// "_s2", "_s2x1", or nothing if both have the usual value.
std::string PairLabel(const char* mark, int64_t first, int64_t second, int64_t usual) {
  if (first != second) return absl::StrCat("_", mark, first, "x", second);
  return first == usual ? "" : absl::StrCat("_", mark, first);
}

template <typename Shape>
absl::StatusOr<GeneratedModel> Limited(const Shape& shape, std::string label, double products) {
  if (products > 0x1p59) return BadInput(label, " has more than 2^60 operations");
  GeneratedModel model{.label = std::move(label)};
  if constexpr (std::is_assignable_v<ModelSource, Shape>) {
    model.source = shape;
  } else {
    model.serving = std::make_shared<ServingOperation>(ServingOperation{shape});
  }
  return model;
}

// "1024x4096x4096_f16", or in full "8x128x128x64_f16_f32_nt".
absl::StatusOr<GeneratedModel> GenerateMatmul(const Point& point) {
  MatmulShape s;
  Cursor(point).Read(s.batch, s.m, s.n, s.k, s.dtype, s.out_dtype, s.transpose_a, s.transpose_b,
                     s.bias_gelu);
  GM_ASSIGN_OR_RETURN(const std::string types, TypesLabel(s.dtype, s.out_dtype));
  std::string label = s.batch == 1 ? "" : absl::StrCat(s.batch, "x");
  absl::StrAppend(&label, s.m, "x", s.n, "x", s.k, types);
  if (s.transpose_a || s.transpose_b) {
    absl::StrAppend(&label, "_", s.transpose_a ? "t" : "n", s.transpose_b ? "t" : "n");
  }
  if (s.bias_gelu) label += "_bias_gelu";
  if (s.bias_gelu && !IsFloat(s.dtype)) return BadInput("in ", label, ", GELU needs floats");
  return Limited(s, std::move(label), 1.0 * s.batch * s.m * s.n * s.k);
}

// "8x64x56x56_128x3x3_nhwc_f16", or in full "8x64x56x56_128x3x3_s2_p1x0_d2_g4_nchw_f16_f32".
absl::StatusOr<GeneratedModel> GenerateConv(const Point& point) {
  ConvShape s;
  int64_t both = 0;  // Only supplies the defaults of the two values after it.
  Cursor(point).Read(s.n, s.c, s.h, s.w, s.k, s.r, s.s, both, s.stride_h, s.stride_w, both, s.pad_h,
                     s.pad_w, both, s.dilation_h, s.dilation_w, s.groups, s.layout, s.dtype,
                     s.out_dtype);
  GM_ASSIGN_OR_RETURN(const std::string types, TypesLabel(s.dtype, s.out_dtype));
  const std::string label = absl::StrCat(
      s.n, "x", s.c, "x", s.h, "x", s.w, "_", s.k, "x", s.r, "x", s.s,
      PairLabel("s", s.stride_h, s.stride_w, 1), PairLabel("p", s.pad_h, s.pad_w, 0),
      PairLabel("d", s.dilation_h, s.dilation_w, 1), PairLabel("g", s.groups, s.groups, 1),
      s.layout == ConvLayout::kNchw ? "_nchw" : "_nhwc", types);
  if (s.c % s.groups != 0 || s.k % s.groups != 0) {
    return BadInput("in ", label, ", groups (", s.groups, ") must divide c and k");
  }
  if (s.OutHeight() < 1 || s.OutWidth() < 1) {
    return BadInput("in ", label, ", the filter is larger than the padded input");
  }
  if (1.0 * s.n * s.c * (s.h + 2 * s.pad_h) * (s.w + 2 * s.pad_w) > 0x1p58) {
    return BadInput(label, " has more than 2^58 input elements");
  }
  const int64_t group_channels = s.c / s.groups;
  return Limited(s, label,
                 1.0 * s.n * s.k * s.OutHeight() * s.OutWidth() * group_channels * s.r * s.s);
}

// "b4_h32_s2048_d128_f16", or in full "b4_h32x8_s16x2048_d192x128_causal_f16".
absl::StatusOr<GeneratedModel> GenerateAttention(const Point& point) {
  AttentionShape s;
  Cursor(point).Read(s.batch, s.heads_q, s.heads_kv, s.seq_q, s.seq_kv, s.head_dim_qk, s.head_dim_v,
                     s.causal, s.dtype);
  const std::string label = absl::StrCat("b", s.batch, PairLabel("h", s.heads_q, s.heads_kv, 0),
                                         PairLabel("s", s.seq_q, s.seq_kv, 0),
                                         PairLabel("d", s.head_dim_qk, s.head_dim_v, 0),
                                         s.causal ? "_causal_" : "_", ElementTypeName(s.dtype));
  if (s.heads_q % s.heads_kv != 0) {
    return BadInput("in ", label, ", heads_kv (", s.heads_kv, ") must divide heads_q");
  }
  return Limited(s, label,
                 1.0 * s.batch * s.heads_q * s.seq_q * s.seq_kv * (s.head_dim_qk + s.head_dim_v));
}

// "8192x4096_f16"
template <typename Shape>
absl::StatusOr<GeneratedModel> GenerateRows(const Point& point) {
  Shape s;
  Cursor(point).Read(s.rows, s.cols, s.dtype);
  return Limited(s, absl::StrCat(s.rows, "x", s.cols, "_", ElementTypeName(s.dtype)),
                 4.0 * s.rows * s.cols);
}

// "2048x32x128_f16"
absl::StatusOr<GeneratedModel> GenerateRope(const Point& point) {
  RopeShape s;
  Cursor(point).Read(s.tokens, s.heads, s.head_dim, s.dtype);
  const std::string label =
      absl::StrCat(s.tokens, "x", s.heads, "x", s.head_dim, "_", ElementTypeName(s.dtype));
  if (s.head_dim % 2 != 0) return BadInput("in ", label, ", head_dim must be even");
  return Limited(s, label, 2.0 * s.tokens * s.heads * s.head_dim);
}

// The tables of pages and of experts are written out while a case compiles.
constexpr int64_t kMaxTableEntries = 1 << 22;

// "b8_h32x8_s4096_d128_p16_f16"
absl::StatusOr<GeneratedModel> GeneratePagedAttention(const Point& point) {
  PagedAttentionShape s;
  Cursor(point).Read(s.batch, s.heads_q, s.heads_kv, s.seq_kv, s.head_dim, s.page_size, s.dtype);
  const std::string label =
      absl::StrCat("b", s.batch, PairLabel("h", s.heads_q, s.heads_kv, 0), "_s", s.seq_kv, "_d",
                   s.head_dim, "_p", s.page_size, "_", ElementTypeName(s.dtype));
  if (s.heads_q % s.heads_kv != 0)
    return BadInput("in ", label, ", heads_kv (", s.heads_kv, ") must divide heads_q");
  if (s.batch * s.PagesPerSequence() > kMaxTableEntries)
    return BadInput(label, " has more than 2^22 pages");
  return Limited(s, label, 2.0 * s.batch * s.heads_q * s.seq_kv * s.head_dim);
}

// "e8_8192x4096x1024_b128_f16"
absl::StatusOr<GeneratedModel> GenerateGroupedMatmul(const Point& point) {
  GroupedMatmulShape s;
  Cursor(point).Read(s.experts, s.m, s.n, s.k, s.block, s.dtype);
  const std::string label = absl::StrCat("e", s.experts, "_", s.m, "x", s.n, "x", s.k, "_b",
                                         s.block, "_", ElementTypeName(s.dtype));
  if (s.m % s.block != 0) return BadInput("in ", label, ", block (", s.block, ") must divide m");
  if (s.m / s.block > kMaxTableEntries) return BadInput(label, " has more than 2^22 blocks");
  return Limited(s, label, 1.0 * std::max(s.m, s.experts) * s.n * s.k);
}

// "1x4096x4096_int4_g128_f16"
absl::StatusOr<GeneratedModel> GenerateQuantizedMatmul(const Point& point) {
  QuantizedMatmulShape s;
  Cursor(point).Read(s.m, s.n, s.k, s.weights, s.group, s.dtype);
  const std::string label =
      absl::StrCat(s.m, "x", s.n, "x", s.k, "_", Json(s.weights).get<std::string>(), "_g", s.group,
                   "_", ElementTypeName(s.dtype));
  if (s.group % 2 != 0 || s.k % s.group != 0)
    return BadInput("in ", label, ", group (", s.group, ") must be even and divide k");
  if (s.weights == WeightFormat::kFp8 && s.n % s.group != 0)
    return BadInput("in ", label, ", group (", s.group,
                    ") must divide n, as fp8 has square blocks");
  return Limited(s, label, 1.0 * s.m * s.n * s.k);
}

std::vector<Operation> MakeOperations() {
  const Field batch = Optional("batch", kSize, 1, {"b", "batchsize", "batchcount"});
  const Field out_dtype = Derived("out_dtype", kOutType, "dtype",
                                  {"outtype", "outdatatype", "outputdtype", "outputtype"});
  const Field heads_q =
      Required("heads_q", {"heads", "numheads", "nheads", "qheads", "numqheads", "numheadsq",
                           "nheadsq", "numqoheads", "numqueryheads", "numattentionheads"});
  const Field heads_kv = Derived("heads_kv", kSize, "heads_q",
                                 {"kvheads", "numkvheads", "nkvheads", "numheadskv", "nheadskv",
                                  "numheadsk", "nheadsk", "keyvalueheads", "numkeyvalueheads"});
  const std::vector<Field> rows = {Required("rows"), Required("cols", {"columns"}),
                                   Dtype(kFloatType)};
  return {
      {"matmul",
       {batch, Required("m"), Required("n"), Required("k"), Dtype(kType), out_dtype,
        Optional("transpose_a", kFlag, 0, {"transa", "ta"}),
        Optional("transpose_b", kFlag, 0, {"transb", "tb"}), Optional("bias_gelu", kFlag, 0)},
       {"m", "n", "k"},
       GenerateMatmul},
      {"conv",
       {Required("n", {"batch", "batchsize"}),
        Required("c", {"inchannels"}),
        Required("h", {"height"}),
        Required("w", {"width"}),
        Required("k", {"outchannels"}),
        Required("r", {"kh", "kernelh", "filterh"}),
        Required("s", {"kw", "kernelw", "filterw"}),
        Optional("stride", kSize, 1),
        Derived("stride_h", kSize, "stride", {"hstride"}),
        Derived("stride_w", kSize, "stride", {"wstride"}),
        Optional("pad", kPadding, 0, {"padding"}),
        Derived("pad_h", kPadding, "pad", {"paddingh", "hpad"}),
        Derived("pad_w", kPadding, "pad", {"paddingw", "wpad"}),
        Optional("dilation", kSize, 1),
        Derived("dilation_h", kSize, "dilation"),
        Derived("dilation_w", kSize, "dilation"),
        Optional("groups", kSize, 1, {"g", "group"}),
        Optional("layout", kLayout, static_cast<int64_t>(ConvLayout::kNchw),
                 {"dataformat", "memoryformat"}),
        Dtype(kType),
        out_dtype},
       {"c", "h", "w", "r", "s"},
       GenerateConv},
      {"attention",
       {batch, heads_q, heads_kv, Required("seq_q", {"seq", "seqlen", "seqlenq"}),
        Derived("seq_kv", kSize, "seq_q", {"seqlenkv", "seqlenk"}),
        Required("head_dim_qk", {"headdim"}), Derived("head_dim_v", kSize, "head_dim_qk"),
        Optional("causal", kFlag, 0, {"iscausal"}), Dtype(kFloatType)},
       {"heads_q", "heads_kv", "seq_q", "seq_kv", "head_dim_qk"},
       GenerateAttention},
      {"softmax", rows, {"rows", "cols"}, GenerateRows<SoftmaxShape>},
      {"layer_norm", rows, {"rows", "cols"}, GenerateRows<LayerNormShape>},
      // With no landmarks, a list of these must say its operation.
      {"rms_norm", rows, {}, GenerateRows<RmsNormShape>},
      {"rope",
       {Required("tokens"), Required("heads", {"numheads"}), Required("head_dim"),
        Dtype(kFloatType)},
       {},
       GenerateRope},
      {"paged_attention",
       {batch, heads_q, heads_kv, Required("seq_kv", {"seq", "seqlen", "seqlenkv", "seqlenk"}),
        Required("head_dim"), Optional("page_size", kSize, 16, {"blocksize"}), Dtype(kFloatType)},
       {},
       GeneratePagedAttention},
      {"grouped_matmul",
       {Required("experts", {"numexperts"}), Required("m"), Required("n"), Required("k"),
        Optional("block", kSize, 128), Dtype(kFloatType)},
       {},
       GenerateGroupedMatmul},
      {"quantized_matmul",
       {Required("m"), Required("n"), Required("k"), Optional("weights", kWeights, 0),
        Optional("group", kSize, 128, {"groupsize"}), Dtype(kFloatType)},
       {},
       GenerateQuantizedMatmul}};
}

}  // namespace

const std::vector<Operation>& Operations() {
  static const std::vector<Operation> operations = MakeOperations();
  return operations;
}

}  // namespace gridmark::internal
