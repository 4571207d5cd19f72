#include "codegen/graph/parallel_loops.h"

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

// A loop stays serial if its iterations' copies of a buffer would take more: 1 GiB of f32.
constexpr int64_t kMaxPrivateElements = 1 << 28;

bool IsPlainTransfer(mlir::VectorTransferOpInterface op) {
  return op.getVectorType().getRank() == 1 && !op.getMask() &&
         op.getPermutationMap().isMinorIdentity();
}

double CountIterations(Operation* op) {
  double inner = 0;
  for (mlir::Region& region : op->getRegions()) {
    for (Operation& child : region.getOps()) inner += CountIterations(&child);
  }
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop ? std::max(inner, 1.0) * TripCount(loop).value_or(1) : inner;
}

// The loops that enclose all of an op's memory accesses, outermost first.
SmallVector<scf::ForOp> EnclosingLoops(Operation* op) {
  SmallVector<scf::ForOp> loops;
  while (auto loop = llvm::dyn_cast_if_present<scf::ForOp>(op)) {
    if (loop.getNumResults() > 0) break;
    loops.push_back(loop);
    SmallVector<Operation*> effects;
    for (Operation& inner : loop.getBody()->without_terminator()) {
      if (inner.getNumRegions() > 0 || AsMemoryOp(&inner)) effects.push_back(&inner);
    }
    op = effects.size() == 1 ? effects[0] : nullptr;
  }
  return loops;
}

// How far `index` may lie above the loop's counter, if it is known never to lie below.
std::optional<int64_t> ReachAbove(Value index, Value counter) {
  if (index == counter) return 0;
  if (auto sum = index.getDefiningOp<arith::AddIOp>()) {
    if (!llvm::is_contained(sum->getOperands(), counter)) return std::nullopt;
    const Value rest = sum.getLhs() == counter ? sum.getRhs() : sum.getLhs();
    std::optional<int64_t> low = mlir::getConstantIntValue(rest);
    std::optional<int64_t> high = low;
    if (scf::ForOp inner = scf::getForInductionVarOwner(rest); inner && TripCount(inner)) {
      low = mlir::getConstantIntValue(inner.getLowerBound());
      high = *low + (*TripCount(inner) - 1) * *mlir::getConstantIntValue(inner.getStep());
    }
    return low >= 0 ? high : std::nullopt;
  }
  scf::ForOp inner = scf::getForInductionVarOwner(index);
  if (!inner || inner.getLowerBound() != counter) return std::nullopt;
  const std::optional<int64_t> end = ReachAbove(inner.getUpperBound(), counter);
  return end ? std::optional(*end - 1) : end;
}

// Whether some dimension tells the iterations of `loop` apart in all of a buffer's accesses. It
// does if each index there lies from the counter up to the next iteration's: in a loop over tiles
// with the step 32, that holds for `counter + j` with j < 32.
bool SeparatesIterations(scf::ForOp loop, ArrayRef<Operation*> accesses) {
  const MemoryOp first = *AsMemoryOp(accesses.front());
  const int rank = first.indices.size();
  return llvm::any_of(llvm::seq(rank), [&](int dim) {
    return llvm::all_of(accesses, [&](Operation* op) {
      const MemoryOp access = *AsMemoryOp(op);
      if (access.memref != first.memref) return false;
      const auto lanes =
          dyn_cast<mlir::VectorType>((access.stored ? access.stored : op->getResult(0)).getType());
      const int64_t width = lanes && dim == rank - 1 ? lanes.getNumElements() : 1;
      const std::optional<int64_t> reach = ReachAbove(access.indices[dim], loop.getInductionVar());
      return reach && *reach + width <= mlir::getConstantIntValue(loop.getStep());
    });
  });
}

// The loop in whose every iteration a buffer is overwritten before any other access, if any.
Operation* LoopThatResets(Operation* first_access, int64_t elements) {
  auto store = dyn_cast<memref::StoreOp>(first_access);
  if (!store) return nullptr;
  Operation* outer = store->getParentOp();
  for (int64_t covered = 1; covered < elements; outer = outer->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(outer);
    if (!loop || !TripCount(loop) ||
        !llvm::hasSingleElement(loop.getBody()->without_terminator()) ||
        !llvm::is_contained(store.getIndices(), loop.getInductionVar())) {
      return nullptr;
    }
    covered *= *TripCount(loop);
  }
  return outer;
}

