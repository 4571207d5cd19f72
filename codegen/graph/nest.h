// Loop nests over flat buffers. Every position is a linear function of the loops, so reshapes,
// slices and transposes are only strides, and loops can be split and merged freely.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "codegen/internal/mlir.h"

namespace gridmark::codegen {

// offset + the sum of strides[i] * loop i.
struct Linear {
  int64_t offset = 0;
  SmallVector<int64_t> strides;

  // Adds `factor` times `other`.
  void Add(const Linear& other, int64_t factor);

  bool operator==(const Linear&) const = default;
};

// Holds where 0 <= position < limit.
struct Bound {
  Linear position;
  int64_t limit = 0;

  bool operator==(const Bound&) const = default;
};

// A part of a position that a table decides: `stride` times its entry. A negative entry counts back
// from `count`, and any is then clamped to below that.
struct Lookup {
  int table = 0;
  Linear at;
  int64_t stride = 0;
  int64_t count = 0;

  bool operator==(const Lookup&) const = default;
};

// The element of a buffer that each iteration touches. A read gives `padding`, a scalar of the
// model's function, where a bound does not hold.
struct Access {
  int buffer = 0;
  Linear at;
  std::vector<Bound> bounds;
  Value padding;
  // Added to `at`. Only the factors of a product have one, and only once groups are formed.
  std::optional<Lookup> lookup = std::nullopt;

  bool DependsOn(int loop) const;

  bool operator==(const Access&) const = default;
};

// An element of a buffer, or a scalar of the model's function, or neither if it is not used.
struct Operand {
  std::optional<Access> access;
  Value scalar;
};

// The body of one linalg op, and what it is applied to.
struct Step {
  mlir::Block* body = nullptr;
  std::vector<Operand> operands;  // For the body's arguments: inputs, then initial values.
  std::vector<Access> results;
  std::vector<Linear> indices;  // The op's own loops, if the body asks for them.
  bool reduces = false;
  // The op has two inputs, each with a parallel loop of its own, if only of extent 1.
  bool has_rows_and_columns = false;

  Value Yielded(int result) const { return body->getTerminator()->getOperand(result); }
  int InitialOf(int result) const { return operands.size() - results.size() + result; }
  // The operand that `value` stands for, if it is one of the body's arguments.
  const Operand* OperandOf(Value value) const;
  // The operand or outside scalar that the body yields unchanged, if that is all it does.
  std::optional<Operand> Copied() const;
  // The number that a value of the body always is.
  std::optional<double> ConstantOf(Value value) const;
};

struct Loop {
  int64_t extent = 1;
  bool reduced = false;

  bool operator==(const Loop&) const = default;
};

// An op that is run as it is written, such as an scf.for with loads and stores.
struct ExplicitLoops {
  Operation* op = nullptr;
  SmallVector<scf::ForOp> parallel;  // One for each of the nest's loops.
  std::set<int> private_buffers;     // Their first dimension counts the parallel iterations.
  int64_t iterations = 1;            // Of the innermost bodies, as far as bounds are constant.
};

// Steps that share loops, none of which has extent 1. A step that reads what an earlier one wrote
// has the same access, and takes the value straight from it.
struct Nest {
  SmallVector<Loop> loops;
  std::vector<Step> steps;
  std::optional<ExplicitLoops> explicit_loops;  // In place of steps.
  // Buffers that are read and written at positions which only the ops know.
  std::set<int> gathers;
  std::set<int> scatters;
  std::set<int> unstored;  // Results that only later steps need.

  int64_t Iterations() const;
  // The number of iterations that contribute to one element of a reduction's result.
  int64_t ReductionLength() const;
  // The product of the extents of these loops, or of those that move `position`.
  int64_t Extent(ArrayRef<int> some) const;
  int64_t Extent(const Linear& position) const;
  int64_t Highest(const Linear& position) const;
  // The position in a row-major array whose dimensions are these loops.
  Linear Dense(ArrayRef<int> order) const;
  // The loops that `keep` accepts, by falling stride in `position`.
  SmallVector<int> LoopsBy(const Linear& position, function_ref<bool(int)> keep) const;
  // Whether `access` stays in place while the reduced loops run.
  bool IsPerRow(const Access& access) const;

  // The step before `step` that gives `buffer`, and which of its results that is.
  std::optional<std::pair<int, int>> ProducerOf(int buffer, int step) const;
  // What is read from memory, and what is written there.
  SmallVector<const Access*> Loads() const;
  SmallVector<const Access*> Stores() const;
  std::set<int> Reads() const;
  std::set<int> Writes() const;

  void ForEachAccess(function_ref<void(Access&)> visit);
  void ForEachLinear(function_ref<void(Linear&)> visit);

  // Appends a loop that moves nothing yet, and returns its number.
  int AddLoop(const Loop& loop);
  // Makes `loop` two loops, the second of extent `inner`. `also` is adapted like the nest's own.
  void Split(int loop, int64_t inner, Linear* also = nullptr);
  // Merges loops of one kind that everything treats as one, and drops those of extent 1.
  void Coalesce();
  void DropUnitLoops();
};

}  // namespace gridmark::codegen
