// A [compilers.NAME] table. docs/compilers.md says what each kind expects.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

namespace gridmark {

enum class CompilerKind {
  kBuiltin,
  kMlirOpt,
  kIree,
  kCommand,
  kPython,
  // These compile files of kernels.
  kNvcc,
  kClang,
  kLlc,
  kPtxas,
  kTriton,
};
inline constexpr std::array kCompilerKindNames = {
    "builtin", "mlir-opt", "iree", "command", "python", "nvcc", "clang", "llc", "ptxas", "triton"};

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

  std::map<std::string, std::string> env = {};  // Variables that its programs get.
  // Commands that take the place of the kind's own back end and assembler. Empty for those.
  std::vector<std::string> llc = {};
  std::vector<std::string> ptxas = {};
  // Nobody named it: it is the usual one for the language of a file of kernels.
  bool is_implied = false;
};

}  // namespace gridmark
