// How the threads of a block share the product of two tiles in shared memory.
#pragma once

#include "codegen/emit/kernel.h"
#include "codegen/plan/tile_geometry.h"

namespace gridmark::codegen {

// In elements. `i` is a row of A or a column of B. No bit of `more_i` may be set in `i`, nor one of
// `more_k` in `k`. Then these constants take few registers for addresses, even in a swizzled tile.
Index OffsetInTile(const TileLayout& layout, const Index& i, const Index& k, int more_i = 0,
                   int more_k = 0);

// One operand's tile.
struct SharedTile {
  Index OffsetOf(const Index& i, const Index& k) const { return OffsetInTile(layout, i, k); }

  Value pointer;
  Type element;
  TileLayout layout;
};

class TileMath {
 public:
  // Consecutive columns of the result, at a position within the tile.
  using RunVisitor = function_ref<void(Index row, Index col, ArrayRef<Value> sums)>;

  virtual ~TileMath() = default;

  virtual int threads() const = 0;
  // The elements of k that one call of Multiply consumes.
  virtual int depth() const = 0;

  // A chunk of an operand, as a vector of i32, in the form that Multiply wants in shared memory.
  // Only without Hardware::async_copy may that be another form. Zeros must stay zeros.
  virtual Value Recode(Value words) { return words; }

  virtual Values ZeroAccumulators() = 0;
  virtual void Multiply(const SharedTile& a, const SharedTile& b, int k, Values& accumulators) = 0;
  // Multiply in two halves, so that the next operands can be on their way. Only with async_copy.
  virtual Values LoadOperands(const SharedTile& /*a*/, const SharedTile& /*b*/, int /*k*/) {
    return {};
  }
  virtual void MultiplyOperands(ArrayRef<Value> /*operands*/, Values& /*accumulators*/) {}
  virtual void VisitResults(const Values& accumulators, RunVisitor visit) = 0;
};

// A warp's share of a tile.
struct WarpTile {
  WarpTile(Kernel& kernel, const WarpGrid& grid, int tile_rows, int tile_cols);

  int threads;
  int rows;
  int cols;
  Index lane;
  Index row;  // The first one, within the block's tile.
  Index col;
};

// Which elements of 16 rows of sums a lane holds, in the order of its accumulators.
struct FragmentLayout {
  // NVIDIA's matrix instructions give a lane pairs of columns in two rows.
  static FragmentLayout Pairs(const Index& lane) {
    return {2, 2, 8, {1, 2}, lane / 4, lane % 4 * 2};
  }
  // AMD's give it one row, of which their groups of 16 lanes take runs by turns.
  static FragmentLayout Runs(const Index& lane, int groups, int run) {
    SmallVector<int, 2> masks;
    for (int mask = 16; mask < 16 * groups; mask *= 2) masks.push_back(mask);
    return {1, run, groups * run, masks, lane % 16, lane / 16 * run};
  }

  int SlotOf(size_t i) const { return i / run % slots; }
  // From the lane's first.
  int RowOf(size_t i) const { return SlotOf(i) * 8; }
  int ColOf(size_t i) const { return i / (run * slots) * period + i % run; }

  int slots;                      // The rows that a lane has elements of.
  int run;                        // Adjacent columns.
  int period;                     // From one run of a row to the next.
  SmallVector<int, 2> row_masks;  // Lanes that differ in these bits share their rows.
  Index row;
  Index col;
};

// The TileMath of a matrix instruction.
class WarpMath : public TileMath {
 public:
  virtual FragmentLayout layout() const = 0;

  // Multiply in two halves, so that A may stay in registers.
  virtual Values LoadLeft(const SharedTile& a, int k) = 0;
  virtual void MultiplyLeft(ArrayRef<Value> left, const SharedTile& b, int k,
                            Values& accumulators) = 0;
  void Multiply(const SharedTile& a, const SharedTile& b, int k, Values& accumulators) final {
    MultiplyLeft(LoadLeft(a, k), b, k, accumulators);
  }

  // For a warp of 16 rows and 16-bit operands: takes all of k, with A laid out as sums are.
  virtual void MultiplyFragments(ArrayRef<Value> a, const SharedTile& b, Values& accumulators) = 0;
};

using WarpMathFactory =
    function_ref<std::unique_ptr<WarpMath>(Kernel&, ElementType, const WarpTile&)>;

}  // namespace gridmark::codegen
