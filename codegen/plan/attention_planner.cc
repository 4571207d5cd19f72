#include "codegen/plan/attention_planner.h"

#include <cassert>

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/plan/tuning_key.h"

namespace gridmark::codegen {
namespace {

// A tile's parts are the batch items of a new output, and a later kernel runs the epilogue.
void AddInParts(AttentionDispatch attention, PlanBuilder& plan) {
  const AttentionProblem problem = attention.problem;
  const int parts = attention.schedule.splits;
  const int64_t items = problem.batch * parts;
  const int64_t pitch = RoundUp(problem.width, kChunkBytes / ByteWidth(ElementType::kF32));
  const MatrixView partials =
      plan.AddScratch("partials", ElementType::kF32, items, problem.queries, pitch);
  const MatrixView statistics =
      plan.AddScratch("statistics", ElementType::kF32, items, problem.queries, 2);
  attention.parts = {Epilogue::Plain(partials.buffer, items, problem.queries, pitch), statistics};
  SplitSumDispatch sum{
      partials, parts, attention.epilogue,
      SoftmaxParts{statistics, attention.scale.value_or(1), attention.zeroes_nans}};
  plan.Add(std::move(attention));
  plan.Add(std::move(sum));
}

}  // namespace

absl::StatusOr<Tunable> AddAttention(const Hardware& hardware, const CompileConfig& config,
                                     AttentionDispatch attention, PlanBuilder& plan,
                                     ScheduleLog& log) {
  AttentionProblem& problem = attention.problem;
  problem.type = OperandType(hardware, problem.type, config.options);
  Tunable tunable = TunableOf(hardware, attention);
  log.Begin(HeadingOf(tunable));
  assert(UsesMatrixUnits(hardware, problem.type, config.options) && "or it would not be fused");
  // TMA cannot follow a table from page to page within a tile, but a thread's own copies can.
  Hardware copying = hardware;
  if ((attention.k.lookup || attention.v.lookup) && hardware.HasMmaSync(problem.type))
    copying.matrix_path = MatmulPath::kMmaSync;
  const auto space = CreateScheduleSpace(copying, problem.type, config.options);
  const OperandRules rules = *space->Operands();
  problem.q_k_major = MakeReadable(rules, problem.type, attention.q, plan);
  problem.k_k_major = MakeReadable(rules, problem.type, attention.k, plan);
  problem.v_k_major = MakeReadable(rules, problem.type, attention.v, plan);
  const std::vector<AttentionSchedule> ranked = space->RankAttention(problem, log);
  for (const AttentionSchedule& s : ranked) {
    tunable.candidates.push_back(
        {.split_k = s.splits > 1 ? s.splits : 0, .tile_m = s.queries, .tile_n = s.keys});
  }

  const auto tuned = config.tuned.find(tunable.key());
  const auto chosen = tuned == config.tuned.end() ? tunable.candidates.begin()
                                                  : llvm::find(tunable.candidates, tuned->second);
  if (chosen == tunable.candidates.end())
    return BadInput("the tuned schedule does not fit attention ", tunable.params);
  attention.schedule = ranked[chosen - tunable.candidates.begin()];
  if (attention.schedule.path == MatmulPath::kWgmma) {
    const std::vector<int32_t> order =
        DealOutTiles(problem, attention.schedule, hardware.multiprocessors);
    if (!order.empty()) attention.order = plan.AddConstant("order", order);
  }
  if (attention.schedule.splits > 1) {
    AddInParts(std::move(attention), plan);
  } else {
    plan.Add(std::move(attention));
  }
  return tunable;
}

}  // namespace gridmark::codegen
