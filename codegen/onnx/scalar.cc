#include "codegen/onnx/scalar.h"

#include <cmath>

namespace gridmark::codegen::onnx {
namespace {

using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

constexpr int kMaxMultipliedPower = 16;

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Scalar Binary(const Scalar& x, const Scalar& y) {
  if (x.is_float()) return x.Apply<FloatOp>(y);
  return x.is_unsigned() ? x.Apply<UnsignedOp>(y) : x.Apply<SignedOp>(y);
}

Scalar Compare(const Scalar& x, const Scalar& y, FloatTest floats, IntegerTest signed_test,
               IntegerTest unsigned_test) {
  Builder& b = *x.b;
  if (x.is_float()) return {&b, arith::CmpFOp::create(b, floats, x.value, y.value), b.getI1Type()};
  const IntegerTest test = x.is_unsigned() ? unsigned_test : signed_test;
  return {&b, arith::CmpIOp::create(b, test, x.value, y.value), b.getI1Type()};
}

template <typename Op>
Scalar Converted(const Scalar& x, Type to) {
  return {x.b, Op::create(*x.b, StorageType(to), x.value), to};
}

Type ByteLike(Type integer) {
  return mlir::IntegerType::get(integer.getContext(), 8,
                                cast<mlir::IntegerType>(integer).getSignedness());
}

}  // namespace

bool IsSubByte(Type type) { return type.isInteger(2) || type.isInteger(4); }

double HighestOf(Type type) {
  if (auto real = dyn_cast<mlir::FloatType>(type))
    return llvm::APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  return std::exp2(type.getIntOrFloatBitWidth() - (LowestOf(type) < 0 ? 1 : 0)) - 1;
}

double LowestOf(Type type) {
  if (isa<mlir::FloatType>(type)) return -HighestOf(type);
  if (IsUnsigned(type)) return 0;
  return -std::exp2(type.getIntOrFloatBitWidth() - 1);
}

Type StorageType(Type type) {
  if (IsSubByte(type)) type = ByteLike(type);
  if (!type.isUnsignedInteger()) return type;
  return mlir::IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth());
}

Type WideType(Type type) {
  if (type.isIndex() || type.getIntOrFloatBitWidth() >= 32) return type;
  mlir::Builder b(type.getContext());
  return type.isInteger() ? Type(b.getI32Type()) : b.getF32Type();
}

mlir::TypedAttr NumberAttr(Type type, double number) {
  if (isa<mlir::FloatType>(type)) return mlir::FloatAttr::get(type, number);
  llvm::APSInt bits(type.isIndex() ? 64 : type.getIntOrFloatBitWidth(), IsUnsigned(type));
  bool is_exact = false;
  llvm::APFloat(number).convertToInteger(bits, llvm::APFloat::rmTowardZero, &is_exact);
  return mlir::IntegerAttr::get(StorageType(type), IsSubByte(type) ? bits.extend(8) : bits);
}

Scalar Number(Builder& b, Type type, double number) {
  return {&b, arith::ConstantOp::create(b, NumberAttr(type, number)), type};
}

Scalar Scalar::Like(double number) const { return Number(*b, type, number); }

Scalar Scalar::To(Type to) const {
  if (to == type) return *this;
  if (IsSubByte(type)) return Scalar{b, value, ByteLike(type)}.To(to);
  if (IsSubByte(to)) {
    const Scalar byte = To(ByteLike(to));
    const Scalar spare = byte.Like(8 - to.getIntOrFloatBitWidth());
    return {b, ((byte << spare) >> spare).value, to};
  }
  if (StorageType(to) == StorageType(type)) return {b, value, to};
  if (to.isInteger(1)) return ~Equal(*this, 0);
  if (type.isIndex() || to.isIndex()) {
    const Type i64 = b->getI64Type();
    if (type != i64 && to != i64) return To(i64).To(to);
    return Converted<arith::IndexCastOp>(*this, to);
  }
  const unsigned from_width = type.getIntOrFloatBitWidth();
  const unsigned to_width = to.getIntOrFloatBitWidth();
  if (isa<mlir::FloatType>(to)) {
    if (is_unsigned()) return Converted<arith::UIToFPOp>(*this, to);
    if (!is_float()) return Converted<arith::SIToFPOp>(*this, to);
    if (from_width == to_width) return Widened().To(to);
    return from_width < to_width ? Converted<arith::ExtFOp>(*this, to)
                                 : Converted<arith::TruncFOp>(*this, to);
  }
  if (is_float()) {
    // Runtimes wrap a float that a narrow integer cannot hold, where LLVM would give poison.
    if (to_width < 32) return To(b->getI32Type()).To(to);
    return to.isUnsignedInteger() ? Converted<arith::FPToUIOp>(*this, to)
                                  : Converted<arith::FPToSIOp>(*this, to);
  }
  if (from_width > to_width) return Converted<arith::TruncIOp>(*this, to);
  return is_unsigned() ? Converted<arith::ExtUIOp>(*this, to)
                       : Converted<arith::ExtSIOp>(*this, to);
}

