// Recognises the models that another project's tool must convert before Gridmark can read them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "definitions/model.h"

namespace gridmark::codegen {

enum class ForeignFormat {
  kStableHlo,  // Text, bytecode, a portable artifact, or what jax.export serialises.
  kTorch,      // torch-mlir's dialect, as text or bytecode.
  kPt2,        // An archive from torch.export.save.
};

// A .pt2 file is known by its name, and the others by their content. Nothing for any other file,
// or if it cannot be read.
std::optional<ForeignFormat> DetectForeignFormat(const std::filesystem::path& path);

// Whether IREE should get the file as it is: it is MLIR in StableHLO, the torch dialect or any
// dialect of IREE's own. Not so if it has yet to be imported, or needs a converter for lack of
// weights.
bool IsIreeInput(const ModelFile& file);

// The name of the first op of StableHLO or torch-mlir in MLIR text, or else empty.
std::string FirstForeignOp(absl::string_view text);

// The portable artifact within the result of jax.export.Exported.serialize, if `content` is one.
std::optional<absl::string_view> ModuleOfJaxExport(absl::string_view content);

}  // namespace gridmark::codegen
