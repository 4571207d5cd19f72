// Persistent Hopper kernels, in which one thread loads tiles and whole warpgroups multiply them.
//
//     warps 0 to 3    The producer. Its first thread issues every TMA load. The others only give
//                     their registers up, which a warpgroup must do as a whole.
//     warps 4 to 7    The first consumer.
//     warps 8 to 11   The second, if there is one. Attention may have a third.
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

// A place in a ring of stages. The phase flips with each lap.
struct RingSlot {
  static RingSlot From(Kernel& k, ValueRange carried) {
    return {k.Wrap(carried[0]), k.Wrap(carried[1])};
  }
  Values ToValues(Kernel& k) const { return {k.AsValue(stage), k.AsValue(phase)}; }

  Index stage;
  Index phase;
};

// The mbarriers by which stages of shared memory pass from the producer to the consumers and back.
//
// An mbarrier completes a phase once it has had its count of arrivals and all the bytes that it was
// told to expect, and then starts over (PTX ISA 9.7.13.15.4 to 9.7.13.15.7). A wait names the phase
// by its parity. Each stage has two mbarriers, and each lap of the ring is one phase of both:
//
//     producer                      mbarrier                 each consuming warp
//
//     waits for the lap before  <-- empty
//     arrives, expects n bytes  --> full (1 arrival)
//     TMA delivers n bytes      --> full                 --> waits for this lap
//                                                            multiplies, and waits for its wgmma
//                                   empty (1 per warp)   <-- arrives
//
// In a cluster, each producer fills a part of the stage in every block. So each warp arrives at the
// empty barriers of all blocks, and a stage is free only once it is free everywhere.
class StageRing {
 public:
  struct Layout {
    int stages;
    int consumers;   // The warpgroups of one block that release each stage.
    int64_t offset;  // In shared memory, of all full barriers and then all empty ones.
    int cluster = 1;
  };

  // The shared memory that a ring's barriers take.
  static constexpr int64_t BarrierBytes(int stages) { return stages * 2 * kMbarrierBytes; }

  StageRing(Kernel& kernel, const Layout& layout)
      : k_(kernel),
        stages_(layout.stages),
        consumers_(layout.consumers),
        offset_(layout.offset),
        cluster_(layout.cluster) {}

  void Initialize();
  RingSlot Next(const RingSlot& slot);
  RingSlot Previous(const RingSlot& slot);

  void WaitUntilFree(const RingSlot& slot);
  // Waits for that, and returns the barrier that the loads of `bytes` must signal.
  Value BeginFilling(const RingSlot& slot, const Index& bytes);

  void WaitUntilFull(const RingSlot& slot);
  // For all threads of each consuming warp, once its wgmmas on the stage are complete.
  void Release(const RingSlot& slot, Value condition = nullptr);

 private:
  static constexpr int64_t kMbarrierBytes = 8;

  Value FullBarrier(const Index& stage) {
    return k_.AdvanceBytes(k_.SharedMemory(), stage * kMbarrierBytes + offset_);
  }
  Value EmptyBarrier(const Index& stage) { return FullBarrier(stage + stages_); }
  void Wait(Value barrier, const Index& phase);

  Kernel& k_;
  const int stages_;
  const int consumers_;
  const int64_t offset_;
  const int cluster_;
};

struct WarpRoles {
  int64_t tiles;
  int consumers;                 // Warpgroups.
  bool needs_all_registers;      // Whether the producer should keep only the least.
  function_ref<void()> prepare;  // By one thread, before the others start.
  function_ref<void()> produce;
  function_ref<void(const Index& warp)> consume;  // `warp` counts the consumers' warps.
};

// Emits the kernel's body, and sizes its grid and block.
void EmitWarpRoles(Kernel& kernel, const WarpRoles& roles);

Index CountBlocks(Kernel& kernel);

// Runs `body` on this block's tiles, with `count` indices that start at zero and pass from each to
// the next.
void ForEachTile(Kernel& kernel, int64_t tiles, int count, Kernel::LoopBody body);

// Likewise on the tiles in the buffer `order`, which DealOutTiles has filled.
void ForEachListedTile(Kernel& kernel, int order, bool is_whole_warp, int count,
                       Kernel::LoopBody body);

}  // namespace gridmark::codegen
