// The table of the kinds of compiler. The parser of [compilers.NAME], --compiler, `doctor` and the
// identity of a build all read it.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "definitions/compiler_spec.h"

namespace gridmark {

struct CompilerKindInfo {
  constexpr std::string_view name() const { return kCompilerKindNames[static_cast<size_t>(kind)]; }
  constexpr bool Takes(std::string_view key) const { return std::ranges::count(keys, key) > 0; }

  CompilerKind kind;
  // The keys of its table, besides `kind`, `depends` and `env`, which every kind has.
  std::array<std::string_view, 6> keys;
  // Whether the kind's name is a compiler too, with no table.
  bool is_predeclared = false;

  // The default `command`. Without one, a kind that takes that key needs it.
  std::string_view program;
  // How to get that program, for `doctor` and for the error that it is missing.
  std::string_view install;
  // Makes the command print its version. Empty if nothing is known to.
  std::string_view version_flag;
  // Where pip puts the real program, if what it puts in PATH is only a launcher.
  std::string_view package_folder;
};

inline constexpr char kIreeCompilerPackage[] = "iree/compiler/_mlir_libs";

// In the order of CompilerKind.
inline constexpr std::array<CompilerKindInfo, kCompilerKindNames.size()> kCompilerKinds = {{
    {.kind = CompilerKind::kBuiltin,
     .keys = {"passes", "plugins", "llc", "ptxas"},
     .is_predeclared = true},
    {.kind = CompilerKind::kMlirOpt,
     .keys = {"command", "version_command", "pipeline", "transform"},
     .program = "mlir-opt",
     .install = "apt install mlir-22-tools",
     .version_flag = "--version"},
    {.kind = CompilerKind::kIree,
     .keys = {"command", "version_command"},
     .is_predeclared = true,
     .program = "iree-compile",
     .install = "pip install iree-base-compiler",
     .version_flag = "--version",
     .package_folder = kIreeCompilerPackage},
    {.kind = CompilerKind::kCommand, .keys = {"command", "version_command"}},
    {.kind = CompilerKind::kPython,
     .keys = {"command"},
     .is_predeclared = true,
     .program = "python3",
     .install = "apt install python3",
     .version_flag = "--version"},
    {.kind = CompilerKind::kNvcc,
     .keys = {"command", "version_command", "ptxas"},
     .is_predeclared = true,
     .program = "nvcc",
     .install = "install the CUDA Toolkit, or use --compiler clang",
     .version_flag = "--version"},
    {.kind = CompilerKind::kClang,
     .keys = {"command", "version_command", "llc", "ptxas"},
     .is_predeclared = true,
     .program = "clang",
     .install = "apt install clang-22",
     .version_flag = "--version"},
    {.kind = CompilerKind::kLlc,
     .keys = {"command", "version_command", "ptxas"},
     .is_predeclared = true,
     .program = "llc",
     .install = "apt install llvm-22",
     .version_flag = "--version"},
    {.kind = CompilerKind::kPtxas,
     .keys = {"command", "version_command"},
     .is_predeclared = true,
     .program = "ptxas",
     .install = "pip install nvidia-cuda-nvcc",
     .version_flag = "--version"},
    {.kind = CompilerKind::kTriton,
     .keys = {"command", "version_command", "ptxas"},
     .is_predeclared = true,
     .program = "python3",
     .install = "pip install triton"},
}};

constexpr const CompilerKindInfo& InfoOf(CompilerKind kind) {
  return kCompilerKinds[static_cast<size_t>(kind)];
}

static_assert(std::ranges::all_of(kCompilerKinds,
                                  [](const auto& row) { return &InfoOf(row.kind) == &row; }),
              "each kind needs its row, in the order of CompilerKind");

// The compiler of a table that has only `kind`.
inline CompilerSpec DefaultCompilerSpec(CompilerKind kind) {
  CompilerSpec spec{.kind = kind};
  if (!InfoOf(kind).program.empty()) spec.command.emplace_back(InfoOf(kind).program);
  return spec;
}

}  // namespace gridmark
