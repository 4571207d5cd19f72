#pragma once

#include "codegen/emit/tile_math.h"

namespace gridmark::codegen {

// Has all threads of a block bring tiles of an operand into shared memory, a chunk each at a time.
// Rows past the operand's end repeat its last ones. Columns past it, and padding, are zero.
class TileCopier {
 public:
  // A tile that is not `wanted` is all zeros, and may lie anywhere.
  struct Tile {
    Position origin;
    Value wanted = nullptr;
  };

  TileCopier(Kernel& kernel, const MatrixView& operand, const TileLayout& layout, int threads);

  // With Hardware::async_copy. The copies join the open group. Only one of several equal shares
  // of them may be asked for.
  void Start(const Tile& tile, Value to, int share = 0, int shares = 1);

  // Without it, the chunks wait in registers, where they can also be transposed.
  Values Load(const Tile& tile);
  void Store(const Tile& tile, ValueRange loaded, Value to);

  size_t chunks() const { return chunks_.size(); }

 private:
  struct Chunk {
    Index row;  // Within the tile.
    Index col;
    Index shared_bytes;  // Unless it is transposed.
    Value exists;        // False for threads that outnumber the tile's chunks.
  };

  // Where a chunk is in the operand, and whether it is read from there.
  std::pair<Index, Value> Locate(const Tile& tile, const Chunk& chunk);
  Value Source(const Index& offset);
  void ShareLines(int threads);
  void ShareBlocks(int threads);
  void StoreTransposed(const Chunk& first, ArrayRef<Value> block, Value to);

  Kernel& k_;
  const MatrixView& operand_;
  const TileLayout layout_;
  const int elements_;     // In a chunk.
  const bool k_major_;     // The operand.
  const bool is_guarded_;  // Whether loads give zeros for what is not read.
  // A thread transposes this many chunks at once, which lie at successive k. Otherwise it is 1.
  int block_chunks_ = 1;
  std::vector<Chunk> chunks_;
};

}  // namespace gridmark::codegen
