#include "codegen/emit/fma_math.h"

#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

constexpr int kDepth = 4;

// A thread's rows of A or columns of B: runs that interleave with those of its neighbours. They are
// longer than 1 where that makes a run one load.
struct Share {
  Share(int tile, bool k_major, Index thread)
      : count(tile / kFmaThreadsPerSide),
        run(k_major ? 1 : std::min(count, 4)),
        first(thread * run) {}

  Index At(int i) const { return first + (i / run * run * kFmaThreadsPerSide + i % run); }

  int count;
  int run;
  Index first;
};

// Neighbouring threads take neighbours along the result's contiguous axis, so that they store whole
// sectors. Those are its rows for a convolution with its channels first.
Index PlaceAlong(bool rows, Kernel& kernel, const Epilogue& epilogue) {
  const MatrixView result = epilogue.ViewOf(*epilogue.nest.Stores().back());
  const bool has_rows_inside = result.rows.stride() == 1 && result.cols.stride() > 1;
  return rows == has_rows_inside ? kernel.ThreadId() % kFmaThreadsPerSide
                                 : kernel.ThreadId() / kFmaThreadsPerSide;
}

class FmaMath : public TileMath {
 public:
  FmaMath(Kernel& kernel, const MatmulDispatch& matmul)
      : k_(kernel),
        sum_type_(kernel.TypeOf(SumType(matmul.problem.type))),
        rows_(matmul.schedule.tile_m, matmul.problem.a_k_major,
              PlaceAlong(/*rows=*/true, kernel, matmul.epilogue)),
        cols_(matmul.schedule.tile_n, matmul.problem.b_k_major,
              PlaceAlong(/*rows=*/false, kernel, matmul.epilogue)) {}

  int threads() const override { return kFmaThreadsPerSide * kFmaThreadsPerSide; }
  int depth() const override { return kDepth; }

  Values ZeroAccumulators() override {
    return Values(rows_.count * cols_.count, k_.Zero(sum_type_));
  }

  void Multiply(const SharedTile& a, const SharedTile& b, int k, Values& sums) override {
    MultiplyOperands(LoadOperands(a, b, k), sums);
  }

  Values LoadOperands(const SharedTile& a, const SharedTile& b, int k) override {
    Values operands = Load(a, rows_, k);
    operands.append(Load(b, cols_, k));
    return operands;
  }

  void MultiplyOperands(ArrayRef<Value> operands, Values& sums) override {
    const ArrayRef<Value> left = operands.take_front(rows_.count * kDepth);
    const ArrayRef<Value> right = operands.drop_front(left.size());
    for (int d = 0; d < kDepth; ++d) {
      for (auto [n, sum] : llvm::enumerate(sums)) {
        sum = MultiplyAdd(k_.builder(), left[n / cols_.count * kDepth + d],
                          right[n % cols_.count * kDepth + d], sum);
      }
    }
  }

  void VisitResults(const Values& sums, RunVisitor visit) override {
    for (int i = 0; i < rows_.count; ++i) {
      const Index row = rows_.At(i);
      for (int j = 0; j < cols_.count; j += cols_.run) {
        visit(row, cols_.At(j), ArrayRef(sums).slice(i * cols_.count + j, cols_.run));
      }
    }
  }

 private:
  // Element i * kDepth + d is the share's line i at k + d.
  Values Load(const SharedTile& tile, const Share& share, int k) {
    Values values(share.count * kDepth);
    for (int i = 0; i < share.count; i += share.run) {
      if (tile.layout.k_major) {
        llvm::copy(k_.LoadRun(tile.pointer, tile.element, tile.OffsetOf(share.At(i), k), kDepth),
                   &values[i * kDepth]);
        continue;
      }
      for (int d = 0; d < kDepth; ++d) {
        const Values run =
            k_.LoadRun(tile.pointer, tile.element, tile.OffsetOf(share.At(i), k + d), share.run);
        for (int j = 0; j < share.run; ++j) values[(i + j) * kDepth + d] = run[j];
      }
    }
    for (Value& value : values) value = Convert(k_.builder(), value, sum_type_);
    return values;
  }

  Kernel& k_;
  const Type sum_type_;
  const Share rows_;
  const Share cols_;
};

}  // namespace

std::unique_ptr<TileMath> CreateFmaMath(Kernel& kernel, const MatmulDispatch& matmul) {
  return std::make_unique<FmaMath>(kernel, matmul);
}

}  // namespace gridmark::codegen
