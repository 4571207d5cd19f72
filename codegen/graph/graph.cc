#include "codegen/graph/graph.h"

#include "absl/strings/str_cat.h"
#include "codegen/graph/match_matmul.h"
#include "support/hash.h"

namespace gridmark::codegen {

std::string GraphFacts::AddConstant(std::string bytes) {
  std::string file = absl::StrCat("constants/", Sha256Hex(bytes).substr(0, 16), ".bin");
  constants[file] = std::move(bytes);
  return file;
}

int Graph::AddScratch(ElementType type, std::vector<int64_t> shape) {
  buffers.push_back(
      {.name = absl::StrCat("temporary", buffers.size()), .type = type, .shape = std::move(shape)});
  return buffers.size() - 1;
}

std::vector<BufferUses> FindUses(const Graph& graph) {
  std::vector<BufferUses> uses(graph.buffers.size());
  for (auto [i, node] : llvm::enumerate(graph.nodes)) {
    for (const int buffer : node.Reads()) uses[buffer].readers.push_back(i);
    for (const int buffer : node.Writes()) uses[buffer].writers.push_back(i);
    for (const int buffer : node.gathers) uses[buffer].is_indexed = true;
    for (const int buffer : node.scatters) uses[buffer].is_indexed = true;
  }
  return uses;
}

// Attention is still a kernel, and so is a normalisation beside it. Attention has two products and,
// with its softmax's maximum and sum, four reductions. A layer norm adds its mean and its variance.
bool IsWholeModel(const Graph& graph) {
  constexpr int kMostProducts = 2;
  constexpr int kMostReductions = 6;
  int products = 0;
  int reductions = 0;
  for (const Nest& node : graph.nodes) {
    products += !node.steps.empty() && MatchProduct(node.steps[0]);
    reductions += node.ReductionLength() > 1;
  }
  return products > kMostProducts || reductions > kMostReductions;
}

}  // namespace gridmark::codegen
