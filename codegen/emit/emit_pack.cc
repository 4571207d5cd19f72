#include <numeric>

#include "codegen/emit/copy_op.h"
#include "codegen/emit/emit_dispatch.h"
#include "codegen/hardware.h"

namespace gridmark::codegen {

// Each thread gathers one chunk of a destination row. When transposing, a warp covers eight rows of
// four chunks, so that both its reads and its writes fill memory sectors.
void EmitPack(Kernel& k, const PackDispatch& pack) {
  const MatrixView& source = pack.source;
  const ElementType type = k.buffer(pack.destination.buffer).type;
  const int width = kChunkBytes / ByteWidth(type);
  const int64_t chunks = pack.destination.cols.size() / width;
  const bool transposes = source.rows.stride() == 1 && source.cols.stride() != 1;
  const int64_t adjacent = transposes ? std::gcd(chunks, 4) : chunks;
  const int64_t length = source.cols.size();

  const int64_t extents[] = {source.batch.size(), chunks / adjacent, source.rows.size(), adjacent};
  k.ParallelFor(extents, width, [&](ArrayRef<Index> point) {
    const Position at{point[0], point[2], (point[1] * adjacent + point[3]) * width};
    Values elements;
    for (int i = 0; i < width; ++i) {
      const Index col = at.col + i;
      const Value inside = length == chunks * width ? nullptr : k.Less(col, length);
      const Value element =
          LoadPadded(k, source, {at.batch, at.row, k.Select(inside, col, 0)}, k.TypeOf(type));
      elements.push_back(k.Select(inside, element, k.Zero(element.getType())));
    }
    k.StoreRun(k.BufferPointer(pack.destination.buffer), elements, OffsetOf(pack.destination, at));
  });
}

}  // namespace gridmark::codegen
