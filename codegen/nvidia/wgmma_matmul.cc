#include "codegen/nvidia/wgmma_matmul.h"

#include "codegen/emit/work_tile.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/stream_k.h"
#include "codegen/nvidia/warp_roles.h"
#include "codegen/nvidia/wgmma.h"
#include "codegen/nvidia/wgmma_geometry.h"
#include "codegen/nvidia/wgmma_store.h"

namespace gridmark::codegen {
namespace {

// With more of a thread's registers taken by sums, the consumers get all that the producer can
// spare.
constexpr int kManySumRegisters = 160;
constexpr int kTurns = 2;  // One for each warpgroup.
static_assert(StageRing::BarrierBytes(kMaxStages + kTurns) <= WgmmaGeometry::kBarrierBytes);

// Shared memory holds:
//
//     | A | B | A | B | ... | staging for the results | the ring's barriers | the turns' |
//      stage 0 stage 1                                 <------- kBarrierBytes --------->
class WgmmaEmitter {
 public:
  WgmmaEmitter(Kernel& kernel, const MatmulDispatch& matmul)
      : k_(kernel),
        matmul_(matmul),
        schedule_(matmul.schedule),
        geometry_(matmul.problem, matmul.schedule),
        takes_turns_(schedule_.style == MatmulStyle::kPingPong),
        stage_bytes_(geometry_.a_bytes + geometry_.b_bytes),
        left_(kernel, matmul.a,
              {.k_major = matmul.problem.a_k_major,
               .extent = schedule_.tile_m,
               .depth = schedule_.tile_k,
               .windows = matmul.windows,
               .may_skip_missing = true}),
        right_(kernel, matmul.b,
               {.k_major = matmul.problem.b_k_major,
                .extent = schedule_.tile_n,
                .depth = schedule_.tile_k,
                .cluster = schedule_.cluster,
                .may_skip_missing = true}),
        store_(kernel, matmul.epilogue,
               {.tile_rows = schedule_.tile_m * schedule_.cluster,
                .tile_cols = schedule_.tile_n,
                .staging = schedule_.stages * stage_bytes_}),
        ring_(kernel, {.stages = schedule_.stages,
                       .consumers = takes_turns_ ? 1 : geometry_.consumers,
                       .offset = geometry_.shared_bytes - WgmmaGeometry::kBarrierBytes,
                       .cluster = schedule_.cluster}),
        turns_(kernel, {.stages = kTurns,
                        .consumers = 1,
                        .offset = geometry_.shared_bytes - StageRing::BarrierBytes(kTurns)}) {
    if (matmul.handover) stream_.emplace(kernel, matmul);
  }

  void Emit() {
    k_.launch().shared_bytes = geometry_.shared_bytes;
    k_.launch().cluster = schedule_.cluster;
    const auto prepare = [&] {
      left_.Prefetch();
      right_.Prefetch();
      store_.Prefetch();
      ring_.Initialize();
      if (takes_turns_) turns_.Initialize();
    };
    EmitWarpRoles(k_, {.tiles = stream_ ? stream_->blocks() : CountWorkTiles(matmul_),
                       .consumers = geometry_.consumers,
                       .needs_all_registers = geometry_.registers > kManySumRegisters,
                       .prepare = prepare,
                       .produce = [&] { Produce(); },
                       .consume = [&](const Index& warp) { Consume(warp); }});
    // Its runs are cut for this number of blocks, so a smaller GPU must not launch fewer.
    if (stream_) k_.launch().persistent = false;
  }

 private:
  // B has no gaps between the taps of a convolution.
  Index ColumnOfB(const Index& k) const {
    if (!matmul_.windows) return k;
    const int64_t channels = matmul_.windows->channels;
    const int64_t padded = RoundUp(channels, schedule_.tile_k);
    return channels == padded ? k : k / padded * channels + k % padded;
  }

  // The last cluster may have a block with no tile, which still loads and multiplies. It takes its
  // neighbour's rows: missing ones are slow, and an im2col load may not start below its image (PTX
  // ISA 5.5.4.1).
  Index RowOfA(const Index& row) const {
    const int64_t tiles = CeilDiv(matmul_.problem.m, schedule_.tile_m);
    return tiles % schedule_.cluster != 0 ? Min(row, (tiles - 1) * schedule_.tile_m) : row;
  }

  // The ring's slot is carried from each piece of this block's work to the next.
  void ForEachPiece(StreamK::Body body) {
    if (stream_) return stream_->ForEachPart(RingSlot().ToValues(k_), body);
    ForEachTile(k_, CountWorkTiles(matmul_), /*count=*/2, [&](Index number, ValueRange slot) {
      return body(LocateWorkTile(matmul_, number), 0, slot);
    });
  }

  void Produce() {
    ForEachPiece([&](const WorkTile& tile, const Index&, ValueRange start) {
      const Index row = RowOfA(tile.row);
      const Index bytes = left_.LoadedBytes(row) + right_.LoadedBytes(tile.col);
      return k_.For(tile.first_step, tile.end_step, 1, start, [&](Index step, ValueRange carried) {
        const RingSlot slot = RingSlot::From(k_, carried);
        const Value full = ring_.BeginFilling(slot, bytes);
        const Index k = step * schedule_.tile_k;
        left_.Load(slot.stage * stage_bytes_, {tile.batch, row, k}, full);
        right_.Load(slot.stage * stage_bytes_ + left_.bytes(), {tile.batch, tile.col, ColumnOfB(k)},
                    full);
        return ring_.Next(slot).ToValues(k_);
      });
    });
  }

