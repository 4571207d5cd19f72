#include "codegen/graph/matrix_view.h"

namespace gridmark::codegen {
namespace {

// Whether the axis goes by `stride` within each run of `width`.
bool HasRuns(const Axis& axis, int64_t stride, int64_t width) {
  if (axis.parts.empty()) return width == 1;
  return axis.stride() == stride && axis.parts.back().size % width == 0;
}

MatrixIndex MakeMatrixIndex(const Nest& nest, const LoopGroups& loops, const Linear& position) {
  return {position.offset, MakeAxis(nest, loops.batch, position),
          MakeAxis(nest, loops.rows, position), MakeAxis(nest, loops.cols, position)};
}

}  // namespace

Axis Axis::Even(int64_t size, int64_t stride) {
  Axis axis;
  axis.Append(size, stride);
  return axis;
}

void Axis::Append(int64_t size, int64_t stride) {
  if (size == 1) return;
  if (!parts.empty() && parts.back().stride == size * stride) {
    parts.back() = {parts.back().size * size, stride};
  } else {
    parts.push_back({size, stride});
  }
}

int64_t Axis::size() const {
  int64_t size = 1;
  for (const Part& part : parts) size *= part.size;
  return size;
}

bool Axis::IsAlignedTo(int64_t elements) const {
  return llvm::all_of(parts, [&](const Part& part) { return part.stride % elements == 0; });
}

MatrixView MatrixView::Dense(int buffer, int64_t batch, int64_t rows, int64_t cols) {
  return {{0, Axis::Even(batch, rows * cols), Axis::Even(rows, cols), Axis::Even(cols, 1)},
          buffer,
          {},
          nullptr};
}

MatrixView MatrixView::Transposed() const {
  MatrixView other = *this;
  std::swap(other.rows, other.cols);
  for (MatrixBound& bound : other.bounds) std::swap(bound.position.rows, bound.position.cols);
  if (other.lookup) std::swap(other.lookup->at.rows, other.lookup->at.cols);
  return other;
}

bool MatrixView::HasRowsOfVectors(int64_t width) const {
  if (!HasRuns(cols, 1, width)) return false;
  if (lookup && (lookup->stride % width != 0 || !HasRuns(lookup->at.cols, 0, width))) return false;
  Axis outer = cols;
  if (!outer.parts.empty()) outer.parts.pop_back();
  const auto spares_vectors = [&](const MatrixBound& bound) {
    return (!padding || IsZero(padding)) && HasRuns(bound.position.cols, 0, width);
  };
  return offset % width == 0 && outer.IsAlignedTo(width) && rows.IsAlignedTo(width) &&
         batch.IsAlignedTo(width) && llvm::all_of(bounds, spares_vectors);
}

// A tensor map has at most five dimensions (CUDA Driver API, cuTensorMapEncodeTiled: tensorRank).
// The rows and the columns take two.
bool MatrixView::IsPitched(int64_t width) const {
  const auto moves = [](const Axis::Part& part) { return part.stride > 0; };
  if (lookup &&
      (llvm::any_of(lookup->at.rows.parts, moves) || llvm::any_of(lookup->at.cols.parts, moves)))
    return false;
  return HasRowsOfVectors(width) && bounds.empty() && cols.IsEven() && rows.IsEven() &&
         llvm::all_of(rows.parts, moves) && llvm::count_if(batch.parts, moves) <= (lookup ? 2 : 3);
}

Axis MakeAxis(const Nest& nest, ArrayRef<int> loops, const Linear& position) {
  Axis axis;
  for (const int loop : loops) axis.Append(nest.loops[loop].extent, position.strides[loop]);
  return axis;
}

MatrixView MakeMatrixView(const Nest& nest, const LoopGroups& loops, const Access& access) {
  MatrixView view{MakeMatrixIndex(nest, loops, access.at), access.buffer, {}, access.padding};
  for (const Bound& bound : access.bounds) {
    view.bounds.push_back({MakeMatrixIndex(nest, loops, bound.position), bound.limit});
  }
  if (const std::optional<Lookup>& lookup = access.lookup)
    view.lookup = {lookup->table, MakeMatrixIndex(nest, loops, lookup->at), lookup->stride,
                   lookup->count};
  return view;
}

bool IsZero(Value scalar) {
  return scalar && (mlir::matchPattern(scalar, mlir::m_AnyZeroFloat()) ||
                    mlir::matchPattern(scalar, mlir::m_Zero()));
}

}  // namespace gridmark::codegen
