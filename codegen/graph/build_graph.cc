#include "codegen/graph/control_flow.h"
#include "codegen/graph/graph.h"
#include "codegen/graph/parallel_loops.h"
#include "codegen/graph/verify_graph.h"
#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/types.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace gridmark::codegen {
namespace {

// Far beyond any device, and low enough that sizes in bytes fit in 64 bits.
constexpr double kMaxElements = 0x1p40;

bool IsView(Operation* op) {
  return llvm::isa_and_nonnull<memref::SubViewOp, memref::ExpandShapeOp, memref::CollapseShapeOp,
                               memref::CastOp, memref::ReinterpretCastOp, memref::TransposeOp,
                               memref::ReshapeOp, memref::AssumeAlignmentOp>(op);
}

bool IsDeclaration(Operation* op) {
  return IsView(op) ||
         isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp, memref::GetGlobalOp>(op);
}

// In floating point, where it cannot overflow.
double Product(ArrayRef<int64_t> sizes) { return llvm::product_of(sizes, 1.0); }

absl::Status Unsupported(Operation* op) {
  return ErrorAt(op, absl::StrCat("'", op->getName().getStringRef().str(),
                                  "' is not supported: the built-in compiler takes linalg ops and "
                                  "loops on tensors or memrefs with static shapes"));
}

// Each use of a buffer must know which one it is.
absl::Status CheckControlFlow(func::FuncOp entry) {
  absl::Status status;
  entry.walk([&](Operation* op) {
    if (isa<scf::IfOp, scf::IndexSwitchOp, scf::WhileOp, arith::SelectOp>(op) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<mlir::BaseMemRefType>))
      status.Update(UnsupportedControlFlow(op));
  });
  return status;
}

absl::StatusOr<View> LayoutOf(Operation* where, Type type) {
  auto memref = dyn_cast<mlir::MemRefType>(type);
  View view;
  if (!memref || !memref.hasStaticShape() ||
      mlir::failed(memref.getStridesAndOffset(view.strides, view.offset)) ||
      mlir::ShapedType::isDynamic(view.offset) ||
      llvm::any_of(view.strides, [](int64_t stride) { return stride < 0; })) {
    return ErrorAt(where, absl::StrCat(Spell(type), " must have a static shape and layout"));
  }
  const double elements = Product(memref.getShape());
  if (elements == 0 || elements > kMaxElements) {
    return ErrorAt(where, absl::StrCat(Spell(type), " must have from 1 to 2^40 elements"));
  }
  view.sizes.assign(memref.getShape().begin(), memref.getShape().end());
  return view;
}

// `expr` is linear: LowerExplicitLoops has made loops of the other ops.
void Accumulate(mlir::AffineExpr expr, int64_t factor, Linear& position) {
  if (auto constant = dyn_cast<mlir::AffineConstantExpr>(expr)) {
    position.offset += factor * constant.getValue();
  } else if (auto loop = dyn_cast<mlir::AffineDimExpr>(expr)) {
    position.strides[loop.getPosition()] += factor;
  } else if (auto binary = cast<mlir::AffineBinaryOpExpr>(expr);
             expr.getKind() == mlir::AffineExprKind::Add) {
    Accumulate(binary.getLHS(), factor, position);
    Accumulate(binary.getRHS(), factor, position);
  } else {
    const int64_t scale = cast<mlir::AffineConstantExpr>(binary.getRHS()).getValue();
    Accumulate(binary.getLHS(), factor * scale, position);
  }
}

bool HasRowsAndColumns(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumReductionLoops() == 0) return false;
  const SmallVector<mlir::AffineMap> maps = op.getIndexingMapsArray();
  const auto has_own_loop = [&](int one, int other) {
    return llvm::any_of(llvm::seq(op.getNumLoops()), [&](unsigned i) {
      return maps[2].isFunctionOfDim(i) && maps[one].isFunctionOfDim(i) &&
             !maps[other].isFunctionOfDim(i);
    });
  };
  return has_own_loop(0, 1) && has_own_loop(1, 0);
}

