#include "codegen/emit/gpu_ops.h"

#include "codegen/internal/types.h"

namespace gridmark::codegen {

Value GpuOps::Shuffle(Kernel& kernel, Value value, int mask) const {
  return MapWords(kernel, value, [&](Value word) { return ShuffleWord(kernel, word, mask); });
}

Value GpuOps::MapWords(Kernel& kernel, Value value, function_ref<Value(Value)> replace) {
  Builder& b = kernel.builder();
  const Type type = value.getType();
  const unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (type.isInteger(32)) return replace(value);
  if (isa<mlir::FloatType>(type)) {
    const Value same_bits = arith::BitcastOp::create(b, b.getIntegerType(bits), value);
    return arith::BitcastOp::create(b, type, MapWords(kernel, same_bits, replace));
  }
  if (!type.isInteger(64)) {
    return Convert(
        b, MapWords(kernel, Convert(b, value, b.getIntegerType(bits > 32 ? 64 : 32)), replace),
        type);
  }
  Values words =
      kernel.Unpack(LLVM::BitcastOp::create(b, mlir::VectorType::get(2, b.getI32Type()), value));
  for (Value& word : words) word = replace(word);
  return LLVM::BitcastOp::create(b, type, kernel.Pack(words));
}

Value GpuOps::CallUnary(Builder& b, llvm::StringRef intrinsic, Value x) {
  return LLVM::CallIntrinsicOp::create(b, x.getType(), b.getStringAttr(intrinsic), ValueRange(x))
      .getResult(0);
}

}  // namespace gridmark::codegen
