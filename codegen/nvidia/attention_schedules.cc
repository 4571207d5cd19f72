#include "codegen/nvidia/attention_schedules.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "codegen/internal/rounding.h"
#include "codegen/nvidia/wgmma_geometry.h"
#include "codegen/plan/estimate_cycles.h"

namespace gridmark::codegen {
namespace {

constexpr int kConsumerRows = WgmmaGeometry::kInstructionRows;
constexpr int kMostAttentionStages = 8;  // Four steps, each with a tile of keys and one of values.

// The scores, their weights and the results share a thread's registers. With two consumers it has
// 240, and with three 160, of which these leave enough for all else.
absl::Status CheckRegisters(const AttentionSchedule& s) {
  const int needed = s.keys / 2 + s.keys / 4 + s.width / 2;
  const int most = s.queries > 2 * kConsumerRows ? 128 : 196;
  if (needed <= most) return absl::OkStatus();
  return BadInput("its sums need ", needed, " registers, and there are ", most);
}

// The counts that just fill the device once and twice, and halves of the first.
std::set<int> CandidateParts(const Hardware& hardware, const AttentionProblem& problem,
                             const AttentionSchedule& s) {
  const int64_t filling = 2 * hardware.multiprocessors / CountQueryTiles(problem, s);
  const int64_t most = std::min<int64_t>(CeilDiv(problem.keys, s.keys), kMaxAttentionSplits);
  std::set<int> parts = {1};
  for (const int64_t count : {filling / 4, filling / 2, filling}) {
    if (!problem.ahead) parts.insert(std::clamp<int64_t>(count, 1, most));
  }
  return parts;
}

// These were set by hand from the times of some 80 schedules on an H100, and only rank them.
constexpr double kScoresPerCycle = 14;  // Of the softmax. Its exponentials alone would allow 16.
// Of the products and the softmax, this much of the shorter is not hidden behind the longer.
constexpr double kExposedWithOneConsumer = 0.8;
constexpr double kExposedWithSeveral = 0.25;
constexpr double kAttentionStepCycles = 150;
constexpr double kAttentionTileCycles = 1500;
constexpr double kKeyBytesPerCycle = 40;     // The most that one multiprocessor loads.
constexpr double kDeviceBytesPerCycle = 13;  // Its share of the memory's bandwidth.
// A step takes this many times as long for each stage that it has fewer than four.
constexpr double kMissingStageFactor = 1.06;
constexpr double kJoinCycles = 2500;
constexpr double kJoinCyclesPerPart = 30;
// A bias is loaded or computed for each score, in registers that only a step this small has left.
constexpr int kMostKeysWithBias = 128;
constexpr double kSpillFactor = 1.5;

double StepCyclesOf(const Hardware& hardware, const AttentionProblem& problem,
                    const AttentionSchedule& s) {
  const double scores = 1.0 * s.queries * s.keys;
  const double products = scores * (s.depth + s.width) / MatrixFmaPerCycle(hardware, problem.type);
  const double softmax = scores / kScoresPerCycle;
  const double exposed = s.queries > kConsumerRows ? kExposedWithSeveral : kExposedWithOneConsumer;
  const double work =
      std::max(products, softmax) + exposed * std::min(products, softmax) + kAttentionStepCycles;
  const double loads = s.keys * (s.depth + s.width) * ByteWidth(problem.type) / kKeyBytesPerCycle;
  const bool spills =
      problem.has_bias && (s.keys > kMostKeysWithBias || s.queries > 2 * kConsumerRows);
  return std::max(work, loads) * std::pow(kMissingStageFactor, std::max(4 - s.stages, 0)) *
         (spills ? kSpillFactor : 1);
}

double AttentionCycles(const Hardware& hardware, const AttentionProblem& problem,
                       const AttentionSchedule& s) {
  AttentionProblem item = problem;
  item.batch = 1;
  const std::vector<int32_t> steps = StepsOfTiles(item, s);
  const auto tile = [step = StepCyclesOf(hardware, problem, s)](int32_t count) {
    return count * step + kAttentionTileCycles;
  };
  const double blocks = hardware.multiprocessors;
  const double longest = tile(steps[0]);
  double busy = std::ceil(CountQueryTiles(problem, s) / blocks) * longest;
  if (problem.ahead) {
    double total = 0;
    for (const int32_t count : steps) total += tile(count) * problem.batch;
    // Unequal tiles are dealt out so that the blocks end within a fraction of one.
    busy = std::max(total / blocks + longest / 8, longest);
  }
  const auto traffic = [&](double bytes) {
    return bytes * problem.batch / kDeviceBytesPerCycle / blocks;
  };
  // Where memory decides, the least busy schedule is still the best.
  busy =
      std::max(busy, traffic(1.0 * problem.keys * (s.depth + s.width) * ByteWidth(problem.type)) +
                         busy / 10);
  if (s.splits == 1) return busy;
  const double partial_sums = 1.0 * problem.queries * s.width * s.splits;
  return busy + kJoinCycles + kJoinCyclesPerPart * s.splits +
         traffic(2 * sizeof(float) * partial_sums);
}

}  // namespace

std::vector<AttentionSchedule> RankWgmmaAttention(const Hardware& hardware,
                                                  const AttentionProblem& problem,
                                                  ScheduleLog& log) {
  std::vector<AttentionSchedule> seen;
  std::multimap<double, AttentionSchedule> by_cycles;
  for (const int consumers : {1, 2, 3}) {
    for (const int keys : {32, 64, 80, 96, 128, 160, 176, 192}) {
      AttentionSchedule s{.path = MatmulPath::kWgmma,
                          .queries = consumers * kConsumerRows,
                          .keys = KeysPerStep(problem, keys),
                          .depth = static_cast<int>(RoundUp(problem.depth, kKeysPerInstruction)),
                          .width = static_cast<int>(RoundUp(problem.width, kKeysPerInstruction)),
                          .stages = kMostAttentionStages};
      const auto bytes = [&] { return WgmmaAttentionBytes(problem, s).total; };
      while (s.stages > 2 && bytes() > hardware.shared_bytes) --s.stages;
      if (std::ranges::count(seen, s) > 0) continue;
      seen.push_back(s);
      absl::Status fits = CheckRegisters(s);
      fits.Update(CheckSharedBytes(hardware, bytes()));
      if (!fits.ok()) {
        log.Reject(s, fits);
        continue;
      }
      for (const int parts : CandidateParts(hardware, problem, s)) {
        s.splits = parts;
        by_cycles.emplace(AttentionCycles(hardware, problem, s), s);
      }
    }
  }
  std::vector<AttentionSchedule> ranked;
  for (const auto& [cycles, s] : by_cycles) {
    log.Keep(s, cycles);
    ranked.push_back(s);
  }
  return ranked;
}

}  // namespace gridmark::codegen
