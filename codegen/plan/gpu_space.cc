#include "codegen/plan/gpu_space.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <map>

#include "codegen/internal/rounding.h"
#include "codegen/plan/tile_geometry.h"

namespace gridmark::codegen {
namespace {

using Schedules = std::vector<MatmulSchedule>;

// One stage is multiplied while the other is filled.
constexpr int kMinStages = 2;

// Powers of two, and the counts that just fill the device once and twice.
std::set<int> CandidateSplits(const Hardware& hardware, const MatmulProblem& problem,
                              const MatmulSchedule& s, int wanted) {
  if (wanted > 0 || s.style != MatmulStyle::kTiles) return {ClampSplit(problem, s, wanted)};
  const int filling = hardware.multiprocessors / CountTiles(problem, s);
  std::set<int> splits;
  for (const int split : {1, 2, 4, 8, 16, 32, 64, 128, filling, 2 * filling})
    splits.insert(ClampSplit(problem, s, split));
  return splits;
}

class TiledSpace : public GpuSpace {
 public:
  TiledSpace(const Hardware& hardware, TiledKernels kernels, const Costs& costs)
      : GpuSpace(hardware, kernels.path, costs), kernels_(std::move(kernels)) {
    assert(kernels_.min_depth > 0);
  }

  std::optional<OperandRules> Operands() const override {
    return OperandRules{.transposes = kernels_.transposes};
  }

  // There is no cost model for attention. The order of the lists is a choice, and was not fitted.
  std::vector<AttentionSchedule> RankAttention(const AttentionProblem& problem,
                                               ScheduleLog& log) const override {
    AttentionSchedule s{.path = path()};
    s.depth = RoundUp(problem.depth, kernels_.min_depth);
    s.width = RoundUp(problem.width, kKeysPerInstruction);
    std::vector<AttentionSchedule> ranked;
    for (const int queries : kernels_.attention_queries) {
      for (const int keys : {64, 32, 128, 16}) {
        s.queries = std::min<int64_t>(RoundUp(problem.queries, kQueriesPerWarp), queries);
        s.keys = KeysPerStep(problem, keys);
        s.splits = SplitsOf(problem, s);
        Consider(s, TiledAttentionBytes(problem, s).total, ranked, log);
      }
    }
    // A tuned schedule may also leave the keys whole.
    for (AttentionSchedule whole : std::vector(ranked)) {
      whole.splits = 1;
      Consider(whole, TiledAttentionBytes(problem, whole).total, ranked, log);
    }
    return ranked;
  }

 private:
  // As many as keep the device busy, while each has a few steps.
  int SplitsOf(const AttentionProblem& problem, AttentionSchedule s) const {
    constexpr int kBusyWarps = 6;
    s.splits = 1;
    const int64_t warps = CountQueryTiles(problem, s) * s.queries / kQueriesPerWarp;
    const int64_t most = std::min<int64_t>(problem.keys / s.keys / 2, kMaxAttentionSplits);
    if (problem.ahead || most < 2) return 1;
    return std::clamp<int64_t>(hardware().multiprocessors * kBusyWarps / warps, 1, most);
  }

  // A warp's part of a tile is made of blocks of 16 x 16.
  static constexpr int kMinSide = 16;
  static constexpr int kMaxSide = 256;
  // The sums of the next larger tile would take all 65,536 registers of an NVIDIA multiprocessor.
  static constexpr int kMaxArea = 128 * 256;

  Schedules CandidateTiles(const CompileOptions& options) const override {
    Schedules tiles = {MatmulSchedule(path())};
    // These two have no choice, but a user's other value must be refused.
    Vary(tiles, &CompileOptions::style, options, {MatmulStyle::kTiles});
    Vary(tiles, &CompileOptions::cluster, options, {1});
    Vary(tiles, &CompileOptions::tile_m, options, kernels_.sides);
    Vary(tiles, &CompileOptions::tile_n, options, kernels_.sides);
    Vary(tiles, &CompileOptions::tile_k, options, kernels_.depths);
    return tiles;
  }

  absl::Status CheckTile(const MatmulProblem& /*problem*/, const MatmulSchedule& s) const override {
    if (s.style != MatmulStyle::kTiles || s.cluster > 1)
      return BadInput("this style or cluster needs ", PathName(PathWithEveryStyle()));
    GM_RETURN_IF_ERROR(CheckPowerOfTwo("tile_m", s.tile_m, kMinSide, kMaxSide));
    GM_RETURN_IF_ERROR(CheckPowerOfTwo("tile_n", s.tile_n, kMinSide, kMaxSide));
    if (s.tile_m * s.tile_n > kMaxArea)
      return BadInput("tile_m times tile_n must be at most ", kMaxArea);
    return CheckPowerOfTwo("tile_k", s.tile_k, kernels_.min_depth, kernels_.max_depth);
  }

  // Two loads are then in flight. This is a choice, and was not fitted.
  int UsualStages() const override { return 3; }

  int64_t SharedBytes(const MatmulProblem& problem, const MatmulSchedule& s) const override {
    return s.stages * TiledStageBytes(problem, s);
  }

  // One step of the main loop is bound by arithmetic, by loads, or by their latency.
  double BusyCycles(const CycleModel& model) const override {
    const auto& [hardware, costs, problem, s] = model;
    const double arithmetic = 1.0 * s.tile_m * s.tile_n * s.tile_k / kernels_.fma_per_cycle;
    const double loads = TiledStageBytes(problem, s) / costs.load_bytes_per_cycle;
    const TileCycles tile =
        model.Tile(std::max({arithmetic, loads, model.LatencyPerStep()}) +
                   costs.exposed_load_share * loads + costs.step_overhead_cycles);
    return tile.waves * (tile.loop + tile.finish);
  }

