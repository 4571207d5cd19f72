// A sum does not depend on which k each lane takes, as long as both operands agree. So lane
// 4 * i + j loads chunk j of a step of 32 elements, from its rows of A and its columns of B, and
// the four words of that chunk are its fragments for two mma.sync.
//
// Which column each lane of B stands for is free too. They are dealt out so that a lane's sums from
// up to four instructions are neighbours in the result, and are stored as one vector.
#include "codegen/nvidia/thin_convolution.h"

#include <numeric>

#include "codegen/emit/epilogue.h"
#include "codegen/internal/rounding.h"
#include "codegen/nvidia/mma_sync_math.h"
#include "codegen/nvidia/nvvm.h"

namespace gridmark::codegen {
namespace {

// Their loads are in flight together.
int StepsAtOnce(int tile_n) { return tile_n <= 32 ? 2 : 3; }

class ThinEmitter {
 public:
  ThinEmitter(Kernel& kernel, const ThinDispatch& conv)
      : k_(kernel),
        conv_(conv),
        m_(conv.a.rows.size()),
        n_(conv.b.rows.size()),
        col_blocks_(conv.tile_n / ThinDispatch::kColumnStep),
        adjacent_(std::gcd(col_blocks_, 4)),
        line_(kernel.ThreadId() % kLanes / 4),
        chunk_(kernel.ThreadId() % 4) {}

  void Emit() {
    constexpr int kRows = ThinDispatch::kWarps * ThinDispatch::kWarpRows;
    const int64_t grid[] = {CeilDiv(m_, kRows), conv_.a.batch.size(), CeilDiv(n_, conv_.tile_n)};
    k_.launch().grid[0] = llvm::product_of(grid);
    k_.launch().block[0] = ThinDispatch::kWarps * kLanes;
    const SmallVector<Index> at = Delinearize(k_.BlockId(), grid);
    origin_ = {at[1], at[0] * kRows + k_.ThreadId() / kLanes * ThinDispatch::kWarpRows,
               at[2] * conv_.tile_n};

    const int64_t steps = conv_.b.cols.size() / ThinDispatch::kStepDepth;
    const Values sums = k_.ForUnrolled(steps, StepsAtOnce(conv_.tile_n),
                                       Values(kRowBlocks * col_blocks_ * 4, k_.F32(0)),
                                       [&](const Index& step, Values& own) { Step(step, own); });
    Store(sums, kRows);
  }

 private:
  static constexpr int kRowBlocks = ThinDispatch::kWarpRows / 16;

  // Within the tile, of column `i` of an instruction's 8.
  Index ColumnOf(int block, const Index& i) const {
    return i / 2 * (2 * adjacent_) + i % 2 +
           (block / adjacent_ * 8 * adjacent_ + block % adjacent_ * 2);
  }

  void Step(const Index& step, Values& sums) {
    const Index depth = step * ThinDispatch::kStepDepth + chunk_ * 8;
    const int64_t length = conv_.a.cols.size();
    const Value exists = length % ThinDispatch::kStepDepth == 0 ? nullptr : k_.Less(depth, length);
    SmallVector<Values> rows;
    for (int i = 0; i < ThinDispatch::kWarpRows; i += 8) {
      const Position at{origin_.batch, Min(origin_.row + line_ + i, m_ - 1), depth};
      rows.push_back(LoadWords(k_, conv_.a, at, k_.And(exists, IsInside(k_, conv_.a, at))));
    }
    const ElementType type = k_.buffer(conv_.a.buffer).type;
    for (int j = 0; j < col_blocks_; ++j) {
      Index col = origin_.col + ColumnOf(j, line_);
      if (n_ % conv_.tile_n != 0) col = Min(col, n_ - 1);
      const Values filter = LoadWords(k_, conv_.b, {origin_.batch, col, depth});
      for (int i = 0; i < kRowBlocks; ++i) {
        MultiplyChunks(k_, type, rows[2 * i], rows[2 * i + 1], filter,
                       llvm::MutableArrayRef(sums).slice((i * col_blocks_ + j) * 4, 4));
      }
    }
  }

  void Store(ArrayRef<Value> sums, int tile_rows) {
    EpilogueEmitter epilogue(k_, conv_.epilogue, tile_rows, conv_.tile_n);
    for (int half = 0; half < 2 * kRowBlocks; ++half) {
      for (int first = 0; first < col_blocks_; first += adjacent_) {
        Values run;
        for (int j = first; j < first + adjacent_; ++j)
          llvm::append_range(run, sums.slice((half / 2 * col_blocks_ + j) * 4 + half % 2 * 2, 2));
        epilogue.Store({origin_.batch, origin_.row + line_ + half * 8,
                        origin_.col + ColumnOf(first, chunk_ * 2)},
                       run);
      }
    }
  }

  Kernel& k_;
  const ThinDispatch& conv_;
  const int64_t m_;
  const int64_t n_;
  const int col_blocks_;
  const int adjacent_;  // Instructions whose sums lie side by side.
  const Index line_;    // This lane's row of A and column of B, among 8.
  const Index chunk_;
  Position origin_;  // Of the warp's tile.
};

}  // namespace

void EmitThinConvolution(Kernel& kernel, const ThinDispatch& conv) {
  ThinEmitter(kernel, conv).Emit();
}

}  // namespace gridmark::codegen
