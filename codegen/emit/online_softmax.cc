#include "codegen/emit/online_softmax.h"

#include <numbers>

#include "codegen/emit/evaluator.h"
#include "codegen/emit/gpu_ops.h"
#include "codegen/emit/work_tile.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {

QueryTile LocateQueryTile(const AttentionDispatch& attention, const Index& number) {
  const auto& [problem, schedule] = std::tie(attention.problem, attention.schedule);
  const int64_t tiles = CeilDiv(problem.queries, schedule.queries);
  const int64_t steps = CeilDiv(problem.keys, schedule.keys);
  if (!problem.ahead) {
    const SmallVector<Index> at = Delinearize(number, {problem.batch, schedule.splits, tiles});
    return {at[0], at[0] * schedule.splits + at[1], at[2] * schedule.queries,
            FirstStepOfPart(at[1], steps, schedule.splits),
            FirstStepOfPart(at[1] + 1, steps, schedule.splits)};
  }
  const int64_t items = ItemsPerGroup(problem);
  const SmallVector<Index> at = Delinearize(number, {problem.batch / items, tiles, items});
  const Index batch = at[0] * items + at[2];
  const Index row = (Index(tiles - 1) - at[1]) * schedule.queries;
  const Index last_key = row + (schedule.queries - 1 + std::min(*problem.ahead, problem.keys));
  return {batch, batch, row, 0, Min(last_key / schedule.keys + 1, steps)};
}

void DivideByWeights(Kernel& k, Value sum, bool zeroes_nans, Values& results) {
  Builder& b = k.builder();
  const Value factor = k.gpu().Reciprocal(b, sum);
  const Value is_defined =
      zeroes_nans ? arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, sum, k.F32(0)) : Value();
  for (Value& result : results)
    result = k.Select(is_defined, arith::MulFOp::create(b, result, factor), k.F32(0));
}

OnlineSoftmax::OnlineSoftmax(Kernel& kernel, const AttentionDispatch& attention,
                             const FragmentLayout& layout, const QueryTile& tile, const Index& top)
    : k_(kernel),
      b_(kernel.builder()),
      attention_(attention),
      layout_(layout),
      batch_(tile.batch),
      output_batch_(tile.output_batch),
      top_(tile.row + top) {
  kernel.ApproximateIfNarrow(attention.epilogue.nest);
}

Values OnlineSoftmax::InitialState() {
  Values state(layout_.slots, k_.F32(-HUGE_VAL));
  state.append(layout_.slots, k_.F32(0));
  return state;
}

Values OnlineSoftmax::Score(const Index& first_key, const Values& products) {
  const AttentionProblem& problem = attention_.problem;
  const Nest& nest = attention_.epilogue.nest;
  const Value term = MatchReduction(nest.steps[attention_.maximum_step])->term;
  const int lanes = problem.keys % layout_.run == 0 ? layout_.run : 1;
  Values scores;
  for (size_t i = 0; i < products.size(); i += lanes) {
    Position at{batch_, top_ + layout_.row + layout_.RowOf(i),
                first_key + layout_.col + layout_.ColOf(i)};
    if (problem.queries % attention_.schedule.queries != 0)
      at.row = Min(at.row, problem.queries - 1);
    if (problem.keys % attention_.schedule.keys != 0) at.col = Min(at.col, problem.keys - lanes);
    Evaluator evaluator(k_, nest, Point::InMatrix(attention_.score_loops, at, lanes));
    evaluator.SetSums(0, ArrayRef(products).slice(i, lanes));
    for (const Value score : evaluator.Get(attention_.maximum_step, term))
      scores.push_back(Convert(b_, score, b_.getF32Type()));
  }
  return scores;
}

// Only steps that reach past the keys or past the diagonal pay for this.
Values OnlineSoftmax::Mask(const Index& first_key, const Values& scores) {
  const int64_t keys = attention_.problem.keys;
  const bool is_causal = attention_.problem.ahead && attention_.scale;
  if (!is_causal && keys % attention_.schedule.keys == 0) return scores;
  const auto seen_by = [&](const Index& query) {
    return is_causal ? Min(query + (std::min(*attention_.problem.ahead, keys) + 1), keys) : keys;
  };
  const Value reaches_past = k_.Less(seen_by(top_), first_key + attention_.schedule.keys);
  return k_.ReplaceIf(reaches_past, scores, [&] {
    Values masked;
    for (auto [i, score] : llvm::enumerate(scores)) {
      const Index visible =
          seen_by(top_ + layout_.row + layout_.RowOf(i)) - (first_key + layout_.col);
      masked.push_back(k_.Select(k_.Less(layout_.ColOf(i), visible), score, k_.F32(-HUGE_VAL)));
    }
    return masked;
  });
}

