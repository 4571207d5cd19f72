// Rotary embeddings swap the halves of each head by a concatenation, which is a node for each half:
//
//   for h, i < 64:  t[128*h + i] = -x[128*h + i + 64]
//   for h, i < 64:  t[128*h + i + 64] = x[128*h + i]
//
// No reader can be fused with half of a buffer. One node, with a loop over the halves, can:
//
//   for h, i < 64, j < 2:  t[128*h + i + 64*j] = j == 0 ? -x[128*h + i + 64] : x[128*h + i]
//
// It reads every piece for each element. So they must be short and from one buffer, or the cache
// would not absorb that.
#include "codegen/graph/new_steps.h"
#include "codegen/graph/sources.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

constexpr size_t kMaxPieces = 4;
constexpr int64_t kMaxPieceElements = 256;

// The distance from each piece to the next, if the nodes are equal copies that fill the buffer.
std::optional<int64_t> SpacingOf(const Graph& graph, int buffer, ArrayRef<int> writers) {
  const auto is_copy = [&](int writer) {
    const Nest& node = graph.nodes[writer];
    return IsElementwise(node) && node.steps[0].Copied() && node.steps[0].Copied()->access;
  };
  if (!llvm::all_of(writers, is_copy)) return std::nullopt;
  const Nest& first = graph.nodes[writers[0]];
  const int64_t spacing = graph.nodes[writers[1]].steps[0].results[0].at.offset;
  for (auto [i, writer] : llvm::enumerate(writers)) {
    const Nest& node = graph.nodes[writer];
    const Linear expected{spacing * static_cast<int64_t>(i), first.steps[0].results[0].at.strides};
    if (node.loops != first.loops || node.steps[0].results[0].at != expected) return std::nullopt;
  }
  const bool fills =
      first.Iterations() * std::ssize(writers) == graph.buffers[buffer].ElementCount();
  return fills && spacing > 0 && spacing <= kMaxPieceElements ? std::optional(spacing)
                                                              : std::nullopt;
}

Nest ChooseAmongPieces(Graph& graph, ArrayRef<int> writers, int64_t spacing) {
  const Step& first = graph.nodes[writers[0]].steps[0];
  SmallVector<std::pair<Access, Type>> pieces;
  SmallVector<mlir::Location> locations;
  for (const int writer : writers) {
    pieces.emplace_back(*graph.nodes[writer].steps[0].Copied()->access, first.Yielded(0).getType());
    locations.push_back(LocationOf(graph.nodes[writer]));
  }
  const auto choose = [](Builder& b, ValueRange e) {
    const Value piece = linalg::IndexOp::create(b, 0);
    Value chosen = e.back();
    for (size_t i = e.size() - 1; i-- > 0;) {
      const Value is_it = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, piece,
                                                arith::ConstantIndexOp::create(b, i));
      chosen = arith::SelectOp::create(b, is_it, e[i], chosen);
    }
    return chosen;
  };
  Nest node{.loops = graph.nodes[writers[0]].loops};
  node.steps = {MakeStep(graph, mlir::FusedLoc::get(locations[0].getContext(), locations), pieces,
                         first.results[0], choose)};
  node.steps[0].indices = {{0, SmallVector<int64_t>(node.loops.size())}};
  const int loop = node.AddLoop({std::ssize(writers), false});
  node.steps[0].indices[0].strides[loop] = 1;
  node.steps[0].results[0].at.strides[loop] = spacing;
  return node;
}

std::optional<Nest> MergePiecesOf(Graph& graph, const std::vector<BufferUses>& uses, int buffer) {
  const SmallVector<int>& writers = uses[buffer].writers;
  const std::optional<int64_t> spacing = SpacingOf(graph, buffer, writers);
  if (!spacing) return std::nullopt;
  Nest node = ChooseAmongPieces(graph, writers, *spacing);
  int earliest = writers[0];
  // Inlining puts operands in front, so these are counted from the back.
  for (size_t behind = writers.size() + 1; behind > 1; --behind) {
    const size_t operand = node.steps[0].operands.size() - behind;
    const int source = node.steps[0].operands[operand].access->buffer;
    const int writer = OnlyWriterOf(graph, uses, source);
    const auto is_small = [](const Nest& maker) {
      return maker.Loads().size() == 1 && maker.steps[0].body->getOperations().size() == 2;
    };
    if (writer >= 0 && uses[source].readers.size() == 1 && is_small(graph.nodes[writer]) &&
        InlineOperand(graph, graph.nodes[writer], node, operand)) {
      earliest = std::min(earliest, writer);
    }
  }
  const std::set<int> sources = node.Reads();
  if (sources.size() != 1 || !uses[*sources.begin()].IsSettledBefore(earliest)) return std::nullopt;
  return node;
}

}  // namespace

void MergePieces(Graph& graph) {
  const std::vector<BufferUses> uses = FindUses(graph);
  std::map<int, std::optional<Nest>> replacements;
  for (auto [buffer, own] : llvm::enumerate(uses)) {
    if (!graph.IsScratch(buffer) || own.is_indexed || own.writers.size() < 2 ||
        own.writers.size() > kMaxPieces || own.readers.empty() ||
        !own.IsSettledBefore(own.readers[0])) {
      continue;
    }
    std::optional<Nest> merged = MergePiecesOf(graph, uses, buffer);
    if (!merged) continue;
    for (const int writer : own.writers) replacements[writer] = std::nullopt;
    replacements[own.writers.back()] = std::move(merged);
  }
  for (auto& [index, node] : llvm::reverse(replacements)) {
    if (node) {
      graph.nodes[index] = *std::move(node);
    } else {
      graph.nodes.erase(graph.nodes.begin() + index);
    }
  }
}

}  // namespace gridmark::codegen
