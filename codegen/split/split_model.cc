#include "codegen/split_model.h"

#include "absl/strings/str_join.h"
#include "codegen/compilers/builtin_compiler.h"
#include "codegen/compilers/front_end.h"
#include "codegen/graph/match_matmul.h"
#include "codegen/graph/sources.h"
#include "codegen/internal/context.h"
#include "codegen/internal/types.h"
#include "codegen/plan/plan_program.h"
#include "codegen/split/match_operation.h"
#include "codegen/split/raise_nodes.h"
#include "support/hash.h"
#include "support/spelling.h"

namespace gridmark {
namespace codegen {
namespace {

// It fuses all that any target does. Another target splits a part as it would within the model.
constexpr char kSplittingTarget[] = "sm_90a";

// Names reach users' IDs, so they must stay as they are.
std::string KindOfPart(const Group& group) {
  const Nest& nest = group.nest;
  if (group.attention) return "attention";
  if (nest.explicit_loops) return "loops";
  const bool is_product = nest.steps[0].reduces && MatchProduct(nest.steps[0]);
  const auto has_windows = [&](const Access* load) {
    return llvm::any_of(llvm::seq<int>(nest.loops.size()), [&](int loop) {
      return load->DependsOn(loop) && IsWindowLoop(nest, *load, loop);
    });
  };
  if (llvm::any_of(nest.Loads(), has_windows)) return is_product ? "conv" : "pool";
  if (MatchMatmul(nest)) return "matmul";
  if (nest.ReductionLength() > 1) return "reduce";
  if (!nest.gathers.empty()) return "gather";
  return nest.steps.size() == 1 && nest.steps[0].Copied() ? "copy" : "map";
}

// "4096x1024x512" for m, n and k, or the rows and the columns.
std::string SizesOfPart(const Group& group) {
  const Nest& nest = group.nest;
  std::vector<int64_t> sizes;
  if (group.attention) {
    const AttentionProblem& p = group.attention->problem;
    sizes = {p.batch, p.queries, p.keys, p.depth};
  } else if (const std::optional<Matmul> m = MatchMatmul(nest)) {
    sizes = {nest.Extent(m->m), nest.Extent(m->n), nest.Extent(m->k)};
    if (!m->batch.empty()) sizes.insert(sizes.begin(), nest.Extent(m->batch));
  } else {
    sizes = {nest.Iterations() / nest.ReductionLength()};
    if (nest.ReductionLength() > 1) sizes.push_back(nest.ReductionLength());
  }
  return absl::StrJoin(sizes, "x");
}

class ModelSplitter {
 public:
  ModelSplitter(mlir::MLIRContext& mlir, const Graph& graph, const ProgramPlan& planned,
                std::optional<ElementType> precision)
      : mlir_(mlir),
        graph_(graph),
        groups_(planned.groups),
        context_{planned.plan.buffers, graph.facts->weights, precision} {
    for (auto [index, buffer] : llvm::enumerate(graph.buffers)) {
      if (buffer.role == BufferRole::kConstant) context_.weights.insert(index);
    }
    for (const Group& group : groups_) {
      if (group.is_setup) context_.weights.merge(group.nest.Writes());
    }
  }

  ModelParts Split() && {
    FindImageCopies();
    for (const Group& group : groups_) {
      if (group.is_setup ||
          llvm::is_contained(llvm::make_second_range(image_copies_), group.nodes[0]))
        continue;
      const absl::Status status = Add(group);
      if (status.ok()) continue;
      result_.left_out.push_back(
          absl::StrCat(ListSome(SourcesOf(graph_, group.nodes), 3), ": ", status.message()));
    }
    return std::move(result_);
  }

 private:
  // A copy that only gives a convolution its image with the channels last belongs to that one, as
  // another compiler may need none.
  void FindImageCopies() {
    const std::vector<BufferUses> uses = FindUses(graph_);
    for (const Group& group : groups_) {
      const Nest& copy = graph_.nodes[group.nodes[0]];
      if (group.is_setup || group.nodes.size() > 1 || copy.steps.empty() || copy.Loads().empty() ||
          !copy.steps[0].Copied())
        continue;
      const int image = copy.steps[0].results[0].buffer;
      if (!graph_.IsScratch(image) || uses[image].writers.size() > 1 ||
          uses[image].readers.size() != 1)
        continue;
      const Nest& reader = graph_.nodes[uses[image].readers[0]];
      const std::optional<Matmul> conv = MatchMatmul(reader);
      if (conv && conv->a->buffer == image && HasWindows(reader, *conv->a))
        image_copies_[uses[image].readers[0]] = group.nodes[0];
    }
  }

