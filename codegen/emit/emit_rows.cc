#include <deque>

#include "codegen/emit/emit_dispatch.h"
#include "codegen/emit/evaluator.h"
#include "codegen/emit/gpu_ops.h"
#include "codegen/emit/vendor.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"
#include "codegen/plan/schedule_rows.h"

namespace gridmark::codegen {
namespace {

// The loads that a GPU thread has in flight in a loop over columns.
constexpr int kPiecesPerIteration = 4;
constexpr int kWidestScalarBytes = 8;
// In a cluster, each reduction has a word of its own after those that a block's 32 warps use.
constexpr int kClusterWordsOffset = 32 * kWidestScalarBytes;

// A thread's vector of columns. One past the row's end repeats the first, and is not `valid`.
struct Piece {
  Evaluator evaluator;
  Value valid;
};

class RowsEmitter {
 public:
  RowsEmitter(Kernel& kernel, const RowsDispatch& rows)
      : k_(kernel),
        b_(kernel.builder()),
        rows_(rows),
        nest_(rows.nest),
        is_cpu_(kernel.vendor().hardware().IsCpu()),
        cols_(nest_.ReductionLength()),
        row_lanes_(rows.along_cols ? 1 : rows.lanes),
        col_lanes_(rows.along_cols ? rows.lanes : 1),
        sweep_(int64_t{rows.threads_per_row} * rows.blocks_per_row * col_lanes_) {}

  void Emit() {
    const int64_t vectors = nest_.Extent(rows_.loops.rows) / row_lanes_;
    if (rows_.threads_per_row == 1) {
      return k_.ParallelFor({nest_.Extent(rows_.loops.batch), vectors}, cols_,
                            [&](ArrayRef<Index> point) {
                              at_ = {point[0], point[1] * row_lanes_, 0};
                              EmitRow(nullptr);
                            });
    }
    const int per_block = rows_.rows_per_block;
    k_.launch().block[0] = rows_.threads_per_row * per_block;
    k_.launch().grid[0] = CeilDiv(vectors, per_block) * rows_.blocks_per_row;
    if (IsCluster()) k_.launch().cluster = rows_.blocks_per_row;
    part_ = k_.BlockId() % rows_.blocks_per_row;
    const Index thread = k_.ThreadId();
    member_ = rows_.along_cols ? thread % rows_.threads_per_row : thread / per_block;
    team_ = rows_.along_cols ? thread / rows_.threads_per_row : thread % per_block;
    const Index row = k_.BlockId() / rows_.blocks_per_row * per_block + team_;
    const bool is_ragged = vectors % per_block != 0;
    at_ = {0, (is_ragged ? Min(row, vectors - 1) : row) * row_lanes_, 0};
    const Value row_exists = is_ragged ? k_.Less(row, vectors) : nullptr;
    rows_.partials ? EmitPart(row_exists) : EmitRow(row_exists);
    // A block's shared memory must last until the others have read it.
    if (IsCluster()) k_.gpu().MeetCluster(k_, /*orders_memory=*/false);
  }

 private:
  bool IsCluster() const { return rows_.blocks_per_row > 1 && !rows_.partials; }
  // Among all threads of the row.
  Index Member() const { return part_ * rows_.threads_per_row + member_; }

  void EmitPart(Value row_exists) {
    const auto sum = llvm::find_if(nest_.steps, [](const Step& step) { return step.reduces; });
    const Values totals = Reduce(sum - nest_.steps.begin());
    k_.If(k_.And(row_exists, k_.IsZero(member_)), [&] {
      k_.StoreElements(rows_.partials->buffer, totals,
                       OffsetOf(*rows_.partials, {part_, 0, at_.row}));
    });
  }

  // Whether any lane's element differs from what the result already holds.
  Value Changes(Evaluator& row) {
    const auto& [input, condition, changes_if] = *rows_.update;
    const Value wanted = arith::ConstantOp::create(b_, b_.getBoolAttr(changes_if));
    Value any;
    for (const Value holds : row.Get(condition.step, condition.value)) {
      const Value changes = arith::CmpIOp::create(b_, arith::CmpIPredicate::eq, holds, wanted);
      any = any ? arith::OrIOp::create(b_, any, changes) : changes;
    }
    return any;
  }

