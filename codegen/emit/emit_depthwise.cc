#include "codegen/emit/emit_dispatch.h"
#include "codegen/emit/evaluator.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

class DepthwiseEmitter {
 public:
  DepthwiseEmitter(Kernel& kernel, const DepthwiseDispatch& conv)
      : k_(kernel), conv_(conv), nest_(conv.epilogue.nest) {
    point_.lanes = conv.lanes;
    point_.lane_coordinate = conv.order.back();
    for (const int loop : llvm::seq<int>(nest_.loops.size()))
      point_.coordinates.push_back({{loop}, 0});
  }

  void Emit() {
    const int64_t line = nest_.loops[conv_.slide_loop].extent;
    auto extents = llvm::map_to_vector(conv_.order, [&](int loop) {
      return loop == conv_.slide_loop ? CeilDiv(line, conv_.outputs) : nest_.loops[loop].extent;
    });
    extents.back() /= conv_.lanes;
    k_.ParallelFor(extents, /*cost=*/1, [&](ArrayRef<Index> at) {
      for (auto [loop, position] : llvm::zip_equal(conv_.order, at))
        Coordinate(loop) = position * (loop == conv_.order.back() ? conv_.lanes : 1);
      first_ = Coordinate(conv_.slide_loop) * conv_.outputs;
      // The last thread of a line repeats some outputs, rather than reach past its end.
      if (line % conv_.outputs != 0) first_ = Min(first_, line - conv_.outputs);
      const SmallVector<int> taps = nest_.LoopsBy(Image().at, [&](int loop) {
        return nest_.loops[loop].reduced && loop != conv_.tap_loop;
      });
      Store(Sum(taps, Values(conv_.outputs * conv_.lanes, k_.F32(0))));
    });
  }

 private:
  Index& Coordinate(int loop) { return point_.coordinates[loop].value; }
  const Access& Image() const { return *nest_.steps[0].operands[conv_.image].access; }

  Evaluator At(int output, int tap) {
    Coordinate(conv_.slide_loop) = first_ + output;
    Coordinate(conv_.tap_loop) = tap;
    return {k_, nest_, point_};
  }

  Values Load(int operand, int output, int tap) {
    return At(output, tap)
        .Term(0, nest_.steps[0].body->getArgument(operand), k_.builder().getF32Type());
  }

  // Equal for an output and a tap that read the same pixel.
  std::vector<int64_t> PixelOf(int output, int tap) const {
    const auto along = [&](const Linear& position) {
      return output * position.strides[conv_.slide_loop] + tap * position.strides[conv_.tap_loop];
    };
    std::vector<int64_t> pixel = {along(Image().at)};
    for (const Bound& bound : Image().bounds) pixel.push_back(along(bound.position));
    return pixel;
  }

  Values Sum(ArrayRef<int> loops, Values sums) {
    if (!loops.empty()) {
      return k_.For(0, nest_.loops[loops[0]].extent, 1, sums, [&](Index tap, ValueRange carried) {
        Coordinate(loops[0]) = tap;
        return Sum(loops.drop_front(), carried);
      });
    }
    std::map<std::vector<int64_t>, Values> pixels;
    for (int tap = 0; tap < nest_.loops[conv_.tap_loop].extent; ++tap) {
      const Values weights = Load(conv_.filter, 0, tap);
      for (int output = 0; output < conv_.outputs; ++output) {
        Values& pixel = pixels[PixelOf(output, tap)];
        if (pixel.empty()) pixel = Load(conv_.image, output, tap);
        for (int lane = 0; lane < conv_.lanes; ++lane) {
          Value& sum = sums[output * conv_.lanes + lane];
          sum = MultiplyAdd(k_.builder(), pixel[lane], weights[lane], sum);
        }
      }
    }
    return sums;
  }

  void Store(ArrayRef<Value> sums) {
    for (const int loop : llvm::seq<int>(nest_.loops.size())) {
      if (nest_.loops[loop].reduced) Coordinate(loop) = 0;
    }
    for (int output = 0; output < conv_.outputs; ++output) {
      Evaluator evaluator = At(output, 0);
      evaluator.SetSums(0, sums.slice(output * conv_.lanes, conv_.lanes));
      evaluator.StoreResults(0, nullptr);
    }
  }

  Kernel& k_;
  const DepthwiseDispatch& conv_;
  const Nest& nest_;
  Point point_;
  Index first_;  // Of this thread's outputs, along their line.
};

}  // namespace

void EmitDepthwise(Kernel& kernel, const DepthwiseDispatch& conv) {
  kernel.ApproximateIfNarrow(conv.epilogue.nest);
  DepthwiseEmitter(kernel, conv).Emit();
}

}  // namespace gridmark::codegen
