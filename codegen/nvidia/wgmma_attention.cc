#include "codegen/nvidia/wgmma_attention.h"

#include "codegen/emit/online_softmax.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/warp_roles.h"
#include "codegen/nvidia/wgmma.h"
#include "codegen/nvidia/wgmma_geometry.h"
#include "codegen/nvidia/wgmma_store.h"

namespace gridmark::codegen {
namespace {

constexpr int kTurnThreads = 2 * WgmmaGeometry::kWarpgroupThreads;
constexpr int kGroupRows = WgmmaGeometry::kInstructionRows;

// Shared memory holds:
//
//     | Q | stage 0 | stage 1 | ... | staging for the results | the ring's barriers | Q's |
//
// A stage takes either keys or values, in the order in which they are used: K0, K1, V0, K2, V1, and
// so on to the last values. Step j has two groups of wgmmas in flight, which complete in order:
//
//     issue S = Q x Kj
//     issue O += P x Vj-1        P, the weights of the step before, comes from registers.
//     wait for S                 Release Kj. The softmax of S runs beside the second product.
//     wait for the next stage    That is a loop, so ptxas cannot move the next wait above it.
//     wait for O                 Release Vj-1, rescale O to the new maxima, and narrow S to P.
//
// The consumers issue their two groups by turns, so that one's softmax also runs beside the
// products of the others. Each has a named barrier for its turn, at which the one before it
// arrives.
class WgmmaAttentionEmitter {
 public:
  WgmmaAttentionEmitter(Kernel& kernel, const AttentionDispatch& attention)
      : k_(kernel),
        attention_(attention),
        schedule_(attention.schedule),
        bytes_(attention.problem, schedule_),
        consumers_(schedule_.queries / kGroupRows),
        queries_(kernel, attention.q,
                 {.k_major = attention.problem.q_k_major,
                  .extent = schedule_.queries,
                  .depth = schedule_.depth}),
        keys_(kernel, attention.k,
              {.k_major = attention.problem.k_k_major,
               .extent = schedule_.keys,
               .depth = schedule_.depth}),
        values_(kernel, attention.v,
                {.k_major = attention.problem.v_k_major,
                 .extent = schedule_.width,
                 .depth = schedule_.keys}),
        store_(kernel, attention.Output(),
               {.tile_rows = schedule_.queries,
                .tile_cols = schedule_.width,
                .staging = PlaceOf(schedule_.stages).constant()}),
        query_ring_(kernel, {.stages = 1,
                             .consumers = consumers_,
                             .offset = bytes_.total - StageRing::BarrierBytes(1)}),
        ring_(kernel, {.stages = schedule_.stages,
                       .consumers = consumers_,
                       .offset = bytes_.total - WgmmaGeometry::kBarrierBytes}) {}

  void Emit() {
    k_.launch().shared_bytes = bytes_.total;
    const auto prepare = [&] {
      for (const StagedOperand* operand : {&queries_, &keys_, &values_}) operand->Prefetch();
      store_.Prefetch();
      query_ring_.Initialize();
      ring_.Initialize();
    };
    EmitWarpRoles(k_, {.tiles = CountQueryTiles(attention_.problem, schedule_),
                       .consumers = consumers_,
                       .needs_all_registers = true,
                       .prepare = prepare,
                       .produce = [&] { Produce(); },
                       .consume = [&](const Index& warp) { Consume(warp); }});
  }

 private:
  // A consumer's registers between two steps.
  struct Progress {
    RingSlot slot;
    Values state;    // Of the softmax.
    Values weights;  // Of the last keys, in pairs, and not yet multiplied by their values.
    Values results;
  };

  Index PlaceOf(const Index& stage) const { return stage * bytes_.stage + bytes_.q; }

  // `body` takes the slots of the queries and of the ring, and returns the ring's next.
  void ForEachQueryTile(
      bool is_whole_warp,
      function_ref<RingSlot(const QueryTile&, const RingSlot&, const RingSlot&)> body) {
    const auto visit = [&](Index number, ValueRange carried) {
      const Index phase = k_.Wrap(carried[2]);
      Values next =
          body(LocateQueryTile(attention_, number), {0, phase}, RingSlot::From(k_, carried))
              .ToValues(k_);
      next.push_back(k_.AsValue(phase ^ 1));
      return next;
    };
    if (attention_.order)
      return ForEachListedTile(k_, *attention_.order, is_whole_warp, /*count=*/3, visit);
    ForEachTile(k_, CountQueryTiles(attention_.problem, schedule_), /*count=*/3, visit);
  }

  // With narrower values, the second product ends too soon for that to gain anything. With wider
  // ones, the weights have no registers to wait in. Both were measured on an H100.
  bool OverlapsSoftmax() const { return schedule_.width > 64 && schedule_.width <= 128; }

  // A consumer's turn is a barrier for it and the one before. Barrier 0 is the whole block's.
  void AwaitTurn() {
    if (consumers_ == 1) return;
    const Value name = k_.AsI32(consumer_ + 1);
    NVVM::BarrierOp::create(k_.builder(), mlir::TypeRange(), name, k_.AsI32(kTurnThreads),
                            NVVM::BarrierReductionAttr(), Value());
  }

  void GiveTurn(const Index& consumer) {
    if (consumers_ == 1) return;
    const Value name = k_.AsI32(consumer + 1);
    NVVM::BarrierArriveOp::create(k_.builder(), name, k_.AsI32(kTurnThreads));
  }

  RingSlot Fill(const RingSlot& slot, const StagedOperand& operand, const Position& from) {
    operand.Load(PlaceOf(slot.stage), from, ring_.BeginFilling(slot, operand.bytes()));
    return ring_.Next(slot);
  }

