#include "codegen/emit/tile_copier.h"

#include <bit>
#include <numeric>

#include "codegen/emit/gpu_ops.h"

namespace gridmark::codegen {
namespace {

constexpr int kChunkWords = kChunkBytes / 4;

}  // namespace

TileCopier::TileCopier(Kernel& kernel, const MatrixView& operand, const TileLayout& layout,
                       int threads)
    : k_(kernel),
      operand_(operand),
      layout_(layout),
      elements_(layout.chunk_elements),
      k_major_(layout.k_major != layout.is_transposed),
      is_guarded_(kernel.gpu().HasGuardedLoads(kernel.buffer(operand.buffer))) {
  layout.is_transposed ? ShareBlocks(threads) : ShareLines(threads);
}

void TileCopier::ShareLines(int threads) {
  const int lines = k_major_ ? layout_.extent : layout_.depth;
  const int per_line = (k_major_ ? layout_.depth : layout_.extent) / elements_;
  const bool whole_lines = threads % per_line == 0;
  const Index thread = k_.ThreadId();
  for (int first = 0; first < lines * per_line; first += threads) {
    const Index line =
        whole_lines ? thread / per_line + first / per_line : (thread + first) / per_line;
    const Index along = (whole_lines ? thread : thread + first) % per_line * elements_;
    const bool all_exist = first + threads <= lines * per_line;
    const Index row = k_major_ ? line : along;
    const Index col = k_major_ ? along : line;
    chunks_.push_back({row, col, OffsetInTile(layout_, row, col) * (kChunkBytes / elements_),
                       all_exist ? nullptr : k_.Less(line, lines)});
  }
}

// Blocks are as deep as leaves work for every thread, so that each store is a word to a chunk.
// Neighbouring threads read a cache line together.
void TileCopier::ShareBlocks(int threads) {
  const int per_line = layout_.extent / elements_;
  const unsigned share = per_line * layout_.depth / threads;
  block_chunks_ = std::clamp<int>(std::bit_floor(share), elements_ / kChunkWords, elements_);
  const int adjacent = std::gcd(per_line, kBankChunks);
  const int along_k = layout_.depth / block_chunks_;
  const int blocks = per_line * along_k;
  for (int first = 0; first < blocks; first += threads) {
    const Index block = k_.ThreadId() + first;
    const Value exists = first + threads <= blocks ? nullptr : k_.Less(block, blocks);
    const SmallVector<Index> at = Delinearize(block, {per_line / adjacent, along_k, adjacent});
    const Index row = (at[0] * adjacent + at[2]) * elements_;
    for (int i = 0; i < block_chunks_; ++i)
      chunks_.push_back({row, at[1] * block_chunks_ + i, 0, exists});
  }
}

std::pair<Index, Value> TileCopier::Locate(const Tile& tile, const Chunk& chunk) {
  const int64_t rows = operand_.rows.size();
  const int64_t cols = operand_.cols.size();
  Position at{tile.origin.batch, tile.origin.row + chunk.row, tile.origin.col + chunk.col};
  if (rows % layout_.extent != 0) {
    at.row = Min(at.row, rows - (k_major_ ? 1 : elements_));
  }
  Value valid = k_.And(tile.wanted, IsInside(k_, operand_, at));
  if (cols % layout_.depth != 0) valid = k_.And(valid, k_.Less(at.col, cols));
  return {codegen::Locate(k_, operand_, at), valid};
}

Value TileCopier::Source(const Index& offset) {
  return k_.Advance(k_.BufferPointer(operand_.buffer), k_.TypeOf(k_.buffer(operand_.buffer).type),
                    offset);
}

void TileCopier::Start(const Tile& tile, Value to, int share, int shares) {
  const auto first_of = [&](int one) { return chunks_.size() * one / shares; };
  for (const Chunk& chunk :
       ArrayRef(chunks_).take_front(first_of(share + 1)).drop_front(first_of(share))) {
    const auto [offset, valid] = Locate(tile, chunk);
    k_.If(chunk.exists, [&] {
      k_.gpu().CopyAsync(k_, k_.AdvanceBytes(to, chunk.shared_bytes), Source(offset), valid);
    });
  }
}

Values TileCopier::Load(const Tile& tile) {
  const auto words = mlir::VectorType::get(kChunkWords, k_.builder().getI32Type());
  Values loaded;
  for (const Chunk& chunk : chunks_) {
    const auto [offset, valid] = Locate(tile, chunk);
    const Value is_read = k_.And(chunk.exists, valid);
    loaded.push_back(is_guarded_ ? k_.gpu().LoadChunkOrZeros(k_, operand_.buffer, offset, is_read)
                                 : k_.Load(Source(k_.Select(is_read, offset, 0)), words, 0));
  }
  return loaded;
}

// Zeros replace invalid chunks only here, so that nothing waits for the loads before.
void TileCopier::Store(const Tile& tile, ValueRange loaded, Value to) {
  for (size_t first = 0; first < chunks_.size(); first += block_chunks_) {
    Values block = loaded.slice(first, block_chunks_);
    for (auto [i, words] : llvm::enumerate(block)) {
      const Value valid = is_guarded_ ? nullptr : Locate(tile, chunks_[first + i]).second;
      words = k_.Select(valid, words, k_.Zero(words.getType()));
    }
    k_.If(chunks_[first].exists, [&] {
      if (layout_.is_transposed) return StoreTransposed(chunks_[first], block, to);
      k_.Store(k_.AdvanceBytes(to, chunks_[first].shared_bytes), block[0], 0);
    });
  }
}

void TileCopier::StoreTransposed(const Chunk& first, ArrayRef<Value> block, Value to) {
  Builder& b = k_.builder();
  const auto type = mlir::VectorType::get(elements_, b.getIntegerType(8 * kChunkBytes / elements_));
  SmallVector<Values> lines(elements_);
  for (const Value words : block) {
    const Values elements = k_.Unpack(LLVM::BitcastOp::create(b, type, words));
    for (auto [line, element] : llvm::zip_equal(lines, elements)) line.push_back(element);
  }
  for (auto [i, line] : llvm::enumerate(lines))
    k_.StoreRun(to, line, OffsetInTile(layout_, first.row, first.col, i));
}

}  // namespace gridmark::codegen
