#include "codegen/emit/tiled_matmul.h"

#include "codegen/emit/epilogue.h"
#include "codegen/emit/fma_math.h"
#include "codegen/emit/tile_copier.h"
#include "codegen/emit/vendor.h"
#include "codegen/emit/work_tile.h"
#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

// A sum of this many steps hardly notices a few more loads at its end.
constexpr int kManySteps = 16;

class TiledMatmulEmitter {
 public:
  TiledMatmulEmitter(Kernel& kernel, const MatmulDispatch& matmul, TileMath& math)
      : k_(kernel),
        gpu_(kernel.gpu()),
        matmul_(matmul),
        problem_(matmul.problem),
        schedule_(matmul.schedule),
        math_(math),
        a_(schedule_.path, schedule_.tile_m, schedule_.tile_k, problem_.type, problem_.a_k_major),
        b_(schedule_.path, schedule_.tile_n, schedule_.tile_k, problem_.type, problem_.b_k_major),
        a_copier_(kernel, matmul.a, a_, math.threads()),
        b_copier_(kernel, matmul.b, b_, math.threads()),
        work_(LocateWorkTile(matmul, gpu_.TileOfBlock(kernel, CountWorkTiles(matmul)))),
        shared_(kernel.SharedMemory()) {}

  void Emit() {
    k_.launch().grid[0] = CountWorkTiles(matmul_);
    k_.launch().block[0] = math_.threads();
    k_.launch().shared_bytes = schedule_.stages * TiledStageBytes(problem_, schedule_);

    const bool is_async = k_.vendor().hardware().async_copy;
    const Values sums = is_async ? EmitAsyncLoop() : EmitRegisterLoop();
    EpilogueEmitter epilogue(k_, matmul_.epilogue, schedule_.tile_m, schedule_.tile_n);
    math_.VisitResults(sums, [&](Index row, Index col, ArrayRef<Value> run) {
      epilogue.Store({work_.output_batch, work_.row + row, work_.col + col}, run);
    });
    if (is_async) gpu_.WaitForCopies(k_, 0);
  }

 private:
  // `first` is the tile's first row of A, or column of B.
  TileCopier::Tile TileAt(const Index& first, const Index& step) {
    return {{work_.batch, first, step * schedule_.tile_k}, k_.Less(step, work_.end_step)};
  }

  Value StageAt(const Index& stage) {
    return k_.AdvanceBytes(shared_, stage * (a_.bytes + b_.bytes));
  }

  std::pair<SharedTile, SharedTile> TilesAt(Value stage) {
    const Type element = k_.TypeOf(problem_.type);
    return {{stage, element, a_}, {k_.AdvanceBytes(stage, a_.bytes), element, b_}};
  }

  Values LoadOperands(const Index& stage, int k) {
    const auto [a, b] = TilesAt(StageAt(stage));
    return math_.LoadOperands(a, b, k);
  }

  // Steps past the end are never multiplied. To repeat the last one spares each copy a condition.
  void StartCopies(const Index& step, const Index& stage, int share = 0, int shares = 1) {
    const bool repeats = CeilDiv(problem_.k, schedule_.tile_k) / schedule_.split_k >= kManySteps;
    const auto tile_at = [&](const Index& first) {
      if (!repeats) return TileAt(first, step);
      return TileCopier::Tile{
          {work_.batch, first, Min(step, work_.end_step - 1) * schedule_.tile_k}};
    };
    const Value to = StageAt(stage);
    a_copier_.Start(tile_at(work_.row), to, share, shares);
    b_copier_.Start(tile_at(work_.col), k_.AdvanceBytes(to, a_.bytes), share, shares);
    if (share == shares - 1) gpu_.CommitCopies(k_);
  }

  void AwaitStage() {
    gpu_.WaitForCopies(k_, schedule_.stages - 2);
    gpu_.Barrier(k_);
  }