Scalar operator+(const Scalar& x, const Scalar& y) {
  return Binary<arith::AddFOp, arith::AddIOp>(x, y);
}
Scalar operator-(const Scalar& x, const Scalar& y) {
  return Binary<arith::SubFOp, arith::SubIOp>(x, y);
}
Scalar operator*(const Scalar& x, const Scalar& y) {
  return Binary<arith::MulFOp, arith::MulIOp>(x, y);
}
Scalar operator/(const Scalar& x, const Scalar& y) {
  return Binary<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(x, y);
}
Scalar operator%(const Scalar& x, const Scalar& y) {
  return Binary<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(x, y);
}
Scalar Max(const Scalar& x, const Scalar& y) {
  return Binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(x, y);
}
Scalar Min(const Scalar& x, const Scalar& y) {
  return Binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(x, y);
}

Scalar operator&(const Scalar& x, const Scalar& y) { return x.Apply<arith::AndIOp>(y); }
Scalar operator|(const Scalar& x, const Scalar& y) { return x.Apply<arith::OrIOp>(y); }
Scalar operator^(const Scalar& x, const Scalar& y) { return x.Apply<arith::XOrIOp>(y); }
Scalar operator<<(const Scalar& x, const Scalar& y) { return x.Apply<arith::ShLIOp>(y); }
Scalar operator>>(const Scalar& x, const Scalar& y) {
  return x.is_unsigned() ? x.Apply<arith::ShRUIOp>(y) : x.Apply<arith::ShRSIOp>(y);
}

Scalar operator<(const Scalar& x, const Scalar& y) {
  return Compare(x, y, FloatTest::OLT, IntegerTest::slt, IntegerTest::ult);
}
Scalar operator<=(const Scalar& x, const Scalar& y) {
  return Compare(x, y, FloatTest::OLE, IntegerTest::sle, IntegerTest::ule);
}
Scalar operator>(const Scalar& x, const Scalar& y) { return y < x; }
Scalar operator>=(const Scalar& x, const Scalar& y) { return y <= x; }
Scalar Equal(const Scalar& x, const Scalar& y) {
  return Compare(x, y, FloatTest::OEQ, IntegerTest::eq, IntegerTest::eq);
}

Scalar operator-(const Scalar& x) { return x.is_float() ? x.Apply<arith::NegFOp>() : 0 - x; }
Scalar operator~(const Scalar& x) { return x ^ (x.is_unsigned() ? INFINITY : -1); }

Scalar Abs(const Scalar& x) {
  if (x.is_unsigned()) return x;
  return x.is_float() ? x.Apply<math::AbsFOp>() : x.Apply<math::AbsIOp>();
}

Scalar Select(const Scalar& condition, const Scalar& yes, const Scalar& no) {
  return {yes.b, arith::SelectOp::create(*yes.b, condition.value, yes.value, no.value), yes.type};
}

Scalar Power(const Scalar& x, double exponent) {
  if (exponent == 0) return x.Like(1);
  if (exponent == 1) return x;
  if (exponent == 0.5) return Sqrt(x);
  if (exponent == -0.5) return x.Apply<math::RsqrtOp>();
  if (exponent != std::trunc(exponent) || std::abs(exponent) > kMaxMultipliedPower) {
    return x.Apply<math::PowFOp>(x.Like(exponent));
  }
  if (exponent < 0) return 1 / Power(x, -exponent);
  const Scalar half = Power(x, std::floor(exponent / 2));
  return std::fmod(exponent, 2) == 0 ? half * half : half * half * x;
}

}  // namespace gridmark::codegen::onnx
