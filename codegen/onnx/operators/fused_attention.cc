// onnxruntime's attention operators, as its docs/ContribOperators.md describes them.
#include "codegen/onnx/operators/attention.h"

namespace gridmark::codegen::onnx {
namespace {

// [batch, tokens]: each item's start, or the one for all, counted up.
Tensor CountFrom(Node& n, const Tensor& starts, int64_t batch, int64_t tokens) {
  const Shape shape = {batch, tokens};
  return n.Generate(shape, n.Broadcast(n.Reshape(starts, {starts.size(), 1}), shape),
                    [&](Scalars s) { return s[0] + n.Index(1).To(s[0].type); });
}

absl::Status ContribRotaryEmbedding(Node& n) {
  GM_REQUIRE(n.Float("scale", 1) == 1 && n.Int("is_packed_batching", 0) == 0,
             "'scale' and 'is_packed_batching' are not supported");
  GM_REQUIRE((n[0].rank() == 3 || n[0].rank() == 4) && n[2].rank() == 2 && n[2].size() > 0,
             "it needs an input of three or four axes, and tables of two");
  const int64_t given = n.Int("rotary_embedding_dim", 0);
  const int64_t width = given > 0 ? given : 2 * n[2].dim(1);
  const int64_t heads = n.Int("num_heads", 0);
  const bool has_heads = n[0].rank() == 4;
  const int64_t head_size = heads > 0 ? n[0].dim(2) / heads : width;
  GM_REQUIRE(head_size > 0, "its input has fewer elements than heads");
  const Tensor x =
      has_heads ? n[0]
                : n.Reshape(n[0], {n[0].dim(0), n[0].dim(1), n[0].dim(2) / head_size, head_size});
  const int64_t token_axis = has_heads ? 2 : 1;
  const Tensor positions =
      n[1].size() == 1 ? CountFrom(n, n[1], x.dim(0), x.dim(token_axis)) : n[1];
  GM_ASSIGN_OR_RETURN(
      const Tensor rotated,
      Rotate(n, x, token_axis, {n[2], n[3], positions, width, n.Int("interleaved", 0) != 0}));
  return n.Return(n.Reshape(rotated, n[0].shape()));
}

// The three parts, of these widths, of the last axis.
absl::StatusOr<Tensors> SplitQkv(Node& n, const Tensor& x, ArrayRef<int64_t> widths) {
  const auto fits = [&](int64_t width) { return width > 0 && width <= x.dim(-1); };
  GM_REQUIRE(x.rank() > 0 && widths.size() == 3 && llvm::all_of(widths, fits) &&
                 llvm::sum_of(widths) == x.dim(-1),
             ShapeText(x.shape()), " does not hold queries, keys and values of ",
             ShapeText(widths));
  Tensors parts;
  int64_t first = 0;
  for (const int64_t width : widths)
    parts.push_back(n.Slice(x, x.rank() - 1, std::exchange(first, first + width), width));
  return parts;
}

// A cache of `length` that has each item's `starts` tokens from `past`, and then the `fresh` ones.
Tensor Append(Node& n, const Tensor& past, const Tensor& fresh, const Tensor& starts,
              int64_t length) {
  const Tensor kept = n.Pad(past, Shape(4), {0, 0, length - past.dim(2), 0},
                            Number(n.builder(), past.type, 0).value);
  const bool grows = length > past.dim(2);
  return n.Generate(kept.shape(), {Whole(kept), Along(starts, {0})}, [&](Scalars s) {
    SmallVector<Scalar> at = n.Indices(4);
    const Scalar offset = at[2] - s[1].To(at[2].type);
    at[2] = Clamp(offset, 0, fresh.dim(2) - 1);
    const Scalar other = grows ? Select(offset < 0, s[0], s[0].Like(0)) : s[0];
    return Select(Equal(at[2], offset), n.Extract(fresh, at), other);
  });
}

absl::Status GroupQueryAttention(Node& n) {
  enum : size_t { kPastKey = 3, kPastValue, kLast, kTotal, kCos, kSin, kPositions, kBias };
  GM_REQUIRE(n.Int("smooth_softmax", 0) != 1 && n.Int("qk_output", 0) == 0,
             "'smooth_softmax' and 'qk_output' are not supported");
  const int64_t heads = n.Int("num_heads", 0);
  const int64_t shared = n.Int("kv_num_heads", 0);
  GM_REQUIRE(n[0].rank() == 3 && n[0].size() > 0 && shared > 0 && shared <= heads &&
                 heads <= n[0].dim(2) && !n[1] == !n[2] && !n[kPastKey] == !n[kPastValue],
             "it needs queries of three axes, their heads, and values beside any keys");
  const int64_t batch = n[0].dim(0);
  const int64_t tokens = n[0].dim(1);
  GM_REQUIRE(n[kLast] && n[kLast].size() == batch, "it needs a length for each item");
  const int64_t size = n[0].dim(2) / (heads + 2 * shared);
  GM_ASSIGN_OR_RETURN(const Tensors qkv,
                      n[1] ? Tensors({n[0], n[1], n[2]})
                           : SplitQkv(n, n[0], {heads * size, shared * size, shared * size}));
  AttentionInputs in{.mask = n[kBias]};
  GM_ASSIGN_OR_RETURN(in.q, HeadsOf(n, qkv[0], heads));
  GM_ASSIGN_OR_RETURN(in.k, HeadsOf(n, qkv[1], shared));
  GM_ASSIGN_OR_RETURN(in.v, HeadsOf(n, qkv[2], shared));
  GM_REQUIRE(in.k.dim(2) == tokens, "it needs as many new keys as queries");
  for (const Tensor& past : {n[kPastKey], n[kPastValue]}) {
    GM_REQUIRE(!past || (past.rank() == 4 && past.shape() == n[kPastKey].shape() &&
                         past.shape().take_front(2) == in.k.shape().take_front(2) &&
                         past.dim(3) == in.k.dim(3) && in.k.shape() == in.v.shape()),
               "its caches do not suit keys of ", ShapeText(in.k.shape()));
  }

  // The cache grows, unless the total length says that it has room already.
  const int64_t cached = n[kPastKey] ? n[kPastKey].dim(2) : 0;
  GM_ASSIGN_OR_RETURN(const double total,
                      n.IsKnown(kTotal) ? n.KnownNumber(kTotal) : cached + tokens);
  GM_REQUIRE(total >= tokens && total <= cached + tokens,
             "its total length does not suit its cache");
  const auto most_past = static_cast<int64_t>(total) - tokens;
  n.arguments().Suggest(n[kLast], total - 1, total - 1);
  const Tensor starts = n.Map(n.Reshape(n[kLast], batch),
                              [&](Scalars s) { return Clamp(s[0] + (1 - tokens), 0, most_past); });

  Rotation rotation{n[kCos], n[kSin], {}, 0, n.Int("rotary_interleaved", 0) != 0};
  if (n.Int("do_rotary", 0) != 0) {
    GM_REQUIRE(n[kCos] && n[kSin] && n[kCos].rank() == 2, "'do_rotary' needs its two tables");
    rotation.width = 2 * n[kCos].dim(1);
    rotation.positions = n[kPositions] ? n[kPositions] : CountFrom(n, starts, batch, tokens);
    GM_ASSIGN_OR_RETURN(in.q, Rotate(n, in.q, 2, rotation));
    GM_ASSIGN_OR_RETURN(in.k, Rotate(n, in.k, 2, rotation));
  }
  if (cached > 0) {
    in.k = Append(n, n[kPastKey], in.k, starts, std::max(cached, most_past + tokens));
    in.v = Append(n, n[kPastValue], in.v, starts, in.k.dim(2));
    in.lengths = n.Map(starts, [&](Scalars s) { return s[0] + tokens; });
  }
  // The window counts the query's own token.
  in.band = {std::max<int64_t>(n.Int("local_window_size", -1), 0) - 1,
             n.Int("causal", 1) != 0 ? 0 : -1};
  GM_ASSIGN_OR_RETURN(const auto results, Attend(n, in));
  return n.Return({JoinHeads(n, results[0]), in.k, in.v});
}

// What a mask of padding and a bias, either of which may be absent, add to the scores. The mask is
// each item's length, or 1 for each key that is seen: by item, or by item and query.
absl::StatusOr<Tensor> PaddingBias(Node& n, Tensor mask, const Tensor& bias,
                                   const AttentionInputs& in) {
  const double hidden = n.Float("mask_filter_value", -10000);
  if (!mask) return bias;
  const int64_t batch = in.k.dim(0);
  const int64_t keys = in.k.dim(2);
  if (mask.rank() == 1 && mask.size() == batch) {
    n.arguments().Suggest(mask, 1, keys);
    mask = n.Generate({batch, keys}, Along(mask, {0}),
                      [&](Scalars s) { return n.Index(1).To(s[0].type) < s[0]; });
  }
  GM_REQUIRE((mask.rank() == 2 || mask.rank() == 3) && mask.dim(-1) == keys, "a mask of ",
             ShapeText(mask.shape()), " is not supported for ", keys, " keys");
  const Type wide = WideType(in.q.type);
  return n.Map({n.Reshape(mask, {mask.dim(0), 1, mask.rank() == 3 ? mask.dim(1) : 1, keys}),
                bias ? bias : n.Numbers({}, wide, 0)},
               [&](Scalars s) { return Select(s[0] > 0, s[1].To(wide), s[1].To(wide) + hidden); });
}

// Gives the result, then the keys and values with those of the cache.
absl::StatusOr<Tensors> AttendWithPadding(Node& n, ArrayRef<Tensor> qkv, const Tensor& past_key,
                                          const Tensor& past_value, const Tensor& mask,
                                          const Tensor& bias) {
  const int64_t heads = n.Int("num_heads", 0);
  AttentionInputs in{.band = {.right = n.Int("unidirectional", 0) != 0 ? 0 : -1}};
  GM_ASSIGN_OR_RETURN(in.q, HeadsOf(n, qkv[0], heads));
  GM_ASSIGN_OR_RETURN(in.k, HeadsOf(n, qkv[1], heads, past_key));
  GM_ASSIGN_OR_RETURN(in.v, HeadsOf(n, qkv[2], heads, past_value));
  in.past = past_key ? past_key.dim(2) : 0;
  GM_ASSIGN_OR_RETURN(in.mask, PaddingBias(n, mask, bias, in));
  GM_ASSIGN_OR_RETURN(const auto results, Attend(n, in));
  return Tensors{JoinHeads(n, results[0]), in.k, in.v};
}

absl::Status MultiHeadAttention(Node& n) {
  GM_REQUIRE(n[0].rank() == 3 && n[1] && n[2] && n[1].rank() >= 3 && n[2].rank() >= 3,
             "packed queries, keys and values are not supported");
  Tensors qkv = {n[0], n[1], n[2]};
  if (n[3]) {
    // Keys and values that come by head have their bias already.
    const auto width = [](const Tensor& x) { return x.dim(-1) * (x.rank() == 4 ? x.dim(1) : 1); };
    GM_ASSIGN_OR_RETURN(const Tensors biases, SplitQkv(n, n[3], llvm::map_to_vector(qkv, width)));
    for (auto [x, bias] : llvm::zip_equal(qkv, biases)) {
      if (x.rank() == 3) x = n.Map({x, bias}, [](Scalars s) { return s[0] + s[1]; });
    }
  }
  GM_ASSIGN_OR_RETURN(const Tensors outputs, AttendWithPadding(n, qkv, n[6], n[7], n[4], n[5]));
  return n.Return(outputs);
}

// Projects its input too, and has the keys and values of its cache in one tensor.
absl::Status ContribAttention(Node& n) {
  GM_REQUIRE(n.Int("do_rotary", 0) == 0 && n.Int("past_present_share_buffer", 0) == 0,
             "'do_rotary' and 'past_present_share_buffer' are not supported");
  GM_REQUIRE(n[0].rank() == 3 && (!n[4] || (n[4].rank() == 5 && n[4].dim(0) == 2)),
             "it needs an input of three axes, and a cache of keys and values");
  GM_ASSIGN_OR_RETURN(Tensor sums, MatMul(n, n[0], n[1]));
  if (n[2]) sums = n.Map({sums, n[2]}, [](Scalars s) { return s[0] + s[1].Widened(); });
  GM_ASSIGN_OR_RETURN(
      const Tensors qkv,
      SplitQkv(n, n.Cast(sums, n[0].type), n.Ints("qkv_hidden_sizes", Shape(3, sums.dim(-1) / 3))));
  const auto past = [&](int64_t i) { return n[4] ? n.Unstack(n[4], 0, i) : Tensor(); };
  GM_ASSIGN_OR_RETURN(const Tensors outputs,
                      AttendWithPadding(n, qkv, past(0), past(1), n[3], n[5]));
  if (n.output_count() < 2) return n.Return(outputs[0]);
  Shape shape(outputs[1].shape());
  shape.insert(shape.begin(), 2);
  return n.Return({outputs[0], n.Reshape(n.Concat({outputs[1], outputs[2]}, 0), shape)});
}

}  // namespace

void AddFusedAttention(OperatorTable& t) {
  t["com.microsoft.Attention"] = {"FF|FiFF", ContribAttention};
  t["com.microsoft.GroupQueryAttention"] = {"F|FFFFiiFFiF", GroupQueryAttention};
  t["com.microsoft.MultiHeadAttention"] = {"F|FFFiFFF", MultiHeadAttention};
  t["com.microsoft.RotaryEmbedding"] = {"FiFF", ContribRotaryEmbedding};
}

}  // namespace gridmark::codegen::onnx
