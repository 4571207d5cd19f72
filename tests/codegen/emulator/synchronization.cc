// The instructions by which threads wait for each other.
#include "tests/codegen/emulator/intrinsics.h"

namespace gridmark::emulator {
namespace {

int BlockThreads(const Thread& thread) { return thread.grid().launch().block[0]; }

// Returns the round that the thread has arrived in.
int64_t Arrive(Rendezvous& barrier, int threads) {
  const int64_t round = barrier.round;
  if (++barrier.arrived == threads) barrier = {.round = round + 1};
  return round;
}

// The hardware does not wait for threads that have ended. Here they leave the others in a deadlock,
// since no kernel means to skip a barrier.
void Meet(Thread& thread, const char* what, Rendezvous& barrier, int threads) {
  const int64_t round = Arrive(barrier, threads);
  const bool is_last = barrier.round != round;
  if (is_last) return thread.LetOthersRun();
  thread.WaitUntil(what, [&] { return barrier.round != round; });
}

// barrier.cta, 9.7.13.1.
Rendezvous& NamedBarrier(Thread& thread, uint32_t name) {
  if (name >= thread.block().barriers.size()) throw Fault("a barrier's name is above 15");
  return thread.block().barriers[name];
}

int BarrierThreads(const Call& call) {
  const auto threads = call.At<int32_t>(4);
  if (threads <= 0 || threads % 32 != 0) throw Fault("a barrier's threads are not whole warps");
  return threads;
}

void SyncBlock(Thread& thread, const Call& call) {
  Meet(thread, "a barrier", NamedBarrier(thread, call.At<uint32_t>(0)), BlockThreads(thread));
}

void SyncSome(Thread& thread, const Call& call) {
  Meet(thread, "a barrier", NamedBarrier(thread, call.At<uint32_t>(0)), BarrierThreads(call));
}

void ArriveAtBarrier(Thread& thread, const Call& call) {
  thread.JoinWarp(call, [&](std::span<const Call> lanes) {
    for (const Call& lane : lanes)
      Arrive(NamedBarrier(thread, lane.At<uint32_t>(0)), BarrierThreads(lane));
  });
}

// AMD's s_barrier.
void SyncWorkgroup(Thread& thread, const Call& /*call*/) {
  Meet(thread, "a barrier", NamedBarrier(thread, 0), BlockThreads(thread));
}

// bar.warp.sync, 9.7.13.2.
void SyncWarp(Thread& thread, const Call& call) {
  if (call.At<int32_t>(0) != -1) throw Fault("bar.warp.sync of part of a warp is not emulated");
  thread.JoinWarp(call, [](std::span<const Call>) {});
}

// barrier.cluster, 9.7.13.3.
void SyncCluster(Thread& thread, const Call& /*call*/) {
  Cluster& cluster = thread.block().cluster;
  Meet(thread, "its cluster", cluster.barrier, BlockThreads(thread) * cluster.blocks.size());
}

// fence, 9.7.13.4.
void FenceProxy(Thread& thread, const Call& /*call*/) {
  thread.shared().FenceProxy(thread.unfenced_writes);
}

void FenceMbarrierInit(Thread& thread, const Call& /*call*/) {
  for (Mbarrier* barrier : thread.unfenced_mbarriers) barrier->is_published = true;
  thread.unfenced_mbarriers.clear();
}

// mbarrier.init, 9.7.13.15.9.
void InitializeMbarrier(Thread& thread, const Call& call) {
  thread.unfenced_mbarriers.push_back(
      &thread.shared().InitializeMbarrier(call.At<SharedAddress>(0), call.At<int32_t>(8)));
}

// mbarrier.arrive, 9.7.13.15.13. The state that it returns is of use only to waits without a
// parity, which are not emulated.
void ArriveAtMbarrier(Thread& thread, const Call& call) {
  if (thread.shared().MbarrierAt(call.At<SharedAddress>(0)).Arrive()) thread.LetOthersRun();
}

void ArriveAndExpectBytes(Thread& thread, const Call& call) {
  thread.shared().MbarrierAt(call.At<SharedAddress>(0)).ExpectBytes(call.At<int32_t>(8));
  ArriveAtMbarrier(thread, call);
}

// mapa (9.7.9.23) gives the same place in the block of a rank.
void ArriveInCluster(Thread& thread, const Call& call) {
  if (thread.MbarrierIn(call.At<uint32_t>(4), call.At<SharedAddress>(0)).Arrive())
    thread.LetOthersRun();
}

void LoadFromCluster(Thread& thread, const Call& call) {
  Block& owner = thread.block().cluster.BlockAt(call.At<uint32_t>(4));
  std::memcpy(call.result, owner.shared.Read(call.At<SharedAddress>(0), 4, 4), 4);
}

// A loop around mbarrier.try_wait.parity, 9.7.13.15.16.
void WaitForPhase(Thread& thread, const Call& call) {
  Mbarrier& barrier = thread.shared().MbarrierAt(call.At<SharedAddress>(0));
  const auto parity = call.At<uint32_t>(8);
  if (parity > 1) throw Fault("a phase's parity is neither 0 nor 1");
  thread.WaitUntil("an mbarrier", [&] { return barrier.HasCompleted(parity); });
  barrier.NoteSuccessfulWait();
}

// Memory is sequentially consistent here, so a release and an acquire (8.8) are plain accesses.
int32_t& FlagOf(Thread& thread, const Call& call) {
  return *reinterpret_cast<int32_t*>(thread.grid().Global(call.At<char*>(0), 4, 4));
}

void StoreFlag(Thread& thread, const Call& call) {
  FlagOf(thread, call) = call.At<int32_t>(8);
  thread.LetOthersRun();
}

void WaitForFlag(Thread& thread, const Call& call) {
  const int32_t& flag = FlagOf(thread, call);
  thread.WaitForGlobalMemory([&] { return flag != 0; });
}

// setmaxnreg, 9.7.19.5. A warp can take only the registers that others of its block have given up.
// A block is taken to start with all that a multiprocessor has, in multiples of 8 for each thread.
Intrinsic SetRegisters(bool increases) {
  return [increases](Thread& thread, const Call& call) {
    thread.JoinWarp(call, [&](std::span<const Call>) {
      constexpr int kRegisterFile = 64 * 1024;
      const auto wanted = call.At<int32_t>(0);
      const int more = wanted - thread.warp.registers.value_or(
                                    std::min(kRegisterFile / BlockThreads(thread) / 8 * 8, 256));
      if (wanted < 24 || wanted > 256 || wanted % 8 != 0 || (increases ? more < 0 : more > 0))
        throw Fault("setmaxnreg's count is invalid");
      int& spare = thread.block().spare_registers;
      thread.WaitUntil("registers", [&] { return spare >= more; });
      spare -= more;
      thread.warp.registers = wanted;
      if (more < 0) thread.LetOthersRun();
    });
  };
}

}  // namespace

IntrinsicTable SynchronizationIntrinsics() {
  return {
      {"llvm.amdgcn.s.barrier", SyncWorkgroup},
      {"llvm.nvvm.barrier.cta.sync.aligned.all", SyncBlock},
      {"llvm.nvvm.barrier.cta.sync.aligned.count", SyncSome},
      {"llvm.nvvm.barrier.cta.arrive.aligned.count", ArriveAtBarrier},
      {"bar.arrive $0, $1;", ArriveAtBarrier},
      {"llvm.nvvm.bar.warp.sync", SyncWarp},
      {"barrier.cluster.arrive.relaxed; barrier.cluster.wait;", SyncCluster},
      {"barrier.cluster.arrive; barrier.cluster.wait;", SyncCluster},
      {"{ .reg .b32 a; mapa.shared::cluster.u32 a, $1, $2; ld.shared::cluster.b32 $0, [a]; }",
       LoadFromCluster},
      // Launches run one after the other here, and their grids have one dimension.
      {"griddepcontrol.wait; mov.u32 $0, %nctaid.z;",
       [](Thread&, const Call& call) { call.Return(1); }},
      {"llvm.nvvm.fence.proxy.async.shared_cta", FenceProxy},
      {"llvm.nvvm.fence.mbarrier_init.release.cluster", FenceMbarrierInit},
      {"llvm.nvvm.mbarrier.init.shared", InitializeMbarrier},
      {"llvm.nvvm.mbarrier.arrive.shared", ArriveAtMbarrier},
      {"llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta", ArriveAndExpectBytes},
      {"{ .reg .b32 a; mapa.shared::cluster.u32 a, $0, $1; "
       "mbarrier.arrive.shared::cluster.b64 _, [a]; }",
       ArriveInCluster},
      {"{ .reg .pred P1; LAB_WAIT: mbarrier.try_wait.parity.shared.b64 P1, [$0], $1, $2; "
       "@P1 bra.uni DONE; bra.uni LAB_WAIT; DONE: }",
       WaitForPhase},
      {"st.release.gpu.global.b32 [$0], $1;", StoreFlag},
      {"{ .reg .pred p; .reg .b32 f; AGAIN: ld.acquire.gpu.global.b32 f, [$0]; "
       "setp.eq.b32 p, f, 0; @p bra AGAIN; }",
       WaitForFlag},
      {"llvm.nvvm.setmaxnreg.inc.sync.aligned.u32", SetRegisters(/*increases=*/true)},
      {"llvm.nvvm.setmaxnreg.dec.sync.aligned.u32", SetRegisters(/*increases=*/false)},
  };
}

}  // namespace gridmark::emulator
