// Emits what the steps of a nest compute at one point, on demand, and each value only once.
#pragma once

#include <map>

#include "codegen/emit/kernel.h"
#include "codegen/graph/match_matmul.h"

namespace gridmark::codegen {

// A position in a nest. Each coordinate counts through a group of loops, and loops in no group stay
// at zero. With several lanes, it stands for that many successive values of one coordinate, from a
// multiple of their number on.
struct Point {
  struct Coordinate {
    SmallVector<int> loops;
    Index value;
  };

  static Point InMatrix(const LoopGroups& loops, const Position& at, int lanes = 1,
                        bool along_cols = true);

  SmallVector<Coordinate, 3> coordinates;
  int lanes = 1;
  int lane_coordinate = 0;
  bool has_vectors = true;  // Otherwise each lane makes its own loads and stores.
};

// Every list of values has one for each lane. An evaluator must not be used outside the region in
// which it last emitted something.
class Evaluator {
 public:
  Evaluator(Kernel& kernel, const Nest& nest, Point point)
      : k_(kernel), nest_(nest), point_(std::move(point)) {}

  // A value of a step's body.
  Values Get(int step, Value value);
  Values Result(int step, int result);
  // What a reduction starts from.
  Values Initial(int step, int result);
  // A reduction's term in `type`. If that is wider, a product is multiplied in it too, as matrix
  // units do.
  Values Term(int step, Value term, Type type);

  // Gives what cannot be computed at one point. One value stands for all lanes.
  void Set(int step, Value value, ArrayRef<Value> lanes);
  void SetResult(int step, ArrayRef<Value> lanes);
  // Likewise, from sums that lack the initial value and may be wider than the result.
  void SetSums(int step, ArrayRef<Value> sums);

  // At the first lane.
  Index EntryOf(const Lookup& lookup) {
    return LookUp(k_, lookup.table, OffsetOf(lookup.at, 0), lookup.count);
  }

  // In the buffer's type. Padding is not applied yet.
  Values Preload(const Access& access);
  void Store(const Access& access, ArrayRef<Value> values, Value condition = nullptr);
  // Computes and stores the results from `first_step` on that `keep` accepts.
  void StoreResults(int first_step, Value condition,
                    function_ref<bool(const Access&)> keep = nullptr);

 private:
  Index OffsetOf(const Linear& position, int lane);
  std::optional<int64_t> LaneStride(const Linear& position) const;
  Index Locate(const Access& access, int lane);
  Axis LaneAxis(const Linear& position) const;
  int LanesPerElement(const Access& access) const;
  int VectorWidth(const Access& access, int lanes_per_element = 1) const;
  Value IsInside(const Access& access, int lane);
  Values OperandValues(int step, const Operand& operand, Type type);
  void Compute(int step, Operation* op);

  Kernel& k_;
  const Nest& nest_;
  const Point point_;
  llvm::DenseMap<std::pair<int, Value>, Values> values_;
  std::map<int, Values> results_;
  std::vector<std::pair<const Access*, Values>> loads_;
};

}  // namespace gridmark::codegen
