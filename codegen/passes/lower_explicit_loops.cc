#include "codegen/graph/parallel_loops.h"
#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/passes/passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

namespace gridmark::codegen {
namespace {

constexpr int64_t kMaxUnrolled = 64;

bool IsLinear(mlir::AffineExpr expr) {
  auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary) return !isa<mlir::AffineSymbolExpr>(expr);
  const bool scales =
      expr.getKind() == mlir::AffineExprKind::Mul && isa<mlir::AffineConstantExpr>(binary.getRHS());
  return (scales || expr.getKind() == mlir::AffineExprKind::Add) && IsLinear(binary.getLHS()) &&
         IsLinear(binary.getRHS());
}

// Whether there are results, and all have one element for each iteration of the same loops.
bool HasPlainResults(linalg::LinalgOp op) {
  const auto maps = llvm::map_to_vector(
      op.getDpsInitsMutable(), [&](OpOperand& init) { return op.getMatchingIndexingMap(&init); });
  return !maps.empty() && llvm::all_of(maps, [&](mlir::AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           mlir::getUnusedDimsBitVector(map) == mlir::getUnusedDimsBitVector(maps[0]);
  });
}

bool HasDynamicOffset(Type type) {
  auto memref = dyn_cast<mlir::MemRefType>(type);
  return memref && memref.isStrided() &&
         mlir::ShapedType::isDynamic(memref.getStridesAndOffset().second);
}

bool IsANest(linalg::LinalgOp op) {
  return isa<func::FuncOp>(op->getParentOp()) && HasPlainResults(op) &&
         llvm::none_of(op->getOperandTypes(), HasDynamicOffset) &&
         llvm::all_of(op.getIndexingMapsArray(),
                      [](mlir::AffineMap map) { return llvm::all_of(map.getResults(), IsLinear); });
}

// A short loop around linalg ops, such as one over layers, is better run as those ops.
void UnrollLoopsOverOps(func::FuncOp entry) {
  for (scf::ForOp loop : llvm::to_vector(entry.getOps<scf::ForOp>())) {
    if (!loop.getBody()->getOps<linalg::GenericOp>().empty() &&
        TripCount(loop).value_or(kMaxUnrolled + 1) <= kMaxUnrolled) {
      std::ignore = mlir::loopUnrollFull(loop);
    }
  }
}

mlir::LogicalResult SpellOutLoops(func::FuncOp entry) {
  mlir::IRRewriter rewriter(entry.getContext());
  const auto interrupt_if = [](bool failed) {
    return failed ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  const auto spell_out = [&](linalg::LinalgOp op) {
    if (IsANest(op) || !op.hasPureBufferSemantics()) return mlir::WalkResult::advance();
    rewriter.setInsertionPoint(op);
    const auto lower =
        HasPlainResults(op) ? linalg::linalgOpToParallelLoops : linalg::linalgOpToLoops;
    const bool failed = mlir::failed(lower(rewriter, op));
    rewriter.eraseOp(op);
    return interrupt_if(failed);
  };
  const auto serialize = [&](scf::ParallelOp op) {
    const bool is_independent = op.getNumReductions() == 0;
    if (!is_independent) return mlir::WalkResult::advance();
    const mlir::FailureOr<scf::LoopNest> nest = scf::parallelForToNestedFors(rewriter, op);
    for (scf::ForOp loop : mlir::succeeded(nest) ? nest->loops : scf::LoopVector())
      loop->setAttr(kParallelAttribute, rewriter.getUnitAttr());
    return interrupt_if(mlir::failed(nest));
  };
  return mlir::failure(entry.walk(spell_out).wasInterrupted() ||
                       entry.walk(serialize).wasInterrupted());
}

bool YieldsScalars(Operation* op) {
  return op->getNumRegions() > 0 && op->getNumResults() > 0 &&
         llvm::all_of(op->getResultTypes(), [](Type type) { return type.isIntOrIndexOrFloat(); });
}

// The argument or allocation that `view` is a part of.
Value RootOf(Value view) {
  Operation* op = view.getDefiningOp();
  const bool is_view = op != nullptr && op->getNumOperands() > 0 &&
                       isa<mlir::MemRefType>(op->getOperand(0).getType());
  return is_view ? RootOf(op->getOperand(0)) : view;
}

// Whether `op` has several iterations, and writes to `root`.
bool LoopsAndWrites(Operation* op, Value root) {
  const auto is_part = [&](Value view) { return RootOf(view) == root; };
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    return llvm::product_of(structured.getStaticLoopRanges(), 1.0) != 1 &&
           llvm::any_of(structured.getDpsInits(), is_part);
  }
  bool writes = false;
  op->walk([&](Operation* inner) {
    const std::optional<MemoryOp> access = AsMemoryOp(inner);
    writes |= inner != op && access && access->stored && is_part(access->memref);
  });
  return writes;
}

// A kernel repeats the loads behind its scalars in each iteration, so it must not overwrite them.
bool IsOverwrittenByItsUser(Operation* op) {
  auto load = dyn_cast<memref::LoadOp>(op);
  if (!load) return false;
  llvm::SetVector<Operation*> users;
  users.insert(op);
  for (size_t i = 0; i < users.size(); ++i) {
    if (LoopsAndWrites(users[i], RootOf(load.getMemRef()))) return true;
    for (Operation* user : users[i]->getUsers())
      users.insert(op->getBlock()->findAncestorOpInBlock(*user));
  }
  return false;
}

// Scalars pass from one kernel to the next through memory.
void StoreResults(Operation* op) {
  Builder b(op->getLoc(), op);
  Values cells;
  for (const Type type : op->getResultTypes())
    cells.push_back(memref::AllocOp::create(b, mlir::MemRefType::get({}, type)));
  auto region = scf::ExecuteRegionOp::create(b, mlir::TypeRange());
  for (auto [result, cell] : llvm::zip_equal(op->getResults(), cells))
    result.replaceAllUsesWith(memref::LoadOp::create(b, cell, ValueRange()));
  mlir::Block* body = b.createBlock(&region.getRegion());
  op->moveBefore(body, body->end());
  for (auto [result, cell] : llvm::zip_equal(op->getResults(), cells))
    memref::StoreOp::create(b, result, cell, ValueRange());
  scf::YieldOp::create(b);
}

bool NeedsLowering(func::FuncOp entry) {
  return entry
      .walk([](Operation* op) {
        auto structured = dyn_cast<linalg::LinalgOp>(op);
        const llvm::StringRef dialect = op->getName().getDialectNamespace();
        const bool is_plain =
            structured ? IsANest(structured)
                       : dialect != "scf" && dialect != "affine" && !isa<memref::StoreOp>(op);
        return is_plain ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
      })
      .wasInterrupted();
}

absl::Status LowerToForLoops(ModuleOp module) {
  GM_RETURN_IF_ERROR(RunPasses(module, "lower-affine,scf-forall-to-parallel,canonicalize"));
  UnrollLoopsOverOps(EntryOf(module));
  GM_RETURN_IF_ERROR(RunPasses(module, "canonicalize"));
  GM_RETURN_IF_ERROR(
      CaptureDiagnostics(module.getContext(), [&] { return SpellOutLoops(EntryOf(module)); }));
  return RunPasses(module, "fold-memref-alias-ops,canonicalize,lower-affine,cse");
}

}  // namespace

absl::Status LowerExplicitLoops(ModuleOp module) {
  if (NeedsLowering(EntryOf(module))) GM_RETURN_IF_ERROR(LowerToForLoops(module));
  for (Operation& op : llvm::make_early_inc_range(EntryOf(module).front())) {
    if (YieldsScalars(&op) || IsOverwrittenByItsUser(&op)) StoreResults(&op);
  }
  return absl::OkStatus();
}

}  // namespace gridmark::codegen
