#pragma once

#include "codegen/hardware.h"
#include "codegen/internal/stage_dump.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace gridmark::codegen {

enum class CodeForm { kAssembly, kObject };

// Optimises `module` and runs LLVM's back end on it: for a GPU, the llc of `dump` if it has one.
absl::StatusOr<std::string> CompileLlvm(llvm::Module& module, const std::string& triple,
                                        const Hardware& hardware, CodeForm form, StageDump& dump);

}  // namespace gridmark::codegen
