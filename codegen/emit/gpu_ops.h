// The instructions that all GPUs have, each under its own name.
#pragma once

#include "codegen/emit/kernel.h"

namespace gridmark::codegen {

class GpuOps {
 public:
  virtual ~GpuOps() = default;

  virtual Value ThreadId(Builder& b) const = 0;
  virtual Value BlockId(Builder& b) const = 0;
  virtual void Barrier(Kernel& kernel) const = 0;

  // The i32 of the lane whose number differs from this one's by the bits of `mask`.
  virtual Value ShuffleWord(Kernel& kernel, Value word, int mask) const = 0;
  // The neighbouring threads that a shuffle reaches, which may be fewer than a wavefront has.
  virtual int ShuffleLanes() const = 0;

  // Of an f32, to about 22 bits.
  virtual Value Exp2(Builder& b, Value x) const = 0;
  virtual Value Reciprocal(Builder& b, Value x) const = 0;

  // Keeps LLVM from moving loads across this point. It would put them off until their use.
  virtual void KeepOrder(Kernel& kernel) const = 0;

  // Which of `count` tiles this block takes. Blocks that share a cache get neighbouring ones.
  virtual Index TileOfBlock(Kernel& kernel, int64_t /*count*/) const { return kernel.BlockId(); }

  // Whether LoadChunkOrZeros can read this buffer.
  virtual bool HasGuardedLoads(const Buffer& /*buffer*/) const { return false; }
  // The chunk at an offset in elements, as a vector of i32, or zeros unless `valid` holds.
  virtual Value LoadChunkOrZeros(Kernel& /*kernel*/, int /*buffer*/, const Index& /*offset*/,
                                 Value /*valid*/) const {
    return nullptr;
  }

  // Only with Hardware::async_copy. Starts copying a chunk, or zeros unless `valid` holds.
  virtual void CopyAsync(Kernel& /*kernel*/, Value /*to*/, Value /*from*/, Value /*valid*/) const {}
  virtual void CommitCopies(Kernel& /*kernel*/) const {}
  // Waits until at most `pending` of this thread's committed groups are unfinished.
  virtual void WaitForCopies(Kernel& /*kernel*/, int /*pending*/) const {}

  // Only with Hardware::OverlapsLaunches. The wait returns a condition that always holds, which no
  // compiler can know.
  virtual Value AwaitEarlierLaunch(Kernel& /*kernel*/) const { return nullptr; }

  // Only with Hardware::HasClusters. A barrier of all blocks, which may also order their memory.
  virtual void MeetCluster(Kernel& /*kernel*/, bool /*orders_memory*/) const {}
  // The i32 at this place in the shared memory of the cluster's block `rank`.
  virtual Value LoadFromCluster(Kernel& /*kernel*/, Value /*place*/, const Index& /*rank*/) const {
    return nullptr;
  }

  // ShuffleWord for a scalar of any type.
  Value Shuffle(Kernel& kernel, Value value, int mask) const;
  // A scalar with each i32 of its bits replaced.
  static Value MapWords(Kernel& kernel, Value value, function_ref<Value(Value)> replace);

 protected:
  static Value CallUnary(Builder& b, llvm::StringRef intrinsic, Value x);
};

}  // namespace gridmark::codegen