  std::optional<int> ImageCopyOf(const Group& group) const {
    const auto copy = image_copies_.find(group.nodes[0]);
    return copy == image_copies_.end() ? std::nullopt : std::optional(copy->second);
  }

  GraphExcerpt ExcerptOf(const Group& group) const {
    GraphExcerpt excerpt{.nodes = group.nodes};
    if (const std::optional<int> copy = ImageCopyOf(group))
      excerpt.nodes.insert(excerpt.nodes.begin(), *copy);
    for (const auto& [nest, store] : group.Stores()) excerpt.stored.insert(store->buffer);
    return excerpt;
  }

  absl::Status Add(const Group& group) {
    const std::string kind = KindOfPart(group);
    GM_ASSIGN_OR_RETURN(mlir::OwningOpRef<ModuleOp> module,
                        RaiseNodes(graph_, ExcerptOf(group), context_, kind));
    std::string text = Spell(*module) + "\n";
    if (const auto known = places_.find(text); known != places_.end()) {
      ++result_.parts[known->second].count;
      return absl::OkStatus();
    }
    ModelPart part{.sources = SourcesOf(graph_, group.nodes)};
    GM_ASSIGN_OR_RETURN(part.shape, FindOperation(std::move(module), group));
    if (part.shape.index() == 0) {
      const Buffer& result = context_.buffers[*group.nest.Writes().rbegin()];
      const SmallVector<const Access*> stores = group.nest.Stores();
      const ElementType type =
          stores.empty() ? result.type : context_.buffers[stores.back()->buffer].type;
      part.name = absl::StrCat(kind, "_", SizesOfPart(group), "_", ElementTypeName(type), "_",
                               Sha256Hex(text).substr(0, 8));
      part.mlir = text;
    }
    places_.emplace(std::move(text), result_.parts.size());
    result_.parts.push_back(std::move(part));
    return absl::OkStatus();
  }

  // This also shows that the compiler takes the module.
  absl::StatusOr<ModelSource> FindOperation(mlir::OwningOpRef<ModuleOp> module,
                                            const Group& group) {
    StageDump no_dump({});
    GM_ASSIGN_OR_RETURN(const LoweredModel own, LowerToGraph(std::move(module), {}, no_dump));
    const std::optional<int> copy = ImageCopyOf(group);
    std::vector<ModelSource> guesses =
        GuessOperations(graph_, context_.buffers, group, copy ? &graph_.nodes[*copy] : nullptr);
    if (guesses.empty()) return ModelSource();
    const llvm::hash_code hash = HashComputation(own.simplified);
    for (ModelSource& guess : guesses) {
      const absl::StatusOr<LoweredModel> other =
          LowerToGraph(mlir_, {.source = guess}, {}, no_dump);
      if (other.ok() && HashComputation(other->simplified) == hash) return std::move(guess);
    }
    return ModelSource();
  }

  mlir::MLIRContext& mlir_;
  const Graph& graph_;
  const std::vector<Group>& groups_;
  BufferContext context_;
  std::map<int, int> image_copies_;       // By the node of their convolution.
  std::map<std::string, size_t> places_;  // Of the parts, by their text.
  ModelParts result_;
};

}  // namespace
}  // namespace codegen

absl::StatusOr<ModelParts> SplitModel(const Model& model, std::optional<ElementType> precision) {
  const CompileConfig config = {.target = codegen::kSplittingTarget,
                                .options = {.precision = precision}};
  GM_ASSIGN_OR_RETURN(const codegen::Hardware* hardware, codegen::HardwareFor(config));
  const std::unique_ptr<mlir::MLIRContext> context = codegen::CreateContext();
  codegen::StageDump no_dump({});
  GM_ASSIGN_OR_RETURN(const codegen::LoweredModel lowered,
                      codegen::LowerToGraph(*context, model, {precision}, no_dump));
  GM_ASSIGN_OR_RETURN(const codegen::ProgramPlan planned,
                      codegen::PlanProgram(lowered.simplified, *hardware, config));
  return codegen::ModelSplitter(*context, lowered.simplified, planned, precision).Split();
}

}  // namespace gridmark