  void Produce() {
    ForEachQueryTile(/*is_whole_warp=*/false, [&](const QueryTile& tile, const RingSlot& query_slot,
                                                  const RingSlot& start) {
      const RingSlot second = Fill(start, keys_, {tile.batch, tile.first_step * schedule_.keys, 0});
      queries_.Load(0, {tile.batch, tile.row, 0},
                    query_ring_.BeginFilling(query_slot, queries_.bytes()));
      const Values last = k_.For(
          tile.first_step + 1, tile.end_step, 1, second.ToValues(k_),
          [&](Index step, ValueRange carried) {
            const RingSlot slot =
                Fill(RingSlot::From(k_, carried), keys_, {tile.batch, step * schedule_.keys, 0});
            return Fill(slot, values_, {tile.batch, 0, (step - 1) * schedule_.keys}).ToValues(k_);
          });
      return Fill(RingSlot::From(k_, last), values_,
                  {tile.batch, 0, (tile.end_step - 1) * schedule_.keys});
    });
  }

  void Consume(const Index& warp) {
    const Index lane = k_.ThreadId() % 32;

    consumer_ = warp / 4;
    k_.If(k_.Less(consumers_ - 2, consumer_), [&] { GiveTurn(0); });
    ForEachQueryTile(/*is_whole_warp=*/true, [&](const QueryTile& tile, const RingSlot& query_slot,
                                                 const RingSlot& start) {
      const Index top = warp * kQueriesPerWarp;
      OnlineSoftmax softmax(k_, attention_, FragmentLayout::Pairs(lane), tile, top);
      query_ring_.WaitUntilFull(query_slot);
      Progress progress{start, softmax.InitialState(), {}, Values(schedule_.width / 2, k_.F32(0))};
      ring_.WaitUntilFull(start);
      Step(tile.first_step, softmax, progress);
      Restore(k_.For(tile.first_step + 1, tile.end_step, 1, Save(progress),
                     [&](Index step, ValueRange carried) {
                       Restore(carried, progress);
                       Step(step, softmax, progress);
                       return Save(progress);
                     }),
              progress);
      query_ring_.Release(query_slot);

      PinRegisters(k_, progress.weights);
      PinRegisters(k_, progress.results);
      StartValues(progress.slot, progress);
      store_.StoreTile({tile.output_batch, tile.row + top, 0}, warp, [&] {
        Finish(progress.slot, progress.results, /*later=*/0);
        softmax.Normalize(progress.state, progress.results);
        return progress.results;
      });
      return ring_.Next(progress.slot);
    });
    store_.Drain();
  }

  // The keys have arrived, and so has the next stage when it returns.
  void Step(const Index& step, OnlineSoftmax& softmax, Progress& progress) {
    const bool is_first = progress.weights.empty();
    const RingSlot key_slot = progress.slot;
    const RingSlot value_slot = ring_.Next(key_slot);
    Values scores(schedule_.keys / 2,
                  LLVM::UndefOp::create(k_.builder(), k_.builder().getF32Type()));
    PinRegisters(k_, progress.weights);
    if (!is_first) PinRegisters(k_, progress.results);
    if (!is_first) AwaitTurn();
    StartProduct(k_, {queries_, 0}, consumer_ * kGroupRows, {keys_, PlaceOf(key_slot.stage)},
                 scores,
                 /*accumulate=*/false);
    if (!is_first) {
      ring_.WaitUntilFull(value_slot);
      StartValues(value_slot, progress);
      GiveTurn((consumer_ + 1) % consumers_);
    }
    Finish(key_slot, scores, /*later=*/is_first ? 0 : 1);
    const Values factors = softmax.Weigh(step, scores, progress.state);
    progress.slot = is_first ? value_slot : ring_.Next(value_slot);
    PinRegisters(k_, scores);
    if (OverlapsSoftmax()) ring_.WaitUntilFull(progress.slot);
    if (!is_first) {
      Finish(value_slot, progress.results, /*later=*/0);
      softmax.Rescale(factors, progress.results);
    }
    progress.weights = PackPairs(k_, softmax.Narrow(scores));
    if (!OverlapsSoftmax()) ring_.WaitUntilFull(progress.slot);
  }

  void StartValues(const RingSlot& slot, Progress& progress) {
    StartProduct(k_, progress.weights, {values_, PlaceOf(slot.stage)}, progress.results);
  }

  // Waits for the product that gives `sums`, after which `later` others were started.
  void Finish(const RingSlot& slot, Values& sums, int later) {
    NVVM::WgmmaWaitGroupSyncOp::create(k_.builder(), later);
    PinRegisters(k_, sums);
    ring_.Release(slot);
  }

  Values Save(const Progress& progress) {
    Values all = progress.slot.ToValues(k_);
    for (const Values* part : {&progress.state, &progress.weights, &progress.results})
      all.append(*part);
    return all;
  }

  void Restore(ValueRange all, Progress& progress) {
    progress.slot = RingSlot::From(k_, all);
    size_t next = 2;
    for (Values* part : {&progress.state, &progress.weights, &progress.results}) {
      for (Value& value : *part) value = all[next++];
    }
  }

  Kernel& k_;
  const AttentionDispatch& attention_;
  const AttentionSchedule& schedule_;
  const WgmmaAttentionBytes bytes_;
  const int consumers_;
  const StagedOperand queries_;
  const StagedOperand keys_;
  const StagedOperand values_;
  WgmmaStore store_;
  StageRing query_ring_;
  StageRing ring_;

  Index consumer_;
};

}  // namespace

void EmitWgmmaAttention(Kernel& kernel, const AttentionDispatch& attention) {
  WgmmaAttentionEmitter(kernel, attention).Emit();
}

}  // namespace gridmark::codegen
