// The built-in compiler's stages, from a model to a program with its reference and checks.
#pragma once

#include "codegen/compilers/compiler.h"
#include "codegen/emit/vendor.h"
#include "codegen/tunables.h"

namespace gridmark::codegen {

// It may fork, so the caller must have no other threads.
absl::StatusOr<Compilation> BuildProgram(const GenerationConfig& generation, const Vendor& vendor,
                                         const std::filesystem::path& dump_dir);

// As CompileReference describes it.
absl::StatusOr<Compilation> BuildReferenceOnly(const GenerationConfig& generation,
                                               const Vendor& vendor,
                                               const std::filesystem::path& dump_dir);

absl::StatusOr<std::vector<Tunable>> FindTunables(const GenerationConfig& generation,
                                                  const Hardware& hardware);

}  // namespace gridmark::codegen