std::string NameOr(mlir::StringAttr name, std::string fallback) {
  return name && !name.empty() ? name.str() : std::move(fallback);
}

class GraphBuilder {
 public:
  absl::StatusOr<Graph> Build(func::FuncOp entry) && {
    GM_RETURN_IF_ERROR(CheckControlFlow(entry));
    for (mlir::BlockArgument argument : entry.getArguments()) {
      GM_RETURN_IF_ERROR(AddArgument(entry, argument));
    }
    for (auto [i, result] : llvm::enumerate(entry.front().getTerminator()->getOperands())) {
      Value root = result;
      while (IsView(root.getDefiningOp())) root = root.getDefiningOp()->getOperand(0);
      const std::string name =
          NameOr(entry.getResultAttrOfType<mlir::StringAttr>(i, kNameAttribute),
                 absl::StrCat("result", i));
      GM_RETURN_IF_ERROR(AddBuffer(entry, root, name, BufferRole::kOutput));
      graph_.buffers.back().shape = cast<mlir::MemRefType>(result.getType()).getShape().vec();
      graph_.buffers.back().is_unsigned = entry.getResultAttr(i, kUnsignedAttribute) != nullptr;
    }
    for (Operation& op : entry.front().without_terminator()) GM_RETURN_IF_ERROR(Visit(&op));
    if (llvm::none_of(graph_.buffers, IsChecked)) {
      return ErrorAt(entry, "the function returns nothing and writes no argument");
    }
    FindParallelLoops(graph_);
    return std::move(graph_);
  }

 private:
  absl::Status AddArgument(func::FuncOp entry, mlir::BlockArgument argument) {
    const int i = argument.getArgNumber();
    const std::string name =
        NameOr(entry.getArgAttrOfType<mlir::StringAttr>(i, kNameAttribute), absl::StrCat("arg", i));
    GM_RETURN_IF_ERROR(AddBuffer(entry, argument, name, BufferRole::kInput));
    if (entry.getArgAttr(i, kWeightAttribute)) facts_.weights.insert(i);
    Buffer& buffer = graph_.buffers[i];
    buffer.is_unsigned = entry.getArgAttr(i, kUnsignedAttribute) != nullptr;
    if (auto bits = entry.getArgAttrOfType<mlir::IntegerAttr>(i, kBitsAttribute)) {
      const double values = std::exp2(bits.getValue().getLimitedValue(8));
      buffer.min = buffer.is_unsigned ? 0 : -values / 2;
      buffer.max = buffer.min + values - 1;
    }
    const mlir::Attribute given = entry.getArgAttr(i, kRangeAttribute);
    if (!given) return absl::OkStatus();
    auto range = dyn_cast<mlir::DenseF64ArrayAttr>(given);
    if (!range || range.size() != 2 || !(range[0] <= range[1]) ||
        !std::isfinite(range[1] - range[0])) {
      return ErrorAt(entry, "the gridmark.range of " + name + " must be array<f64: LOW, HIGH>");
    }
    buffer.min = range[0];
    buffer.max = range[1];
    facts_.given_ranges.insert(i);
    return absl::OkStatus();
  }

