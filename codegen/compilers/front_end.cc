#include "codegen/compilers/front_end.h"

#include "codegen/graph/verify_graph.h"
#include "codegen/import/import_model.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/pass_steps.h"
#include "codegen/reference/input_ranges.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

constexpr char kBuildGraph[] = "build-graph";

struct GraphStep {
  const char* name;
  void (*run)(Graph&);
};

// To add a step, add a row here and a test in tests/lit.
constexpr GraphStep kGraphSteps[] = {
    // The folds take only buffers that are written once.
    {"rename-versions", RenameVersions},
    {"fold-copies", FoldCopies},
    // A folded copy would still count as a user of its buffers, and have a say in their layouts.
    {"remove-dead-nodes", RemoveDeadNodes},
    // Before padding is folded: a padded temporary may be reordered, and the input behind it not.
    {"choose-layouts", ChooseLayouts},
    {"fold-padding", FoldPadding},
    {"remove-dead-nodes-again", RemoveDeadNodes},
    {"choose-input-ranges", ChooseInputRanges},
    // These come after it, so that the inputs do not depend on them.
    {"inline-masks", InlineMasks},
    {"hoist-scales", HoistScales},
    {"merge-pieces", MergePieces},
    // It counts the readers of each product.
    {"remove-replaced-nodes", RemoveDeadNodes},
    {"merge-projections", MergeProjections},
    {"remove-merged-nodes", RemoveDeadNodes},
};

void AdaptInterface(Graph& graph, const FrontEndOptions& options) {
  for (Buffer& buffer : graph.buffers) {
    if (IsInterface(buffer) && buffer.type == ElementType::kF32)
      buffer.type = options.precision.value_or(buffer.type);
  }
}

absl::Status LowerToBuffers(ModuleOp module, StageDump& dump) {
  GM_RETURN_IF_ERROR(EndModuleStep(
      module, {.name = "the import", .stage = kStageFrontEnd, .format = "model.mlir"}, dump));
  GM_RETURN_IF_ERROR(dump.Write("input.mlir", module));
  GM_RETURN_IF_ERROR(
      RunPassSteps(module, "gridmark-normalize-signature,gridmark-generalize", dump));
  GM_RETURN_IF_ERROR(dump.Write("generalized.mlir", module));
  GM_RETURN_IF_ERROR(
      RunPassSteps(module, "gridmark-bufferize,gridmark-lower-explicit-loops", dump));
  return dump.Write("bufferized.mlir", module);
}

absl::Status RunGraphSteps(const Graph& plain, const FrontEndOptions& options, Graph& graph) {
  const auto finish = [&](absl::string_view step) {
    GM_RETURN_IF_ERROR(VerifyGraph(graph, plain, step));
    return options.after_step ? options.after_step(step, graph) : absl::OkStatus();
  };
  GM_RETURN_IF_ERROR(finish(kBuildGraph));
  for (const GraphStep& step : kGraphSteps) {
    step.run(graph);
    GM_RETURN_IF_ERROR(finish(step.name));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> GraphStepNames() {
  std::vector<std::string> names = {kBuildGraph};
  for (const GraphStep& step : kGraphSteps) names.emplace_back(step.name);
  return names;
}

absl::StatusOr<LoweredModel> LowerToGraph(mlir::MLIRContext& context, const Model& model,
                                          const FrontEndOptions& options, StageDump& dump) {
  GM_ASSIGN_OR_RETURN(mlir::OwningOpRef<ModuleOp> module, ImportModel(&context, model));
  return LowerToGraph(std::move(module), options, dump);
}

absl::StatusOr<LoweredModel> LowerToGraph(mlir::OwningOpRef<ModuleOp> imported,
                                          const FrontEndOptions& options, StageDump& dump) {
  LoweredModel lowered{.module = std::move(imported)};
  GM_RETURN_IF_ERROR(LowerToBuffers(*lowered.module, dump));
  lowered.notes = NotesOf(*lowered.module);
  GM_ASSIGN_OR_RETURN(lowered.plain, BuildGraph(*lowered.module));
  AdaptInterface(lowered.plain, options);
  lowered.simplified = lowered.plain;
  GM_RETURN_IF_ERROR(RunGraphSteps(lowered.plain, options, lowered.simplified));
  // The reference runs on the same inputs.
  for (auto [plain, simplified] :
       llvm::zip_first(lowered.plain.buffers, lowered.simplified.buffers)) {
    if (IsSeeded(plain)) plain = simplified;
  }
  return lowered;
}

}  // namespace gridmark::codegen
