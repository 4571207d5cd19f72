#include "codegen/graph/nest.h"

namespace gridmark::codegen {
namespace {

void EraseLoop(Nest& nest, int loop) {
  nest.loops.erase(nest.loops.begin() + loop);
  nest.ForEachLinear([&](Linear& linear) { linear.strides.erase(linear.strides.begin() + loop); });
}

bool MergeTwoLoops(Nest& nest) {
  for (const int outer : llvm::seq<int>(nest.loops.size())) {
    for (const int inner : llvm::seq<int>(nest.loops.size())) {
      bool alike = outer != inner && nest.loops[outer].reduced == nest.loops[inner].reduced;
      if (!alike) continue;
      nest.ForEachLinear([&](const Linear& linear) {
        alike &= linear.strides[outer] == linear.strides[inner] * nest.loops[inner].extent;
      });
      if (!alike) continue;
      nest.loops[inner].extent *= nest.loops[outer].extent;
      EraseLoop(nest, outer);
      return true;
    }
  }
  return false;
}

std::set<int> BuffersOf(ArrayRef<const Access*> accesses, std::set<int> buffers) {
  for (const Access* access : accesses) buffers.insert(access->buffer);
  return buffers;
}

}  // namespace

void Linear::Add(const Linear& other, int64_t factor) {
  offset += factor * other.offset;
  for (size_t i = 0; i < strides.size(); ++i) strides[i] += factor * other.strides[i];
}

bool Access::DependsOn(int loop) const {
  return at.strides[loop] != 0 || (lookup && lookup->at.strides[loop] != 0) ||
         llvm::any_of(bounds, [&](const Bound& b) { return b.position.strides[loop] != 0; });
}

const Operand* Step::OperandOf(Value value) const {
  auto argument = dyn_cast<mlir::BlockArgument>(value);
  return argument && argument.getOwner() == body ? &operands[argument.getArgNumber()] : nullptr;
}

std::optional<Operand> Step::Copied() const {
  if (reduces || results.size() != 1) return std::nullopt;
  if (const Operand* operand = OperandOf(Yielded(0))) return *operand;
  // A load widens its element anyway.
  if (auto wide = Yielded(0).getDefiningOp<arith::ExtFOp>()) {
    const Operand* operand = OperandOf(wide.getIn());
    if (operand != nullptr && operand->access) return *operand;
  }
  if (Yielded(0).getParentBlock() == body) return std::nullopt;
  return Operand{.scalar = Yielded(0)};
}

std::optional<double> Step::ConstantOf(Value value) const {
  while (llvm::isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp())) {
    value = value.getDefiningOp()->getOperand(0);
  }
  if (const Operand* operand = OperandOf(value)) value = operand->scalar;
  mlir::Attribute constant;
  if (!value || !mlir::matchPattern(value, mlir::m_Constant(&constant))) return std::nullopt;
  if (auto real = dyn_cast<mlir::FloatAttr>(constant)) return real.getValueAsDouble();
  if (auto whole = dyn_cast<mlir::IntegerAttr>(constant)) return whole.getValue().getSExtValue();
  return std::nullopt;
}

int64_t Nest::Iterations() const {
  if (explicit_loops) return explicit_loops->iterations;
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.extent;
  return count;
}

int64_t Nest::ReductionLength() const {
  int64_t length = 1;
  for (const Loop& loop : loops) length *= loop.reduced ? loop.extent : 1;
  return length;
}

int64_t Nest::Extent(ArrayRef<int> some) const {
  int64_t count = 1;
  for (const int loop : some) count *= loops[loop].extent;
  return count;
}

int64_t Nest::Extent(const Linear& position) const {
  int64_t count = 1;
  for (size_t i = 0; i < loops.size(); ++i) count *= position.strides[i] != 0 ? loops[i].extent : 1;
  return count;
}