  const TiledKernels kernels_;
};

class FmaSpace : public TiledSpace {
 public:
  using TiledSpace::TiledSpace;

 private:
  // A thread reads each of its rows of A and columns of B from shared memory, so a small tile does
  // few multiply-adds for each read.
  double BusyCycles(const CycleModel& model) const override {
    const auto& [hardware, costs, problem, s] = model;
    const int64_t bytes = TiledStageBytes(problem, s);
    const double work = model.Overlapped(1.0 * s.tile_m * s.tile_n * s.tile_k / costs.fma_per_cycle,
                                         bytes / costs.operand_bytes_per_cycle) +
                        costs.step_overhead_cycles;
    const TileCycles busy = model.Tile(work);
    const TileCycles alone = model.Tile(work * costs.lone_step_factor + model.LatencyPerStep());
    return std::max(busy.waves * (busy.loop + busy.finish), alone.loop + alone.finish);
  }
};

}  // namespace

absl::StatusOr<Schedules> GpuSpace::RankMatmul(const MatmulProblem& problem,
                                               const CompileOptions& options,
                                               ScheduleLog& log) const {
  assert(hardware_.multiprocessors > 0 && options.style != MatmulStyle::kRows);
  std::multimap<double, MatmulSchedule> by_cycles;
  if (const MatmulSchedule rows(path_, MatmulStyle::kRows); MayTakeRows(problem, options))
    by_cycles.emplace(EstimateCycles(problem, rows), rows);

  absl::Status first_refusal;
  const auto passes = [&](const MatmulSchedule& s, const absl::Status& status) {
    if (!status.ok()) log.Reject(s, status);
    first_refusal.Update(status);
    return status.ok();
  };
  for (MatmulSchedule s : CandidateTiles(options)) {
    if (!passes(s, CheckTile(problem, s))) continue;
    if (!passes(s, SetStages(problem, options.stages, s))) continue;
    for (const int split_k : CandidateSplits(hardware_, problem, s, options.split_k)) {
      s.split_k = split_k;
      if (!passes(s, CheckSplit(problem, s))) continue;
      const double cycles = EstimateCycles(problem, s);
      assert(cycles > 0 && "a NaN would break the ranking");
      by_cycles.emplace(cycles, s);
    }
  }

  Schedules ranked;
  for (const auto& [cycles, s] : by_cycles) {
    log.Keep(s, cycles);
    ranked.push_back(s);
  }
  if (!ranked.empty()) return ranked;
  assert(!first_refusal.ok() && "a space must have a candidate");
  return WithContext(
      absl::StrCat("no ", PathName(path_), " schedule for ", ElementTypeName(problem.type), " on ",
                   hardware_.target, " fits the options"),
      first_refusal);
}

double GpuSpace::EstimateCycles(const MatmulProblem& problem,
                                const MatmulSchedule& schedule) const {
  const CycleModel model{hardware_, costs_, problem, schedule};
  if (schedule.style == MatmulStyle::kRows) return model.Rows();
  return model.WithSplit(model.WithMemory(BusyCycles(model)));
}

// Gives a tile the stages that were asked for, or as many as are useful and fit.
absl::Status GpuSpace::SetStages(const MatmulProblem& problem, int wanted,
                                 MatmulSchedule& s) const {
  if (!hardware_.async_copy) {
    // The next tile waits in registers, so shared memory holds one, whatever was asked for.
    s.stages = 1;
  } else if (wanted > 0) {
    if (wanted < kMinStages || wanted > kMaxStages)
      return BadInput("stages must be from ", kMinStages, " to ", kMaxStages);
    s.stages = wanted;
  } else {
    s.stages = UsualStages();
    while (s.stages > kMinStages && SharedBytes(problem, s) > hardware_.shared_bytes) --s.stages;
  }
  return CheckSharedBytes(hardware_, SharedBytes(problem, s));
}

absl::Status GpuSpace::CheckPowerOfTwo(const char* name, int value, int min, int max) {
  if (value >= min && value <= max && std::has_single_bit<unsigned>(value)) return absl::OkStatus();
  return BadInput(name, " must be a power of two from ", min, " to ", max);
}

void GpuSpace::Consider(const AttentionSchedule& schedule, int64_t bytes,
                        std::vector<AttentionSchedule>& ranked, ScheduleLog& log) const {
  assert(schedule.queries % kQueriesPerWarp == 0 && schedule.keys % kKeysPerInstruction == 0);
  if (const absl::Status fits = CheckSharedBytes(hardware_, bytes); !fits.ok())
    return log.Reject(schedule, fits);
  if (std::ranges::count(ranked, schedule) > 0) return;
  log.Keep(schedule);
  ranked.push_back(schedule);
}

std::unique_ptr<ScheduleSpace> CreateTiledSpace(const Hardware& hardware, TiledKernels kernels) {
  return std::make_unique<TiledSpace>(hardware, std::move(kernels), Costs());
}

// The sizes are choices, and were not fitted. A side of 128 gives each thread 8 x 8 sums.
std::unique_ptr<GpuSpace> CreateFmaSpace(const Hardware& hardware, ElementType type,
                                         const Costs& costs) {
  return std::make_unique<FmaSpace>(hardware,
                                    TiledKernels{.path = MatmulPath::kFma,
                                                 .transposes = true,
                                                 .sides = {16, 32, 64, 128},
                                                 .depths = {16, 32},
                                                 .min_depth = kChunkBytes / ByteWidth(type),
                                                 .max_depth = 64},
                                    costs);
}

}  // namespace gridmark::codegen
