// There is no cost model. Large tiles pack each operand less often, and small ones keep more cores
// busy, so the first choice is the largest tile that leaves enough blocks. The sizes are choices,
// and were not fitted.
//
// A worked example: 1000 x 1000 x 1000 with AVX2. Sides of 256 give 16 blocks, which is enough.
// Four even shares of 1000 are 250, or 252 x 256 in whole register tiles, so the schedule is
// 252x256x250.
#include "codegen/cpu/cpu_schedules.h"

#include <algorithm>
#include <cassert>

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

constexpr int kUsualSide = 256;  // The sums of a tile then take 256 KiB.
constexpr int kSmallestUsualSide = 64;
constexpr int kUsualDepth = 256;
// A binary does not depend on the host's count of cores, so this stands for it.
constexpr int kWantedBlocks = 16;
// This keeps a thread's scratch memory, which holds the sums and both tiles, near 48 MiB.
constexpr int kMaxSide = 2048;

// The user's size, or else that of even shares of at most `limit`, in whole steps.
int TileSide(int chosen, int64_t extent, int limit, int step) {
  return RoundUp(chosen > 0 ? chosen : CeilDiv(extent, CeilDiv(extent, limit)), step);
}

class CpuSpace : public ScheduleSpace {
 public:
  explicit CpuSpace(const Hardware& hardware) : registers_(hardware) {}

  // The kernel packs each tile itself.
  std::optional<OperandRules> Operands() const override { return std::nullopt; }

  absl::StatusOr<std::vector<MatmulSchedule>> RankMatmul(const MatmulProblem& problem,
                                                         const CompileOptions& options,
                                                         ScheduleLog& log) const override {
    if (std::max({options.tile_m, options.tile_n, options.tile_k}) > kMaxSide)
      return BadInput("on the CPU, a tile's sides must be at most ", kMaxSide);
    int usual = kUsualSide;
    while (usual > kSmallestUsualSide &&
           problem.batch * CeilDiv(problem.m, usual) * CeilDiv(problem.n, usual) < kWantedBlocks)
      usual /= 2;

    std::vector<MatmulSchedule> ranked;
    if (MayTakeRows(problem, options)) ranked.emplace_back(MatmulPath::kCpu, MatmulStyle::kRows);
    // The neighbours of the usual sizes are for a search to try.
    for (const int side : {usual, 2 * usual, usual / 2}) {
      for (const int depth : {kUsualDepth, 2 * kUsualDepth, kUsualDepth / 2}) {
        MatmulSchedule s(MatmulPath::kCpu);
        s.tile_m = TileSide(options.tile_m, problem.m, side, registers_.rows);
        s.tile_n = TileSide(options.tile_n, problem.n, side, registers_.cols());
        s.tile_k = TileSide(options.tile_k, problem.k, depth, 1);
        s.split_k = ClampSplit(problem, s, options.split_k);
        if (std::ranges::count(ranked, s) == 0) ranked.push_back(s);
      }
    }
    for (const MatmulSchedule& s : ranked) log.Keep(s);
    return ranked;
  }

 private:
  const RegisterTile registers_;
};

}  // namespace

RegisterTile::RegisterTile(const Hardware& hardware)
    : rows(hardware.vector_registers * 3 / 4 / vectors), lanes(hardware.vector_bytes / kSumBytes) {
  assert(rows > 0 && lanes > 0);
}

std::unique_ptr<ScheduleSpace> CreateCpuSpace(const Hardware& hardware) {
  return std::make_unique<CpuSpace>(hardware);
}

}  // namespace gridmark::codegen
