#include "codegen/graph/match_matmul.h"

#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

// The input that `factor` is, perhaps after a signed widening. Otherwise -1.
int MatchFactor(const Step& step, Value factor) {
  if (llvm::isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(factor.getDefiningOp())) {
    factor = factor.getDefiningOp()->getOperand(0);
  }
  const Operand* operand = step.OperandOf(factor);
  return operand != nullptr && operand->access ? operand - step.operands.data() : -1;
}

// The operands' type, if sums in f32 or i32 are at least as exact as the step asks.
std::optional<ElementType> MatmulType(const Step& step, const std::array<int, 2>& factors) {
  const Type operand = step.body->getArgument(factors[0]).getType();
  const std::optional<ElementType> type = ToElementType(operand);
  const std::optional<ElementType> result = ToElementType(step.Yielded(0).getType());
  if (!type || !result || operand != step.body->getArgument(factors[1]).getType() ||
      ByteWidth(*result) > 4 || !(IsFloat(*type) || operand.isInteger(8))) {
    return std::nullopt;
  }
  return type;
}

}  // namespace

std::optional<Reduction> MatchReduction(const Step& step, int result) {
  const Value old = step.body->getArgument(step.InitialOf(result));
  Operation* combiner = step.Yielded(result).getDefiningOp();
  // Nothing else may see the old value or the new one, or it would depend on the order of the
  // terms.
  if (!llvm::isa_and_nonnull<arith::AddFOp, arith::AddIOp, arith::MulFOp, arith::MulIOp,
                             arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
                             arith::MinNumFOp, arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp,
                             arith::MinUIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
          combiner) ||
      !combiner->hasOneUse() || !old.hasOneUse() || *old.user_begin() != combiner) {
    return std::nullopt;
  }
  return Reduction{combiner, combiner->getOperand(combiner->getOperand(0) == old ? 1 : 0)};
}

std::optional<std::array<int, 2>> MatchProduct(const Step& step) {
  if (step.results.size() != 1) return std::nullopt;
  const std::optional<Reduction> sum = MatchReduction(step);
  Operation* product = sum && sum->IsSum() ? sum->term.getDefiningOp() : nullptr;
  if (llvm::isa_and_nonnull<arith::ExtFOp>(product)) {
    product = product->getOperand(0).getDefiningOp();
  }
  if (!llvm::isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product)) return std::nullopt;
  const int x = MatchFactor(step, product->getOperand(0));
  const int y = MatchFactor(step, product->getOperand(1));
  if (x < 0 || y < 0 || x == y) return std::nullopt;
  return std::array{std::min(x, y), std::max(x, y)};
}

// Two loops visit the same elements if one's step ends within the other's sweep. In `x[p + r]` with
// p < 30 and r < 3, a step of r is also a step of p. In `a[64*m + k]` with k < 64, a step of m
// passes all of k.
bool IsWindowLoop(const Nest& nest, const Access& access, int loop) {
  const SmallVector<int64_t>& strides = access.at.strides;
  const auto starts_within = [&](int x, int y) {
    return strides[y] <= strides[x] && strides[x] < strides[y] * nest.loops[y].extent;
  };
  return nest.loops[loop].reduced && llvm::any_of(llvm::seq<int>(strides.size()), [&](int other) {
           return other != loop && (starts_within(loop, other) || starts_within(other, loop));
         });
}

bool HasWindows(const Nest& nest, const Access& access) {
  return llvm::any_of(llvm::seq<int>(nest.loops.size()),
                      [&](int loop) { return IsWindowLoop(nest, access, loop); });
}

SmallVector<int> ChannelLoops(const Nest& nest, const Matmul& conv) {
  SmallVector<int> loops = conv.k;
  llvm::erase_if(loops, [&](int loop) { return IsWindowLoop(nest, *conv.a, loop); });
  return loops;
}

std::optional<Depthwise> MatchDepthwise(const Nest& nest) {
  const auto factors = nest.steps.empty() ? std::nullopt : MatchProduct(nest.steps[0]);
  if (!factors || MatchMatmul(nest)) return std::nullopt;
  for (const int i : {0, 1}) {
    const Access& image = *nest.steps[0].operands[(*factors)[i]].access;
    const Access& filter = *nest.steps[0].operands[(*factors)[1 - i]].access;
    if (!HasWindows(nest, image) || HasWindows(nest, filter)) continue;
    return Depthwise{(*factors)[i], (*factors)[1 - i], &image,
                     nest.LoopsBy(image.at, [&](int loop) {
                       return !nest.loops[loop].reduced && filter.DependsOn(loop);
                     })};
  }
  return std::nullopt;
}

std::optional<Matmul> MatchMatmul(const Nest& nest) {
  if (nest.steps.empty() || !nest.steps[0].has_rows_and_columns) return std::nullopt;
  const Step& step = nest.steps[0];
  const std::optional<std::array<int, 2>> factors = MatchProduct(step);
  const std::optional<ElementType> type = factors ? MatmulType(step, *factors) : std::nullopt;
  if (!type) return std::nullopt;
  const Access* a = &*step.operands[(*factors)[0]].access;
  const Access* b = &*step.operands[(*factors)[1]].access;
  if (step.results[0].buffer == a->buffer || step.results[0].buffer == b->buffer) {
    return std::nullopt;
  }

  // A parallel loop that moves only `a` is part of m, one that moves only `b` is part of n, and any
  // other is part of the batch. Their order is that of the last result, which is what gets stored.
  const Linear& output = nest.steps.back().results[0].at;
  const auto loops_in = [&](const Access* one, const Access* other) {
    return nest.LoopsBy(output, [&](int i) {
      return !nest.loops[i].reduced && one->DependsOn(i) && !other->DependsOn(i);
    });
  };
  SmallVector<int> m = loops_in(a, b);
  SmallVector<int> n = loops_in(b, a);
  // A filter that the planner has widened with zeros only seems to overlap itself.
  const auto is_image = [&](const Access* factor) {
    return HasWindows(nest, *factor) && (factor->bounds.empty() || factor->padding);
  };
  const bool a_is_image = is_image(a);
  const bool b_is_image = is_image(b);
  // That leaves out depthwise convolutions, which have nothing for matrix units to reuse.
  if ((a_is_image || b_is_image) && (m.empty() || n.empty())) return std::nullopt;
  // The image must be `a`, the only operand whose windows TMA is asked to gather. Otherwise n is to
  // be the result's contiguous axis, and C = A B is computed as its transpose if that takes it.
  const bool rows_are_contiguous = !m.empty() && !n.empty() && output.strides[m.back()] == 1;
  if (a_is_image != b_is_image ? b_is_image : rows_are_contiguous) {
    std::swap(a, b);
    std::swap(m, n);
  }
  const auto is_batch = [&](int i) {
    return !nest.loops[i].reduced && a->DependsOn(i) == b->DependsOn(i);
  };
  return Matmul{a,    b, nest.LoopsBy(output, is_batch),
                m,    n, nest.LoopsBy(a->at, [&](int i) { return nest.loops[i].reduced; }),
                *type};
}

}  // namespace gridmark::codegen
