#pragma once

#include <filesystem>

#include "codegen/internal/mlir.h"

namespace gridmark::codegen {

// Parses and verifies a file of MLIR text or bytecode in the upstream dialects.
absl::StatusOr<mlir::OwningOpRef<ModuleOp>> ParseMlirFile(mlir::MLIRContext* context,
                                                          const std::string& path);

// Parses the generic form, in which ops may be unregistered, without verifying it.
absl::StatusOr<mlir::OwningOpRef<ModuleOp>> ParseUnverified(mlir::MLIRContext& context,
                                                            const std::filesystem::path& generic);

// Writes that form, with locations.
absl::Status WriteGenericForm(ModuleOp module, const std::filesystem::path& path);

}  // namespace gridmark::codegen
