#include "codegen/import/iree_interface.h"
#include "codegen/import/iree_ops.h"
#include "codegen/import/parse_mlir.h"
#include "codegen/import/prepare.h"
#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/types.h"
#include "mlir/IR/TypeUtilities.h"

namespace gridmark::codegen {
namespace {

// A function that needs more is recursive.
constexpr int kMostInlinedCalls = 100'000;

// Hints and bookkeeping: each result is the operand at its position.
constexpr std::array kTransparentOps = {"util.optimization_barrier",
                                        "util.assume.int",
                                        "hal.tensor.alias",
                                        "hal.tensor.barrier",
                                        "hal.tensor.export",
                                        "hal.tensor.import",
                                        "flow.tensor.barrier",
                                        "flow.tensor.clone",
                                        "flow.tensor.tie_shape",
                                        "flow.tensor.trace",
                                        "flow.tensor.transfer",
                                        "iree_tensor_ext.compute_barrier",
                                        "iree_tensor_ext.compute_barrier.start",
                                        "iree_tensor_ext.compute_barrier.end"};

absl::Status HasNoPlainForm(Operation* op) {
  return ErrorAt(
      op, absl::StrCat("Gridmark cannot compute this '", op->getName().getStringRef().str(), "'"));
}

bool IsReturned(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand& use) {
    Operation* user = use.getOwner();
    return isa<func::ReturnOp>(user) ||
           (llvm::is_contained(kTransparentOps, user->getName().getStringRef()) &&
            use.getOperandNumber() < user->getNumResults() &&
            IsReturned(user->getResult(use.getOperandNumber())));
  });
}

class IreeAdapter {
 public:
  IreeAdapter(ModuleOp source, const IreeInterface& interface)
      : source_(source), interface_(interface), b_(source.getLoc(), source.getContext()) {}

  absl::StatusOr<mlir::OwningOpRef<ModuleOp>> Adapt() && {
    Operation* body = IreeBodyOf(source_, interface_.module.function);
    mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(source_.getLoc());
    b_.setInsertionPointToStart(module->getBody());
    b_.setLoc(body->getLoc());
    entry_ = func::FuncOp::create(b_, interface_.module.function, b_.getFunctionType({}, {}));
    b_.setInsertionPointToStart(entry_.addEntryBlock());
    for (Operation& op : source_.getOps()) {
      if (IsOp(&op, "util.initializer")) GM_RETURN_IF_ERROR(Inline(&op, {}).status());
    }
    GM_ASSIGN_OR_RETURN(const Values results, Inline(body, AddArguments(body->getRegion(0))));
    func::ReturnOp::create(b_, results);
    GM_RETURN_IF_ERROR(InlineCalls());

    SmallVector<Operation*> ops;
    entry_.walk([&](Operation* op) { ops.push_back(op); });
    for (Operation* op : ops) GM_RETURN_IF_ERROR(Rewrite(op));
    GM_RETURN_IF_ERROR(FinishSignature());
    return module;
  }

 private:
  Type TensorOf(const Buffer& buffer) {
    return mlir::RankedTensorType::get(buffer.shape, ToMlirType(b_.getContext(), buffer.type));
  }

  // A buffer view becomes the tensor that it is imported as. The fences go in the end.
  Values AddArguments(mlir::Region& body) {
    Values arguments;
    for (const mlir::BlockArgument argument : body.getArguments()) {
      Type type = argument.getType();
      const size_t position = argument.getArgNumber();
      if (position < interface_.module.arguments.size() && isa<mlir::OpaqueType>(type)) {
        type = TensorOf(interface_.buffers[position]);
        for (Operation* user : argument.getUsers()) {
          if (IsOp(user, "hal.tensor.import")) type = user->getResult(0).getType();
        }
      }
      arguments.push_back(entry_.front().addArgument(type, argument.getLoc()));
    }
    for (const IreeValue& parameter : interface_.module.parameters) {
      const Type type = TensorOf(interface_.buffers[*parameter.buffer]);
      parameters_.push_back(entry_.front().addArgument(type, b_.getLoc()));
    }
    fences_ = arguments.size() - interface_.module.arguments.size();
    return arguments;
  }

