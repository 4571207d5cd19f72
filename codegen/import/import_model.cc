#include "codegen/import/import_model.h"

#include "codegen/import/build_operation.h"
#include "codegen/import/name_sources.h"
#include "codegen/import/parse_mlir.h"
#include "codegen/internal/context.h"
#include "codegen/onnx/import_onnx.h"
#include "codegen/passes/registry.h"
#include "definitions/onnx_file.h"

namespace gridmark::codegen {
namespace {

absl::Status RandomizeWeights(ModuleOp module, const ModelFile& file) {
  return file.random_weights ? RunPasses(module, "gridmark-lift-splat-weights") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<mlir::OwningOpRef<ModuleOp>> ImportModel(mlir::MLIRContext* context,
                                                        const Model& model) {
  const auto build = [&](const auto& shape) { return BuildOperation(context, shape); };
  if (auto built = model.serving != nullptr ? std::visit(build, model.serving->shape)
                                            : VisitShape(model.source, build)) {
    if (built->ok()) NameSources(***built, "", "");
    return *std::move(built);
  }
  const auto* file = std::get_if<ModelFile>(&model.source);
  if (file == nullptr) return BadInput("model '", model.name, "' has no source to compile");
  const bool is_onnx = IsOnnxFile(file->path);
  GM_ASSIGN_OR_RETURN(mlir::OwningOpRef<ModuleOp> module,
                      is_onnx ? ImportOnnx(context, *file) : ParseMlirFile(context, file->path));
  GM_RETURN_IF_ERROR((is_onnx ? RandomizeWeights : ImportParsedModule)(*module, *file));
  return module;
}

absl::Status ImportParsedModule(ModuleOp module, const ModelFile& file) {
  NameSources(module, file.path, file.path);
  GM_RETURN_IF_ERROR(RunImportPasses(module, file));
  return RandomizeWeights(module, file);
}

}  // namespace gridmark::codegen
