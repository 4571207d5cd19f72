#include "codegen/import/prepare.h"
#include "codegen/internal/context.h"
#include "codegen/internal/model_module.h"
#include "support/shell.h"
#include "support/spelling.h"

namespace gridmark::codegen {
namespace {

// Each round carries sizes at least one op further, and usually through the whole function.
constexpr int kMaxRounds = 16;

void Retype(Builder& b, mlir::BlockArgument argument, Type type) {
  const Type old = argument.getType();
  if (type == old) return;
  argument.setType(type);
  Operation* cast = isa<mlir::MemRefType>(type)
                        ? memref::CastOp::create(b, old, argument).getOperation()
                        : tensor::CastOp::create(b, old, argument);
  argument.replaceAllUsesExcept(cast->getResult(0), cast);
}

int CountDynamicValues(func::FuncOp entry) {
  int count = 0;
  entry.walk([&](Operation* op) {
    count += llvm::count_if(op->getResultTypes(), [](Type type) {
      return isa<mlir::ShapedType>(type) && !cast<mlir::ShapedType>(type).hasStaticShape();
    });
  });
  return count;
}

void UpdateType(func::FuncOp entry) {
  Operation* terminator = entry.front().getTerminator();
  for (OpOperand& result : terminator->getOpOperands()) {
    Operation* op = result.get().getDefiningOp();
    if (llvm::isa_and_nonnull<tensor::CastOp, memref::CastOp>(op) &&
        !cast<mlir::ShapedType>(result.get().getType()).hasStaticShape()) {
      result.set(op->getOperand(0));
    }
  }
  entry.setType(mlir::FunctionType::get(entry.getContext(), entry.front().getArgumentTypes(),
                                        terminator->getOperandTypes()));
}

absl::Status InferSizes(ModuleOp module) {
  int remaining = CountDynamicValues(EntryOf(module));
  for (int round = 0; round < kMaxRounds && remaining > 0; ++round) {
    UpdateType(EntryOf(module));
    GM_RETURN_IF_ERROR(RunPasses(
        module, "func.func(tosa-infer-shapes),resolve-shaped-type-result-dims,canonicalize"));
    const int before = std::exchange(remaining, CountDynamicValues(EntryOf(module)));
    if (round > 0 && remaining >= before) break;
  }
  UpdateType(EntryOf(module));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SmallVector<Type>> BindSizes(Operation* entry, mlir::TypeRange arguments,
                                            const ModelFile& file) {
  SmallVector<Type> types(arguments);
  std::vector<std::string> known;
  std::vector<std::string> missing;
  for (auto [position, argument] : llvm::enumerate(types)) {
    auto type = dyn_cast<mlir::ShapedType>(argument);
    if (!type || !type.hasRank()) continue;
    SmallVector<int64_t> sizes(type.getShape());
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      if (!mlir::ShapedType::isDynamic(size)) continue;
      const std::string own = absl::StrCat("arg", position, "_", dim);
      known.insert(known.end(), {own, absl::StrCat("dim", dim)});
      const auto given = file.dims.find(file.dims.contains(own) ? own : known.back());
      if (given == file.dims.end()) {
        missing.insert(missing.end(), {"--dims", own + "=N"});
      } else {
        size = given->second;
      }
    }
    argument = type.clone(sizes);
  }
  for (const auto& [name, size] : file.dims) {
    if (!llvm::is_contained(known, name))
      return ErrorAt(entry, UnknownName("dynamic dimension", name, known));
  }
  if (!missing.empty()) {
    return ErrorAt(entry, absl::StrCat("the arguments have dynamic dimensions; give ",
                                       ShellCommand(missing), ", or 'dims' in a suite"));
  }
  return types;
}

absl::Status BindDims(ModuleOp module, const ModelFile& file) {
  func::FuncOp entry = EntryOf(module);
  GM_ASSIGN_OR_RETURN(const SmallVector<Type> types,
                      BindSizes(entry, entry.front().getArgumentTypes(), file));
  const bool was_static = llvm::equal(types, entry.front().getArgumentTypes());
  Builder b = Builder::atBlockBegin(entry.getLoc(), &entry.front());
  for (auto [argument, type] : llvm::zip_equal(entry.getArguments(), types))
    Retype(b, argument, type);
  if (was_static || !entry.getBody().hasOneBlock()) return absl::OkStatus();
  return WithContext("with the given dims", InferSizes(module));
}

}  // namespace gridmark::codegen
