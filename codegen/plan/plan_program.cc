#include "codegen/plan/plan_program.h"

#include "codegen/graph/match_matmul.h"
#include "codegen/plan/attention_planner.h"
#include "codegen/plan/match_update.h"
#include "codegen/plan/matrix_planner.h"
#include "codegen/plan/schedule_depthwise.h"
#include "codegen/plan/schedule_rows.h"
#include "codegen/plan/share_launches.h"

namespace gridmark::codegen {
namespace {

// Stores the f32 values that pass between kernels in a narrower type. Statistics of rows and what
// is derived from weights are small or are converted once, and stay exact.
void NarrowTemporaries(const std::vector<Group>& groups, ElementType type,
                       std::vector<Buffer>& buffers) {
  for (const Group& group : groups) {
    const Nest& nest = group.nest;
    if (group.is_setup) continue;
    if (group.unpacking) {
      Buffer& weights = buffers[*group.unpacking->Writes().begin()];
      if (weights.type == ElementType::kF32) weights.type = type;
    }
    const bool is_product = group.attention || (!nest.steps.empty() && MatchProduct(nest.steps[0]));
    for (const Access* result : nest.Stores()) {
      Buffer& buffer = buffers[result->buffer];
      const bool is_statistic =
          !is_product && nest.ReductionLength() > 1 && nest.IsPerRow(*result) &&
          llvm::none_of(nest.Loads(), [&](const Access* load) { return HasWindows(nest, *load); });
      if (buffer.role == BufferRole::kScratch && buffer.type == ElementType::kF32 &&
          !is_statistic) {
        buffer.type = type;
      }
    }
  }
}

class GroupPlanner {
 public:
  GroupPlanner(const Hardware& hardware, const CompileConfig& config, PlanBuilder& plan,
               ScheduleLog& log)
      : hardware_(hardware),
        config_(config),
        plan_(plan),
        log_(log),
        matrices_(hardware, config, plan, log) {}

  SharedKind SharedKindOf(const Group& group) const {
    if (matrices_.QuantizedKernelOf(group)) return SharedKind::kQuantized;
    const bool is_map = !group.attention && !MatchMatmul(group.nest) && IsReorderable(group.nest) &&
                        group.nest.ReductionLength() == 1;
    return is_map ? SharedKind::kMap : SharedKind::kNone;
  }

  absl::StatusOr<std::optional<Tunable>> AddWithSiblings(const Group& group) {
    if (group.siblings.empty()) return Add(group);
    SharedDispatch shared;
    for (size_t i = 0; i <= group.siblings.size(); ++i) {
      GM_RETURN_IF_ERROR(Add(i == 0 ? group : group.siblings[i - 1]).status());
      shared.parts.push_back(std::move(plan_.dispatches().back()));
      plan_.dispatches().pop_back();
    }
    plan_.Add(std::move(shared));
    return std::nullopt;
  }

 private:
  absl::StatusOr<std::optional<Tunable>> Add(const Group& group) {
    if (group.attention) return AddAttention(hardware_, config_, *group.attention, plan_, log_);
    if (MatchMatmul(group.nest)) return matrices_.Add(group);
    if (!IsReorderable(group.nest)) {
      plan_.Add(LoopNestDispatch{.nest = group.nest});
    } else if (auto depthwise = hardware_.IsCpu()
                                    ? std::nullopt
                                    : ScheduleDepthwise(hardware_, group.nest, plan_)) {
      plan_.Add(*std::move(depthwise));
    } else {
      AddRows(hardware_, group.nest, plan_);
      if (group.update)
        std::get<RowsDispatch>(plan_.dispatches().back().work).update = group.update;
    }
    return std::nullopt;
  }

  const Hardware& hardware_;
  const CompileConfig& config_;
  PlanBuilder& plan_;
  ScheduleLog& log_;
  MatrixPlanner matrices_;
};

void UpdateInPlace(const Graph& graph, ProgramPlan& program) {
  const std::vector<BufferUses> uses = FindUses(graph);
  for (Group& group : program.groups) {
    group.update = MatchUpdate(graph, uses, group);
    if (group.update)
      program.plan.buffers[group.nest.Stores()[0]->buffer].copy_of = group.update->input;
  }
}

// A launch gains less than half a microsecond on an H100, which a matmul of several waves would not
// notice.
bool GainsByOverlapping(const Hardware& hardware, const Dispatch& dispatch) {
  const auto* matmul = std::get_if<MatmulDispatch>(&dispatch.work);
  return !dispatch.is_setup &&
         (matmul == nullptr || matmul->problem.m <= matmul->schedule.tile_m ||
          CountTiles(matmul->problem, matmul->schedule) <= hardware.multiprocessors);
}

void OverlapLaunches(const Hardware& hardware, std::vector<Dispatch>& dispatches) {
  if (llvm::count_if(dispatches, [](const Dispatch& one) { return !one.is_setup; }) < 2) return;
  for (Dispatch& dispatch : dispatches) dispatch.overlaps = GainsByOverlapping(hardware, dispatch);
}

}  // namespace

absl::StatusOr<ProgramPlan> PlanProgram(const Graph& graph, const Hardware& hardware,
                                        const CompileConfig& config, ScheduleLog* log) {
  ScheduleLog no_log;
  const CompileOptions& options = config.options;
  const auto fuses_attention = [&](ElementType in_model) {
    const ElementType type = OperandType(hardware, in_model, options);
    return ByteWidth(type) == 2 && UsesMatrixUnits(hardware, type, options);
  };
  ProgramPlan program{FormGroups(graph, fuses_attention), {.buffers = graph.buffers}};
  GM_RETURN_IF_ERROR(VerifyGroups(graph, program.groups));
  Plan& plan = program.plan;
  if (options.precision) NarrowTemporaries(program.groups, *options.precision, plan.buffers);
  UpdateInPlace(graph, program);

  PlanBuilder builder(graph, program.groups, plan);
  GroupPlanner planner(hardware, config, builder, log != nullptr ? *log : no_log);
  if (!hardware.IsCpu()) {
    program.groups = ShareLaunches(std::move(program.groups),
                                   [&](const Group& group) { return planner.SharedKindOf(group); });
  }
  for (auto [index, group] : llvm::enumerate(program.groups)) {
    const size_t first = plan.dispatches.size();
    GM_ASSIGN_OR_RETURN(std::optional<Tunable> tunable, planner.AddWithSiblings(group));
    if (tunable && !group.is_setup) program.tunables[index] = *std::move(tunable);
    for (Dispatch& dispatch : llvm::drop_begin(plan.dispatches, first)) {
      dispatch.group = index;
      dispatch.is_setup |= group.is_setup;
    }
  }
  if (hardware.OverlapsLaunches()) OverlapLaunches(hardware, plan.dispatches);
  return program;
}

}  // namespace gridmark::codegen
