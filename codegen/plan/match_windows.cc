#include "codegen/plan/match_windows.h"

#include <numeric>

namespace gridmark::codegen {
namespace {

// The side along which `output` counts windows and `tap` moves within one. Either may be -1. Takes
// the bound that is its own out of `bounds`.
//
// Along one side, the image is read at pitch * (start + stride * output + dilation * tap), but only
// the products are known. A bound counts in pixels, so it gives the pitch, the start and the size.
// Without one, the greatest common divisor of the two loops' strides serves as the pitch. For 56
// pixels of 64 channels, 3 taps and a padding of 1, the position is 64*output + 64*tap - 64 where
// 0 <= output + tap - 1 < 56. So the pitch is 64, the start is -1 and the size is 56.
std::optional<ImageWindows::Side> MatchSide(const Nest& nest, const Linear& at, int output, int tap,
                                            const WindowRules& rules, std::vector<Bound>& bounds) {
  const auto along = [](const Linear& position, int loop) {
    return loop < 0 ? 0 : position.strides[loop];
  };
  ImageWindows::Side side{.pitch = std::gcd(along(at, output), along(at, tap)),
                          .outputs = output < 0 ? 1 : nest.loops[output].extent,
                          .taps = tap < 0 ? 1 : nest.loops[tap].extent};
  const auto bound = llvm::find_if(bounds, [&](const Bound& b) {
    return along(b.position, output) != 0 && nest.Extent(b.position) == side.outputs * side.taps &&
           (tap < 0 || along(b.position, tap) != 0);
  });
  if (bound != bounds.end()) side.pitch = along(at, output) / along(bound->position, output);
  if (side.pitch <= 0) return output < 0 && tap < 0 ? std::optional(side) : std::nullopt;
  side.stride = std::max<int64_t>(along(at, output) / side.pitch, 1);
  side.dilation = std::max<int64_t>(along(at, tap) / side.pitch, 1);
  const int64_t travel = (side.outputs - 1) * side.stride;
  const int64_t reach = (side.taps - 1) * side.dilation;
  side.size = travel + reach + 1;
  if (bound != bounds.end()) {
    if (along(bound->position, output) * side.pitch != along(at, output) ||
        along(bound->position, tap) * side.pitch != along(at, tap)) {
      return std::nullopt;
    }
    side.start = bound->position.offset;
    side.size = bound->limit;
    bounds.erase(bound);
  }
  // TMA slides a window's first tap through a box, whose corners it takes as offsets from the first
  // and the last pixel. In the example, both are -1.
  const int64_t upper_corner = side.start + travel - (side.size - 1);
  if (side.stride > rules.max_stride ||
      std::max({std::abs(side.start), std::abs(upper_corner), reach}) > rules.max_corner) {
    return std::nullopt;
  }
  return side;
}

}  // namespace

std::optional<ImageWindows> MatchWindows(const Nest& nest, const Matmul& matmul, int width,
                                         WindowRules rules) {
  const Access& image = *matmul.a;
  const MatrixView view = MakeMatrixView(nest, {matmul.batch, matmul.m, matmul.k}, image);
  const bool has_groups = view.batch.size() > 1;
  const auto tells_groups_apart = [](const MatrixBound& bound) {
    return llvm::any_of(bound.position.batch.parts, std::mem_fn(&Axis::Part::stride));
  };
  if (has_groups && (!view.batch.IsEven() || view.batch.stride() <= 0 ||
                     llvm::any_of(view.bounds, tells_groups_apart))) {
    return std::nullopt;
  }
  if (has_groups) rules.max_corner = rules.max_corner_in_groups;
  if (matmul.m.size() > 3 || matmul.k.empty() || matmul.k.size() > 3 ||
      !view.HasRowsOfVectors(width) || image.at.strides[matmul.k.back()] != 1) {
    return std::nullopt;
  }
  // From the end: width, height, images. Missing loops are -1.
  SmallVector<int> outputs(3 - matmul.m.size(), -1);
  outputs.append(matmul.m);
  SmallVector<int> taps(matmul.k.begin(), matmul.k.end() - 1);
  // A lone window may lie along either side.
  for (const bool along_height : {false, true}) {
    SmallVector<int> placed = taps;
    if (along_height) placed.push_back(-1);
    if (placed.size() > 2) break;
    placed.insert(placed.begin(), 2 - placed.size(), -1);
    std::vector<Bound> bounds = image.bounds;
    const auto height = MatchSide(nest, image.at, outputs[1], placed[0], rules, bounds);
    const auto across = MatchSide(nest, image.at, outputs[2], placed[1], rules, bounds);
    if (!height || !across || !bounds.empty()) continue;
    ImageWindows windows{
        .offset = image.at.offset - height->start * height->pitch - across->start * across->pitch,
        .channels = nest.loops[matmul.k.back()].extent,
        .width = *across,
        .height = *height,
        .groups = {.size = view.batch.size(), .pitch = view.batch.stride()},
        .unit = rules.unit};
    if (outputs[0] >= 0) {
      windows.images.size = nest.loops[outputs[0]].extent;
      windows.images.pitch = image.at.strides[outputs[0]];
      if (windows.images.pitch == 0) continue;
    }
    if (across->pitch % width == 0 && height->pitch % width == 0) return windows;
  }
  return std::nullopt;
}

}  // namespace gridmark::codegen
