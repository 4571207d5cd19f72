// A worked example: 7 x 7 taps on 56 x 56 pixels of 96 channels, which are last. A thread has 4
// channels of 8 pixels in a row. For each row of taps it loads 14 pixels and 7 taps, and does 224
// multiply-adds with them. With one pixel for each thread, that would take 112 loads.
#include "codegen/plan/schedule_depthwise.h"

#include <numeric>

#include "codegen/graph/match_matmul.h"
#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "llvm/ADT/SetOperations.h"

namespace gridmark::codegen {
namespace {

// These are rules of thumb, and none was fitted.
constexpr int kMaxThreadSums = 32;
constexpr int kMaxSlide = 8;
constexpr int kMaxUnrolledTaps = 16;
// A filter this wide has work enough for each load, and gains more from a long slide.
constexpr int kWideFilter = 5;
constexpr int kWideFilterLanes = 4;
constexpr int kDepthwiseBusyThreads = 256;  // For each multiprocessor.

// The outputs that give the fewest loads, as long as they leave threads enough.
int ChooseSlide(const Hardware& hardware, const DepthwiseDispatch& d) {
  const Nest& nest = d.epilogue.nest;
  const int64_t extent = nest.loops[d.slide_loop].extent;
  const int64_t lines = nest.Iterations() / nest.ReductionLength() / extent / d.lanes;
  const auto loads = [&](int outputs) {
    return CeilDiv(extent, outputs) * (outputs + 2 * nest.loops[d.tap_loop].extent - 1);
  };
  int best = 1;
  for (int outputs = 2; outputs <= std::min<int64_t>({kMaxThreadSums / d.lanes, kMaxSlide, extent});
       ++outputs) {
    if (lines * CeilDiv(extent, outputs) < hardware.multiprocessors * kDepthwiseBusyThreads) break;
    if (loads(outputs) < loads(best)) best = outputs;
  }
  return best;
}

}  // namespace

std::optional<DepthwiseDispatch> ScheduleDepthwise(const Hardware& hardware, Nest nest,
                                                   PlanBuilder& plan) {
  const std::optional<Depthwise> conv = MatchDepthwise(nest);
  if (!conv) return std::nullopt;
  const Type type = nest.steps[0].Yielded(0).getType();
  const auto is_epilogue = [&](const Step& step) {
    return !step.reduces && nest.IsPerRow(step.results[0]);
  };
  // The last outputs of a line may be computed twice, so nothing may be updated in place.
  if (!isa<mlir::FloatType>(type) || type.isF64() ||
      !llvm::all_of(llvm::drop_begin(nest.steps), is_epilogue) ||
      llvm::set_intersects(nest.Reads(), nest.Writes())) {
    return std::nullopt;
  }
  const Linear image = conv->image->at;
  const SmallVector<int> taps = nest.LoopsBy(image, [&](int i) { return nest.loops[i].reduced; });
  DepthwiseDispatch d{.image = conv->image_operand,
                      .filter = conv->filter_operand,
                      .order = nest.LoopsBy(image, [&](int i) { return !nest.loops[i].reduced; })};
  if (d.order.size() < 2) return std::nullopt;
  // Neighbouring threads take the innermost loop, so a thread slides along the next.
  d.slide_loop = d.order[d.order.size() - 2];
  const auto distance = [&](int tap) {
    return std::abs(std::log2((image.strides[tap] + 0.5) / (image.strides[d.slide_loop] + 0.5)));
  };
  d.tap_loop = *std::ranges::min_element(taps, {}, distance);
  if (llvm::is_contained(conv->channels, d.slide_loop) ||
      nest.loops[d.tap_loop].extent > kMaxUnrolledTaps) {
    return std::nullopt;
  }

  const int inner = d.order.back();
  if (llvm::is_contained(conv->channels, inner) && image.strides[inner] == 1) {
    const int chunk = kChunkBytes / ByteWidth(plan.buffers()[conv->image->buffer].type);
    const bool is_wide = nest.loops[d.tap_loop].extent >= kWideFilter;
    d.lanes = std::gcd(nest.loops[inner].extent, is_wide ? kWideFilterLanes : chunk);
    Access& filter = *nest.steps[0].operands[d.filter].access;
    if (filter.at.strides[inner] != 1 && filter.bounds.empty())
      plan.Rearrange(nest, {{}, taps, conv->channels}, filter);
  }
  d.epilogue = {.nest = std::move(nest), .step = 0, .loops = {}};
  d.outputs = ChooseSlide(hardware, d);
  return d;
}

}  // namespace gridmark::codegen
