#include "tests/codegen/emulator/intrinsics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/codegen/emulator/lane_layouts.h"

namespace gridmark::emulator {
namespace {

// ldmatrix and stmatrix, 9.7.14.5.15 and 9.7.14.5.16. Lane 8 * i + r names row r of matrix i. Lane
// 4 * r + c holds elements 2c and 2c + 1 of row r, or if transposed of column r.
Intrinsic MoveFourMatrices(bool stores, bool transposed) {
  return [=](Thread& thread, const Call& call) {
    const auto address = call.At<SharedAddress>(0);
    SharedMemory& shared = thread.shared();
    struct Lane {
      char* row;
      const char* registers;
    };
    const Lane own = {stores ? shared.Write(address, 16, 16, thread.unfenced_writes)
                             : const_cast<char*>(shared.Read(address, 16, 16)),
                      call.arguments + 8};
    thread.JoinWarp({call.site, reinterpret_cast<const char*>(&own), call.result}, [&](auto lanes) {
      for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < 8; ++i) {
          Cell cell{lane / 4, lane % 4 * 2 + i % 2};
          if (transposed) std::swap(cell.row, cell.col);
          const Call& holder = lanes[lane];
          const Call& namer = lanes[i / 2 * 8 + cell.row];
          char* element = namer.At<Lane>(0).row + 2 * cell.col;
          stores ? std::memcpy(element, holder.At<Lane>(0).registers + 2 * i, 2)
                 : std::memcpy(holder.result + 2 * i, element, 2);
        }
      }
    });
  };
}

// cp.async, 9.7.9.25.3. It spoils its destination at once, and delivers when it is waited for.
Intrinsic CopyAsync(bool has_size) {
  return [has_size](Thread& thread, const Call& call) {
    char* to = thread.shared().Write(call.At<SharedAddress>(0), 16, 16, thread.unfenced_writes);
    std::array<char, 16> content = {};
    if (const int size = has_size ? call.At<int32_t>(16) : 16; size > 0)
      std::memcpy(content.data(), thread.grid().Global(call.At<char*>(8), size, 16), size);
    std::memset(to, SharedMemory::kPoison, content.size());
    thread.copies.Add([to, content] { std::ranges::copy(content, to); });
  };
}
void CommitCopies(Thread& thread, const Call& /*call*/) { thread.copies.Commit(); }
void WaitForCopies(Thread& thread, const Call& call) { thread.copies.Wait(call.At<int32_t>(0)); }

// `source` gives the lane whose word a lane gets. That is the argument at `word_offset`.
Intrinsic Shuffle(int (*source)(const Call&, int lane), int word_offset = 4) {
  return [=](Thread& thread, const Call& call) {
    thread.JoinWarp(call, [&](std::span<const Call> lanes) {
      for (size_t i = 0; i < lanes.size(); ++i) {
        const size_t from = source(lanes[i], i);
        if (from >= lanes.size()) throw Fault("a shuffle from a lane that the warp does not have");
        lanes[i].Return(lanes[from].At<int32_t>(word_offset));
      }
    });
  };
}

// AMD's ds_swizzle_b32, whose offset has three masks for the five lowest bits of a lane's number.
int SwizzleSource(const Call& call, int lane) {
  const auto offset = call.At<int32_t>(4);
  if (offset >= 0x8000) throw Fault("this mode of ds_swizzle is not emulated");
  return (lane & 32) | ((((lane & offset) | offset >> 5) ^ offset >> 10) & 31);
}

// AMD's buffer descriptors, with no stride. A load gives zeros for each word past the size.
using BufferDescriptor = std::pair<const char*, int64_t>;

void MakeBufferDescriptor(Thread& /*thread*/, const Call& call) {
  static std::set<BufferDescriptor> descriptors;
  if (call.At<int16_t>(8) != 0) throw Fault("a buffer with a stride is not emulated");
  const BufferDescriptor* descriptor =
      &*descriptors.emplace(call.At<char*>(0), call.At<int64_t>(10)).first;
  std::memcpy(call.result, static_cast<const void*>(&descriptor), sizeof(void*));
}

void LoadFromBuffer(Thread& thread, const Call& call) {
  const auto [base, size] = *call.At<const BufferDescriptor*>(0);
  const int64_t offset = call.At<uint32_t>(8);
  if (call.At<int32_t>(12) != 0) throw Fault("a buffer load's scalar offset is not emulated");
  std::memset(call.result, 0, 16);
  if (const int64_t bytes = std::min<int64_t>(size - offset, 16); bytes > 0)
    std::memcpy(call.result, thread.grid().Global(base + offset, bytes, 16), bytes);
}

