#pragma once

#include "codegen/emit/tile_math.h"

namespace gridmark::codegen {

// Multiplies tiles with ldmatrix and mma.sync. f32 operands are read as tf32.
std::unique_ptr<WarpMath> CreateMmaSyncMath(Kernel& kernel, ElementType type, const WarpTile& warp);

// The four words of the chunk at a position, or zeros unless `valid` holds.
Values LoadWords(Kernel& kernel, const MatrixView& view, const Position& at, Value valid = nullptr);

// Adds to a lane's four sums of 16 x 8, over 32 elements of k of 16 bits. Lane 4 * i + j gives the
// words of chunk j of the rows i and i + 8, and of the column i. It needs Hardware::HasMmaSync.
void MultiplyChunks(Kernel& kernel, ElementType type, ArrayRef<Value> upper, ArrayRef<Value> lower,
                    ArrayRef<Value> column, llvm::MutableArrayRef<Value> sums);

}  // namespace gridmark::codegen