  // A ring of stages, all but one of which are being filled while that one is multiplied. The
  // operands of each multiplication are loaded during the one before. So the barrier comes before a
  // stage's last multiplication, whose time then hides it and the first loads from the next stage.
  Values EmitAsyncLoop() {
    const int stages = schedule_.stages;
    const int parts = schedule_.tile_k / math_.depth();
    const int shares = std::max(parts - 1, 1);
    for (int i = 0; i < stages - 1; ++i) StartCopies(work_.first_step + i, i);
    AwaitStage();
    Values initial = LoadOperands(0, 0);
    const size_t count = initial.size();
    initial.append(math_.ZeroAccumulators());
    // The stage that is multiplied, and the one that is filled. To carry them spares a division.
    initial.append({k_.AsValue(Index(0)), k_.AsValue(Index(stages - 1))});
    const Index steps = work_.end_step - work_.first_step;
    const Values last = k_.For(0, steps, 1, initial, [&](Index i, ValueRange carried) {
      Values operands = carried.take_front(count);
      Values sums = carried.drop_front(count).drop_back(2);
      const Index stage = k_.Wrap(carried.drop_back().back());
      const Index filled = k_.Wrap(carried.back());
      const Index following = k_.Select(k_.Less(stage, stages - 1), stage + 1, 0);
      const Index ahead = work_.first_step + i + (stages - 1);
      for (int part = 0; part < parts; ++part) {
        Values next;
        if (part + 1 < parts) next = LoadOperands(stage, (part + 1) * math_.depth());
        if (part < shares) StartCopies(ahead, filled, part, shares);
        if (part + 1 == parts) {
          AwaitStage();
          next = LoadOperands(following, 0);
        }
        math_.MultiplyOperands(std::exchange(operands, next), sums);
      }
      operands.append(sums);
      operands.append({k_.AsValue(following), k_.AsValue(stage)});
      return operands;
    });
    return Values(ArrayRef(last).drop_front(count).drop_back(2));
  }

  Values LoadChunks(const Index& step) {
    Values loaded = a_copier_.Load(TileAt(work_.row, step));
    loaded.append(b_copier_.Load(TileAt(work_.col, step)));
    return loaded;
  }

  // One stage. The next tile is loaded into registers while this one is multiplied.
  Values EmitRegisterLoop() {
    Values initial = LoadChunks(work_.first_step);
    const size_t chunks = initial.size();
    initial.append(math_.ZeroAccumulators());
    const Values results =
        k_.For(work_.first_step, work_.end_step, 1, initial, [&](Index step, ValueRange carried) {
          gpu_.Barrier(k_);
          const Values loaded = llvm::map_to_vector(
              carried.take_front(chunks), [&](Value words) { return math_.Recode(words); });
          a_copier_.Store(TileAt(work_.row, step), loaded, shared_);
          b_copier_.Store(TileAt(work_.col, step),
                          ValueRange(loaded).drop_front(a_copier_.chunks()),
                          k_.AdvanceBytes(shared_, a_.bytes));
          gpu_.Barrier(k_);
          Values next = LoadChunks(step + 1);
          gpu_.KeepOrder(k_);
          Values sums = carried.drop_front(chunks);
          const auto [a, b] = TilesAt(shared_);
          for (int k = 0; k < schedule_.tile_k; k += math_.depth()) math_.Multiply(a, b, k, sums);
          next.append(sums);
          return next;
        });
    return Values(ArrayRef(results).drop_front(chunks));
  }

  Kernel& k_;
  const GpuOps& gpu_;
  const MatmulDispatch& matmul_;
  const MatmulProblem& problem_;
  const MatmulSchedule& schedule_;
  TileMath& math_;
  const TileLayout a_;
  const TileLayout b_;
  TileCopier a_copier_;
  TileCopier b_copier_;
  const WorkTile work_;
  const Value shared_;
};

}  // namespace

void EmitTiledMatmul(Kernel& kernel, const MatmulDispatch& matmul, WarpMathFactory matrix_math) {
  const MatmulSchedule& s = matmul.schedule;
  const std::unique_ptr<TileMath> math =
      s.path == MatmulPath::kFma
          ? CreateFmaMath(kernel, matmul)
          : matrix_math(kernel, matmul.problem.type, {kernel, WarpGrid(s), s.tile_m, s.tile_n});
  TiledMatmulEmitter(kernel, matmul, *math).Emit();
}

}  // namespace gridmark::codegen
