#pragma once

#include "codegen/emit/evaluator.h"

namespace gridmark::codegen {

// Turns a matmul's sums into its output. Sums come in runs of 1, 2, 4 or 8 consecutive columns that
// start at a multiple of their length.
class EpilogueEmitter {
 public:
  // One run on its way: an evaluator for all of it, or one for each element.
  using Run = std::vector<Evaluator>;

  // Positions may lie outside the output, within whole tiles of the given size.
  EpilogueEmitter(Kernel& kernel, const Epilogue& epilogue, int tile_rows, int tile_cols);

  // Starts the loads that a run needs, so that they may overlap other work.
  Run Begin(const Position& at, int count);
  // The elements of the one stored result, in its buffer's type. Those outside it are arbitrary.
  Values Finish(Run& run, ArrayRef<Value> sums);

  // Computes all results, and stores the elements that lie inside them.
  void Store(const Position& at, ArrayRef<Value> sums);

 private:
  Value HasRow(const Index& row) { return ragged_rows_ ? k_.Less(row, rows_) : nullptr; }
  Value HasCol(const Index& col) { return ragged_cols_ ? k_.Less(col, cols_) : nullptr; }

  Kernel& k_;
  const Epilogue& epilogue_;
  const int64_t rows_;
  const int64_t cols_;
  const bool ragged_rows_;
  const bool ragged_cols_;
};

}  // namespace gridmark::codegen
