// A [compilers.NAME] table. docs/compilers.md says what each kind expects.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

namespace gridmark {

enum class CompilerKind { kBuiltin, kMlirOpt, kIree, kCommand, kPython };
inline constexpr std::array kCompilerKindNames = {"builtin", "mlir-opt", "iree", "command",
                                                  "python"};

// Extra passes for the built-in compiler, by the stage that they follow. The stages have the names
// that --dump-ir gives them. Those of kLlvmStage are LLVM's passes, and the others MLIR's.
using StagePasses = std::map<std::string, std::string>;
inline constexpr char kLlvmStage[] = "optimized";
inline constexpr std::array<const char*, 4> kPassStages = {"input", "generalized", "kernels",
                                                           kLlvmStage};

// All of it counts as the compiler's build: it decides fingerprints, but neither IDs nor locks.
struct CompilerSpec {
  CompilerKind kind = CompilerKind::kBuiltin;
  // Where commands run and relative paths start. Empty means the working folder.
  std::string directory;
  std::vector<std::string> command;
  std::vector<std::string> version_command;
  std::vector<std::string> depends;  // Files and folders that the command reads unseen.

  // kMlirOpt.
  std::string pipeline;
  std::string transform;  // A file.

  // kBuiltin.
  StagePasses passes;
  std::vector<std::string> plugins;
};

}  // namespace gridmark
