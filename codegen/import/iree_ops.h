// Reads IREE's ops and attributes, which are unregistered here.
#pragma once

#include <optional>

#include "codegen/internal/mlir.h"

namespace gridmark::codegen {

inline bool IsOp(Operation* op, llvm::StringRef name) {
  return op != nullptr && op->getName().getStringRef() == name;
}

// The function or global of that name, or null.
Operation* FindIreeSymbol(ModuleOp module, llvm::StringRef name);

// What holds the work of an exported function. IREE moves that of a torch function into
// NAME$async, which takes two fences more.
Operation* IreeBodyOf(ModuleOp module, const std::string& function);

// #flow.parameter.named<"scope"::"key"> : type
struct NamedParameter {
  std::string scope;
  std::string key;
  Type type;
};
std::optional<NamedParameter> AsNamedParameter(mlir::Attribute attribute);

// The same computation as an iree_linalg_ext.attention in linalg, inserted before it.
absl::StatusOr<Value> ExpandIreeAttention(Operation* attention);

}  // namespace gridmark::codegen
