#include "absl/strings/match.h"
#include "codegen/graph/control_flow.h"
#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/passes/passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

namespace gridmark::codegen {
namespace {

Value FreshTensor(Builder& b, Value like) {
  const auto type = cast<mlir::RankedTensorType>(like.getType());
  return tensor::EmptyOp::create(b, type.getShape(), type.getElementType());
}

bool IsFill(linalg::GenericOp op) {
  return op && op.getNumResults() == 1 && op.getNumReductionLoops() == 0 &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         llvm::none_of(op.getDpsInputs(),
                       [](Value input) { return isa<mlir::ShapedType>(input.getType()); });
}

void Unshare(OpOperand& destination, bool is_read) {
  const auto type = dyn_cast<mlir::RankedTensorType>(destination.get().getType());
  if (!type || !type.hasStaticShape()) return;
  Builder b(destination.getOwner()->getLoc(), destination.getOwner());
  auto producer = destination.get().getDefiningOp<linalg::GenericOp>();
  if (!is_read || destination.get().getDefiningOp<tensor::EmptyOp>()) {
    destination.set(FreshTensor(b, destination.get()));
  } else if (IsFill(producer)) {
    const Value fresh = FreshTensor(b, destination.get());
    auto fill = cast<linalg::GenericOp>(b.clone(*producer));
    fill.getDpsInitOperand(0)->set(fresh);
    destination.set(fill.getResult(0));
  }
}

// Gives each op a destination of its own. Shared ones would be copied, and would tie unrelated ops
// to one buffer, which hinders fusion.
void UnshareDestinations(Operation* op) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    Unshare(insert.getDestMutable(), /*is_read=*/true);
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic) return;
  for (OpOperand& init : generic.getDpsInitsMutable()) {
    Unshare(init, generic.payloadUsesValueFromOperand(&init) ||
                      !generic.getMatchingIndexingMap(&init).isProjectedPermutation());
  }
}

// The tensor whose buffer `value` ends up in, if each op on the way writes in place.
Value FirstDestination(Value value) {
  while (Operation* op = value.getDefiningOp()) {
    const auto result = cast<mlir::OpResult>(value);
    if (auto writer = dyn_cast<mlir::DestinationStyleOpInterface>(op)) {
      value = writer.getTiedOpOperand(result)->get();
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      value = loop.getTiedLoopInit(result)->get();
    } else {
      break;
    }
  }
  return value;
}

// Each tensor that a loop carries has one buffer. A body that computes the next value elsewhere, as
// that of a scan does, must copy it there.
void CarryInPlace(scf::ForOp loop) {
  Operation* yield = loop.getBody()->getTerminator();
  Builder b(loop.getLoc(), yield);
  SmallVector<std::pair<OpOperand*, Value>> moved;
  for (auto [next, carried] : llvm::zip_equal(yield->getOpOperands(), loop.getRegionIterArgs())) {
    const auto type = dyn_cast<mlir::RankedTensorType>(carried.getType());
    const Value home = FirstDestination(next.get());
    if (!type || !type.hasStaticShape() || home == carried) continue;
    moved.emplace_back(&next, carried);
    // It may be another carried tensor, which is about to be overwritten.
    if (!home.getDefiningOp<tensor::EmptyOp>())
      next.set(linalg::CopyOp::create(b, next.get(), FreshTensor(b, carried)).getResult(0));
  }
  for (const auto& [next, carried] : moved) {
    next->set(mlir::bufferization::MaterializeInDestinationOp::create(b, next->get(), carried)
                  .getResult());
  }
}

// A fill just before each use, which later folds into that use or lives only as long as it must.
void ReplaceSplatByFills(arith::ConstantOp constant) {
  const auto splat = dyn_cast<mlir::SplatElementsAttr>(constant.getValue());
  if (!splat || !isa<mlir::RankedTensorType>(constant.getType())) return;
  for (OpOperand& use : llvm::make_early_inc_range(constant->getUses())) {
    Operation* user = constant->getBlock()->findAncestorOpInBlock(*use.getOwner());
    Builder b(constant.getLoc(), user);
    const Value value = arith::ConstantOp::create(b, splat.getSplatValue<mlir::TypedAttr>());
    use.set(linalg::FillOp::create(b, value, FreshTensor(b, constant)).getResult(0));
  }
}

