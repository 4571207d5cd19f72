#include "codegen/emit/copy_op.h"

#include "codegen/emit/approximate.h"
#include "codegen/graph/parallel_loops.h"
#include "codegen/internal/types.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

namespace gridmark::codegen {
namespace {

bool IsMemRef(Type type) { return isa<mlir::MemRefType>(type); }

Index Clamp(Kernel& k, Value index, int64_t size) {
  if (scf::getForInductionVarOwner(index)) return k.Wrap(index);
  Builder& b = k.builder();
  return k.Wrap(arith::MinUIOp::create(b, index, arith::ConstantIndexOp::create(b, size - 1)));
}

// Returns what is loaded, or null for a store. `access` is the copy's, and `view` the original's.
Value EmitAccess(Kernel& k, const MemoryOp& access, Type type, const View& view, Index offset) {
  for (auto [index, size, stride] : llvm::zip_equal(access.indices, view.sizes, view.strides)) {
    offset = offset + Clamp(k, index, size) * stride;
  }
  const Type element = mlir::getElementTypeOrSelf(type);
  const auto lanes = dyn_cast<mlir::VectorType>(type);
  Values values(lanes ? lanes.getNumElements() : 1);
  if (access.stored) values = lanes ? k.Unpack(access.stored) : Values{access.stored};
  for (size_t i = 0; i < values.size(); ++i) {
    const Value inside = access.may_overhang
                             ? k.Less(k.Wrap(access.indices.back()) + i, view.sizes.back())
                             : nullptr;
    const Index at = offset + (i == 0 ? 0 : i * view.strides.back());
    if (access.stored) {
      k.If(inside, [&] { k.StoreElements(view.buffer, values[i], at); });
    } else {
      values[i] =
          k.Select(inside, k.LoadElements(view.buffer, element, k.Select(inside, at, 0), 1)[0],
                   access.padding);
    }
  }
  return access.stored ? nullptr : lanes ? k.Pack(values) : values[0];
}

// Returns the value that replaces the copy's result, if it has one.
Value Localize(Kernel& k, Operation* original, Operation* copy, const Surroundings& surroundings) {
  Builder& b = k.builder();
  if (auto index = dyn_cast<linalg::IndexOp>(copy)) {
    return surroundings.position(index.getDim()).Materialize(b, b.getIndexType());
  }
  const MemoryOp access = *AsMemoryOp(copy);
  const View& view = k.graph().ViewOf(AsMemoryOp(original)->memref);
  const auto own = surroundings.private_offsets.find(view.buffer);
  return EmitAccess(k, access, (access.stored ? access.stored : copy->getResult(0)).getType(), view,
                    (own == surroundings.private_offsets.end() ? 0 : own->second) + view.offset);
}

}  // namespace

Values ScalarsUsedBy(Operation* op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  mlir::getUsedValuesDefinedAbove(op->getRegions(), used);
  used.remove_if([](Value value) { return IsMemRef(value.getType()); });
  return Values(used.begin(), used.end());
}

void CopyOp(Kernel& k, Operation* op, const Surroundings& surroundings, mlir::IRMapping& mapping) {
  Builder& b = k.builder();
  if (k.approximates()) {
    const Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value v) { return mapping.lookupOrDefault(v); });
    if (const Value result = Approximate(k, op, operands))
      return mapping.map(op->getResult(0), result);
  }
  b.clone(*op, mapping);
  const mlir::OpBuilder::InsertionGuard guard(b);
  SmallVector<Operation*> replaced;
  op->walk([&](Operation* original) {
    Operation* copy = mapping.lookup(original);
    if (isa<linalg::IndexOp>(copy) || AsMemoryOp(copy)) {
      b.setInsertionPoint(copy);
      if (const Value value = Localize(k, original, copy, surroundings)) {
        copy->getResult(0).replaceAllUsesWith(value);
        mapping.map(original->getResult(0), value);
      }
    } else if (!isa<memref::DeallocOp>(copy) && llvm::none_of(copy->getResultTypes(), IsMemRef)) {
      return;
    }
    replaced.push_back(copy);
  });
  for (Operation* copy : llvm::reverse(replaced)) copy->erase();
}

Value CopyScalar(Kernel& kernel, Value scalar) {
  mlir::IRMapping mapping;
  const auto copy = [&](const auto& self, Value value) -> void {
    if (mapping.contains(value)) return;
    for (const Value used : ScalarsUsedBy(value.getDefiningOp())) self(self, used);
    CopyOp(kernel, value.getDefiningOp(), {}, mapping);
  };
  copy(copy, scalar);
  return mapping.lookup(scalar);
}

Value LoadPadded(Kernel& k, const MatrixView& view, const Position& at, Type type) {
  const Value inside = IsInside(k, view, at);
  const Value element =
      k.LoadElements(view.buffer, type, k.Select(inside, Locate(k, view, at), 0), 1)[0];
  if (!inside) return element;
  return k.Select(
      inside, element,
      view.padding ? Convert(k.builder(), CopyScalar(k, view.padding), type) : k.Zero(type));
}

}  // namespace gridmark::codegen
