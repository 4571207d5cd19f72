// Which part of a matmul a block works on.
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

struct WorkTile {
  Index batch;         // Of the operands.
  Index output_batch;  // Counts the parts of a split sum too.
  Index row;           // The first one.
  Index col;
  Index first_step;  // A step is tile_k of the sum.
  Index end_step;
};

int64_t CountWorkTiles(const MatmulDispatch& matmul);

// Of `steps` that are shared among `parts`. The first parts have one more than the others.
Index FirstStepOfPart(const Index& part, int64_t steps, int64_t parts);

// Tiles are numbered down bands of tile rows, so that those which run at the same time share
// operands in the cache.
WorkTile LocateWorkTile(const MatmulDispatch& matmul, const Index& number);

}  // namespace gridmark::codegen
