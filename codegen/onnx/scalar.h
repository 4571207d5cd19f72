// Arithmetic on single elements, for the bodies of linalg ops.
#pragma once

#include "codegen/internal/mlir.h"

namespace gridmark::codegen::onnx {

// The importer's element types tell ui8 from i8. This is the signless type that the IR has for one.
// An integer of 2 or 4 bits has a byte, which holds its value.
Type StorageType(Type type);
bool IsSubByte(Type type);
// A boolean counts as unsigned.
inline bool IsUnsigned(Type type) { return type.isUnsignedInteger() || type.isInteger(1); }

// The ends of a type's finite values.
double LowestOf(Type type);
double HighestOf(Type type);

// The type that sums are made in: f32 for a 16-bit float, i32 for a narrower integer.
Type WideType(Type type);

// A value in a body. Each operation on it adds ops at the builder's insertion point, chosen by its
// type. Two operands must have the same type, and a plain number takes the type of the other.
struct Scalar {
  Builder* b = nullptr;
  Value value;
  Type type;

  bool is_float() const { return isa<mlir::FloatType>(type); }
  bool is_unsigned() const { return IsUnsigned(type); }

  // A constant of this type. For an integer, the infinities stand for the type's limits.
  Scalar Like(double number) const;
  // Converts as ONNX's Cast does.
  Scalar To(Type to) const;
  Scalar Widened() const { return To(WideType(type)); }

  // Any op whose result has this type, such as math::ExpOp.
  template <typename Op, typename... Others>
  Scalar Apply(const Others&... others) const {
    return {b, Op::create(*b, value, others.value...), type};
  }
};

mlir::TypedAttr NumberAttr(Type type, double number);
Scalar Number(Builder& b, Type type, double number);

#define GM_DECLARE_SCALAR_OPERATION(name)                                      \
  Scalar name(const Scalar& x, const Scalar& y);                               \
  inline Scalar name(const Scalar& x, double y) { return name(x, x.Like(y)); } \
  inline Scalar name(double x, const Scalar& y) { return name(y.Like(x), y); }

GM_DECLARE_SCALAR_OPERATION(operator+)
GM_DECLARE_SCALAR_OPERATION(operator-)
GM_DECLARE_SCALAR_OPERATION(operator*)
GM_DECLARE_SCALAR_OPERATION(operator/)
GM_DECLARE_SCALAR_OPERATION(operator%)  // With the sign of x.
GM_DECLARE_SCALAR_OPERATION(operator&)
GM_DECLARE_SCALAR_OPERATION(operator|)
GM_DECLARE_SCALAR_OPERATION(operator^)
GM_DECLARE_SCALAR_OPERATION(operator<<)
GM_DECLARE_SCALAR_OPERATION(operator>>)
GM_DECLARE_SCALAR_OPERATION(operator<)
GM_DECLARE_SCALAR_OPERATION(operator<=)
GM_DECLARE_SCALAR_OPERATION(operator>)
GM_DECLARE_SCALAR_OPERATION(operator>=)
GM_DECLARE_SCALAR_OPERATION(Equal)
GM_DECLARE_SCALAR_OPERATION(Max)
GM_DECLARE_SCALAR_OPERATION(Min)

#undef GM_DECLARE_SCALAR_OPERATION

Scalar operator-(const Scalar& x);
Scalar operator~(const Scalar& x);
Scalar Abs(const Scalar& x);
Scalar Select(const Scalar& condition, const Scalar& yes, const Scalar& no);

inline Scalar Clamp(const Scalar& x, double low, double high) { return Min(Max(x, low), high); }
inline Scalar Exp(const Scalar& x) { return x.Apply<math::ExpOp>(); }
inline Scalar Log(const Scalar& x) { return x.Apply<math::LogOp>(); }
inline Scalar Sqrt(const Scalar& x) { return x.Apply<math::SqrtOp>(); }
inline Scalar Tanh(const Scalar& x) { return x.Apply<math::TanhOp>(); }
inline Scalar Sigmoid(const Scalar& x) { return 1 / (1 + Exp(-x)); }

// A float to a fixed power. Small whole powers are products.
Scalar Power(const Scalar& x, double exponent);

}  // namespace gridmark::codegen::onnx
