// A worked example: 4096 x 4096 x 4096 in f16 on sm_90a, with both operands contiguous along k, and
// the candidate 128x256x64 in the style 'tiles'. The constants are plan/costs.h's, before the fit.
//
//   Limits  Two consumers have 64 rows each, so a thread has 64 x 256 / 128 = 128 sums. They fit.
//   Stages  One takes (128 + 256) x 64 x 2 = 49,152 bytes. Beside 33,056 for staging and mbarriers,
//           four fit in 227 KiB.
//   Step    Arithmetic takes 128 x 256 x 64 / 2048 = 1024 cycles, and reading its operands only
//           862. Loading them takes 894, which overlaps with the 1024 to 1214. Latency is hidden.
//   Tile    64 steps are 77,671 cycles, and it takes 1202 more to start and to store.
//   Kernel  512 tiles on 132 multiprocessors are 4 waves, the last not quite full: 312,595 cycles.
//           The 96 MiB of memory traffic take 50,840, of which 0.6 are not hidden. The estimate is
//           343,099.
//
// The candidate 256x256x64 is rejected, since a thread would have 256 sums. `--dump-ir` writes each
// candidate's estimate or reason to schedules.txt.
#include "codegen/nvidia/nvidia_schedules.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/nvidia/attention_schedules.h"
#include "codegen/nvidia/wgmma_geometry.h"

namespace gridmark::codegen {
namespace {

using enum MatmulStyle;

// PTX ISA, "ldmatrix" and "wgmma.mma_async": both transpose only 16-bit elements.
bool Transposes(ElementType type) { return ByteWidth(type) == 2; }

// One mma.sync or wgmma takes this much of k from each row, whatever the type.
constexpr int kInstructionDepthBytes = 32;
// The deepest step that a user may ask for. This is a choice, and no limit of the hardware.
constexpr int kMaxDepthBytes = 512;

constexpr int kSpanBytes = WgmmaGeometry::kSwizzleBytes;
constexpr int kBlockRows = WgmmaGeometry::kInstructionRows;

// The limits of TMA, from cuTensorMapEncodeTiled and, for images of two and three dimensions,
// cuTensorMapEncodeIm2col in the CUDA driver API.
constexpr int kMaxBoxSide = 256;
constexpr int kMaxWindowStride = 8;
constexpr int kMaxWindowCorner = 127;
constexpr int kMaxWindowCornerInGroups = 15;
// TMA fills a whole swizzle span for each tap. With less in it, a packed copy is faster. The
// threshold was not part of the fit.
constexpr int kMinChannelBytes = 48;

// PTX ISA, "wgmma.mma_async": N goes up to 256, and every type has each multiple of 16.
constexpr int kMaxColumns = 256;
constexpr int kColumnStep = 16;
// A consumer's thread has 240 registers, of which this leaves 32 for addresses and the epilogue.
constexpr int kMaxSumRegisters = 208;

// In stream-K, a block waits for the others on its tile, so those must fit on a smaller GPU at
// once.
constexpr int kMaxBlocksPerTile = 16;
// StreamK multiplies the steps by a block's number. Up to 511 blocks, this keeps that in 31 bits.
constexpr int64_t kMaxStreamedSteps = 1 << 22;

double UnalignedFactor(const Costs& costs, int alignment) {
  if (alignment >= kCacheLineBytes) return 1;
  if (alignment == 64) return costs.aligned_64_factor;
  return alignment == 32 ? costs.aligned_32_factor : costs.aligned_16_factor;
}

// A split stores its parts in aligned rows.
double StoreFactor(const CycleModel& model) {
  const auto& [hardware, costs, problem, s] = model;
  const int alignment = s.split_k > 1 ? kCacheLineBytes : problem.result_alignment;
  if (alignment < kChunkBytes) return costs.direct_store_factor;
  if (alignment < kCacheLineBytes) return costs.unaligned_store_factor;
  return s.tile_n % 64 == 32 ? costs.half_line_store_factor : 1;
}

class WgmmaSpace : public GpuSpace {
 public:
  WgmmaSpace(const Hardware& hardware, ElementType type, const Costs& costs)
      : GpuSpace(hardware, MatmulPath::kWgmma, costs), type_(type), width_(ByteWidth(type)) {
    assert(hardware.async_copy && "these kernels load through TMA");
  }

