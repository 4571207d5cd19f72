// The tiled kernels bring each window through shared memory, in rows of 64 channels. With few
// channels most of a row is padding, and with few filters each element is used only a few times.
// The thin kernel loads windows straight into registers, and finds their overlap in the L1 cache.
#include "codegen/plan/schedule_thin.h"

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/plan/reshape_product.h"

namespace gridmark::codegen {
namespace {

// These are choices, which were measured on an H100.
constexpr int64_t kThinChannels = 32;
constexpr int64_t kMaxThinChannels = 96;
constexpr int64_t kTileChannels = 64;
constexpr int64_t kThinFilters = 32;
constexpr int64_t kMaxThinColumns = 64;
// An image of fewer channels would be mostly padding.
constexpr int64_t kFewestThinChannels = 3;
// The kernel never splits its sum, so a long one needs warps enough to fill the device.
constexpr int64_t kShortThinSum = 640;
constexpr int64_t kThinWarps = 4;  // For each multiprocessor.
constexpr int64_t kThinWarpsForManyChannels = 8;

bool IsThin(const Hardware& hardware, const MatmulProblem& p, int64_t channels) {
  const int64_t warps =
      p.batch * CeilDiv(p.m, ThinDispatch::kWarpRows) * CeilDiv(p.n, kMaxThinColumns);
  const int64_t warps_each = warps / hardware.multiprocessors;
  if (channels > kMaxThinChannels) return false;
  if (channels < kThinChannels) return warps_each >= kThinWarps || p.k <= kShortThinSum;
  const bool pads_a_quarter = 4 * channels <= 3 * RoundUp(channels, kTileChannels);
  return warps_each >= kThinWarpsForManyChannels &&
         (p.n <= kThinFilters || (p.n <= kMaxThinColumns && pads_a_quarter));
}

}  // namespace

bool AddThinConvolution(const Hardware& hardware, Nest conv, ElementType type, PlanBuilder& plan) {
  if (!hardware.HasMmaSync(type) || !HasWindows(conv, *MatchMatmul(conv)->a)) return false;
  const auto describe = [&] { return DescribeProduct(conv, *MatchMatmul(conv)); };
  const std::optional<int64_t> channels = CountChannels(conv);
  if (!channels || !IsThin(hardware, describe().problem, *channels)) return false;
  const auto is_readable = [&] {
    const MatrixView image = describe().a;
    return plan.buffers()[image.buffer].type == type &&
           image.HasRowsOfVectors(kChunkBytes / ByteWidth(type));
  };
  const Nest unmerged = conv;
  MergeGroups(conv, kThinChannels, kMaxThinColumns);
  if (!is_readable()) conv = unmerged;
  const Value padding = MatchMatmul(conv)->a->padding;
  if (!is_readable() && (*channels < kFewestThinChannels || (padding && !IsZero(padding)) ||
                         !PadChannels(conv, type, plan))) {
    return false;
  }

  const MatmulDispatch matmul = describe();
  const MatmulProblem& p = matmul.problem;
  const int64_t steps = CeilDiv(p.k, ThinDispatch::kStepDepth);
  MatrixView filters =
      plan.AddScratch("packed", type, p.batch, p.n, steps * ThinDispatch::kStepDepth);
  filters.rows = Axis::Even(p.n, ThinDispatch::kStepDepth);
  filters.cols = Axis::Even(steps, p.n * ThinDispatch::kStepDepth);
  filters.cols.Append(ThinDispatch::kStepDepth, 1);
  plan.Pack(matmul.b, filters);
  const int64_t tiles = CeilDiv(p.n, kMaxThinColumns);
  plan.Add(ThinDispatch{matmul.a, filters, matmul.epilogue,
                        static_cast<int>(RoundUp(CeilDiv(p.n, tiles), ThinDispatch::kColumnStep))});
  return true;
}

}  // namespace gridmark::codegen
