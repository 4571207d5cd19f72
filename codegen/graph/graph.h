// A bufferized model as a list of loop nests over numbered buffers.
#pragma once

#include <map>
#include <memory>

#include "codegen/graph/nest.h"
#include "definitions/program.h"

namespace gridmark::codegen {

// Far beyond any device, and low enough that counts of work fit in 64 bits.
inline constexpr double kMaxNodeIterations = 0x1p56;

// The part of a buffer that a memref stands for. The offset and strides count elements.
struct View {
  int buffer = 0;
  int64_t offset = 0;
  SmallVector<int64_t> sizes;
  SmallVector<int64_t> strides;
};

// What all versions of a model's graph share.
struct GraphFacts {
  // Returns the file's name. It follows from the content, so a program and its reference share it.
  std::string AddConstant(std::string bytes);

  llvm::DenseMap<Value, View> views;
  std::map<std::string, std::string> constants;  // The content of each Buffer::file.
  std::set<int> weights;       // Inputs that stay the same from one use of the model to the next.
  std::set<int> given_ranges;  // Inputs whose range the model states.
  std::vector<std::unique_ptr<mlir::Block>> bodies;  // Of the steps that no op stands for.
};

// Refers into the module that it was built from, which must outlive it.
struct Graph {
  // The entry's arguments, then its results, then the rest. A float buffer may be narrower than
  // the model's type for it: loads and stores convert.
  std::vector<Buffer> buffers;
  std::vector<Nest> nodes;  // Each has one step, or explicit loops.
  std::shared_ptr<GraphFacts> facts = std::make_shared<GraphFacts>();

  const View& ViewOf(Value memref) const { return facts->views.at(memref); }
  bool IsScratch(int buffer) const { return buffers[buffer].role == BufferRole::kScratch; }
  bool IsWeight(int buffer) const {
    return facts->weights.contains(buffer) || buffers[buffer].role == BufferRole::kConstant;
  }
  // Whether a result of `nest` overwrites its whole buffer.
  bool Covers(const Nest& nest, const Access& result) const {
    return nest.Extent(result.at) == buffers[result.buffer].ElementCount();
  }
  int AddScratch(ElementType type, std::vector<int64_t> shape);
};

// Which nodes use one buffer, in order.
struct BufferUses {
  SmallVector<int> readers;
  SmallVector<int> writers;
  bool is_indexed = false;  // It is gathered or scattered, so it must stay as it is.

  // Whether neither that node nor a later one writes it.
  bool IsSettledBefore(int node) const { return writers.empty() || writers.back() < node; }
};
std::vector<BufferUses> FindUses(const Graph& graph);

inline bool IsSeeded(const Buffer& buffer) {
  return buffer.role == BufferRole::kInput || buffer.role == BufferRole::kInOut;
}
inline bool IsChecked(const Buffer& buffer) {
  return buffer.role == BufferRole::kOutput || buffer.role == BufferRole::kInOut;
}

// Whether it is a chain of kernels, through which errors add up, rather than one kernel.
bool IsWholeModel(const Graph& graph);

// Fails, naming the op, on anything but linalg ops, loops and scalar arithmetic on statically
// shaped views.
absl::StatusOr<Graph> BuildGraph(ModuleOp module);

}  // namespace gridmark::codegen