  std::optional<OperandRules> Operands() const override {
    return OperandRules{.needs_pitch = true,
                        .transposes = Transposes(type_),
                        .windows = WindowRules{.unit = "TMA",
                                               .max_stride = kMaxWindowStride,
                                               .max_corner = kMaxWindowCorner,
                                               .max_corner_in_groups = kMaxWindowCornerInGroups,
                                               .channel_step = kSpanBytes / width_,
                                               .min_channels = kMinChannelBytes / width_}};
  }

  std::vector<AttentionSchedule> RankAttention(const AttentionProblem& problem,
                                               ScheduleLog& log) const override {
    return RankWgmmaAttention(hardware(), problem, log);
  }

  std::optional<HandoverSize> Handover(const MatmulProblem& problem,
                                       const MatmulSchedule& s) const override {
    if (s.style != kStreamK) return std::nullopt;
    return HandoverSize{.warps = hardware().multiprocessors * WgmmaGeometry::kMaxConsumerWarps,
                        .sums = WgmmaGeometry(problem, s).accumulators};
  }

 private:
  std::vector<MatmulSchedule> CandidateTiles(const CompileOptions& options) const override {
    std::vector<int> columns;
    for (int n = kColumnStep; n <= kMaxColumns; n += kColumnStep) columns.push_back(n);
    std::vector<MatmulSchedule> tiles = {MatmulSchedule(path())};
    Vary(tiles, &CompileOptions::style, options, {kTiles, kPingPong, kStreamK});
    Vary(tiles, &CompileOptions::cluster, options, {1, 2});
    Vary(tiles, &CompileOptions::tile_m, options, {kBlockRows, 2 * kBlockRows, 4 * kBlockRows});
    Vary(tiles, &CompileOptions::tile_n, options, columns);
    Vary(tiles, &CompileOptions::tile_k, options, {kSpanBytes / width_});
    return tiles;
  }

  absl::Status CheckTile(const MatmulProblem& problem, const MatmulSchedule& s) const override {
    assert(problem.type == type_);
    // A consumer takes at most two blocks of rows, and in ping-pong it has a whole tile.
    const int max_rows = (s.style == kPingPong ? 2 : 4) * kBlockRows;
    GM_RETURN_IF_ERROR(CheckPowerOfTwo("tile_m", s.tile_m, kBlockRows, max_rows));
    GM_RETURN_IF_ERROR(CheckPowerOfTwo("tile_k", s.tile_k, kSpanBytes / width_,
                                       std::min(kMaxDepthBytes / width_, kMaxBoxSide)));
    // The registers grow in proportion to tile_n.
    MatmulSchedule widest = s;
    widest.tile_n = kMaxColumns;
    const int max_n = std::min(
        kMaxColumns, kMaxColumns * kMaxSumRegisters / WgmmaGeometry(problem, widest).registers);
    if (s.tile_n % kColumnStep == 0 && s.tile_n <= max_n) return absl::OkStatus();
    return BadInput("tile_n must be a multiple of ", kColumnStep, " up to ", max_n);
  }

  absl::Status CheckSplit(const MatmulProblem& problem, const MatmulSchedule& s) const override {
    if (s.style != kTiles && s.split_k > 1) return BadInput("only the style 'tiles' takes split_k");
    if (s.style != kStreamK) return absl::OkStatus();
    const int blocks = hardware().multiprocessors;
    const int64_t tiles = CountTiles(problem, s);
    const int64_t steps = tiles * CeilDiv(problem.k, s.tile_k);
    if (s.cluster == 1 && tiles * kMaxBlocksPerTile >= blocks && steps >= blocks &&
        steps <= kMaxStreamedSteps) {
      return absl::OkStatus();
    }
    return BadInput("stream-k takes no cluster, at least ", CeilDiv(blocks, kMaxBlocksPerTile),
                    " tiles, and from ", blocks, " to ", kMaxStreamedSteps, " steps in all");
  }

  // A block has its multiprocessor to itself, so it may as well fill the shared memory.
  int UsualStages() const override { return kMaxStages; }

  int64_t SharedBytes(const MatmulProblem& problem, const MatmulSchedule& s) const override {
    return WgmmaGeometry(problem, s).shared_bytes;
  }