  void EmitRow(Value row_exists) {
    const auto is_per_row = [&](const Access& result) { return nest_.IsPerRow(result); };
    if (rows_.unrolled && cols_ > 1) kept_ = MakePieces(0, CeilDiv(cols_, sweep_));
    Evaluator row(k_, nest_, Point::InMatrix(rows_.loops, at_, row_lanes_, /*along_cols=*/false));
    for (const int step : llvm::seq<int>(nest_.steps.size())) {
      if (!nest_.steps[step].reduces) continue;
      const Values initial = row.Initial(step, 0);
      totals_[step] = Reduce(step);
      for (auto [total, first] : llvm::zip_equal(totals_[step], initial))
        total = Convert(b_, Combine(Convert(b_, first, total.getType()), total), first.getType());
      row.SetResult(step, totals_[step]);
      for (Piece& piece : kept_) piece.evaluator.SetResult(step, totals_[step]);
    }
    if (!llvm::all_of(llvm::make_pointee_range(nest_.Stores()), is_per_row)) {
      Sweep({}, [&](Piece& piece, Values&) {
        piece.evaluator.StoreResults(0, k_.And(row_exists, piece.valid), std::not_fn(is_per_row));
      });
    }
    k_.If(rows_.update ? Changes(row) : nullptr,
          [&] { row.StoreResults(0, k_.And(row_exists, k_.IsZero(Member())), is_per_row); });
  }

  std::deque<Piece> MakePieces(const Index& first, int count) {
    std::deque<Piece> pieces;
    for (int i = 0; i < count; ++i) {
      const Index col = first + Member() * col_lanes_ + i * sweep_;
      const bool is_inside =
          first.Is(0) ? (i + 1) * sweep_ <= cols_ : cols_ % (count * sweep_) == 0;
      const Value valid = is_inside ? nullptr : k_.Less(col, cols_);
      const Position at{at_.batch, at_.row, k_.Select(valid, col, 0)};
      Point point = Point::InMatrix(rows_.loops, at, rows_.lanes, rows_.along_cols);
      point.has_vectors = !is_cpu_;  // LLVM vectorises only a loop of scalars.
      pieces.push_back({{k_, nest_, std::move(point)}, valid});
      for (const auto& [step, total] : totals_) pieces.back().evaluator.SetResult(step, total);
    }
    return pieces;
  }

  // Visits all of this thread's pieces, with values that pass from each to the next.
  Values Sweep(Values state, function_ref<void(Piece&, Values&)> visit) {
    if (rows_.unrolled) {
      for (Piece& piece : kept_) visit(piece, state);
      return state;
    }
    const int count = is_cpu_ ? 1 : kPiecesPerIteration;
    return k_.For(0, cols_, count * sweep_, state, [&](Index first, ValueRange carried) {
      Values next = carried;
      for (Piece& piece : MakePieces(first, count)) visit(piece, next);
      return next;
    });
  }

  // Without the initial value, and perhaps wider than the result.
  Values Reduce(int step) {
    const Reduction reduction = *MatchReduction(nest_.steps[step]);
    combiner_ = reduction.combiner;
    const Type type = reduction.term.getType();
    const bool widens = reduction.IsSum() && (type.isF16() || type.isBF16());
    const Type carried = widens ? b_.getF32Type() : type;
    const std::optional<mlir::TypedAttr> neutral = arith::getNeutralElement(combiner_);
    const Value start =
        widens || !neutral ? k_.Zero(carried) : arith::ConstantOp::create(b_, *neutral);

    Values totals = Sweep(Values(row_lanes_, start), [&](Piece& piece, Values& partial) {
      Values terms = piece.evaluator.Term(step, reduction.term, carried);
      while (terms.size() > partial.size()) {
        const size_t half = terms.size() / 2;
        for (size_t i = 0; i < half; ++i) terms[i] = Combine(terms[i], terms[i + half]);
        terms.truncate(half);
      }
      for (auto [sum, term] : llvm::zip_equal(partial, terms))
        sum = Combine(sum, k_.Select(piece.valid, term, start));
    });
    if (rows_.threads_per_row > 1)
      totals = rows_.along_cols ? Values{CombineAlongWarps(totals[0])}
                                : CombineAcrossWarps(totals, start);
    if (IsCluster()) totals[0] = CombineAcrossBlocks(totals[0], step);
    return totals;
  }