  absl::Status Visit(Operation* op) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) return AddNode(structured);
    if (IsDeclaration(op)) return Declare(op);
    if (IsScalarOp(op)) return absl::OkStatus();
    if (!isa<scf::SCFDialect>(op->getDialect()) && !isa<memref::StoreOp>(op))
      return Unsupported(op);
    Nest node{.explicit_loops = ExplicitLoops{.op = op}};
    GM_RETURN_IF_ERROR(NoteEffects(op, node));
    return Append(op, std::move(node));
  }

  absl::Status Declare(Operation* op) {
    if (isa<memref::DeallocOp>(op) || IsKnown(op->getResult(0))) return absl::OkStatus();
    if (auto global = dyn_cast<memref::GetGlobalOp>(op)) return AddConstant(global);
    if (!IsView(op)) {
      const std::string name = absl::StrCat("temporary", graph_.buffers.size());
      return AddBuffer(op, op->getResult(0), name, BufferRole::kScratch);
    }
    if (!IsKnown(op->getOperand(0))) return Unsupported(op);
    GM_ASSIGN_OR_RETURN(View view, LayoutOf(op, op->getResult(0).getType()));
    view.buffer = graph_.ViewOf(op->getOperand(0)).buffer;
    facts_.views[op->getResult(0)] = std::move(view);
    return absl::OkStatus();
  }

  // Such an op is copied into each kernel that uses its result.
  static bool IsScalarOp(Operation* op) {
    const auto is_scalar = [](Type type) {
      return type.isIntOrIndexOrFloat() || isa<mlir::VectorType>(type);
    };
    if (isa<memref::LoadOp>(op)) return true;
    return mlir::isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
           llvm::all_of(op->getOperandTypes(), is_scalar) &&
           llvm::all_of(op->getResultTypes(), is_scalar);
  }

  absl::Status AddBuffer(Operation* where, Value memref, std::string name, BufferRole role) {
    GM_ASSIGN_OR_RETURN(View view, LayoutOf(where, memref.getType()));
    const Type element = cast<mlir::MemRefType>(memref.getType()).getElementType();
    const std::optional<ElementType> type = ToElementType(element);
    if (!type)
      return ErrorAt(where, absl::StrCat("the type ", Spell(element), " is not supported"));
    Buffer buffer{.name = std::move(name), .role = role, .type = *type};
    if (view.offset == 0 && view.strides == mlir::computeStrides(view.sizes)) {
      buffer.shape.assign(view.sizes.begin(), view.sizes.end());
    } else {
      buffer.shape = {view.offset + 1};
      for (auto [size, stride] : llvm::zip_equal(view.sizes, view.strides)) {
        buffer.shape[0] += (size - 1) * stride;
      }
    }
    view.buffer = graph_.buffers.size();
    graph_.buffers.push_back(std::move(buffer));
    facts_.views[memref] = std::move(view);
    return absl::OkStatus();
  }

  absl::Status AddConstant(memref::GetGlobalOp op) {
    auto global =
        mlir::SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, op.getNameAttr());
    std::optional<std::string> bytes = BytesOf(global.getInitialValueAttr());
    if (!bytes) return ErrorAt(op, "this constant's values are not in the file");
    const std::string name = absl::StrCat("constant", graph_.buffers.size());
    GM_RETURN_IF_ERROR(AddBuffer(op, op.getResult(), name, BufferRole::kConstant));
    graph_.buffers.back().file = facts_.AddConstant(*std::move(bytes));
    return absl::OkStatus();
  }

  absl::Status AddNode(linalg::LinalgOp op) {
    const SmallVector<int64_t> extents = op.getStaticLoopRanges();
    if (Product(extents) > kMaxNodeIterations) return ErrorAt(op, "more than 2^56 iterations");
    const Linear zero{0, SmallVector<int64_t>(extents.size())};
    Nest node;
    Step step{.body = op.getBlock(), .has_rows_and_columns = HasRowsAndColumns(op)};
    for (OpOperand& use : op->getOpOperands()) {
      Operand& operand = step.operands.emplace_back();
      if (!isa<mlir::MemRefType>(use.get().getType())) {
        operand.scalar = use.get();
        GM_RETURN_IF_ERROR(NoteCapture(use.get(), node));
        continue;
      }
      const View& view = graph_.ViewOf(use.get());
      Access access{.buffer = view.buffer, .at = {view.offset, zero.strides}};
      const mlir::AffineMap map = op.getMatchingIndexingMap(&use);
      for (auto [expr, stride] : llvm::zip_equal(map.getResults(), view.strides)) {
        Accumulate(expr, stride, access.at);
      }
      if (op.isDpsInit(&use)) step.results.push_back(access);
      if (op.payloadUsesValueFromOperand(&use)) operand.access = std::move(access);
    }
    // A loop is reduced if the result stays in place along it, whatever the op's iterator types
    // say.
    for (auto [i, extent] : llvm::enumerate(extents)) {
      node.loops.push_back({extent, step.results.empty() || !step.results[0].DependsOn(i)});
      if (op.hasIndexSemantics()) step.indices.emplace_back(zero).strides[i] = 1;
    }
    step.reduces = node.ReductionLength() > 1;
    node.steps.push_back(std::move(step));
    GM_RETURN_IF_ERROR(CheckAccesses(op, node));
    node.DropUnitLoops();
    GM_RETURN_IF_ERROR(NoteEffects(op, node));
    return Append(op, std::move(node));
  }

  // MLIR's verifier tries only the first and the last iteration, and trusts any reinterpret_cast.
  absl::Status CheckAccesses(Operation* op, Nest& node) const {
    absl::Status status;
    node.ForEachAccess([&](const Access& access) {
      if (StaysInBuffer(graph_, node, access)) return;
      const Buffer& buffer = graph_.buffers[access.buffer];
      status.Update(ErrorAt(op, absl::StrCat("this op reaches outside the ", buffer.ElementCount(),
                                             " elements of ", buffer.name)));
    });
    return status;
  }

  // Finds the loads and stores at any depth of `root`, and those behind the scalars it captures.
  absl::Status NoteEffects(Operation* root, Nest& node) {
    absl::Status status;
    root->walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
      if (!status.ok() || (op == root && !node.explicit_loops)) return;
      if (IsDeclaration(op)) return status.Update(Declare(op));
      const std::optional<MemoryOp> memory = AsMemoryOp(op);
      if (memory && IsKnown(memory->memref)) {
        (memory->stored ? node.scatters : node.gathers)
            .insert(graph_.ViewOf(memory->memref).buffer);
      } else if (op->getNumRegions() == 0 && !op->hasTrait<mlir::OpTrait::IsTerminator>() &&
                 (memory || !IsScalarOp(op))) {
        return status.Update(Unsupported(op));
      }
      for (Value operand : op->getOperands()) {
        if (operand.getParentBlock() == root->getBlock() && !IsKnown(operand)) {
          status.Update(NoteCapture(operand, node));
        }
      }
    });
    return status;
  }

  bool IsKnown(Value memref) const { return facts_.views.contains(memref); }

  // Finds the loads behind a scalar from outside the op. The kernel will repeat them.
  absl::Status NoteCapture(Value scalar, Nest& node) {
    llvm::SetVector<Operation*> slice;
    slice.insert(scalar.getDefiningOp());
    for (size_t i = 0; i < slice.size(); ++i) {
      for (const Value operand : slice[i]->getOperands()) {
        if (!IsKnown(operand)) slice.insert(operand.getDefiningOp());
      }
      auto load = dyn_cast<memref::LoadOp>(slice[i]);
      if (!load) continue;
      const int buffer = graph_.ViewOf(load.getMemRef()).buffer;
      node.gathers.insert(buffer);
      Operation* writer = last_writer_.lookup(buffer);
      if (writer != nullptr && load->isBeforeInBlock(writer)) {
        return ErrorAt(load, "a scalar that outlives the memory it came from is not supported");
      }
    }
    return absl::OkStatus();
  }

  // An argument that is written is an output if it is overwritten whole before any use.
  absl::Status Append(Operation* op, Nest node) {
    used_.merge(node.Reads());
    for (const int index : node.Writes()) {
      Buffer& buffer = graph_.buffers[index];
      last_writer_[index] = op;
      if (buffer.role == BufferRole::kConstant) {
        return ErrorAt(op, "writing to a global is not supported");
      }
      if (buffer.role != BufferRole::kInput) continue;
      const bool overwritten = llvm::any_of(node.Stores(), [&](const Access* result) {
        return result->buffer == index && graph_.Covers(node, *result);
      });
      buffer.role =
          overwritten && !used_.contains(index) ? BufferRole::kOutput : BufferRole::kInOut;
    }
    if (!node.Writes().empty()) graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  Graph graph_;
  GraphFacts& facts_ = *graph_.facts;
  std::set<int> used_;
  llvm::DenseMap<int, Operation*> last_writer_;
};

}  // namespace

absl::StatusOr<Graph> BuildGraph(ModuleOp module) { return GraphBuilder().Build(EntryOf(module)); }

}  // namespace gridmark::codegen