void ReplaceWriteByLinalg(Operation* op) {
  Builder b(op->getLoc(), op);
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    linalg::CopyOp::create(b, copy.getSource(), copy.getTarget());
    op->erase();
  } else if (auto store = dyn_cast<memref::StoreOp>(op);
             store && isa<func::FuncOp>(op->getParentOp())) {
    const SmallVector<mlir::OpFoldResult> ones(store.getIndices().size(), b.getIndexAttr(1));
    const Value element = memref::SubViewOp::create(
        b, store.getMemRef(), mlir::getAsOpFoldResult(store.getIndices()), ones, ones);
    linalg::FillOp::create(b, store.getValue(), element);
    op->erase();
  }
}

void ZeroIfReadFirst(memref::AllocOp allocation) {
  if (allocation->use_empty()) return;
  Operation* first = nullptr;
  for (Operation* user : allocation->getUsers()) {
    if (user->getBlock() != allocation->getBlock()) return;
    if (first == nullptr || user->isBeforeInBlock(first)) first = user;
  }
  auto op = dyn_cast<linalg::LinalgOp>(first);
  if (!op || llvm::none_of(op->getOpOperands(), [&](OpOperand& operand) {
        return operand.get() == allocation && op.payloadUsesValueFromOperand(&operand);
      })) {
    return;
  }
  Builder b(op.getLoc(), op);
  const mlir::TypedAttr zero = b.getZeroAttr(allocation.getType().getElementType());
  if (zero) linalg::FillOp::create(b, Value(arith::ConstantOp::create(b, zero)), Value(allocation));
}

// The allocation that `value` is a reshape of, if any.
memref::AllocOp WholeAllocation(Value value) {
  while (llvm::isa_and_nonnull<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::CastOp>(
      value.getDefiningOp())) {
    value = value.getDefiningOp()->getOperand(0);
  }
  auto allocation = value.getDefiningOp<memref::AllocOp>();
  return allocation && allocation.getType().getLayout().isIdentity() ? allocation : nullptr;
}

void AllocateResults(func::FuncOp entry) {
  Operation* terminator = entry.front().getTerminator();
  Builder b(terminator->getLoc(), terminator);
  llvm::DenseSet<Operation*> returned;
  for (OpOperand& result : terminator->getOpOperands()) {
    const memref::AllocOp allocation = WholeAllocation(result.get());
    if (allocation && returned.insert(allocation).second) continue;
    const auto type = cast<mlir::MemRefType>(result.get().getType());
    const Value own =
        memref::AllocOp::create(b, mlir::MemRefType::get(type.getShape(), type.getElementType()));
    linalg::CopyOp::create(b, result.get(), own);
    result.set(own);
  }
  entry.setType(b.getFunctionType(entry.getArgumentTypes(), terminator->getOperandTypes()));
}

// MLIR refuses a while loop that does not update its tensors in place, in terms of its own.
absl::Status RunOneShotBufferize(ModuleOp module) {
  absl::Status of_loop;
  module.walk([&](scf::WhileOp loop) {
    if (llvm::any_of(loop.getOperandTypes(), llvm::IsaPred<mlir::TensorType>))
      of_loop.Update(UnsupportedControlFlow(loop));
  });
  const absl::Status status = RunPasses(module,
                                        "one-shot-bufferize{bufferize-function-boundaries "
                                        "function-boundary-type-conversion=identity-layout-map},"
                                        "cse,canonicalize");
  return !of_loop.ok() && absl::StrContains(status.message(), "iter bbArg") ? of_loop : status;
}

}  // namespace

absl::Status Bufferize(ModuleOp module) {
  func::FuncOp entry = EntryOf(module);
  entry.walk(UnshareDestinations);
  for (mlir::BlockArgument argument : entry.getArguments()) {
    if (!isa<mlir::TensorType>(argument.getType())) continue;
    entry.setArgAttr(argument.getArgNumber(), "bufferization.writable",
                     mlir::BoolAttr::get(module.getContext(), false));
  }
  GM_RETURN_IF_ERROR(RunPasses(module, "canonicalize"));
  for (auto constant : llvm::to_vector(entry.getOps<arith::ConstantOp>()))
    ReplaceSplatByFills(constant);
  entry.walk(CarryInPlace);
  entry.walk([](mlir::bufferization::ToTensorOp op) { op.setRestrict(true); });
  GM_RETURN_IF_ERROR(RunOneShotBufferize(module));
  entry = EntryOf(module);
  entry.walk(ReplaceWriteByLinalg);
  AllocateResults(entry);
  for (auto allocation : entry.getOps<memref::AllocOp>()) ZeroIfReadFirst(allocation);
  return RunPasses(module, "linalg-generalize-named-ops");
}

}  // namespace gridmark::codegen
