#include "codegen/emit/epilogue.h"

#include "codegen/internal/types.h"

namespace gridmark::codegen {

EpilogueEmitter::EpilogueEmitter(Kernel& kernel, const Epilogue& epilogue, int tile_rows,
                                 int tile_cols)
    : k_(kernel),
      epilogue_(epilogue),
      rows_(epilogue.nest.Extent(epilogue.loops.rows)),
      cols_(epilogue.nest.Extent(epilogue.loops.cols)),
      ragged_rows_(rows_ % tile_rows != 0),
      ragged_cols_(cols_ % tile_cols != 0) {
  kernel.ApproximateIfNarrow(epilogue.nest);
}

// Reading at the origin instead of outside keeps the arithmetic free of branches.
EpilogueEmitter::Run EpilogueEmitter::Begin(const Position& at, int count) {
  const int lanes = cols_ % count == 0 ? count : 1;
  const Index row = k_.Select(HasRow(at.row), at.row, 0);
  Run run;
  for (int i = 0; i < count; i += lanes) {
    const Position inside{at.batch, row, k_.Select(HasCol(at.col + i), at.col + i, 0)};
    run.emplace_back(k_, epilogue_.nest, Point::InMatrix(epilogue_.loops, inside, lanes));
    for (const Access* load : epilogue_.Loads()) run.back().Preload(*load);
  }
  return run;
}

Values EpilogueEmitter::Finish(Run& run, ArrayRef<Value> sums) {
  const Nest& nest = epilogue_.nest;
  const int output = nest.Stores().front()->buffer;
  const auto [step, result] = *nest.ProducerOf(output, nest.steps.size());
  const size_t lanes = sums.size() / run.size();
  Values values;
  for (auto [i, evaluator] : llvm::enumerate(run)) {
    evaluator.SetSums(epilogue_.step, sums.slice(i * lanes, lanes));
    for (const Value value : evaluator.Result(step, result)) {
      values.push_back(Convert(k_.builder(), value, k_.TypeOf(k_.buffer(output).type)));
    }
  }
  return values;
}

void EpilogueEmitter::Store(const Position& at, ArrayRef<Value> sums) {
  Run run = Begin(at, sums.size());
  const size_t lanes = sums.size() / run.size();
  for (auto [i, evaluator] : llvm::enumerate(run)) {
    evaluator.SetSums(epilogue_.step, sums.slice(i * lanes, lanes));
    Value is_stored = k_.And(HasRow(at.row), HasCol(at.col + i * lanes));
    if (epilogue_.chosen_item)
      is_stored =
          k_.And(is_stored, k_.IsWithin(evaluator.EntryOf(*epilogue_.chosen_item) - at.batch, 1));
    evaluator.StoreResults(epilogue_.step, is_stored);
  }
}

}  // namespace gridmark::codegen