  double MultiplyCycles(const CycleModel& model) const {
    const auto& [hardware, costs, problem, s] = model;
    const double arithmetic =
        1.0 * s.tile_m * s.tile_n * s.tile_k / MatrixFmaPerCycle(hardware, type_);
    // Each instruction reads its own rows of A and all of B.
    const double operands = 1.0 * s.tile_m / kBlockRows * (kBlockRows + s.tile_n) * s.tile_k *
                            width_ / costs.operand_bytes_per_cycle;
    return std::max(arithmetic, operands) * (s.tile_m > kBlockRows ? 1 : costs.lone_block_factor);
  }

  double LoadCycles(const CycleModel& model) const {
    const auto& [hardware, costs, problem, s] = model;
    const WgmmaGeometry geometry(problem, s);
    // If B is contiguous along n, its lines also start where a tile does.
    const int b_alignment =
        std::gcd(problem.b_alignment, problem.b_k_major ? 0 : s.tile_n * width_);
    const double share = s.cluster > 1 ? costs.cluster_load_share : 1;
    const double tiles = CountTiles(problem, s) * s.split_k;
    const double a_share = problem.a_k_major ? std::min(1.0 * problem.m / s.tile_m, 1.0) : 1;
    const double bytes =
        geometry.a_bytes * a_share * UnalignedFactor(costs, problem.a_alignment) +
        geometry.b_bytes * std::max(UnalignedFactor(costs, b_alignment) * share, 1.0);
    const double busy_share =
        s.style == kStreamK ? 1 : std::min(tiles / hardware.multiprocessors, 1.0);
    return bytes /
           std::min(costs.load_bytes_per_cycle / busy_share, costs.lone_load_bytes_per_cycle);
  }

  double BusyCycles(const CycleModel& model) const override {
    const auto& [hardware, costs, problem, s] = model;
    // Another warp issues the loads, so they overlap the arithmetic.
    TileCycles tile = model.Tile(std::max(
        model.Overlapped(MultiplyCycles(model), LoadCycles(model)), model.LatencyPerStep()));
    if (s.cluster > 1) tile.loop *= costs.cluster_step_factor;
    tile.finish += (StoreFactor(model) - 1) * tile.store;
    const double tiles_each = 1.0 * tile.count / hardware.multiprocessors;
    if (s.style == kStreamK) {
      // The steps are shared out evenly, with no last wave that is partly empty.
      return costs.streamed_step_factor * tile.loop * tiles_each + tile.waves * tile.finish +
             std::ceil(1 / tiles_each) *
                 (costs.hand_over_cycles + costs.hand_over_stores * tile.store);
    }
    double cycles = tile.waves * (tile.loop + tile.finish);
    if (s.style == kPingPong) {
      // One consumer finishes its tile while the other multiplies.
      const auto [shorter, longer] = std::minmax(tile.loop, tile.finish);
      cycles = tile.waves * (longer + costs.turn_overlap_share * shorter) +
               costs.last_turn_share * shorter;
    }
    if (tile.waves > 1) cycles *= std::pow(tiles_each / tile.waves, costs.last_wave_exponent);
    return cycles + (s.cluster - 1) * costs.cluster_start_cycles;
  }

  const ElementType type_;
  const int width_;
};

}  // namespace

// The candidates are choices, and were not fitted. A step is a cache line deep, or half of one.
std::unique_ptr<ScheduleSpace> CreateMmaSyncSpace(const Hardware& hardware, ElementType type) {
  const int width = ByteWidth(type);
  return CreateTiledSpace(hardware, {.path = MatmulPath::kMmaSync,
                                     .transposes = Transposes(type),
                                     .sides = {16, 32, 64, 128, 256},
                                     .depths = {128 / width, 64 / width},
                                     .min_depth = kInstructionDepthBytes / width,
                                     .max_depth = kMaxDepthBytes / width,
                                     .fma_per_cycle = MatrixFmaPerCycle(hardware, type),
                                     // The first gives a block 256 threads.
                                     .attention_queries = {128, 64, 32, 16}});
}

std::unique_ptr<GpuSpace> CreateWgmmaSpace(const Hardware& hardware, ElementType type,
                                           const Costs& costs) {
  return std::make_unique<WgmmaSpace>(hardware, type, costs);
}

}  // namespace gridmark::codegen
