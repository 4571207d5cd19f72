#include "codegen/cpu/cpu_matmul.h"

#include "codegen/cpu/cpu_schedules.h"
#include "codegen/emit/copy_op.h"
#include "codegen/emit/epilogue.h"
#include "codegen/emit/vendor.h"
#include "codegen/emit/work_tile.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

constexpr int kCacheLineElements = 64 / kSumBytes;

// Scratch memory holds the sums as tile_m x tile_n, B as panels of tile_k x the register tile's
// columns, and A as tile_m x tile_k. Rows and columns past the operands' ends repeat the last ones.
class CpuMatmulEmitter {
 public:
  CpuMatmulEmitter(Kernel& kernel, const MatmulDispatch& matmul)
      : k_(kernel),
        matmul_(matmul),
        schedule_(matmul.schedule),
        registers_(kernel.vendor().hardware()),

        sum_(kernel.TypeOf(SumType(matmul.problem.type))),
        vector_(mlir::VectorType::get(registers_.lanes, sum_)),
        // The extra line keeps a register tile's rows of A out of each other's cache sets.
        a_pitch_(RoundUp(schedule_.tile_k, kCacheLineElements) + kCacheLineElements),
        work_(LocateWorkTile(matmul, kernel.BlockId())),
        rows_(Min(matmul.problem.m - work_.row, schedule_.tile_m)),
        cols_(Min(matmul.problem.n - work_.col, schedule_.tile_n)) {}

  void Emit() {
    const int64_t sums_size = int64_t{schedule_.tile_m} * schedule_.tile_n;
    const int64_t b_size = int64_t{schedule_.tile_k} * schedule_.tile_n;
    k_.launch().grid[0] = CountWorkTiles(matmul_);
    k_.launch().shared_bytes = (sums_size + b_size + schedule_.tile_m * a_pitch_) * kSumBytes;
    sums_ = k_.SharedMemory();
    b_ = k_.Advance(sums_, sum_, sums_size);
    a_ = k_.Advance(b_, sum_, b_size);

    k_.For(0, sums_size, registers_.lanes, [&](Index i) { k_.Store(sums_, k_.Zero(vector_), i); });
    k_.For(work_.first_step, work_.end_step, 1, [&](Index step) {
      const Index first = step * schedule_.tile_k;
      const Index depth = Min(matmul_.problem.k - first, schedule_.tile_k);
      PackA(first, depth);
      PackB(first, depth);
      k_.For(0, cols_, registers_.cols(), [&](Index col) {
        k_.For(0, rows_, registers_.rows,
               [&](Index row) { MultiplyRegisterTile(row, col, depth); });
      });
    });

    EpilogueEmitter epilogue(k_, matmul_.epilogue, 1, 1);
    k_.For(0, rows_, 1, [&](Index row) {
      k_.For(0, cols_, 1, [&](Index col) {
        const Value sum = k_.Load(sums_, sum_, row * schedule_.tile_n + col);
        epilogue.Store({work_.output_batch, work_.row + row, work_.col + col}, sum);
      });
    });
  }

 private:
  static Index RoundUpTo(const Index& value, int step) {
    return (value + (step - 1)) / step * step;
  }

  void PackA(const Index& first, const Index& depth) {
    k_.For(0, RoundUpTo(rows_, registers_.rows), 1, [&](Index row) {
      const Index source_row = work_.row + Min(row, rows_ - 1);
      k_.For(0, depth, 1, [&](Index k) {
        const Value value = LoadPadded(k_, matmul_.a, {work_.batch, source_row, first + k}, sum_);
        k_.Store(a_, value, row * a_pitch_ + k);
      });
    });
  }

  void PackB(const Index& first, const Index& depth) {
    const int panel = registers_.cols();
    Index whole_panels = 0;  // The columns that are copied as vectors.
    const MatrixView& b = matmul_.b;
    if (b.rows.IsContiguous() && b.bounds.empty() && !b.lookup) {
      whole_panels = cols_ / panel * panel;
      const auto type = mlir::VectorType::get(panel, k_.TypeOf(k_.buffer(b.buffer).type));
      k_.For(0, depth, 1, [&](Index k) {
        k_.For(0, whole_panels, panel, [&](Index col) {
          const Index offset = OffsetOf(b, {work_.batch, work_.col + col, first + k});
          const Value values =
              Convert(k_.builder(), k_.Load(k_.BufferPointer(b.buffer), type, offset), sum_);
          k_.Store(b_, values, col * schedule_.tile_k + k * panel);
        });
      });
    }
    k_.For(whole_panels, RoundUpTo(cols_, panel), 1, [&](Index col) {
      const Index source_col = work_.col + Min(col, cols_ - 1);
      const Index start = col / panel * panel * schedule_.tile_k + col % panel;
      k_.For(0, depth, 1, [&](Index k) {
        const Value value = LoadPadded(k_, matmul_.b, {work_.batch, source_col, first + k}, sum_);
        k_.Store(b_, value, start + k * panel);
      });
    });
  }

  void MultiplyRegisterTile(const Index& row, const Index& col, const Index& depth) {
    Builder& b = k_.builder();
    const Value tile = k_.Advance(sums_, sum_, row * schedule_.tile_n + col);
    const Value left = k_.Advance(a_, sum_, row * a_pitch_);
    const Value right = k_.Advance(b_, sum_, col * schedule_.tile_k);
    const int count = registers_.rows * registers_.vectors;
    const auto offset_of = [&](int n) {
      return n / registers_.vectors * schedule_.tile_n + n % registers_.vectors * registers_.lanes;
    };

    Values initial;
    for (int n = 0; n < count; ++n) initial.push_back(k_.Load(tile, vector_, offset_of(n)));
    const Values results = k_.For(0, depth, 1, initial, [&](Index k, ValueRange carried) {
      Values columns;
      for (int j = 0; j < registers_.vectors; ++j) {
        columns.push_back(k_.Load(right, vector_, k * registers_.cols() + j * registers_.lanes));
      }
      Values sums;
      for (int i = 0; i < registers_.rows; ++i) {
        const Value factor =
            vector::BroadcastOp::create(b, vector_, k_.Load(left, sum_, k + i * a_pitch_));
        for (const Value column : columns) {
          sums.push_back(MultiplyAdd(b, factor, column, carried[sums.size()]));
        }
      }
      return sums;
    });
    for (int n = 0; n < count; ++n) k_.Store(tile, results[n], offset_of(n));
  }

  Kernel& k_;
  const MatmulDispatch& matmul_;
  const MatmulSchedule& schedule_;
  const RegisterTile registers_;

  const Type sum_;
  const mlir::VectorType vector_;
  const int64_t a_pitch_;
  const WorkTile work_;
  const Index rows_;  // Of the tile, within the result.
  const Index cols_;
  Value sums_;
  Value a_;
  Value b_;
};

}  // namespace

void EmitCpuMatmul(Kernel& kernel, const MatmulDispatch& matmul) {
  CpuMatmulEmitter(kernel, matmul).Emit();
}

}  // namespace gridmark::codegen
