// Matmuls and convolutions of 8-bit integers. Those of com.microsoft follow onnxruntime's
// docs/ContribOperators.md.
#include "codegen/onnx/operators/operators.h"

namespace gridmark::codegen::onnx {
namespace {

// The same values in i8, the type that matrix units take, with a zero point that is null if it is
// known to be 0. That of a list lies along `axis`.
Quantized Signed(Node& n, const Quantized& x, int64_t axis) {
  const Tensor zero = x.zero ? x.zero : n.Numbers({}, x.codes.type, 0);
  n.arguments().SuggestFor({x.codes, x.scale, zero});
  const Type i8 = n.builder().getI8Type();
  const double shift = x.codes.type.isUnsignedInteger() ? 128 : 0;
  const auto shifted = [&](const Tensor& codes) {
    return shift == 0 ? codes : n.Map(codes, [&](Scalars s) { return (s[0] - shift).To(i8); });
  };
  const mlir::DenseElementsAttr known = zero.constant();
  if (known && known.isSplat() && known.getSplatValue<llvm::APInt>().getZExtValue() == shift)
    return {shifted(x.codes), x.scale, {}};
  return {shifted(x.codes), x.scale, shifted(Aligned(n, zero, x.codes.rank(), axis))};
}

Tensor Centered(Node& n, const Quantized& x) {
  if (!x.zero) return x.codes;
  return n.Map({x.codes, x.zero}, [](Scalars s) { return s[0].Widened() - s[1].Widened(); });
}

// sums - zero * totals
Tensor Corrected(Node& n, const Tensor& sums, const Tensor& zero, const Tensor& totals) {
  return n.Map({sums, zero, totals}, [](Scalars s) { return s[0] - s[1].Widened() * s[2]; });
}

// The sum over one axis, which stays with size 1.
Tensor Totals(Node& n, const Tensor& x, int64_t axis) {
  Shape shape(x.shape());
  shape[axis] = 1;
  return n.Reshape(n.Reduce(x.shape(), axis, Whole(x), Combiner::kSum, Multiply), shape);
}

absl::Status CheckBytes(const Quantized& x, const Quantized& w) {
  for (const Quantized& factor : {x, w}) {
    GM_REQUIRE(
        factor.codes.type.isInteger(8) && (!factor.zero || factor.zero.type == factor.codes.type),
        "its factors must be 8-bit integers, with zero points of their own type");
  }
  return absl::OkStatus();
}

// The sums of (x - p)(w - q) are those of xw, less p times those of w, less q times those of x - p.
absl::StatusOr<Tensor> MatMulSums(Node& n, Quantized x, Quantized w) {
  GM_RETURN_IF_ERROR(CheckBytes(x, w));
  x = Signed(n, x, x.codes.rank() - 2);
  w = Signed(n, w, w.codes.rank() - 1);
  if (x.codes.rank() < 2 || w.codes.rank() < 2) return MatMul(n, Centered(n, x), Centered(n, w));
  GM_ASSIGN_OR_RETURN(Tensor sums, MatMul(n, x.codes, w.codes));
  if (x.zero) sums = Corrected(n, sums, x.zero, Totals(n, w.codes, w.codes.rank() - 2));
  if (w.zero) sums = Corrected(n, sums, w.zero, Totals(n, Centered(n, x), x.codes.rank() - 1));
  return sums;
}

// Likewise, with the image padded by its zero point. Filters seldom have one, and then take i32.
absl::StatusOr<Tensor> ConvSums(Node& n, Quantized x, Quantized w) {
  GM_RETURN_IF_ERROR(CheckBytes(x, w));
  x = Signed(n, x, 1);
  w = Signed(n, w, 0);
  if (w.zero || (x.zero && x.zero.size() > 1)) return Convolve(n, Centered(n, x), Centered(n, w));
  GM_ASSIGN_OR_RETURN(Tensor sums, Convolve(n, x.codes, w.codes, x.zero));
  if (!x.zero) return sums;
  const Tensor totals =
      n.Reduce(w.codes.shape(), Range(1, w.codes.rank()), Whole(w.codes), Combiner::kSum, Multiply);
  return Corrected(n, sums, x.zero, Aligned(n, totals, sums.rank(), 1));
}

using Sums = absl::StatusOr<Tensor> (*)(Node&, Quantized, Quantized);

Operator IntegerProduct(Sums sum) {
  return {"ii|ii", [sum](Node& n) -> absl::Status {
            GM_ASSIGN_OR_RETURN(const Tensor sums, sum(n, {n[0], {}, n[2]}, {n[1], {}, n[3]}));
            return n.Return(sums);
          }};
}

// Of the operators whose inputs are x and w with their scales and zero points: alpha times the sums
// and the bias, as floats, or as codes if the result has a scale. Filters lie along `axis`.
Tensor Rescaled(Node& n, const Tensor& sums, int64_t axis, const Tensor& bias, const Quantized& y,
                double alpha = 1) {
  const int64_t rank = sums.rank();
  const auto by_row = [&](const Tensor& x) { return Aligned(n, x, rank, rank - 2); };
  Tensors inputs = {sums, bias ? Aligned(n, bias, rank, axis) : n.Numbers({}, sums.type, 0),
                    by_row(n[1]), Aligned(n, n[4], rank, axis)};
  if (y.scale) inputs.append({by_row(y.scale), by_row(y.zero)});
  Tensor result = n.Map(inputs, [&](Scalars s) {
    const Scalar factor = s[2].Widened() * alpha * s[3].Widened();
    const Scalar sum = (s[0] + s[1].To(s[0].type)).To(factor.type);
    return y.scale ? ToCode(sum * (factor / s[4].Widened()), s[5]) : sum * factor;
  });
  if (y.scale) n.arguments().SuggestFor({result, y.scale, y.zero});
  // The bias is in units of the sums, which are thousands for a value of unit size.
  n.arguments().Suggest(bias, -1024, 1024);
  return result;
}

absl::Status QuantizedProduct(Node& n, Sums sum) {
  GM_ASSIGN_OR_RETURN(const Tensor sums, sum(n, {n[0], n[1], n[2]}, {n[3], n[4], n[5]}));
  return n.Return(Rescaled(n, sums, sum == ConvSums ? 1 : sums.rank() - 1, n[8], {{}, n[6], n[7]}));
}

absl::Status QGemm(Node& n) {
  GM_REQUIRE(n[0].rank() == 2 && n[3].rank() == 2, "it multiplies matrices");
  GM_REQUIRE(!n[7] || n[8], "the scale of its result needs a zero point");
  const auto matrix = [&](const Tensor& x, const char* attribute) {
    return n.Int(attribute, 0) != 0 ? n.Transpose(x, {1, 0}) : x;
  };
  GM_ASSIGN_OR_RETURN(const Tensor sums, MatMulSums(n, {matrix(n[0], "transA"), n[1], n[2]},
                                                    {matrix(n[3], "transB"), n[4], n[5]}));
  return n.Return(Rescaled(n, sums, 1, n[6], {{}, n[7], n[8]}, n.Float("alpha", 1)));
}

absl::Status MatMulToFloat(Node& n, const Quantized& x, const Quantized& w, const Tensor& bias) {
  GM_ASSIGN_OR_RETURN(const Tensor sums, MatMulSums(n, x, w));
  Tensors inputs = {sums, x.scale, w.scale};
  if (bias) inputs.push_back(bias);
  return n.Return(n.Map(inputs, [&](Scalars s) {
    const Scalar factor = s[1].Widened() * s[2].Widened();
    const Scalar y = s[0].To(factor.type) * factor;
    return (bias ? y + s[3].Widened() : y).To(w.scale.type);
  }));
}

}  // namespace

void AddQuantizedProducts(OperatorTable& t) {
  t["ConvInteger"] = IntegerProduct(ConvSums);
  t["MatMulInteger"] = IntegerProduct(MatMulSums);
  t["QLinearConv"] = {"iFiiFiFi|i", [](Node& n) { return QuantizedProduct(n, ConvSums); }};
  t["QLinearMatMul"] = {"iFiiFiFi", [](Node& n) { return QuantizedProduct(n, MatMulSums); }};
  t["com.microsoft.QGemm"] = {"iFiiFi|iFi", QGemm};
  t["com.microsoft.DynamicQuantizeMatMul"] = {
      "FiF|iF", [](Node& n) {
        return MatMulToFloat(n, QuantizeDynamically(n, n[0]), {n[1], n[2], n[3]}, n[4]);
      }};
  t["com.microsoft.MatMulIntegerToFloat"] = {
      "iiFF|iiF",
      [](Node& n) { return MatMulToFloat(n, {n[0], n[2], n[4]}, {n[1], n[3], n[5]}, n[6]); }};
}

}  // namespace gridmark::codegen::onnx
