#include "codegen/emit/tile_math.h"

#include "codegen/emit/vendor.h"

namespace gridmark::codegen {

namespace {

// What the position within a line is XORed with. Lines that share a pass over the banks get the
// same. A thread that transposes writes to a chunk's worth of lines, and its neighbour to the next
// ones, so then those must differ too.
Index SwizzleOf(const TileLayout& layout, const Index& line) {
  Index chunks = line / (kBankChunks / layout.swizzle_chunks);
  if (layout.is_transposed) chunks = chunks ^ line / layout.chunk_elements;
  return chunks % layout.swizzle_chunks * layout.chunk_elements;
}

}  // namespace

Index OffsetInTile(const TileLayout& layout, const Index& i, const Index& k, int more_i,
                   int more_k) {
  const auto& [line, along] = layout.k_major ? std::tie(i, k) : std::tie(k, i);
  const auto [more_lines, more_along] =
      layout.k_major ? std::pair(more_i, more_k) : std::pair(more_k, more_i);
  if (layout.swizzle_chunks == 1) return (line + more_lines) * layout.pitch + (along + more_along);
  const int within = more_along % (layout.swizzle_chunks * layout.chunk_elements);
  const Index variable = along ^ SwizzleOf(layout, line);
  const Index swizzled = variable ^ (SwizzleOf(layout, more_lines) ^ within);
  return line * layout.pitch + swizzled + (more_lines * layout.pitch + more_along - within);
}

WarpTile::WarpTile(Kernel& kernel, const WarpGrid& grid, int tile_rows, int tile_cols) {
  const int lanes = kernel.vendor().hardware().lanes;
  threads = grid.rows * grid.cols * lanes;
  rows = tile_rows / grid.rows;
  cols = tile_cols / grid.cols;
  const SmallVector<Index> at = Delinearize(kernel.ThreadId(), {grid.rows, grid.cols, lanes});
  row = at[0] * rows;
  col = at[1] * cols;
  lane = at[2];
}

}  // namespace gridmark::codegen