  Value Combine(Value x, Value y) {
    Operation* op = b_.insert(combiner_->clone());
    op->setOperands({x, y});
    op->getResult(0).setType(x.getType());
    // That lets LLVM vectorise the loop.
    if (auto sum = dyn_cast<arith::AddFOp>(op); sum && is_cpu_)
      sum.setFastmath(arith::FastMathFlags::reassoc);
    return op->getResult(0);
  }

  Value CombineLanes(Value value, int lanes) {
    for (int mask = lanes / 2; mask > 0; mask /= 2)
      value = Combine(value, k_.gpu().Shuffle(k_, value, mask));
    return value;
  }

  // For a row whose threads are neighbours.
  Value CombineAlongWarps(Value value) {
    const int lanes = std::min(k_.gpu().ShuffleLanes(), rows_.threads_per_row);
    const int warps = rows_.threads_per_row / lanes;
    value = CombineLanes(value, lanes);
    if (warps == 1) return value;
    const Value shared = ClaimSharedMemory(rows_.rows_per_block * warps);
    k_.If(k_.IsZero(member_ % lanes),
          [&] { k_.Store(shared, value, team_ * warps + member_ / lanes); });
    k_.gpu().Barrier(k_);
    return CombineLanes(k_.Load(shared, value.getType(), team_ * warps + member_ % warps), warps);
  }

  // For rows that lie side by side. Unless a later pass needs the totals, only a row's first thread
  // gets them.
  Values CombineAcrossWarps(Values values, Value start) {
    const int threads = k_.launch().block[0];
    int stride = rows_.rows_per_block;
    for (; stride < std::min(k_.gpu().ShuffleLanes(), threads); stride *= 2) {
      for (Value& value : values) value = Combine(value, k_.gpu().Shuffle(k_, value, stride));
    }
    const Value shared = ClaimSharedMemory(threads * values.size());
    for (auto [lane, value] : llvm::enumerate(values))
      k_.Store(shared, value, k_.ThreadId() + lane * threads);
    k_.gpu().Barrier(k_);
    const Index end = HasSeveralPasses(nest_) ? threads : k_.Select(k_.IsZero(member_), threads, 0);
    return k_.For(
        0, end, stride, Values(values.size(), start), [&](Index first, ValueRange carried) {
          Values totals = carried;
          for (auto [lane, total] : llvm::enumerate(totals)) {
            total =
                Combine(total, k_.Load(shared, total.getType(), first + team_ + lane * threads));
          }
          return totals;
        });
  }

  Value CombineAcrossBlocks(Value value, int step) {
    const int64_t offset = kClusterWordsOffset + step * sizeof(int32_t);
    k_.launch().shared_bytes =
        std::max<int64_t>(k_.launch().shared_bytes, offset + sizeof(int32_t));
    const Value place = k_.AdvanceBytes(k_.SharedMemory(), offset);
    const Value of_block = GpuOps::MapWords(k_, value, [&](Value word) {
      k_.If(k_.IsZero(member_), [&] { k_.Store(place, word, 0); });
      k_.gpu().MeetCluster(k_, /*orders_memory=*/true);
      return k_.gpu().LoadFromCluster(k_, place, member_ % rows_.blocks_per_row);
    });
    return CombineLanes(of_block, rows_.blocks_per_row);
  }

  Value ClaimSharedMemory(int64_t scalars) {
    int64_t& bytes = k_.launch().shared_bytes;
    if (bytes > 0) k_.gpu().Barrier(k_);
    bytes = std::max(bytes, scalars * kWidestScalarBytes);
    return k_.SharedMemory();
  }

  Kernel& k_;
  Builder& b_;
  const RowsDispatch& rows_;
  const Nest& nest_;
  const bool is_cpu_;
  const int64_t cols_;
  const int row_lanes_;
  const int col_lanes_;
  const int64_t sweep_;  // The columns that a row's threads take at once.
  Position at_;
  Index team_;    // The row within the block.
  Index part_;    // The block within the row.
  Index member_;  // The thread within that block's share of the row.
  std::deque<Piece> kept_;
  std::map<int, Values> totals_;
  Operation* combiner_ = nullptr;
};

}  // namespace

void EmitRows(Kernel& kernel, const RowsDispatch& rows) {
  kernel.ApproximateIfNarrow(rows.nest);
  RowsEmitter(kernel, rows).Emit();
}

}  // namespace gridmark::codegen
