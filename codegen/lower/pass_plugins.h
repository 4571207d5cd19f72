#pragma once

#include "definitions/compiler_spec.h"
#include "support/status.h"

namespace llvm {
class PassBuilder;
}  // namespace llvm

namespace gridmark::codegen {

// Makes the passes of a compiler's MLIR and LLVM plug-ins known by name, for the rest of the
// process.
absl::Status LoadPassPlugins(const CompilerSpec& spec);

// Tells a builder of the LLVM plug-ins loaded so far.
void RegisterLlvmPlugins(llvm::PassBuilder& builder);

}  // namespace gridmark::codegen
