#include "codegen/plan/reshape_product.h"

#include <numeric>

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

// Up to about this many rows, a product takes no longer than reading its weights.
constexpr int64_t kFreeRows = 128;
// A tile cannot span two items of a batch, so shorter ones would leave much of it empty.
constexpr int64_t kMinRowsOfItem = 64;

Access& FactorOf(Nest& nest, const Access* factor) {
  std::vector<Operand>& operands = nest.steps[0].operands;
  return *llvm::find_if(operands, [&](const Operand& operand) {
            return operand.access && &*operand.access == factor;
          })->access;
}

}  // namespace

std::optional<int64_t> CountChannels(const Nest& conv) {
  const Matmul matched = *MatchMatmul(conv);
  const SmallVector<int> loops = ChannelLoops(conv, matched);
  if (loops.size() > 1) return std::nullopt;
  const Linear& at = matched.a->at;
  if (!loops.empty() || matched.k.empty() || at.strides[matched.k.back()] != 1)
    return conv.Extent(loops);
  // Without padding, the pixels along a window are one loop with their channels.
  int64_t channels = conv.loops[matched.k.back()].extent;
  for (const int loop : matched.m) channels = std::gcd(channels, at.strides[loop]);
  return channels;
}

// The image is [outer, channels, inner], and its copy is [outer, inner, padded channels].
bool PadChannels(Nest& conv, ElementType type, PlanBuilder& plan) {
  const Matmul matched = *MatchMatmul(conv);
  const SmallVector<int> loops = ChannelLoops(conv, matched);
  if (loops.size() != 1) return false;
  Access& image = FactorOf(conv, matched.a);
  const int64_t channels = conv.Extent(loops);
  const int64_t padded = RoundUp(channels, kChunkBytes / ByteWidth(type));
  const int64_t inner = image.at.strides[loops[0]];
  const int64_t span = channels * inner;
  const int64_t elements = plan.buffers()[image.buffer].ElementCount();
  // The bounds of an image that is one pixel wide may count channels, not pixels.
  const auto counts_channels = [&](const Bound& bound) {
    return bound.position.strides[loops[0]] != 0;
  };
  if (inner <= 0 || elements % span != 0 || llvm::any_of(image.bounds, counts_channels))
    return false;

  Linear moved = image.at;
  Linear within{image.at.offset % span, SmallVector<int64_t>(conv.loops.size())};
  for (auto [loop, stride] : llvm::enumerate(image.at.strides)) {
    if (std::cmp_not_equal(loop, loops[0])) within.strides[loop] = stride % span;
    moved.strides[loop] = (stride / span * inner + within.strides[loop]) * padded;
  }
  moved.offset = (image.at.offset / span * inner + within.offset) * padded;
  moved.strides[loops[0]] = 1;
  // No other loop may run into the next channel, but for padding as wide as that before it.
  if (within.offset <= -inner ||
      conv.Highest(within) >= inner - std::min<int64_t>(within.offset, 0))
    return false;

  const MatrixView copy = plan.AddScratch("padded", type, elements / span, inner, padded);
  plan.Pack(
      {{0, Axis::Even(elements / span, span), Axis::Even(inner, 1), Axis::Even(channels, inner)},
       image.buffer,
       {},
       nullptr},
      copy);
  image.buffer = copy.buffer;
  image.at = moved;
  conv.loops[loops[0]].extent = padded;
  if (padded > channels) FactorOf(conv, matched.b).bounds.push_back({conv.Dense(loops), channels});
  return true;
}

// The group loop is split. Its inner part stays with the filters, and the image gets a new loop of
// the sum in its place. The filter is zero unless the two are equal.
void MergeGroups(Nest& conv, int64_t most_channels, int64_t most_filters) {
  const Matmul matched = *MatchMatmul(conv);
  const std::optional<int64_t> channels = CountChannels(conv);
  if (matched.batch.size() != 1 || !channels || !matched.b->bounds.empty()) return;
  const int group = matched.batch[0];
  const auto is_bounded = [&](const Bound& bound) { return bound.position.strides[group] != 0; };
  if (matched.a->at.strides[group] != *channels || llvm::any_of(matched.a->bounds, is_bounded))
    return;
  int64_t count = std::min(most_channels / *channels, most_filters / conv.Extent(matched.n));
  while (count > 1 && conv.loops[group].extent % count != 0) --count;
  if (count <= 1) return;

  Access& image = FactorOf(conv, matched.a);
  Access& filter = FactorOf(conv, matched.b);
  conv.Split(group, count);
  const int summed = conv.AddLoop({count, /*reduced=*/true});
  std::swap(image.at.strides[group + 1], image.at.strides[summed]);
  Linear gap = conv.Dense({group + 1});
  gap.strides[summed] = -1;
  filter.bounds.push_back({gap, 1});
  conv.Coalesce();
}

