// Attention is found by what its values are, since frameworks spell it with different ops. The
// three nests are joined into one, in which the second product's first factor p must be a softmax
// of some x. With m = max(x) and s = sum(exp(x - m)), that is one of
//
//   exp(x - m) / s    exp(x - m) * (1 / s)    exp(x - (m + log(s)))    exp((x - m) - log(s))
//
// PyTorch also replaces each NaN in it by 0, so that a row that sees nothing gives zeros.
//
// The kernel computes an online softmax in place of those steps, so the match must be exact. x may
// be any elementwise function of the first product, which the kernel evaluates as it is written. A
// constant scale and a causal mask are picked out of it only because they have faster forms.
//
// Each loop's part follows from whether it moves p and the result:
//
//                   moves the result       does not
//   moves p         batch and queries      keys
//   does not        the width of a value   the depth of a query or key
#include "codegen/plan/match_attention.h"

#include "codegen/graph/term.h"
#include "codegen/plan/merge_nests.h"

namespace gridmark::codegen {
namespace {

constexpr double kTrue = -1;  // An i1 is signed, like any integer.

// The maximum in `x - max(x)`.
Term MaximumInShift(const Term& shifted) {
  const Term maximum = shifted.In<arith::SubFOp>(1);
  return shifted.In<arith::SubFOp>(0) == maximum.Maximized() ? maximum : Term();
}

// The maximum in `sum(exp(x - max(x)))`.
Term MaximumInSum(const Term& sum) { return MaximumInShift(sum.Summed().In<math::ExpOp>(0)); }

// The maximum of the scores, if `p` is their softmax.
Term MatchSoftmax(const Term& p) {
  const auto of_quotient = [](const Term& power, const Term& sum) {
    const Term maximum = MaximumInShift(power.In<math::ExpOp>(0));
    return maximum == MaximumInSum(sum) ? maximum : Term();
  };
  if (p.Is<arith::DivFOp>()) return of_quotient(p.In<arith::DivFOp>(0), p.In<arith::DivFOp>(1));
  for (const int i : {0, 1}) {
    const Term reciprocal = p.In<arith::MulFOp>(i);
    if (reciprocal.In<arith::DivFOp>(0).Constant() == 1) {
      return of_quotient(p.In<arith::MulFOp>(1 - i), reciprocal.In<arith::DivFOp>(1));
    }
  }
  // exp(x - (max + log(sum))), or exp((x - max) - log(sum)).
  const Term left = p.In<math::ExpOp>(0).In<arith::SubFOp>(0);
  const Term right = p.In<math::ExpOp>(0).In<arith::SubFOp>(1);
  for (const int i : {0, 1}) {
    const Term maximum = MaximumInSum(right.In<arith::AddFOp>(i).In<math::LogOp>(0));
    if (maximum == right.In<arith::AddFOp>(1 - i) && maximum.Maximized() == left) return maximum;
  }
  const Term maximum = MaximumInSum(right.In<math::LogOp>(0));
  return maximum == MaximumInShift(left) ? maximum : Term();
}

// `p` in `isnan(p) ? 0 : p`.
Term WithoutNanGuard(const Term& guarded) {
  using enum arith::CmpFPredicate;
  const Term condition = guarded.In<arith::SelectOp>(0);
  const Term negated = condition.Beside<arith::XOrIOp>(kTrue);
  const Term comparison = negated ? negated : condition;
  if (!comparison.Is<arith::CmpFOp>()) return {};
  arith::CmpFPredicate predicate = cast<arith::CmpFOp>(comparison.op()).getPredicate();
  const bool tells_nan = predicate == UNE || predicate == UNO;
  if (!tells_nan && predicate != OEQ && predicate != ORD) return {};
  const int of_nan = tells_nan == !negated ? 1 : 2;
  const Term p = guarded.In<arith::SelectOp>(3 - of_nan);
  return guarded.In<arith::SelectOp>(of_nan).Constant() == 0 &&
                 p == comparison.In<arith::CmpFOp>(0) && p == comparison.In<arith::CmpFOp>(1)
             ? p
             : Term();
}

// For `select(a comparison of key and query, score, masked)`: how far ahead a query sees. `score`
// is then what a visible one is. The kernel skips masked tiles, so a mild mask such as -10000 does
// not count, and is computed as it is written.
std::optional<int64_t> PeelChoice(Term& score, const LoopGroups& loops) {
  Term condition = score.In<arith::SelectOp>(0);
  while (const Term rest = condition.Beside<arith::AndIOp>(kTrue)) condition = rest;
  std::optional<Linear> gap = condition.In<arith::CmpIOp>(0).Position();
  const std::optional<Linear> other = condition.In<arith::CmpIOp>(1).Position();
  if (!gap || !other || loops.rows.size() != 1 || loops.cols.size() != 1) return std::nullopt;
  const bool masks_if_true = score.In<arith::SelectOp>(1).Constant().value_or(0) <= kMaskedScore;
  if (score.In<arith::SelectOp>(masks_if_true ? 1 : 2).Constant().value_or(0) > kMaskedScore)
    return std::nullopt;
  arith::CmpIPredicate predicate = cast<arith::CmpIOp>(condition.op()).getPredicate();
  if (masks_if_true) predicate = arith::invertPredicate(predicate);

  // Brings it to the form: visible if gap <= 0. Past its letter for the sign, the predicate is
  // "le", "lt", "ge" or "gt"; "eq" and "ne" have no such letter and drop out. `a >= b` is `b - a <=
  // 0`, and among integers `a < b` is `a - b + 1 <= 0`. It is causal if the gap is key - query -
  // ahead.
  const llvm::StringRef relation = arith::stringifyCmpIPredicate(predicate).drop_front();
  if (relation.size() != 2) return std::nullopt;
  gap->Add(*other, -1);
  if (relation.front() == 'g') gap->Add(Linear(*gap), -2);
  if (relation.back() == 't') ++gap->offset;
  Linear expected{gap->offset, SmallVector<int64_t>(gap->strides.size())};
  expected.strides[loops.cols[0]] = 1;
  expected.strides[loops.rows[0]] = -1;
  if (*gap != expected || gap->offset > 0) return std::nullopt;
  score = score.In<arith::SelectOp>(masks_if_true ? 2 : 1);
  return -gap->offset;
}

// Likewise, or for `score + select(such a comparison, 0, masked)`.
std::optional<int64_t> PeelCausalMask(Term& score, const LoopGroups& loops) {
  for (const int i : {0, 1}) {
    Term bias = score.In<arith::AddFOp>(i);
    const std::optional<int64_t> ahead = PeelChoice(bias, loops);
    if (!ahead || bias.Constant() != 0) continue;
    score = score.In<arith::AddFOp>(1 - i);
    return ahead;
  }
  return PeelChoice(score, loops);
}

// The positive factor by which `score` differs from the nest's first sum.
std::optional<double> ScaleOf(const Term& score) {
  if (score.step() == 0 && score.Summed()) return 1;
  if (const Term same = score.Beside<arith::AddFOp>(0)) return ScaleOf(same);
  const auto scaled = score.Scaled();
  const std::optional<double> rest = scaled ? ScaleOf(scaled->first) : std::nullopt;
  return rest ? std::optional(*rest * scaled->second) : rest;
}

}  // namespace

std::optional<AttentionDispatch> MatchAttention(const Nest& scores, const Nest& softmax,
                                                const Nest& product) {
  const ElementType type = MatchMatmul(scores)->type;
  std::optional<Joined> joined = JoinThroughBuffer(scores, softmax);
  if (!joined || joined->second_has_own_loops || type != MatchMatmul(product)->type)
    return std::nullopt;
  joined->nest.unstored.merge(scores.Writes());
  joined = JoinThroughBuffer(joined->nest, product);
  if (!joined) return std::nullopt;
  Nest& nest = joined->nest;
  const int last = scores.steps.size() + softmax.steps.size();
  const Step& second = nest.steps[last];
  std::array<int, 2> qk = *MatchProduct(nest.steps[0]);
  std::array<int, 2> pv = *MatchProduct(second);
  if (!nest.ProducerOf(second.operands[pv[0]].access->buffer, last)) std::swap(pv[0], pv[1]);
  const Term weight(nest, last, second.body->getArgument(pv[0]));
  const Term unguarded = WithoutNanGuard(weight);
  const Term maximum = MatchSoftmax(unguarded ? unguarded : weight);
  if (!maximum || !RunsAsOneKernel(nest)) return std::nullopt;

  const Access& p = *second.operands[pv[0]].access;
  const Access& v = *second.operands[pv[1]].access;
  const Access& out = second.results[0];
  const auto loops_where = [&](bool in_p, bool in_out, const Access& order) {
    return nest.LoopsBy(
        order.at, [&](int i) { return p.DependsOn(i) == in_p && out.DependsOn(i) == in_out; });
  };
  const SmallVector<int> keys = loops_where(true, false, v);
  const SmallVector<int> width = loops_where(false, true, out);
  const auto depends = [](const Access& access, ArrayRef<int> loops) {
    return llvm::any_of(loops, [&](int loop) { return access.DependsOn(loop); });
  };
  if (depends(*nest.steps[0].operands[qk[0]].access, keys)) std::swap(qk[0], qk[1]);
  const Access& q = *nest.steps[0].operands[qk[0]].access;
  const Access& k = *nest.steps[0].operands[qk[1]].access;
  const SmallVector<int> depth = loops_where(false, false, q);
  const Access& statistic = nest.steps[maximum.step()].results[0];
  if (depends(q, keys) || depends(v, depth) || depends(statistic, keys) ||
      nest.Extent(statistic.at) * nest.Extent(keys) != nest.Extent(p.at) ||
      nest.Extent(depth) != scores.ReductionLength() || nest.ProducerOf(v.buffer, last)) {
    return std::nullopt;
  }

  // The longest loop that shares its keys and values gives the queries.
  SmallVector<int> batch = loops_where(true, true, nest.steps.back().results[0]);
  SmallVector<int> queries;
  for (const int loop : batch) {
    if (!k.DependsOn(loop) && !v.DependsOn(loop) && nest.Extent(loop) >= nest.Extent(queries))
      queries = {loop};
  }
  llvm::erase_if(batch, [&](int loop) { return llvm::is_contained(queries, loop); });

  AttentionDispatch attention{
      .q = MakeMatrixView(nest, {batch, queries, depth}, q),
      .k = MakeMatrixView(nest, {batch, keys, depth}, k),
      .v = MakeMatrixView(nest, {batch, width, keys}, v),
      .epilogue = {nest, last, {batch, queries, width}},
      .score_loops = {batch, queries, keys},
      .maximum_step = maximum.step(),
      .zeroes_nans = static_cast<bool>(unguarded),
      .problem = {nest.Extent(batch), nest.Extent(queries), nest.Extent(keys), nest.Extent(depth),
                  nest.Extent(width), type}};
  if (std::max(attention.problem.depth, attention.problem.width) > kMaxHeadSize)
    return std::nullopt;
  Term score = maximum.Maximized();
  attention.problem.ahead = PeelCausalMask(score, attention.score_loops);
  attention.scale = ScaleOf(score);
  attention.problem.has_bias = !attention.scale;
  return attention;
}

}  // namespace gridmark::codegen
