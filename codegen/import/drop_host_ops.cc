#include "codegen/import/prepare.h"
#include "codegen/internal/model_module.h"

namespace gridmark::codegen {
namespace {

bool IsHostCall(func::CallOp call) {
  auto callee =
      mlir::SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  const auto is_named = [&](llvm::StringRef word) {
    return call.getCallee().contains_insensitive(word);
  };
  return callee && callee.isDeclaration() &&
         llvm::any_of(std::array{"clock", "print", "time"}, is_named) &&
         llvm::all_of(call.getResultTypes(), [](Type type) { return type.isIntOrIndexOrFloat(); });
}

}  // namespace

void DropHostOps(ModuleOp module) {
  std::set<std::string> dropped;
  module.walk([&](Operation* op) {
    const llvm::StringRef name = op->getName().getStringRef();
    auto call = dyn_cast<func::CallOp>(op);
    if (call ? !IsHostCall(call) : name != "vector.print" && name != "cf.assert") return;
    dropped.insert(call ? "@" + call.getCallee().str() : name.str());
    Builder b(op->getLoc(), op);
    for (Value result : op->getResults())
      result.replaceAllUsesWith(arith::ConstantOp::create(b, b.getZeroAttr(result.getType())));
    op->erase();
  });
  if (!dropped.empty())
    AddNote(module,
            "Clocks, prints and assertions were dropped: " + llvm::join(dropped, ", ") + ".");
}

}  // namespace gridmark::codegen