int64_t Nest::Highest(const Linear& position) const {
  int64_t highest = position.offset;
  for (size_t i = 0; i < loops.size(); ++i) {
    highest += std::max<int64_t>(position.strides[i], 0) * (loops[i].extent - 1);
  }
  return highest;
}

Linear Nest::Dense(ArrayRef<int> order) const {
  Linear position{0, SmallVector<int64_t>(loops.size())};
  int64_t stride = 1;
  for (const int loop : llvm::reverse(order)) {
    position.strides[loop] = stride;
    stride *= loops[loop].extent;
  }
  return position;
}

SmallVector<int> Nest::LoopsBy(const Linear& position, function_ref<bool(int)> keep) const {
  SmallVector<int> kept;
  for (size_t i = 0; i < loops.size(); ++i) {
    if (keep(i)) kept.push_back(i);
  }
  // A loop that does not move the position goes outermost.
  const auto rank = [&](int i) {
    return std::tuple(position.strides[i] == 0, position.strides[i], -i);
  };
  llvm::sort(kept, [&](int x, int y) { return rank(x) > rank(y); });
  return kept;
}

bool Nest::IsPerRow(const Access& access) const {
  for (size_t i = 0; i < loops.size(); ++i) {
    if (loops[i].reduced && access.DependsOn(i)) return false;
  }
  return true;
}

std::optional<std::pair<int, int>> Nest::ProducerOf(int buffer, int step) const {
  while (step-- > 0) {
    for (size_t i = 0; i < steps[step].results.size(); ++i) {
      if (steps[step].results[i].buffer == buffer) return std::pair<int, int>(step, i);
    }
  }
  return std::nullopt;
}

SmallVector<const Access*> Nest::Loads() const {
  SmallVector<const Access*> loads;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const Operand& operand : steps[i].operands) {
      if (operand.access && !ProducerOf(operand.access->buffer, i)) {
        loads.push_back(&*operand.access);
      }
    }
  }
  return loads;
}

SmallVector<const Access*> Nest::Stores() const {
  SmallVector<const Access*> stores;
  for (const Step& step : steps) {
    for (const Access& result : step.results) {
      if (!unstored.contains(result.buffer)) stores.push_back(&result);
    }
  }
  return stores;
}

std::set<int> Nest::Reads() const { return BuffersOf(Loads(), gathers); }
std::set<int> Nest::Writes() const { return BuffersOf(Stores(), scatters); }

void Nest::ForEachAccess(function_ref<void(Access&)> visit) {
  for (Step& step : steps) {
    for (Operand& operand : step.operands) {
      if (operand.access) visit(*operand.access);
    }
    llvm::for_each(step.results, visit);
  }
}

void Nest::ForEachLinear(function_ref<void(Linear&)> visit) {
  ForEachAccess([&](Access& access) {
    visit(access.at);
    if (access.lookup) visit(access.lookup->at);
    for (Bound& bound : access.bounds) visit(bound.position);
  });
  for (Step& step : steps) llvm::for_each(step.indices, visit);
}

int Nest::AddLoop(const Loop& loop) {
  loops.push_back(loop);
  ForEachLinear([](Linear& linear) { linear.strides.push_back(0); });
  return loops.size() - 1;
}

void Nest::Split(int loop, int64_t inner, Linear* also) {
  const Loop outer = {loops[loop].extent / inner, loops[loop].reduced};
  loops[loop].extent = inner;
  loops.insert(loops.begin() + loop, outer);
  const auto split = [&](Linear& linear) {
    linear.strides.insert(linear.strides.begin() + loop, linear.strides[loop] * inner);
  };
  ForEachLinear(split);
  if (also != nullptr) split(*also);
}

void Nest::Coalesce() {
  DropUnitLoops();
  while (!explicit_loops && MergeTwoLoops(*this)) {
  }
}

void Nest::DropUnitLoops() {
  for (int i = loops.size(); !explicit_loops && i-- > 0;) {
    if (loops[i].extent == 1) EraseLoop(*this, i);
  }
}

}  // namespace gridmark::codegen
