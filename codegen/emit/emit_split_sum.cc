#include <numbers>

#include "codegen/emit/emit_dispatch.h"
#include "codegen/emit/epilogue.h"
#include "codegen/emit/gpu_ops.h"
#include "codegen/emit/online_softmax.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

// Up to this many parts are loaded before the first is added.
constexpr int kPartsInFlight = 32;

// The parts are added in a fixed order, so the result is the same in every run.
class PartAdder {
 public:
  PartAdder(Kernel& kernel, const SplitSumDispatch& sum, const Position& at, int width)
      : k_(kernel),
        b_(kernel.builder()),
        sum_(sum),
        type_(kernel.TypeOf(kernel.buffer(sum.partials.buffer).type)),
        at_(at),
        width_(width) {}

  Values Sum() {
    return ForEachPart(Values(width_, k_.Zero(type_)), [&](const Index& part, Values& sums) {
      for (auto [total, term] : llvm::zip_equal(sums, Load(sum_.partials, part, at_.col, width_)))
        total = Add(b_, total, term);
    });
  }

  // Each part's results and sum are relative to its own maximum.
  Values SumOfSoftmaxes() {
    const SoftmaxParts& softmax = *sum_.softmax;
    const Value lowest = k_.F32(std::numeric_limits<float>::lowest());
    const Value maximum = ForEachPart({lowest}, [&](const Index& part, Values& largest) {
      largest[0] =
          arith::MaxNumFOp::create(b_, largest[0], Load(softmax.statistics, part, 0, 2)[0]);
    })[0];
    Values totals =
        ForEachPart(Values(width_ + 1, k_.F32(0)), [&](const Index& part, Values& sums) {
          const Values statistics = Load(softmax.statistics, part, 0, 2);
          const Value weight = k_.gpu().Exp2(
              b_, arith::MulFOp::create(b_, arith::SubFOp::create(b_, statistics[0], maximum),
                                        k_.F32(softmax.scale * std::numbers::log2e)));
          Values terms = Load(sum_.partials, part, at_.col, width_);
          terms.push_back(statistics[1]);
          for (auto [total, term] : llvm::zip_equal(sums, terms))
            total = MultiplyAdd(b_, term, weight, total);
        });
    const Value divisor = totals.pop_back_val();
    DivideByWeights(k_, divisor, softmax.zeroes_nans, totals);
    return totals;
  }

 private:
  Values Load(const MatrixView& view, const Index& part, const Index& col, int count) {
    return k_.LoadRun(k_.BufferPointer(view.buffer), type_,
                      OffsetOf(view, {at_.batch * sum_.parts + part, at_.row, col}), count);
  }

  Values ForEachPart(Values state, function_ref<void(const Index&, Values&)> visit) {
    return k_.ForUnrolled(sum_.parts, kPartsInFlight, std::move(state), visit);
  }

  Kernel& k_;
  Builder& b_;
  const SplitSumDispatch& sum_;
  const Type type_;
  const Position at_;
  const int width_;
};

}  // namespace

void EmitSplitSum(Kernel& k, const SplitSumDispatch& sum) {
  const Nest& nest = sum.epilogue.nest;
  const auto& [batch, rows, cols] = sum.epilogue.loops;
  const int width = nest.Extent(cols) % 4 == 0 ? 4 : 1;
  const int64_t extents[] = {nest.Extent(batch), nest.Extent(rows), nest.Extent(cols) / width};
  k.ParallelFor(extents, sum.parts * width, [&](ArrayRef<Index> point) {
    const Position at{point[0], point[1], point[2] * width};
    PartAdder adder(k, sum, at, width);
    EpilogueEmitter(k, sum.epilogue, 1, 1)
        .Store(at, sum.softmax ? adder.SumOfSoftmaxes() : adder.Sum());
  });
}

}  // namespace gridmark::codegen