std::optional<MatmulDispatch> MultiplyByEveryEntry(Nest product) {
  Matmul matmul = *MatchMatmul(product);
  if (matmul.a->lookup) {
    std::swap(matmul.a, matmul.b);
    std::swap(matmul.m, matmul.n);
  }
  if (matmul.a->lookup || !matmul.b->lookup || product.Stores().size() != 1) return std::nullopt;
  // The loops that move the lookup, and those that move only `a`, count the rows.
  const Lookup looked_up = *matmul.b->lookup;
  const auto is_row = [&](int loop) {
    return !product.loops[loop].reduced && matmul.b->at.strides[loop] == 0;
  };
  const SmallVector<int> rows = product.LoopsBy(product.Stores()[0]->at, is_row);
  const auto moves_lookup = [&](int loop) { return looked_up.at.strides[loop] != 0; };
  llvm::erase_if(matmul.n, is_row);
  const int64_t own_reads =
      product.Extent(looked_up.at) * CeilDiv(product.Extent(matmul.m), kFreeRows);
  if (!llvm::all_of(matmul.batch, is_row) || llvm::any_of(matmul.n, moves_lookup) ||
      llvm::any_of(matmul.k, moves_lookup) || looked_up.count < 2 ||
      own_reads <= looked_up.count * CeilDiv(product.Extent(rows), kFreeRows)) {
    return std::nullopt;
  }
  Access& weights = FactorOf(product, matmul.b);
  const int entry = product.AddLoop({looked_up.count, /*reduced=*/false});
  weights.at.strides[entry] = looked_up.stride;
  const std::optional<Lookup> chosen = std::exchange(weights.lookup, std::nullopt);
  matmul.batch = {entry};
  matmul.m = rows;
  MatmulDispatch dispatch = DescribeProduct(product, matmul);
  dispatch.epilogue.chosen_item = chosen;
  return dispatch;
}

std::optional<MatmulDispatch> BatchUnevenRows(const Nest& product,
                                              function_ref<bool(const MatrixView&)> is_readable) {
  for (const bool is_a : {false, true}) {
    Matmul matmul = *MatchMatmul(product);
    SmallVector<int>& rows = is_a ? matmul.m : matmul.n;
    const auto view = [&] {
      return MakeMatrixView(product, {matmul.batch, rows, matmul.k}, is_a ? *matmul.a : *matmul.b);
    };
    if (view().rows.IsEven()) continue;
    while (!view().rows.IsEven()) {
      matmul.batch.push_back(rows.front());
      rows.erase(rows.begin());
    }
    if (product.Extent(rows) >= kMinRowsOfItem && is_readable(view()))
      return DescribeProduct(product, matmul);
  }
  return std::nullopt;
}

MatmulDispatch DescribeProduct(const Nest& nest, const Matmul& matmul) {
  return {.a = MakeMatrixView(nest, {matmul.batch, matmul.m, matmul.k}, *matmul.a),
          .b = MakeMatrixView(nest, {matmul.batch, matmul.n, matmul.k}, *matmul.b),
          .epilogue = {nest, 0, {matmul.batch, matmul.m, matmul.n}},
          .problem = {.batch = nest.Extent(matmul.batch),
                      .m = nest.Extent(matmul.m),
                      .n = nest.Extent(matmul.n),
                      .k = nest.Extent(matmul.k),
                      .type = matmul.type,
                      .is_convolution = HasWindows(nest, *matmul.a)},
          .schedule = MatmulSchedule()};
}

}  // namespace gridmark::codegen
