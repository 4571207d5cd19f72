// PyTorch exports attention as (q * c) x (k^T * c). Each scaling would be a kernel, since nothing
// is fused in front of a product, and the second would also transpose k and repeat it for each head
// that shares it. As (q x k^T) * c^2, both are gone.
#include "codegen/graph/align.h"
#include "codegen/graph/new_steps.h"
#include "codegen/graph/sources.h"
#include "codegen/graph/term.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// A larger or smaller factor may be there to keep an operand within the range of its type.
constexpr double kMaxScale = 256;

// Lets a factor of the product at `index` read what it is a multiple of, and returns the multiple.
std::optional<double> Unscale(Graph& graph, const std::vector<BufferUses>& uses, int index,
                              int operand) {
  Nest& product = graph.nodes[index];
  const Access& read = *product.steps[0].operands[operand].access;
  const int writer = OnlyWriterOf(graph, uses, read.buffer);
  if (writer < 0 || uses[read.buffer].readers.size() > 1 || !read.bounds.empty())
    return std::nullopt;
  Nest scaling = graph.nodes[writer];
  scaling.Coalesce();
  const auto scaled = Term::ResultOf(scaling).Scaled();
  const Access* source = scaled ? scaled->first.Loaded() : nullptr;
  if (source == nullptr || std::max(scaled->second, 1 / scaled->second) > kMaxScale ||
      graph.buffers[source->buffer].type != graph.buffers[read.buffer].type ||
      !uses[source->buffer].IsSettledBefore(writer)) {
    return std::nullopt;
  }
  const std::optional<Step> step = StepBehind(scaling, product, read.at);
  if (!step) return std::nullopt;
  product.steps[0].operands[operand] = *step->OperandOf(scaled->first.value());
  NoteFolded(scaling, product);
  return scaled->second;
}

// The node that multiplies a product's sums, which go to a new buffer for it.
Nest ScaleSums(Graph& graph, Nest& product, double scale) {
  const Access result = product.steps[0].results[0];
  const Buffer old = graph.buffers[result.buffer];
  product.steps[0].results[0].buffer = graph.AddScratch(old.type, old.shape);
  const Type type = product.steps[0].Yielded(0).getType();
  Nest node{.loops = product.loops};
  node.steps = {MakeStep(graph, LocationOf(product), {{product.steps[0].results[0], type}}, result,
                         [&](Builder& b, ValueRange e) -> Value {
                           return arith::MulFOp::create(
                               b, e[0], arith::ConstantOp::create(b, b.getFloatAttr(type, scale)));
                         })};
  for (Loop& loop : node.loops) {
    if (loop.reduced) loop = {};
  }
  node.DropUnitLoops();
  return node;
}

}  // namespace

void HoistScales(Graph& graph) {
  const std::vector<BufferUses> uses = FindUses(graph);
  std::map<int, double> scales;
  for (auto [index, node] : llvm::enumerate(graph.nodes)) {
    if (!MatchMatmul(node) || !node.steps[0].Yielded(0).getType().isF32() ||
        !IsZero(node.steps[0].operands.back().scalar)) {
      continue;
    }
    const std::array<int, 2> factors = *MatchProduct(node.steps[0]);
    for (const int operand : factors) {
      while (const std::optional<double> scale = Unscale(graph, uses, index, operand))
        scales.try_emplace(index, 1).first->second *= *scale;
    }
  }
  for (const auto& [index, scale] : llvm::reverse(scales)) {
    Nest node = ScaleSums(graph, graph.nodes[index], scale);
    graph.nodes.insert(graph.nodes.begin() + index + 1, std::move(node));
  }
}

}  // namespace gridmark::codegen
