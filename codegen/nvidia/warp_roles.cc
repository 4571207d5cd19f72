#include "codegen/nvidia/warp_roles.h"

#include "codegen/emit/vendor.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/wgmma_geometry.h"

namespace gridmark::codegen {
namespace {

constexpr int kWarpsPerGroup = WgmmaGeometry::kWarpsPerGroup;

// A multiprocessor's 65,536 registers give each of three warpgroups' threads 168, since they come
// in eights. setmaxnreg deals those out anew, and leaves a thread at least 24 (PTX ISA 9.7.19.5).
constexpr int kRegisters = 3 * 168;
constexpr int kMostConsumerRegisters = 240;   // The producer keeps 24.
constexpr int kUsualConsumerRegisters = 232;  // It keeps 40.
// Four warpgroups start with 128 each.
constexpr int kRegistersOfThreeConsumers = 160;
constexpr int kRegistersOfTheirProducer = 32;

// How long try_wait may suspend a thread, after which it is tried again (9.7.13.15.16).
constexpr int kWaitNanoseconds = 10'000'000;

// The shuffle tells ptxas that the value is the same across the warp.
Index AsUniform(Kernel& k, const Index& value) {
  Builder& b = k.builder();
  return k.Wrap(NVVM::ShflOp::create(b, b.getI32Type(), k.AsI32(-1), k.AsI32(value), k.AsI32(0),
                                     k.AsI32(31), NVVM::ShflKind::idx, mlir::UnitAttr()));
}

}  // namespace

void StageRing::Initialize() {
  for (int stage = 0; stage < stages_; ++stage) {
    NVVM::MBarrierInitOp::create(k_.builder(), FullBarrier(stage), k_.AsI32(1), Value());
    NVVM::MBarrierInitOp::create(k_.builder(), EmptyBarrier(stage),
                                 k_.AsI32(kWarpsPerGroup * consumers_ * cluster_), Value());
  }
}

RingSlot StageRing::Next(const RingSlot& slot) {
  const Value same_lap = k_.Less(slot.stage, stages_ - 1);
  return {k_.Select(same_lap, slot.stage + 1, 0), k_.Select(same_lap, slot.phase, slot.phase ^ 1)};
}

RingSlot StageRing::Previous(const RingSlot& slot) {
  const Value wraps = k_.IsZero(slot.stage);
  return {k_.Select(wraps, stages_ - 1, slot.stage - 1),
          k_.Select(wraps, slot.phase ^ 1, slot.phase)};
}

// A new barrier counts as having completed the phase before its first, so the first lap does not
// wait.
void StageRing::WaitUntilFree(const RingSlot& slot) {
  Wait(EmptyBarrier(slot.stage), slot.phase ^ 1);
}

Value StageRing::BeginFilling(const RingSlot& slot, const Index& bytes) {
  WaitUntilFree(slot);
  const Value full = FullBarrier(slot.stage);
  NVVM::MBarrierArriveExpectTxOp::create(k_.builder(), Type(), full, k_.AsI32(bytes),
                                         NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
  return full;
}

void StageRing::WaitUntilFull(const RingSlot& slot) { Wait(FullBarrier(slot.stage), slot.phase); }

// Lane i arrives in block i of the cluster, whose barrier mapa finds (9.7.9.23).
void StageRing::Release(const RingSlot& slot, Value condition) {
  Builder& b = k_.builder();
  const Index lane = k_.ThreadId() % kLanes;
  k_.If(k_.And(condition, k_.Less(lane, cluster_)), [&] {
    const Value barrier = EmptyBarrier(slot.stage);
    if (cluster_ == 1) {
      NVVM::MBarrierArriveOp::create(b, Type(), barrier, Value());
      return;
    }
    Assembly(b, nullptr, {LLVM::PtrToIntOp::create(b, b.getI32Type(), barrier), k_.AsI32(lane)},
             "{ .reg .b32 a; mapa.shared::cluster.u32 a, $0, $1; "
             "mbarrier.arrive.shared::cluster.b64 _, [a]; }",
             "r,r,~{memory}");
  });
}

void StageRing::Wait(Value barrier, const Index& phase) {
  const Value parity = k_.AsI32(phase);
  NVVM::MBarrierTryWaitParityOp::create(k_.builder(), barrier, parity, k_.AsI32(kWaitNanoseconds));
}

void EmitWarpRoles(Kernel& k, const WarpRoles& roles) {
  Builder& b = k.builder();
  Launch& launch = k.launch();
  launch.persistent = true;
  launch.grid[0] = std::min<int64_t>(roles.tiles, k.vendor().hardware().multiprocessors);
  launch.block[0] = (1 + roles.consumers) * WgmmaGeometry::kWarpgroupThreads;

  const Index thread = k.ThreadId();
  k.If(k.IsZero(thread), [&] {
    roles.prepare();
    FenceForTma(b);
    if (launch.cluster > 1) NVVM::FenceMbarrierInitOp::create(b);
  });
  NVVM::BarrierOp::create(b);
  // No block may signal another's barriers before they exist, or after that block has ended
  // (2.2.2). The arrival can be relaxed, since the fence above has released the barriers
  // (9.7.13.4).
  const auto meet_cluster = [&] {
    if (launch.cluster > 1) k.gpu().MeetCluster(k, /*orders_memory=*/false);
  };
  meet_cluster();
  // With one consumer, every thread may have all registers anyway.
  const auto set_registers = [&](int count, NVVM::SetMaxRegisterAction action) {
    if (roles.consumers > 1) NVVM::SetMaxRegisterOp::create(b, count, action);
  };
  int consumer_registers =
      roles.needs_all_registers ? kMostConsumerRegisters : kUsualConsumerRegisters;
  int producer_registers = kRegisters - 2 * consumer_registers;
  if (roles.consumers == 3) {
    consumer_registers = kRegistersOfThreeConsumers;
    producer_registers = kRegistersOfTheirProducer;
  }
  const Index warp = AsUniform(k, thread / kLanes);
  k.AwaitInputs();
  k.If(
      k.Less(warp, kWarpsPerGroup),
      [&] {
        set_registers(producer_registers, NVVM::SetMaxRegisterAction::decrease);
        k.If(k.IsZero(thread), roles.produce);
      },
      [&] {
        set_registers(consumer_registers, NVVM::SetMaxRegisterAction::increase);
        roles.consume(warp - kWarpsPerGroup);
      });
  meet_cluster();
}

Index CountBlocks(Kernel& k) {
  return k.Wrap(NVVM::GridDimXOp::create(k.builder(), k.builder().getI32Type()));
}

void ForEachTile(Kernel& k, int64_t tiles, int count, Kernel::LoopBody body) {
  k.For(k.BlockId(), tiles, CountBlocks(k), Values(count, k.AsValue(0)), body);
}

// Each entry is loaded a tile ahead, and a block's first is its own number.
void ForEachListedTile(Kernel& k, int order, bool is_whole_warp, int count, Kernel::LoopBody body) {
  const int64_t entries = k.buffer(order).ElementCount();
  Values initial(count, k.AsValue(0));
  initial.push_back(k.AsValue(k.BlockId()));
  k.For(k.BlockId(), entries, CountBlocks(k), initial, [&](Index entry, ValueRange carried) {
    const Index later = k.Wrap(k.LoadElements(order, k.builder().getI32Type(),
                                              Min(entry + CountBlocks(k), entries - 1), 1)[0]);
    const Index number = k.Wrap(carried.back());
    Values next = k.ReplaceIf(k.Less(-1, number), carried.drop_back(),
                              [&] { return body(number, carried.drop_back()); });
    next.push_back(k.AsValue(is_whole_warp ? AsUniform(k, later) : later));
    return next;
  });
}

}  // namespace gridmark::codegen