  void Consume(const Index& warp) {
    warp_ = warp;
    if (takes_turns_) {
      ConsumeInTurns();
    } else {
      group_row_ = warp / 4 * (geometry_.blocks_per_consumer * WgmmaGeometry::kInstructionRows);
      ForEachPiece([&](const WorkTile& tile, const Index& last_helper, ValueRange start) {
        const Values last = Multiply(tile, start);
        stream_ ? Settle(tile, last_helper, Finish(last))
                : Store(tile, [&] { return Finish(last); });
        return Values(ArrayRef(last).take_front(2));
      });
    }
    store_.Drain();
  }

  // The two warpgroups take this block's tiles alternately, so each skips the other's stages.
  //
  //     warpgroup 0:   multiply 0 | store 0    | multiply 2 | store 2
  //     warpgroup 1:              | multiply 1 | store 1    | multiply 3
  //
  // Each waits for its turn, and gives the other its turn once it has issued its last wgmma. That
  // also keeps it from waiting for a stage more than a lap ahead, where a parity would be
  // ambiguous. The turns are the empty barriers of a ring with a stage for each warpgroup. Only
  // warpgroup 0 finds its first turn free, so the phases of warpgroup 1 are one ahead.
  void ConsumeInTurns() {
    const Index blocks = CountBlocks(k_);
    const Index group = warp_ / 4;
    k_.For(k_.BlockId() + group * blocks, CountWorkTiles(matmul_), blocks * 2, [&](Index number) {
      const Index ordinal = number / blocks;
      const Index earlier_steps = ordinal * CeilDiv(matmul_.problem.k, schedule_.tile_k);
      const WorkTile tile = LocateWorkTile(matmul_, number);
      turns_.WaitUntilFree({.stage = group, .phase = (ordinal / 2 + group) % 2});
      const Values last = Multiply(
          tile,
          RingSlot{earlier_steps % schedule_.stages, earlier_steps / schedule_.stages % 2}.ToValues(
              k_));
      turns_.Release({.stage = group ^ 1});
      Store(tile, [&] { return Finish(last); });
    });
  }

  // Returns the ring's next slot, then the sums, which the last instructions may still be adding
  // to.
  Values Multiply(const WorkTile& tile, Values initial) {
    initial.append(geometry_.accumulators, k_.Zero(k_.TypeOf(SumType(matmul_.problem.type))));
    return k_.For(tile.first_step, tile.end_step, 1, initial, [&](Index step, ValueRange carried) {
      const RingSlot slot = RingSlot::From(k_, carried);
      ring_.WaitUntilFull(slot);
      Values sums = carried.drop_front(2);
      if (geometry_.promotes) {
        AddProduct(slot, sums);
      } else {
        StartStage(slot, sums, /*accumulate=*/true);
        // This step's instructions stay in flight. Those of the one before are done.
        NVVM::WgmmaWaitGroupSyncOp::create(k_.builder(), 1);
        ring_.Release(ring_.Previous(slot), k_.Less(tile.first_step, step));
      }
      Values next = ring_.Next(slot).ToValues(k_);
      next.append(sums);
      return next;
    });
  }

  void StartStage(const RingSlot& slot, Values& sums, bool accumulate) {
    const Index place = slot.stage * stage_bytes_;
    StartProduct(k_, {left_, place}, group_row_, {right_, place + left_.bytes()}, sums, accumulate);
  }

  // For fp8, whose products wgmma sums with few bits: each stage's start from zero.
  void AddProduct(const RingSlot& slot, Values& sums) {
    Builder& b = k_.builder();
    Values product(sums.size(), LLVM::UndefOp::create(b, b.getF32Type()));
    StartStage(slot, product, /*accumulate=*/false);
    NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
    PinRegisters(k_, product);
    ring_.Release(slot);
    for (auto [sum, term] : llvm::zip_equal(sums, product)) sum = Add(b, sum, term);
  }

  // Waits for the tile's last step, and releases its stage.
  Values Finish(const Values& multiplied) {
    Values sums(ArrayRef(multiplied).drop_front(2));
    if (geometry_.promotes) return sums;
    NVVM::WgmmaWaitGroupSyncOp::create(k_.builder(), 0);
    PinRegisters(k_, sums);
    ring_.Release(ring_.Previous(RingSlot::From(k_, multiplied)));
    return sums;
  }

  void Store(const WorkTile& tile, function_ref<Values()> wait) {
    store_.StoreTile({tile.output_batch, tile.row + group_row_ + warp_ % 4 * 16, tile.col}, warp_,
                     wait);
  }

  // The block that began a tile stores it.
  void Settle(const WorkTile& part, const Index& last_helper, const Values& sums) {
    k_.If(
        k_.IsZero(part.first_step),
        [&] { Store(part, [&] { return stream_->Collect(warp_, last_helper, sums); }); },
        [&] { stream_->HandOver(warp_, sums); });
  }

  Kernel& k_;
  const MatmulDispatch& matmul_;
  const MatmulSchedule& schedule_;
  const WgmmaGeometry geometry_;
  const bool takes_turns_;
  const int64_t stage_bytes_;
  const StagedOperand left_;
  const StagedOperand right_;
  WgmmaStore store_;
  StageRing ring_;
  StageRing turns_;  // A warpgroup may multiply when its stage is free.
  std::optional<StreamK> stream_;
  Index warp_;       // Among the consumers'.
  Index group_row_;  // Within the tile.
};

}  // namespace

void EmitWgmmaMatmul(Kernel& kernel, const MatmulDispatch& matmul) {
  WgmmaEmitter(kernel, matmul).Emit();
}

}  // namespace gridmark::codegen
