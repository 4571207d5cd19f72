// onnxruntime's operators on weights of a few bits, which are packed into bytes from the low bits
// on, with a scale and a zero point for each block. See its docs/ContribOperators.md.
#include "codegen/onnx/operators/operators.h"
#include "codegen/onnx/quantized_ranges.h"

namespace gridmark::codegen::onnx {
namespace {

absl::StatusOr<int> BitsOf(Node& n) {
  const int64_t bits = n.Int("bits", 4);
  GM_REQUIRE(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8");
  return static_cast<int>(bits);
}

// The code at a position of a row, from the byte that holds it.
Scalar Field(const Scalar& byte, const Scalar& position, int bits) {
  const Scalar wide = byte.Widened();
  const int fields = 8 / bits;
  return fields == 1 ? wide : wide >> position.To(wide.type) % fields * bits & ((1 << bits) - 1);
}

// The code at `at`, where the last axis of `x` is packed if it holds bytes.
Scalar CodeAt(Node& n, const Tensor& x, SmallVector<Scalar> at, int bits) {
  if (!x.type.isUnsignedInteger(8)) return n.Extract(x, at).Widened();
  const int fields = 8 / bits;
  const Scalar position = std::exchange(at.back(), at.back() / fields);
  return Field(n.Extract(x, at), position, bits);
}

// The weights of MatMulNBits: bytes as [columns, blocks, bytes of a block], and the others as
// [columns, blocks] in the type of the sums.
struct Blocks {
  int bits = 0;
  Tensor bytes;
  Tensor scales;
  Tensor zeros = {};

  Scalar Weight(const Scalar& byte, const Scalar& field, const Scalar& scale,
                const Scalar& zero) const {
    return (Field(byte, field, bits).To(zero.type) - zero) * scale.Widened();
  }
};

absl::StatusOr<Blocks> ReadBlocks(Node& n, int64_t columns, int64_t depth) {
  GM_ASSIGN_OR_RETURN(const int bits, BitsOf(n));
  const int64_t block = n.Int("block_size", 0);
  GM_REQUIRE(block >= 16 && block <= 1 << 24 && llvm::isPowerOf2_64(block),
             "'block_size' must be a power of two, from 16");
  GM_REQUIRE(n[1].type.isUnsignedInteger(8), "its weights must be bytes");
  ChoosePackedRanges({n[1], n[2], n[3]}, bits, depth, n.arguments());
  const int64_t count = llvm::divideCeilSigned(depth, block);
  const Shape each = {columns, count};
  const Type wide = WideType(n[0].type);
  Blocks blocks{bits, n.Reshape(n[1], {columns, count, block * bits / 8}), n.Reshape(n[2], each)};
  if (!n[3]) {
    blocks.zeros = n.Numbers(each, wide, 1 << (bits - 1));
  } else if (n[3].is_float()) {
    blocks.zeros = n.Cast(n.Reshape(n[3], each), wide);
  } else {
    const Tensor packed = n.Reshape(n[3], {columns, llvm::divideCeilSigned(count * bits, 8)});
    blocks.zeros = n.Generate(
        each, {}, [&](Scalars) { return CodeAt(n, packed, n.Indices(2), bits).To(wide); });
  }
  GM_RETURN_IF_ERROR(n.status());
  return blocks;
}

// As [columns, depth].
Tensor Unpack(Node& n, const Blocks& w, int64_t depth) {
  Shape loops(w.bytes.shape());
  loops.push_back(8 / w.bits);
  const Tensor weights =
      n.Generate(loops, {Whole(w.bytes), Whole(w.scales), Whole(w.zeros)},
                 [&](Scalars s) { return w.Weight(s[0], n.Index(3), s[1], s[2]).To(s[1].type); });
  return n.Slice(n.Reshape(weights, {loops[0], weights.size() / loops[0]}), 1, 0, depth);
}

absl::Status MatMulNBits(Node& n) {
  n.Ignore({"accuracy_level"});  // It allows less accuracy, and never asks for it.
  const int64_t columns = n.Int("N", 0);
  const int64_t depth = n.Int("K", 0);
  GM_REQUIRE(n[0].rank() > 0 && n[0].dim(-1) == depth && depth > 0 && columns > 0,
             "'K' and 'N' must be positive, and 'K' the last size of ", ShapeText(n[0].shape()));
  GM_REQUIRE(n.Int("weight_prepacked", 0) == 0, "weights in a GPU's own layout are not supported");
  GM_REQUIRE(!n[4], "the deprecated input 'g_idx' is not supported");
  GM_ASSIGN_OR_RETURN(const Blocks w, ReadBlocks(n, columns, depth));
  const Tensor x = n.Reshape(n[0], {n[0].size() / depth, depth});
  GM_ASSIGN_OR_RETURN(Tensor sums, MatMul(n, x, Unpack(n, w, depth), false, /*transpose_y=*/true));
  if (n[5]) sums = n.Map({sums, n[5]}, [](Scalars s) { return s[0] + s[1].Widened(); });
  Shape shape(n[0].shape());
  shape.back() = columns;
  return n.Return(n.Reshape(n.Cast(sums, x.type), shape));
}

absl::Status GatherBlockQuantized(Node& n) {
  const Quantized table{n[0], n[2], n[3]};
  const int64_t rank = table.codes.rank();
  const bool is_packed = table.codes.type.isUnsignedInteger(8);
  GM_ASSIGN_OR_RETURN(const int bits, BitsOf(n));
  GM_ASSIGN_OR_RETURN(const Axes gathered, NormalizeAxes(n.Int("gather_axis", 0), rank));
  GM_ASSIGN_OR_RETURN(const Axes blocked, NormalizeAxes(n.Int("quantize_axis", 1), rank));
  const int64_t axis = gathered[0];
  const int64_t block = n.Int("block_size", 128);
  GM_REQUIRE(block > 0 && table.codes.size() > 0, "it needs a table and a block size");
  const int64_t fields = is_packed ? 8 / bits : 1;
  Shape shape(table.codes.shape());
  shape.back() *= fields;
  Shape each = shape;
  each[blocked[0]] = llvm::divideCeilSigned(each[blocked[0]], block);
  GM_REQUIRE(table.scale.shape() == ArrayRef(each), "its scales must be ", ShapeText(each));
  each.back() = llvm::divideCeilSigned(each.back(), fields);
  GM_REQUIRE(!table.zero || table.zero.shape() == ArrayRef(each), "its zero points must be ",
             ShapeText(each));
  if (is_packed) ChoosePackedRanges(table, bits, /*terms=*/1, n.arguments());
  if (!is_packed) n.arguments().SuggestFor(table);

  const int64_t size = shape[axis];
  const int64_t end = axis + n[1].rank();
  shape.insert(shape.erase(&shape[axis]), n[1].shape().begin(), n[1].shape().end());
  return n.Return(n.Generate(shape, Along(n[1], Range(axis, end)), [&](Scalars s) {
    SmallVector<Scalar> at = n.Indices(axis);
    at.push_back(Position(s[0], size));
    for (const int64_t loop : Range(end, shape.size())) at.push_back(n.Index(loop));
    const Scalar code = CodeAt(n, table.codes, at, bits);
    at[blocked[0]] = at[blocked[0]] / block;
    const Scalar zero =
        table.zero ? CodeAt(n, table.zero, at, bits) : code.Like(is_packed ? 1 << (bits - 1) : 0);
    const Scalar scale = n.Extract(table.scale, at).Widened();
    const Scalar value = ((code - zero).To(scale.type) * scale).To(table.scale.type);
    return Select((s[0] >= -size) & (s[0] < size), value, value.Like(0));
  }));
}

}  // namespace

void AddPackedWeights(OperatorTable& t) {
  t["com.microsoft.GatherBlockQuantized"] = {"Iif|I", GatherBlockQuantized};
  t["com.microsoft.MatMulNBits"] = {"FiF|xiF", MatMulNBits};
}

}  // namespace gridmark::codegen::onnx
