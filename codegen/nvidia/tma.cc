#include "codegen/nvidia/tma.h"

#include "codegen/internal/rounding.h"
#include "codegen/nvidia/nvvm.h"

namespace gridmark::codegen {
namespace {

constexpr unsigned kClusterSharedSpace = 7;

// The dimensions are columns, rows, each part of the batch that is not a broadcast, and what a
// lookup chooses from. The strides count elements. An axis of size 1 has none, but the driver wants
// a valid one.
TensorMap DescribeMatrix(const MatrixView& view, int box_rows, int box_cols) {
  TensorMap map{.dims = {view.cols.size(), view.rows.size()},
                .byte_strides = {view.rows.size() > 1 ? view.rows.stride() : view.cols.size()},
                .box = {box_cols, box_rows}};
  for (const Axis::Part& part : llvm::reverse(view.batch.parts)) {
    if (part.stride == 0) continue;
    map.dims.push_back(part.size);
    map.byte_strides.push_back(part.stride);
    map.box.push_back(1);
  }
  if (view.lookup) {
    map.dims.push_back(view.lookup->count);
    map.byte_strides.push_back(view.lookup->stride);
    map.box.push_back(1);
  }
  return map;
}

// The dimensions are channels, width, height and images, and a row of the box is one pixel's
// channels (PTX ISA 5.5.4, the im2col mode). The corners bound where a window may start: the lower
// one counts from the image's first pixel, and the upper one from its last. For a width of 5 with 3
// taps and a padding of 1, both are -1:
//
//     pixel            -1  0  1  2  3  4  5
//     in the image         x  x  x  x  x
//     starts a window   x  x  x  x  x
//
// With groups, the images are a third side of one volume for each group. So a box that runs past
// the last image goes on in the next group, in rows whose results are not stored.
TensorMap DescribeWindows(const ImageWindows& windows, int box_rows, int box_cols) {
  TensorMap map{.dims = {windows.channels},
                .box = {box_cols, box_rows},
                .im2col = Im2col{.element_strides = {1}}};
  int64_t span = windows.channels;
  ImageWindows::Side images = windows.images;
  images.outputs = images.size;
  SmallVector<const ImageWindows::Side*> sides = {&windows.width, &windows.height, &images};
  if (windows.groups.size > 1) sides.push_back(&windows.groups);
  for (const ImageWindows::Side* side : sides) {
    map.dims.push_back(side->size);
    map.byte_strides.push_back(side->pitch > 0 ? side->pitch : span);
    span = map.byte_strides.back() * side->size;
    map.im2col->element_strides.push_back(side->stride);
    if (side == sides.back()) break;
    map.im2col->lower_corner.push_back(side->start);
    map.im2col->upper_corner.push_back(side->start + (side->outputs - 1) * side->stride -
                                       (side->size - 1));
  }
  return map;
}

}  // namespace

TmaMatrix::TmaMatrix(Kernel& kernel, const MatrixView& view, const Box& box,
                     const std::optional<ImageWindows>& windows)
    : k_(kernel),
      batch_(view.batch),
      lookup_(view.lookup),
      box_cols_(box.row_bytes / ByteWidth(kernel.buffer(view.buffer).type)),
      windows_(windows) {
  const int width = box.row_bytes / box_cols_;
  TensorMap map = windows ? DescribeWindows(*windows, box.rows, box_cols_)
                          : DescribeMatrix(view, box.rows, box_cols_);
  for (int64_t& stride : map.byte_strides) stride *= width;
  map.swizzle_bytes = box.row_bytes;
  map.tf32 = box.rounds_to_tf32;
  map_ = kernel.TensorMapPointer({.buffer = view.buffer,
                                  .byte_offset = (windows ? windows->offset : view.offset) * width,
                                  .tensor_map = std::move(map)});
}

void TmaMatrix::Prefetch() const {
  NVVM::PrefetchOp::create(k_.builder(), NVVM::PrefetchCacheLevelAttr(),
                           NVVM::CacheEvictionPriorityAttr(), map_, Value(), /*tensormap=*/true);
}

void TmaMatrix::Load(Value to, const Position& from, Value barrier, int cluster) const {
  if (windows_) return LoadWindows(to, from, barrier);
  Builder& b = k_.builder();
  Value receivers;
  if (cluster > 1) {
    to =
        LLVM::AddrSpaceCastOp::create(b, b.getType<LLVM::LLVMPointerType>(kClusterSharedSpace), to);
    receivers = Index((1 << cluster) - 1).Materialize(b, b.getI16Type());
  }
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, to, map_, Coordinates(from), barrier, /*im2colOffsets=*/ValueRange(), receivers,
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/cluster == 1,
      NVVM::CTAGroupKindAttr(), /*predicate=*/Value());
}

// A row of the matrix is a window, and a column is a tap and a channel. TMA walks from the start of
// the box's first window through rows and images, and adds the tap's offset to each start.
void TmaMatrix::LoadWindows(Value to, const Position& from, Value barrier) const {
  const auto& [offset, channels, width, height, images, groups, unit] = *windows_;
  const SmallVector<Index> pixel =
      Delinearize(from.row, {images.size, height.outputs, width.outputs});
  const SmallVector<Index> tap =
      Delinearize(from.col, {height.taps, width.taps, RoundUp(channels, box_cols_)});
  Builder& b = k_.builder();
  Values coordinates = {k_.AsI32(tap[2]), k_.AsI32(pixel[2] * width.stride + width.start),
                        k_.AsI32(pixel[1] * height.stride + height.start), k_.AsI32(pixel[0])};
  Values offsets = {(tap[1] * width.dilation).Materialize(b, b.getI16Type()),
                    (tap[0] * height.dilation).Materialize(b, b.getI16Type())};
  if (groups.size > 1) {
    coordinates.push_back(k_.AsI32(from.batch));
    offsets.push_back(Index(0).Materialize(b, b.getI16Type()));
  }
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, to, map_, coordinates, barrier, offsets, /*multicastMask=*/Value(),
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::IM2COL,
      /*isCTAOnly=*/true, NVVM::CTAGroupKindAttr(), /*predicate=*/Value());
}

void TmaMatrix::Store(const Position& to, Value from) const {
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      k_.builder(), map_, from, Coordinates(to),
      /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
}

Values TmaMatrix::Coordinates(const Position& at) const {
  Values coordinates = {k_.AsI32(at.col), k_.AsI32(at.row)};
  const SmallVector<Index> item = Delinearize(
      at.batch, llvm::map_to_vector(batch_.parts, [](Axis::Part part) { return part.size; }));
  for (size_t i = item.size(); i-- > 0;) {
    if (batch_.parts[i].stride != 0) coordinates.push_back(k_.AsI32(item[i]));
  }
  if (lookup_) {
    const Index entry = OffsetOf(lookup_->at, {at.batch, 0, 0});
    coordinates.push_back(k_.AsI32(LookUp(k_, lookup_->table, entry, lookup_->count)));
  }
  return coordinates;
}

}  // namespace gridmark::codegen
