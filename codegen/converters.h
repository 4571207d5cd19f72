// The tools of other projects that turn StableHLO, the torch dialect and .pt2 files into a model
// that Gridmark reads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "codegen/import/foreign_format.h"
#include "support/status.h"
#include "support/tools.h"

namespace gridmark {

// Scatters, scans and sorts have no form in linalg. iree-opt can make loops of them, on memrefs.
inline constexpr char kIreeOpsToLoops[] =
    "one-shot-bufferize{dialect-filter=iree_linalg_ext,bufferization allow-unknown-ops "
    "copy-before-write unknown-type-conversion=identity-layout-map},"
    "func.func(iree-linalg-ext-to-loops)";

struct Converter {
  codegen::ForeignFormat format;
  std::string program;      // An absolute path.
  std::string passes;       // For MLIR: the pipeline that lowers the format to linalg.
  std::string description;  // Such as "iree-opt (iree-base-compiler 3.14.0)".
  std::string build;        // A hash of all that decides its output.
  std::vector<std::string> environment = {};  // NAME=VALUE
};

// Such as "StableHLO".
std::string FormatName(codegen::ForeignFormat format);

// The preferred one among those that are installed. The error says what to install.
absl::StatusOr<Converter> FindConverter(codegen::ForeignFormat format,
                                        double query_timeout_s = kQueryTimeoutSeconds);

// The name of the result of converting `model`, whose extension tells MLIR from ONNX.
std::filesystem::path ConvertedName(const Converter& converter, const std::filesystem::path& model);

// Writes `output` whole or not at all, perhaps with a file of weights beside it.
absl::Status Convert(const Converter& converter, const std::filesystem::path& model,
                     const std::filesystem::path& output);

}  // namespace gridmark