// The approximate instructions neither read nor write subnormal numbers.
float Flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

void Exp2(Thread& /*thread*/, const Call& call) {
  call.Return(std::bit_cast<int32_t>(Flushed(std::exp2(call.At<float>(0)))));
}
void Reciprocal(Thread& /*thread*/, const Call& call) {
  call.Return(std::bit_cast<int32_t>(Flushed(1 / Flushed(call.At<float>(0)))));
}
// lop3 with the table of (a & b) | c, 9.7.8.6.
void AndOr(Thread& /*thread*/, const Call& call) {
  call.Return((call.At<int32_t>(0) & call.At<int32_t>(4)) | call.At<int32_t>(8));
}
void DoNothing(Thread& /*thread*/, const Call& /*call*/) {}
void ThreadId(Thread& thread, const Call& call) { call.Return(thread.id); }
void BlockId(Thread& thread, const Call& call) { call.Return(thread.block().id); }
void CountBlocks(Thread& thread, const Call& call) { call.Return(thread.grid().blocks()); }

IntrinsicTable AllIntrinsics() {
  IntrinsicTable table = {
      {"llvm.amdgcn.workitem.id.x", ThreadId},
      {"llvm.amdgcn.workgroup.id.x", BlockId},
      {"llvm.amdgcn.ds.bpermute",
       Shuffle([](const Call& call, int) { return call.At<int32_t>(0) / 4; })},
      {"llvm.amdgcn.ds.swizzle", Shuffle(SwizzleSource, /*word_offset=*/0)},
      {"llvm.amdgcn.make.buffer.rsrc.p8.p1", MakeBufferDescriptor},
      {"llvm.amdgcn.raw.ptr.buffer.load.v4i32", LoadFromBuffer},
      // These two only bind LLVM. The second is empty assembly.
      {"llvm.amdgcn.sched.barrier", DoNothing},
      {"", DoNothing},
      {"llvm.amdgcn.exp2.f32", Exp2},
      {"llvm.amdgcn.rcp.f32", Reciprocal},
      {"llvm.nvvm.shfl.sync.bfly.i32",
       Shuffle([](const Call& call, int lane) { return lane ^ call.At<int32_t>(8); })},
      {"llvm.nvvm.shfl.sync.idx.i32",
       Shuffle([](const Call& call, int) { return call.At<int32_t>(8) & 31; })},
      {"llvm.nvvm.ex2.approx.ftz.f32", Exp2},
      {"llvm.nvvm.rcp.approx.ftz.f", Reciprocal},
      {"lop3.b32 $0, $1, $2, $3, 0xea;", AndOr},
      {"llvm.nvvm.read.ptx.sreg.tid.x", ThreadId},
      {"llvm.nvvm.read.ptx.sreg.ctaid.x", BlockId},
      {"llvm.nvvm.read.ptx.sreg.nctaid.x", CountBlocks},
      {"llvm.nvvm.cp.async.cg.shared.global.16", CopyAsync(false)},
      {"llvm.nvvm.cp.async.cg.shared.global.16.s", CopyAsync(true)},
      {"llvm.nvvm.cp.async.commit.group", CommitCopies},
      {"llvm.nvvm.cp.async.wait.group", WaitForCopies},
      {"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3",
       MoveFourMatrices(/*stores=*/false, /*transposed=*/false)},
      {"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
       MoveFourMatrices(/*stores=*/false, /*transposed=*/true)},
      {"llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.b16.p3",
       MoveFourMatrices(/*stores=*/true, /*transposed=*/false)},
      {"llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
       MoveFourMatrices(/*stores=*/true, /*transposed=*/true)},
  };
  table.merge(MatrixIntrinsics());
  table.merge(SynchronizationIntrinsics());
  table.merge(TmaIntrinsics());
  table.merge(WgmmaIntrinsics());
  return table;
}

}  // namespace

std::optional<Intrinsic> FindIntrinsic(const std::string& name) {
  static const IntrinsicTable kIntrinsics = AllIntrinsics();
  const auto found = kIntrinsics.find(name);
  if (found == kIntrinsics.end()) return std::nullopt;
  return found->second;
}

}  // namespace gridmark::emulator
