#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/types.h"
#include "codegen/passes/passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

absl::Status CheckType(func::FuncOp entry, absl::string_view what, size_t position, Type type) {
  const auto refuse = [&](absl::string_view cause) {
    return ErrorAt(entry, absl::StrCat(what, " ", position, " of @", entry.getName().str(),
                                       " has the type ", Spell(type), ": ", cause));
  };
  if (isa<mlir::VectorType>(type) || !ToElementType(mlir::getElementTypeOrSelf(type))) {
    return refuse(
        "it must be a tensor, memref or scalar of f8E4M3FN, f16, bf16, f32, f64, index or i1 to "
        "i64");
  }
  auto shaped = dyn_cast<mlir::ShapedType>(type);
  if (shaped && !shaped.hasStaticShape()) return refuse("its shape must be static");
  return absl::OkStatus();
}

}  // namespace

absl::Status NormalizeSignature(ModuleOp module) {
  func::FuncOp entry = EntryOf(module);
  if (!entry.getBody().hasOneBlock()) return ErrorAt(entry, "branches are not supported");
  for (auto [i, type] : llvm::enumerate(entry.getArgumentTypes())) {
    GM_RETURN_IF_ERROR(CheckType(entry, "argument", i, type));
  }
  for (auto [i, type] : llvm::enumerate(entry.getResultTypes())) {
    GM_RETURN_IF_ERROR(CheckType(entry, "result", i, type));
  }

  mlir::Block& body = entry.front();
  Builder b = Builder::atBlockBegin(entry.getLoc(), &body);
  for (mlir::BlockArgument argument : body.getArguments()) {
    if (isa<mlir::ShapedType>(argument.getType())) continue;
    argument.setType(mlir::RankedTensorType::get({}, argument.getType()));
    auto element = tensor::ExtractOp::create(b, argument, ValueRange());
    argument.replaceAllUsesExcept(element, element);
  }
  Operation* terminator = body.getTerminator();
  b.setInsertionPoint(terminator);
  for (OpOperand& result : terminator->getOpOperands()) {
    const Value value = result.get();
    if (isa<mlir::ShapedType>(value.getType())) continue;
    const Value empty = tensor::EmptyOp::create(b, ArrayRef<int64_t>(), value.getType());
    result.set(linalg::FillOp::create(b, value, empty).getResult(0));
  }
  entry.setType(b.getFunctionType(body.getArgumentTypes(), terminator->getOperandTypes()));
  return absl::OkStatus();
}

}  // namespace gridmark::codegen
