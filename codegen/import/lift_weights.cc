#include "codegen/import/prepare.h"
#include "codegen/internal/model_module.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

bool IsElided(mlir::Attribute value) {
  auto resource = llvm::dyn_cast_if_present<mlir::DenseResourceElementsAttr>(value);
  return resource && resource.getData().empty();
}

// Whether a tensor is one number, perhaps filled in, rearranged or rounded.
bool IsSplat(Value tensor) {
  mlir::SplatElementsAttr splat;
  if (mlir::matchPattern(tensor, mlir::m_Constant(&splat))) return true;
  Operation* op = tensor.getDefiningOp();
  if (llvm::isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ReshapeOp,
                            tensor::ExtractSliceOp, tensor::CastOp, tensor::SplatOp>(op)) {
    return IsSplat(op->getOperand(0));
  }
  auto copy = llvm::dyn_cast_if_present<linalg::LinalgOp>(op);
  if (!copy)
    return op != nullptr && !isa<mlir::ShapedType>(tensor.getType()) &&
           op->hasTrait<mlir::OpTrait::ConstantLike>();
  if (op->getNumResults() != 1 || copy.getNumReductionLoops() > 0) return false;
  Value element = copy.getBlock()->getTerminator()->getOperand(0);
  while (llvm::isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(element.getDefiningOp()))
    element = element.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<mlir::BlockArgument>(element);
  return IsSplat(argument && argument.getOwner() == copy.getBlock()
                     ? copy.getMatchingOpOperand(argument)->get()
                     : element);
}

// Whether it is a factor of a matmul or convolution, as against a scale within a plain sum.
bool IsMatrixFactor(linalg::LinalgOp op, OpOperand& operand) {
  if (op.getNumDpsInits() != 1 || op.getNumDpsInputs() < 2 || operand.getOperandNumber() > 1 ||
      !op.payloadUsesValueFromOperand(&operand) ||
      op.getBlock()->getOps<arith::MulFOp>().empty() ==
          op.getBlock()->getOps<arith::MulIOp>().empty()) {
    return false;
  }
  SmallVector<unsigned> parallel;
  SmallVector<unsigned> reduced;
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  const auto count = [&](OpOperand& of, ArrayRef<unsigned> loops) -> size_t {
    return llvm::count_if(
        loops, [&](unsigned loop) { return op.getMatchingIndexingMap(&of).isFunctionOfDim(loop); });
  };
  const size_t fewest =
      std::min(count(op->getOpOperand(0), parallel), count(op->getOpOperand(1), parallel));
  return count(operand, parallel) > 0 && count(operand, reduced) > 0 && fewest < parallel.size();
}

Value AddWeight(func::FuncOp entry, Type type) {
  mlir::Builder b(entry);
  const unsigned position = entry.getNumArguments();
  std::ignore = entry.insertArgument(
      position, type, b.getDictionaryAttr(b.getNamedAttr(kWeightAttribute, b.getUnitAttr())),
      entry.getLoc());
  return entry.getArgument(position);
}

bool HasElidedValue(Operation* op) {
  if (mlir::Attribute value; mlir::matchPattern(op, mlir::m_Constant(&value)))
    return IsElided(value);
  auto use = dyn_cast<memref::GetGlobalOp>(op);
  auto global =
      use ? mlir::SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, use.getNameAttr())
          : nullptr;
  return global &&
         (IsElided(global.getInitialValueAttr()) || (global.getConstant() && global.isExternal()));
}

}  // namespace

void LiftElidedWeights(ModuleOp module) {
  func::FuncOp entry = EntryOf(module);
  const unsigned before = entry.getNumArguments();
  entry.walk([&](Operation* op) {
    if (!HasElidedValue(op)) return;
    op->getResult(0).replaceAllUsesWith(AddWeight(entry, op->getResult(0).getType()));
    op->erase();
  });
  NoteSeededWeights(module, "are elided", entry.getNumArguments() - before);
}

void LiftSplatWeights(ModuleOp module) {
  func::FuncOp entry = EntryOf(module);
  const unsigned before = entry.getNumArguments();
  entry.walk([&](linalg::LinalgOp product) {
    for (OpOperand* operand : product.getDpsInputOperands()) {
      const auto type = dyn_cast<mlir::RankedTensorType>(operand->get().getType());
      if (type && type.hasStaticShape() && IsMatrixFactor(product, *operand) &&
          IsSplat(operand->get()))
        operand->set(AddWeight(entry, type));
    }
  });
  NoteSeededWeights(module, "repeat one value", entry.getNumArguments() - before);
}

}  // namespace gridmark::codegen
