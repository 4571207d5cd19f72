#include "codegen/emit/approximate.h"

#include <numbers>

#include "codegen/emit/gpu_ops.h"
#include "codegen/internal/types.h"
#include "codegen/lower/math/number.h"

namespace gridmark::codegen {
namespace {

using numbers::Number;
using std::numbers::log2e;

// Both instructions take subnormal numbers for 0, and give 0 in place of one.
Number Exp2(Kernel& k, const Number& x) {
  return {k.builder(), k.gpu().Exp2(k.builder(), x.value())};
}
Number Reciprocal(Kernel& k, const Number& x) {
  return {k.builder(), k.gpu().Reciprocal(k.builder(), x.value())};
}

// The divisor of a sigmoid, a SiLU or a GELU.
bool IsOnePlusExp(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  const auto matches = [](Value one, Value power) {
    return mlir::matchPattern(one, mlir::m_OneFloat()) && power.getDefiningOp<math::ExpOp>();
  };
  return sum && (matches(sum.getLhs(), sum.getRhs()) || matches(sum.getRhs(), sum.getLhs()));
}

// `divisor` is y in the model.
Number Divide(Kernel& k, const Number& x, const Number& y, Value divisor) {
  llvm::APFloat constant(0.0);
  if (mlir::matchPattern(divisor, mlir::m_ConstantFloat(&constant))) {
    const float reciprocal = 1 / constant.convertToDouble();
    if (std::isnormal(reciprocal)) return x * reciprocal;
  }
  if (divisor.getType().isF16() || IsOnePlusExp(divisor)) return x * Reciprocal(k, y);
  // y or its reciprocal may be subnormal. So both operands are multiplied by a power of two near
  // 1 / sqrt|y|, which takes neither out of range unless the quotient is.
  constexpr int kOneAndAHalfBiases = 190 << 23;
  const Number half_exponent = (y.Bits() >> 1) & (127 << 23);
  const Number scale = (kOneAndAHalfBiases - half_exponent).BitsAsFloat();
  const Number reciprocal = Reciprocal(k, y * scale);
  return x * scale * reciprocal;
}

// The two formulas below have an absolute error of about 2^-20. Below this they give way to the
// tangent at 0, so that the relative error stays under 2^-14 on both sides.
constexpr double kNearZero = 0.01;

// 1 - 2^(a * p(a)), where p is a minimax fit on [0, 4] for the error of the whole. Beyond that it
// goes on falling, so nothing need be clamped.
Number Erf(Kernel& k, const Number& x) {
  const Number a = Abs(x);
  const Number power =
      a * Polynomial(a, {-1.62788901, -0.918509363, -0.148665632, 0.029590045, -0.00294415861});
  const Number far = CopySign(1 - Exp2(k, power), x);
  const Number near = x * (2 * std::numbers::inv_sqrtpi);
  return Select(a < kNearZero, near, far);
}

Number Tanh(Kernel& k, const Number& x) {
  const Number far = MulAdd(Reciprocal(k, Exp2(k, x * (2 * log2e)) + 1), -2, 1);
  return Select(Abs(x) < kNearZero, x, far);
}

Number Compute(Kernel& k, Operation* op, const numbers::Numbers& operands) {
  const Number x = operands[0].ToF32();
  if (isa<arith::DivFOp>(op)) return Divide(k, x, operands[1].ToF32(), op->getOperand(1));
  if (isa<math::ErfOp>(op)) return Erf(k, x);
  if (isa<math::TanhOp>(op)) return Tanh(k, x);
  return Exp2(k, isa<math::ExpOp>(op) ? x * log2e : x);
}

}  // namespace

Value Approximate(Kernel& k, Operation* op, ValueRange operands) {
  if (!isa<arith::DivFOp, math::ExpOp, math::Exp2Op, math::ErfOp, math::TanhOp>(op)) return nullptr;
  const Type type = op->getResult(0).getType();
  if (!type.isF16() && !type.isBF16() && !type.isF32()) return nullptr;
  return Convert(k.builder(), Compute(k, op, numbers::Wrap(k.builder(), operands)).value(), type);
}

}  // namespace gridmark::codegen
