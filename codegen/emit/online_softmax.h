// The part of fused attention that is the same for all matrix instructions: which queries a block
// takes, and their softmax, over keys that arrive a tile at a time.
#pragma once

#include "codegen/emit/tile_math.h"

namespace gridmark::codegen {

struct QueryTile {
  Index batch;
  Index output_batch;  // Counts the parts of a split too.
  Index row;           // The first query.
  Index first_step;    // A step is a tile of keys. It has at least one, and sees some key of each.
  Index end_step;
};

QueryTile LocateQueryTile(const AttentionDispatch& attention, const Index& number);

// Divides the results of a row by the sum of its weights.
void DivideByWeights(Kernel& kernel, Value sum, bool zeroes_nans, Values& results);

// For one warp's 16 queries. Its state is each row's maximum so far, then a lane's part of each
// sum.
class OnlineSoftmax {
 public:
  // `top` is the warp's first row within the tile.
  OnlineSoftmax(Kernel& kernel, const AttentionDispatch& attention, const FragmentLayout& layout,
                const QueryTile& tile, const Index& top);

  Values InitialState();

  // Turns the products of queries and keys into weights that are not yet normalised, and
  // updates the state. Returns the factor by which each row's earlier results shrink.
  Values Weigh(const Index& step, Values& products, Values& state);

  // Rounds weights to the operands' type.
  Values Narrow(Values weights);

  void Rescale(const Values& factors, Values& results);
  // For a part of a split, it stores the state instead.
  void Normalize(ValueRange state, Values& results);

 private:
  Values Score(const Index& first_key, const Values& products);
  Values Mask(const Index& first_key, const Values& scores);
  Value AcrossRow(Value value, function_ref<Value(Value, Value)> combine);
  Value Power(Value score, Value maximum);

  Kernel& k_;
  Builder& b_;
  const AttentionDispatch& attention_;
  const FragmentLayout layout_;
  const Index batch_;
  const Index output_batch_;
  const Index top_;
};

}  // namespace gridmark::codegen
