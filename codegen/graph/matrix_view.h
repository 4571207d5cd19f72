// Buffers seen as batches of matrices.
#pragma once

#include "codegen/graph/nest.h"

namespace gridmark::codegen {

// One dimension of a matrix. It has several parts where its elements are not evenly spaced.
struct Axis {
  struct Part {
    int64_t size;
    int64_t stride;
    bool operator==(const Part&) const = default;
  };
  SmallVector<Part, 2> parts;  // Outermost first. An axis of size 1 has none.

  static Axis Even(int64_t size, int64_t stride);
  // Adds an inner part, merging it with the last one if they are evenly spaced together.
  void Append(int64_t size, int64_t stride);

  int64_t size() const;
  bool IsEven() const { return parts.size() <= 1; }
  bool IsContiguous() const { return parts.empty() || (IsEven() && stride() == 1); }
  int64_t stride() const { return parts.empty() ? 0 : parts.back().stride; }
  // Whether every position is a multiple of `elements` from the start.
  bool IsAlignedTo(int64_t elements) const;

  bool operator==(const Axis&) const = default;
};

// A position that is linear in the coordinates of a batch of matrices.
struct MatrixIndex {
  int64_t offset = 0;
  Axis batch;
  Axis rows;
  Axis cols;

  bool operator==(const MatrixIndex&) const = default;
};

// A Bound in those coordinates.
struct MatrixBound {
  MatrixIndex position;
  int64_t limit = 0;

  bool operator==(const MatrixBound&) const = default;
};

// A Lookup in those coordinates.
struct MatrixLookup {
  int table = 0;
  MatrixIndex at;
  int64_t stride = 0;
  int64_t count = 0;

  bool operator==(const MatrixLookup&) const = default;
};

// An Access in those coordinates.
struct MatrixView : MatrixIndex {
  int buffer = 0;
  std::vector<MatrixBound> bounds;
  Value padding;  // Null stands for zero.
  std::optional<MatrixLookup> lookup = std::nullopt;

  // A dense row-major array that fills its buffer.
  static MatrixView Dense(int buffer, int64_t batch, int64_t rows, int64_t cols);

  MatrixView Transposed() const;

  // Whether each row is a whole number of contiguous, aligned vectors of `width` elements, each of
  // which lies wholly in the buffer or is wholly zero.
  bool HasRowsOfVectors(int64_t width) const;

  // Whether TMA can address it: HasRowsOfVectors, no padding, one stride for the rows and
  // for the columns, and up to three for the batch. A lookup counts as one, and only the batch may
  // move it.
  bool IsPitched(int64_t width) const;

  bool operator==(const MatrixView&) const = default;
};

// Which loops of a nest make up each axis, outermost first.
struct LoopGroups {
  SmallVector<int> batch;
  SmallVector<int> rows;
  SmallVector<int> cols;
};

Axis MakeAxis(const Nest& nest, ArrayRef<int> loops, const Linear& position);
MatrixView MakeMatrixView(const Nest& nest, const LoopGroups& loops, const Access& access);

// Whether a scalar of the model's function is the constant zero.
bool IsZero(Value scalar);

}  // namespace gridmark::codegen