// Takes the enclosing loops from the outside in. One is parallel if, for each buffer that is
// written, its iterations either touch different elements, or each start by allocating or
// overwriting a temporary that no other node uses. Each thread then gets its own copy of that.
void Analyze(Graph& graph, const std::vector<BufferUses>& uses, Nest& node) {
  ExplicitLoops& loops = *node.explicit_loops;
  loops.iterations = std::clamp(CountIterations(loops.op), 1.0, kMaxNodeIterations);
  std::map<int, SmallVector<Operation*>> accesses;
  loops.op->walk([&](Operation* op) {
    if (const auto memory = AsMemoryOp(op))
      accesses[graph.ViewOf(memory->memref).buffer].push_back(op);
  });

  int64_t points = 1;
  // What the model declares holds only within one iteration of the loops outside.
  bool is_within_serial_loop = false;
  for (scf::ForOp loop : EnclosingLoops(loops.op)) {
    const int64_t trips = TripCount(loop).value_or(0);
    std::set<int> copied;
    const auto permits = [&](int buffer) {
      const SmallVector<Operation*>& ops = accesses[buffer];
      const int64_t elements = graph.buffers[buffer].ElementCount();
      Operation* declaration = AsMemoryOp(ops[0])->memref.getDefiningOp();
      const bool is_own =
          graph.IsScratch(buffer) && uses[buffer].writers.size() == 1 &&
          (uses[buffer].readers.empty() || uses[buffer].readers == uses[buffer].writers);
      const bool is_local = llvm::isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(declaration) &&
                            loop->isProperAncestor(declaration);
      const bool is_declared = loop->hasAttr(kParallelAttribute) && !is_within_serial_loop;
      if (!is_local && (is_declared || SeparatesIterations(loop, ops))) {
        return true;
      }
      Operation* resets = is_local ? declaration->getParentOp() : LoopThatResets(ops[0], elements);
      copied.insert(buffer);
      return is_own && resets != nullptr && loop->isAncestor(resets) &&
             llvm::all_of(ops, [&](Operation* op) { return resets->isAncestor(op); }) &&
             elements * points * trips <= kMaxPrivateElements;
    };
    if (trips < 2 || !llvm::all_of(node.scatters, permits)) {
      is_within_serial_loop |= trips != 1;
      continue;
    }
    points *= trips;
    loops.parallel.push_back(loop);
    loops.private_buffers.merge(copied);
    node.loops.push_back({trips, false});
  }
  for (const int buffer : loops.private_buffers) {
    std::vector<int64_t>& shape = graph.buffers[buffer].shape;
    shape.insert(shape.begin(), points);
  }
}

}  // namespace

std::optional<MemoryOp> AsMemoryOp(Operation* op) {
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    return MemoryOp{.memref = load.getMemRef(), .indices = load.getIndices()};
  }
  if (auto store = dyn_cast<memref::StoreOp>(op)) {
    return MemoryOp{
        .memref = store.getMemRef(), .indices = store.getIndices(), .stored = store.getValue()};
  }
  if (auto load = dyn_cast<vector::LoadOp>(op); load && load.getVectorType().getRank() == 1) {
    return MemoryOp{.memref = load.getBase(), .indices = load.getIndices()};
  }
  if (auto store = dyn_cast<vector::StoreOp>(op); store && store.getVectorType().getRank() == 1) {
    return MemoryOp{.memref = store.getBase(),
                    .indices = store.getIndices(),
                    .stored = store.getValueToStore()};
  }
  if (auto read = dyn_cast<vector::TransferReadOp>(op); read && IsPlainTransfer(read)) {
    return MemoryOp{read.getBase(), read.getIndices(), nullptr, read.getPadding(),
                    read.hasOutOfBoundsDim()};
  }
  if (auto write = dyn_cast<vector::TransferWriteOp>(op); write && IsPlainTransfer(write)) {
    return MemoryOp{write.getBase(), write.getIndices(), write.getValueToStore(), nullptr,
                    write.hasOutOfBoundsDim()};
  }
  return std::nullopt;
}

std::optional<int64_t> TripCount(scf::ForOp loop) {
  const std::optional<int64_t> begin = mlir::getConstantIntValue(loop.getLowerBound());
  const std::optional<int64_t> end = mlir::getConstantIntValue(loop.getUpperBound());
  const std::optional<int64_t> step = mlir::getConstantIntValue(loop.getStep());
  if (!begin || !end || !(step > 0)) return std::nullopt;
  return CeilDiv(std::max<int64_t>(*end - *begin, 0), *step);
}

void FindParallelLoops(Graph& graph) {
  const std::vector<BufferUses> uses = FindUses(graph);
  for (Nest& node : graph.nodes) {
    if (node.explicit_loops) Analyze(graph, uses, node);
  }
}

}  // namespace gridmark::codegen
