// NVIDIA's assembler. It is taken from GRIDMARK_PTXAS if that is set, otherwise from the CUDA that
// Gridmark was built with, from the one installed beside it, from CUDA_HOME or from PATH.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/lower/kept_runs.h"
#include "definitions/manifest.h"
#include "support/process.h"

namespace gridmark::codegen {

// What errors call the PTX that was given as text.
inline constexpr char kPtxName[] = "<PTX>";

absl::StatusOr<std::filesystem::path> FindPtxas();

// Such as "13.0.88".
absl::StatusOr<std::string> PtxasVersion();

struct Cubin {
  std::string bytes;
  std::map<std::string, KernelStatistics> kernels;
};

// `command` is another ptxas with its flags, or empty. If that is older than the version that the
// PTX declares, it gets the PTX under its own version, and judges each instruction.
absl::StatusOr<Cubin> AssemblePtx(const std::string& ptx, absl::string_view target,
                                  const std::vector<std::string>& command = {},
                                  const std::optional<KeptRuns>& kept = {});

}  // namespace gridmark::codegen