  // Copies the first region of `owner` to the insertion point, and gives what it returns.
  absl::StatusOr<Values> Inline(Operation* owner, ValueRange arguments) {
    mlir::Region& region = owner->getRegion(0);
    if (!region.hasOneBlock()) return ErrorAt(owner, "this function is external, or has branches");
    mlir::IRMapping mapping;
    mapping.map(region.getArguments(), arguments);
    for (Operation& op : llvm::drop_end(region.front())) b_.clone(op, mapping);
    return llvm::map_to_vector(region.front().back().getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  static void Replace(Operation* op, ValueRange values) {
    op->replaceAllUsesWith(values);
    op->erase();
  }

  void MoveTo(Operation* op) {
    b_.setInsertionPoint(op);
    b_.setLoc(op->getLoc());
  }

  Operation* Target(Operation* op, const char* attribute) const {
    return FindIreeSymbol(source_,
                          op->getAttrOfType<mlir::FlatSymbolRefAttr>(attribute).getValue());
  }

  absl::Status InlineCalls() {
    for (int count = 0;;) {
      SmallVector<Operation*> calls;
      entry_.walk([&](Operation* op) {
        if (IsOp(op, "util.call") || IsOp(op, "flow.dispatch.region")) calls.push_back(op);
      });
      if (calls.empty()) return absl::OkStatus();
      for (Operation* call : calls) {
        if (++count > kMostInlinedCalls) return ErrorAt(call, "this call is recursive");
        MoveTo(call);
        Operation* callee = IsOp(call, "util.call") ? Target(call, "callee") : call;
        GM_ASSIGN_OR_RETURN(const Values results, Inline(callee, call->getOperands()));
        Replace(call, results);
      }
    }
  }

  // A constant, a parameter, or zeros if `attribute` is null.
  absl::StatusOr<Value> ValueOf(Operation* op, mlir::Attribute attribute) {
    const Type type = op->getResult(0).getType();
    if (const std::optional<NamedParameter> named = AsNamedParameter(attribute))
      return ParameterOf(op, *named);
    const auto shaped = dyn_cast<mlir::ShapedType>(type);
    if (!attribute && (!shaped || shaped.hasStaticShape())) attribute = b_.getZeroAttr(type);
    const auto constant = llvm::dyn_cast_if_present<mlir::TypedAttr>(attribute);
    if (!constant || isa<mlir::OpaqueAttr>(constant)) return HasNoPlainForm(op);
    const Value value = arith::ConstantOp::create(b_, constant);
    return value.getType() == type ? value : tensor::CastOp::create(b_, type, value);
  }

  absl::StatusOr<Value> ParameterOf(Operation* op, const NamedParameter& named) {
    for (auto [i, seeded] : llvm::enumerate(interface_.module.parameters)) {
      if (seeded.scope != named.scope || seeded.key != named.key) continue;
      mlir::BlockArgument argument = parameters_[i];
      if (!argument.use_empty() && argument.getType() != named.type) return HasNoPlainForm(op);
      argument.setType(named.type);
      return argument;
    }
    // IREE reads only those of globals into the module, and only in these types.
    if (!IsOp(op, "util.global.load") || !ToElementType(mlir::getElementTypeOrSelf(named.type)) ||
        mlir::getElementTypeOrSelf(named.type).getIntOrFloatBitWidth() < 8)
      return HasNoPlainForm(op);
    const absl::Status missing =
        ErrorAt(op, absl::StrCat("no file in `parameters` has '", named.key, "' of the scope '",
                                 named.scope, "'"));
    return absl::NotFoundError(missing.message());
  }

  // Null for an op that it does not know.
  absl::StatusOr<Value> PlainForm(Operation* op) {
    const llvm::StringRef name = op->getName().getStringRef();
    if (name == "iree_linalg_ext.attention") return ExpandIreeAttention(op);
    if (name == "flow.tensor.constant" || name == "flow.tensor.dynamic_constant")
      return ValueOf(op, op->getAttr("value"));
    if (name == "util.global.load") {
      Operation* global = Target(op, "global");
      if (const Value stored = globals_.lookup(global)) return stored;
      return ValueOf(op, global->getAttr("initial_value"));
    }
    if (name == "hal.buffer_view.dim") {
      return tensor::DimOp::create(b_, op->getOperand(0),
                                   op->getAttrOfType<mlir::IntegerAttr>("index").getInt());
    }
    if (name == "flow.tensor.load")
      return tensor::ExtractOp::create(b_, op->getOperand(0), IndicesOf(op, op->getOperand(0)));
    const auto type = dyn_cast<mlir::RankedTensorType>(op->getResult(0).getType());
    if (!type || !type.hasStaticShape()) return Value();
    if (name == "flow.tensor.empty") return ValueOf(op, nullptr);
    if (name == "flow.tensor.splat") return tensor::SplatOp::create(b_, op->getOperand(0), type);
    if (name == "flow.tensor.reshape") {
      const Value shape = arith::ConstantOp::create(b_, b_.getI64TensorAttr(type.getShape()));
      return tensor::ReshapeOp::create(b_, type, op->getOperand(0), shape);
    }
    return Value();
  }

  // They follow the tensor, which is the first operand, and its dynamic sizes.
  static ValueRange IndicesOf(Operation* op, Value tensor) {
    const auto type = cast<mlir::RankedTensorType>(tensor.getType());
    return op->getOperands().slice(1 + type.getNumDynamicDims(), type.getRank());
  }

  absl::Status Rewrite(Operation* op) {
    const llvm::StringRef name = op->getName().getStringRef();
    MoveTo(op);
    if (op->isRegistered()) {
      DropHints(op);
    } else if (name == "hal.tensor.alias" && !IsReturned(op->getResult(0))) {
      return ErrorAt(op, "this updates an argument in place, which IREE's tools do not give back");
    } else if (llvm::is_contained(kTransparentOps, name)) {
      Replace(op, op->getOperands().take_front(op->getNumResults()));
    } else if (name == "util.global.store" && op->getParentOp() == entry_) {
      globals_[Target(op, "global")] = op->getOperand(0);
      op->erase();
    } else {
      GM_ASSIGN_OR_RETURN(const Value plain, op->getNumResults() == 1
                                                 ? PlainForm(op)
                                                 : absl::StatusOr<Value>(Value()));
      if (plain) {
        Replace(op, plain);
      } else if (!name.starts_with("iree_linalg_ext.")) {
        return HasNoPlainForm(op);
      }
    }
    return absl::OkStatus();
  }

  // Such as a lowering_config, which only IREE can parse.
  static void DropHints(Operation* op) {
    for (const mlir::NamedAttribute hint : llvm::to_vector(op->getDiscardableAttrs())) {
      if (hint.getValue()
              .walk([](mlir::OpaqueAttr) { return mlir::WalkResult::interrupt(); })
              .wasInterrupted())
        op->removeDiscardableAttr(hint.getName());
    }
  }

  absl::Status FinishSignature() {
    mlir::Block& block = entry_.front();
    const IreeModule& module = interface_.module;
    for (const Value fence : block.getArguments().slice(module.arguments.size(), fences_)) {
      if (!fence.use_empty()) return HasNoPlainForm(*fence.user_begin());
    }
    block.eraseArguments(module.arguments.size(), fences_);
    entry_.setType(b_.getFunctionType(block.getArgumentTypes(), block.back().getOperandTypes()));
    const auto is_unsigned = [&](const IreeValue& value) {
      return value.buffer && interface_.buffers[*value.buffer].is_unsigned;
    };
    for (auto [i, argument] : llvm::enumerate(module.arguments)) {
      if (is_unsigned(argument)) entry_.setArgAttr(i, kUnsignedAttribute, b_.getUnitAttr());
    }
    for (auto [i, result] : llvm::enumerate(module.results)) {
      if (is_unsigned(result)) entry_.setResultAttr(i, kUnsignedAttribute, b_.getUnitAttr());
    }
    for (auto [argument, parameter] : llvm::zip_equal(parameters_, module.parameters)) {
      entry_.setArgAttr(argument.getArgNumber(), kWeightAttribute, b_.getUnitAttr());
      entry_.setArgAttr(argument.getArgNumber(), kNameAttribute, b_.getStringAttr(parameter.key));
    }
    return absl::OkStatus();
  }

  ModuleOp source_;
  const IreeInterface& interface_;
  Builder b_;
  func::FuncOp entry_;
  size_t fences_ = 0;
  SmallVector<mlir::BlockArgument> parameters_;
  llvm::DenseMap<Operation*, Value> globals_;  // What was last stored in each.
};

}  // namespace

absl::StatusOr<PlainIreeModule> AdaptIreeModule(const std::filesystem::path& generic,
                                                const IreeInterface& interface,
                                                const std::filesystem::path& output) {
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  GM_ASSIGN_OR_RETURN(const mlir::OwningOpRef<ModuleOp> source, ParseUnverified(*context, generic));
  GM_ASSIGN_OR_RETURN(const mlir::OwningOpRef<ModuleOp> module,
                      IreeAdapter(*source, interface).Adapt());
  GM_RETURN_IF_ERROR(WriteGenericForm(*module, output));
  PlainIreeModule plain;
  module.get().walk([&](Operation* op) { plain.has_own_ops |= !op->isRegistered(); });
  const unsigned arguments = EntryOf(*module).getNumArguments();
  LiftSplatWeights(*module);
  plain.has_splat_weights = EntryOf(*module).getNumArguments() > arguments;
  return plain;
}

}  // namespace gridmark::codegen
