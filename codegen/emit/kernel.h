// Builds one kernel, and the launch that runs it.
#pragma once

#include "codegen/emit/index.h"
#include "codegen/graph/matrix_view.h"
#include "codegen/plan/plan.h"

namespace gridmark::codegen {

class GpuOps;
class Vendor;

// The body is in the scf, arith, math, vector and llvm dialects, plus the vendor's own. A condition
// is an i1, or null for one that always holds.
class Kernel {
 public:
  // `largest` is the most elements in any buffer that it touches.
  Kernel(ModuleOp module, const std::string& name, const Vendor& vendor, const Graph& graph,
         const std::vector<Buffer>& buffers, int64_t largest);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  Builder& builder() { return builder_; }
  const Vendor& vendor() const { return vendor_; }
  const GpuOps& gpu() const;
  const Graph& graph() const { return graph_; }
  const Buffer& buffer(int index) const { return buffers_[index]; }
  // Emitters set its grid, block and shared memory.
  Launch& launch() { return launch_; }
  Type TypeOf(ElementType type);

  // Allows a GPU's approximate instructions, if all that the nest stores is rounded to 16 bits.
  void ApproximateIfNarrow(const Nest& nest);
  bool approximates() const { return approximates_; }

  // All that is emitted later, up to the end of the current region, follows the launch before. If
  // this launch starts early, it must come before any use of a buffer.
  void AwaitInputs();
  // Gives what `part` emits the next range of the launch's blocks, which it sees as a whole grid.
  void AddPart(function_ref<void()> part);

  // Ends the body and returns the launch.
  Launch Finish();

  // Indices and conditions.
  Index Wrap(Value integer);
  Value AsValue(const Index& index) { return index.Materialize(builder_, index_type_); }
  Value AsI32(const Index& index) { return index.Materialize(builder_, builder_.getI32Type()); }
  Value Less(const Index& x, const Index& y);
  Value IsZero(const Index& x) { return Less(x, 1); }
  Value IsWithin(const Index& x, int64_t limit);  // `x` may be negative.
  Value And(Value x, Value y);
  Value Select(Value condition, Value then, Value otherwise);
  Index Select(Value condition, const Index& then, const Index& otherwise);
  Value Zero(Type type);
  Value F32(double constant);

  // Control flow.
  using LoopBody = function_ref<Values(Index i, ValueRange carried)>;
  Values For(const Index& begin, const Index& end, const Index& step, ValueRange initial,
             LoopBody body);
  void For(const Index& begin, const Index& end, const Index& step, function_ref<void(Index)> body);
  // From 0 to `count`, with `at_once` copies of the body in each iteration. It updates `state`.
  Values ForUnrolled(int64_t count, int at_once, Values state,
                     function_ref<void(const Index& i, Values& state)> body);
  void If(Value condition, function_ref<void()> then, function_ref<void()> otherwise = nullptr);
  Values ReplaceIf(Value condition, const Values& values, function_ref<Values()> replacement);

  // Runs `body` for each point of `extents`, in parallel, and sizes the launch for that. Neighbours
  // along the last extent go to neighbouring threads. `cost` is the iterations within one point.
  void ParallelFor(ArrayRef<int64_t> extents, int64_t cost,
                   function_ref<void(ArrayRef<Index>)> body);

  // The position in the launch.
  Index ThreadId();
  Index BlockId();

  // Memory. Offsets count elements. A vector access must be aligned to its size on a GPU.
  Value BufferPointer(int buffer);
  Value TensorMapPointer(const KernelArgument& argument);
  Value SharedMemory();  // On the CPU, the thread's scratch memory.
  Value Advance(Value pointer, Type element, const Index& offset);
  Value AdvanceBytes(Value pointer, const Index& bytes);
  Value Load(Value pointer, Type type, const Index& offset);
  void Store(Value pointer, Value value, const Index& offset);
  // `count` consecutive elements, moved as one vector.
  Values LoadRun(Value pointer, Type element, const Index& offset, int count);
  void StoreRun(Value pointer, ArrayRef<Value> values, const Index& offset);
  // Likewise in a buffer, converting from or to its type, in as many chunks as that takes.
  Values LoadElements(int buffer, Type type, const Index& offset, int count);
  void StoreElements(int buffer, ArrayRef<Value> values, const Index& offset);

  Value Pack(ArrayRef<Value> elements);
  Values Unpack(Value vector);

 private:
  Value AddParameter(Type type, const KernelArgument& argument);
  unsigned AlignmentOf(Type type) const;
  void ParallelForOnCpu(ArrayRef<int64_t> extents, int64_t cost,
                        function_ref<void(ArrayRef<Index>)> body);

  const Vendor& vendor_;
  const Graph& graph_;
  const std::vector<Buffer>& buffers_;
  const bool is_cpu_;
  bool approximates_ = false;
  Builder builder_;
  Type index_type_;
  LLVM::LLVMFuncOp function_;
  Launch launch_;
  std::map<int, Value> pointers_;
  std::optional<Index> block_in_part_;
};

// A position in a batch of matrices.
struct Position {
  Index batch;
  Index row;
  Index col;
};

Index OffsetOf(const Axis& axis, const Index& position);
Index OffsetOf(const MatrixIndex& index, const Position& position);

// A table's entry as a Lookup takes it, from 0 to below `count`. `entry` may lie outside the table.
Index LookUp(Kernel& kernel, int table, const Index& entry, int64_t count);
// OffsetOf, with the view's lookup.
Index Locate(Kernel& kernel, const MatrixView& view, const Position& position);

// Whether all of the view's bounds hold.
Value IsInside(Kernel& kernel, const MatrixView& view, const Position& position);

}  // namespace gridmark::codegen