Value OnlineSoftmax::AcrossRow(Value value, function_ref<Value(Value, Value)> combine) {
  for (const int mask : layout_.row_masks)
    value = combine(value, k_.gpu().Shuffle(k_, value, mask));
  return value;
}

// A model's own scores may be masks near the largest float, which must not be scaled before they
// cancel.
Value OnlineSoftmax::Power(Value score, Value maximum) {
  const double factor = attention_.scale.value_or(1) * std::numbers::log2e;
  return k_.gpu().Exp2(
      b_, attention_.scale ? MultiplyAdd(b_, score, k_.F32(factor),
                                         arith::MulFOp::create(b_, maximum, k_.F32(-factor)))
                           : arith::MulFOp::create(b_, arith::SubFOp::create(b_, score, maximum),
                                                   k_.F32(factor)));
}

Values OnlineSoftmax::Weigh(const Index& step, Values& products, Values& state) {
  const Index first_key = step * attention_.schedule.keys;
  const Values scores = Mask(first_key, attention_.scale ? products : Score(first_key, products));
  const auto larger = [&](Value x, Value y) -> Value { return arith::MaxNumFOp::create(b_, x, y); };
  const int slots = layout_.slots;
  Values maxima(ArrayRef(state).take_front(slots));
  for (auto [i, score] : llvm::enumerate(scores))
    maxima[layout_.SlotOf(i)] = larger(maxima[layout_.SlotOf(i)], score);

  Values factors;
  for (int slot = 0; slot < slots; ++slot) {
    const Value maximum = AcrossRow(maxima[slot], larger);
    const Value sees_any =
        arith::CmpFOp::create(b_, arith::CmpFPredicate::OGT, maximum, k_.F32(-HUGE_VAL));
    maxima[slot] = k_.Select(sees_any, maximum, k_.F32(0));
    factors.push_back(Power(std::exchange(state[slot], maximum), maxima[slot]));
    state[slots + slot] = arith::MulFOp::create(b_, state[slots + slot], factors.back());
  }
  for (auto [i, score] : llvm::enumerate(scores)) {
    const int slot = layout_.SlotOf(i);
    const Value weight = Power(score, maxima[slot]);
    state[slots + slot] = Add(b_, state[slots + slot], weight);
    products[i] = weight;
  }
  return factors;
}

Values OnlineSoftmax::Narrow(Values weights) {
  for (Value& weight : weights) weight = Convert(b_, weight, k_.TypeOf(attention_.problem.type));
  return weights;
}

void OnlineSoftmax::Rescale(const Values& factors, Values& results) {
  for (auto [i, result] : llvm::enumerate(results))
    result = arith::MulFOp::create(b_, result, factors[layout_.SlotOf(i)]);
}

void OnlineSoftmax::Normalize(ValueRange state, Values& results) {
  for (int slot = 0; slot < layout_.slots; ++slot) {
    const Value sum =
        AcrossRow(state[layout_.slots + slot], [&](Value x, Value y) { return Add(b_, x, y); });
    if (attention_.parts) {
      const MatrixView& statistics = attention_.parts->statistics;
      const Index row = top_ + layout_.row + layout_.RowOf(slot * layout_.run);
      k_.If(k_.And(k_.IsZero(layout_.col), k_.Less(row, attention_.problem.queries)), [&] {
        k_.StoreElements(statistics.buffer, {state[slot], sum},
                         OffsetOf(statistics, {output_batch_, row, 0}));
      });
      continue;
    }
    for (size_t first = slot * layout_.run; first < results.size();
         first += layout_.slots * layout_.run) {
      Values run(ArrayRef(results).slice(first, layout_.run));
      DivideByWeights(k_, sum, attention_.zeroes_nans, run);
      llvm::copy(run, &results[first]);
    }
  }
}

}  // namespace gridmark::codegen
