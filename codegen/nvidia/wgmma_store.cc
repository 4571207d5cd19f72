#include "codegen/nvidia/wgmma_store.h"

#include <numeric>

#include "codegen/internal/rounding.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/wgmma_geometry.h"

namespace gridmark::codegen {
namespace {

constexpr int kWarpRows = 16;
// A round fills one half of the warp's staging memory while the other half is being stored.
constexpr int kRoundBytes = WgmmaGeometry::kStagingBytesPerWarp / 2;

}  // namespace

WgmmaStore::WgmmaStore(Kernel& kernel, const Epilogue& epilogue, const Layout& layout)
    : k_(kernel),
      epilogue_(kernel, epilogue, layout.tile_rows, layout.tile_cols),
      tile_cols_(layout.tile_cols),
      staging_(layout.staging),
      layout_(FragmentLayout::Pairs(kernel.ThreadId() % 32)),
      is_first_lane_(kernel.IsZero(kernel.ThreadId() % 32)) {
  const SmallVector<const Access*> stores = epilogue.nest.Stores();
  const MatrixView output = epilogue.ViewOf(*stores.front());
  width_ = ByteWidth(kernel.buffer(output.buffer).type);
  // The widest box that does not reach into the next tile.
  box_bytes_ = std::gcd(tile_cols_ * width_, WgmmaGeometry::kSwizzleBytes);
  round_cols_ = kRoundBytes / kWarpRows / width_;
  if (stores.size() == 1 && !epilogue.chosen_item && (width_ == 2 || width_ == 4) &&
      output.IsPitched(kChunkBytes / width_)) {
    output_.emplace(kernel, output, TmaMatrix::Box{.rows = kWarpRows, .row_bytes = box_bytes_});
  }
}

void WgmmaStore::Prefetch() const {
  if (output_) output_->Prefetch();
}

Position WgmmaStore::PositionOfPair(const Position& origin, size_t accumulator) const {
  return {origin.batch, origin.row + layout_.row + layout_.RowOf(accumulator),
          origin.col + layout_.col + layout_.ColOf(accumulator)};
}

void WgmmaStore::StoreTile(const Position& origin, const Index& warp, function_ref<Values()> wait) {
  const size_t block_sums = tile_cols_ / 2;
  if (!output_) {
    const Values sums = wait();
    for (size_t i = 0; i < sums.size(); i += 2) {
      const Position top{origin.batch,
                         origin.row + i / block_sums * WgmmaGeometry::kInstructionRows, origin.col};
      epilogue_.Store(PositionOfPair(top, i % block_sums), ArrayRef(sums).slice(i, 2));
    }
    return;
  }
  const Value staging =
      k_.AdvanceBytes(k_.SharedMemory(), warp * WgmmaGeometry::kStagingBytesPerWarp + staging_);
  Round next = BeginRound(origin, 0, 0);
  const Values sums = wait();
  const int per_block = CeilDiv(tile_cols_, round_cols_);
  const int rounds = sums.size() / block_sums * per_block;
  for (int i = 0; i < rounds; ++i) {
    Round round = std::move(next);
    next = i + 1 < rounds
               ? BeginRound(origin, (i + 1) / per_block, (i + 1) % per_block * round_cols_)
               : Round();
    // The first wait covers both halves, for the previous tile.
    if (i != 1) WaitForStores(i == 0 ? 0 : 1);
    FinishRound(
        round, k_.AdvanceBytes(staging, i % 2 * kRoundBytes),
        ArrayRef(sums).drop_front(i / per_block * block_sums + i % per_block * round_cols_ / 2));
  }
}

void WgmmaStore::Drain() {
  if (output_) WaitForStores(0);
}

WgmmaStore::Round WgmmaStore::BeginRound(const Position& origin, int block, int col) {
  Round round{.origin = {origin.batch, origin.row + block * WgmmaGeometry::kInstructionRows,
                         origin.col + col}};
  for (int i = 0; i < std::min(round_cols_, tile_cols_ - col) / 2; i += 2) {
    round.pairs.push_back(epilogue_.Begin(PositionOfPair(round.origin, i), 2));
  }
  return round;
}

void WgmmaStore::FinishRound(Round& round, Value buffer, ArrayRef<Value> sums) {
  const int box_cols = box_bytes_ / width_;
  const int box_size = kWarpRows * box_bytes_;
  // The swizzle flips bits of a row's chunk number by the bits from 7 up of its offset (PTX
  // ISA 5.5.7). Rows that are 8 apart flip the same bits.
  const Index flips = layout_.row * box_bytes_ / 128 % (box_bytes_ / kChunkBytes) * kChunkBytes;
  const Index start = (layout_.row * box_bytes_ + layout_.col * width_) ^ flips;
  for (auto [pair, run] : llvm::enumerate(round.pairs)) {
    const int col = layout_.ColOf(2 * pair);
    const Index offset = (start ^ (col % box_cols * width_)) +
                         (col / box_cols * box_size + layout_.RowOf(2 * pair) * box_bytes_);
    k_.StoreRun(k_.AdvanceBytes(buffer, offset), epilogue_.Finish(run, sums.slice(2 * pair, 2)), 0);
  }

  FenceForTma(k_.builder());
  SyncWarp();
  k_.If(is_first_lane_, [&] {
    const Position& origin = round.origin;
    for (size_t box = 0; box < 4 * round.pairs.size() / box_cols; ++box) {
      output_->Store({origin.batch, origin.row, origin.col + box * box_cols},
                     k_.AdvanceBytes(buffer, box * box_size));
    }
    NVVM::CpAsyncBulkCommitGroupOp::create(k_.builder());
  });
}

void WgmmaStore::WaitForStores(int pending) {
  Builder& b = k_.builder();
  k_.If(is_first_lane_,
        [&] { NVVM::CpAsyncBulkWaitGroupOp::create(b, pending, /*read=*/b.getUnitAttr()); });
  SyncWarp();
}

void WgmmaStore::SyncWarp() { NVVM::SyncWarpOp::create(k_.builder(), k_.AsI32(-1)); }

}  // namespace gridmark::codegen
