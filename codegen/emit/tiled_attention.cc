#include "codegen/emit/tiled_attention.h"

#include "codegen/emit/epilogue.h"
#include "codegen/emit/online_softmax.h"
#include "codegen/emit/tile_copier.h"
#include "codegen/emit/vendor.h"

namespace gridmark::codegen {
namespace {

// An operand, and its one tile in shared memory.
class Stream {
 public:
  Stream(Kernel& kernel, const MatrixView& operand, const TileLayout& layout, int64_t offset,
         int threads)
      : k_(kernel),
        copier_(kernel, operand, layout, threads),
        tile_{kernel.AdvanceBytes(kernel.SharedMemory(), offset),
              kernel.TypeOf(kernel.buffer(operand.buffer).type), layout} {}

  const SharedTile& tile() const { return tile_; }

  // The tile is complete after the next barrier.
  void Fetch(const TileCopier::Tile& source, function_ref<void()> meanwhile) {
    if (!k_.vendor().hardware().async_copy) {
      const Values loaded = copier_.Load(source);
      k_.gpu().KeepOrder(k_);
      meanwhile();
      k_.gpu().KeepOrder(k_);
      return copier_.Store(source, loaded, tile_.pointer);
    }
    copier_.Start(source, tile_.pointer);
    k_.gpu().CommitCopies(k_);
    meanwhile();
    k_.gpu().WaitForCopies(k_, 0);
  }

 private:
  Kernel& k_;
  TileCopier copier_;
  const SharedTile tile_;
};

// Applies `change` to the scalars in accumulators, which may be vectors.
void ChangeScalars(Kernel& k, Values& accumulators, function_ref<void(Values&)> change) {
  if (!isa<mlir::VectorType>(accumulators[0].getType())) return change(accumulators);
  Values scalars;
  for (const Value vector : accumulators) scalars.append(k.Unpack(vector));
  change(scalars);
  const size_t lanes = scalars.size() / accumulators.size();
  for (auto [i, vector] : llvm::enumerate(accumulators))
    vector = k.Pack(ArrayRef(scalars).slice(i * lanes, lanes));
}

}  // namespace

void EmitTiledAttention(Kernel& k, const AttentionDispatch& attention,
                        WarpMathFactory matrix_math) {
  const AttentionProblem& problem = attention.problem;
  const AttentionSchedule& s = attention.schedule;
  const WarpGrid grid(s.queries / kQueriesPerWarp, 1);
  const WarpTile warp(k, grid, s.queries, s.keys);
  const std::unique_ptr<WarpMath> score_math = matrix_math(k, problem.type, warp);
  const std::unique_ptr<WarpMath> value_math =
      matrix_math(k, problem.type, {k, grid, s.queries, s.width});
  const TiledAttentionBytes bytes(problem, s);
  k.launch().grid[0] = CountQueryTiles(problem, s);
  k.launch().block[0] = warp.threads;
  k.launch().shared_bytes = bytes.total;

  Stream queries(k, attention.q, bytes.q, bytes.q_offset, warp.threads);
  Stream keys(k, attention.k, bytes.k, bytes.k_offset, warp.threads);
  Stream values(k, attention.v, bytes.v, bytes.v_offset, warp.threads);
  // Causal tiles differ in their work, which their own order spreads evenly.
  const QueryTile tile = LocateQueryTile(
      attention, problem.ahead ? k.BlockId() : k.gpu().TileOfBlock(k, CountQueryTiles(problem, s)));
  OnlineSoftmax softmax(k, attention, score_math->layout(), tile, warp.row);
  queries.Fetch({{tile.batch, tile.row, 0}},
                [&] { keys.Fetch({{tile.batch, tile.first_step * s.keys, 0}}, [] {}); });
  SmallVector<Values> held;
  if (bytes.holds_queries) {
    k.gpu().Barrier(k);
    for (int d = 0; d < s.depth; d += score_math->depth())
      held.push_back(score_math->LoadLeft(queries.tile(), d));
  }

  Values initial = softmax.InitialState();
  const size_t state_size = initial.size();
  initial.append(value_math->ZeroAccumulators());
  const Values last =
      k.For(tile.first_step, tile.end_step, 1, initial, [&](Index step, ValueRange carried) {
        Values state = carried.take_front(state_size);
        Values results = carried.drop_front(state_size);
        Values weights;
        k.gpu().Barrier(k);
        values.Fetch({{tile.batch, 0, step * s.keys}}, [&] {
          Values products = score_math->ZeroAccumulators();
          for (int d = 0; d < s.depth; d += score_math->depth()) {
            const Values left = bytes.holds_queries ? held[d / score_math->depth()]
                                                    : score_math->LoadLeft(queries.tile(), d);
            score_math->MultiplyLeft(left, keys.tile(), d, products);
          }
          ChangeScalars(k, products, [&](Values& scalars) { weights = scalars; });
          const Values factors = softmax.Weigh(step, weights, state);
          weights = softmax.Narrow(weights);
          ChangeScalars(k, results, [&](Values& scalars) { softmax.Rescale(factors, scalars); });
        });
        k.gpu().Barrier(k);
        keys.Fetch({{tile.batch, (step + 1) * s.keys, 0}, k.Less(step + 1, tile.end_step)},
                   [&] { value_math->MultiplyFragments(weights, values.tile(), results); });
        state.append(results);
        return state;
      });

  Values results(ArrayRef(last).drop_front(state_size));
  ChangeScalars(k, results, [&](Values& scalars) {
    softmax.Normalize(ArrayRef(last).take_front(state_size), scalars);
  });
  EpilogueEmitter epilogue(k, attention.Output(), s.queries, s.width);
  value_math->VisitResults(results, [&](Index row, Index col, ArrayRef<Value> run) {
    epilogue.Store({tile.output_batch, tile.row + row, col}, run);
  });
}

}  // namespace gridmark::codegen
