#include "codegen/graph/align.h"
#include "codegen/graph/match_matmul.h"
#include "codegen/graph/sources.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// Redirects an operand of `reader` from the result of `copy` to its source. An operand for which
// that is not linear stays, and keeps the copy alive.
void ReadThrough(const Nest& copy, Nest& reader, Operand& operand) {
  const std::optional<Step> step = StepBehind(copy, reader, operand.access->at);
  if (!step) return;
  operand = *step->Copied();
  NoteFolded(copy, reader);
}

void FoldInto(const Nest& copy, const Operand& source, Nest& reader) {
  if (reader.steps.empty()) return;
  Step& step = reader.steps[0];
  const std::optional<std::array<int, 2>> factors = MatchProduct(step);
  for (auto [i, operand] : llvm::enumerate(step.operands)) {
    if (!operand.access || operand.access->buffer != copy.steps[0].results[0].buffer) continue;
    if (source.access) {
      ReadThrough(copy, reader, operand);
    } else if (!step.has_rows_and_columns || !factors ||
               !llvm::is_contained(*factors, static_cast<int>(i))) {
      // A matmul with a constant operand is still meant to be run as one.
      operand = source;
      NoteFolded(copy, reader);
    }
  }
}

}  // namespace

void FoldCopies(Graph& graph) {
  const std::vector<BufferUses> uses = FindUses(graph);
  for (auto [i, node] : llvm::enumerate(graph.nodes)) {
    if (node.steps.empty() || !node.gathers.empty() || !node.steps[0].Copied()) continue;
    const Access& result = node.steps[0].results[0];
    const BufferUses& copies = uses[result.buffer];
    if (!graph.IsScratch(result.buffer) || copies.writers.size() > 1 ||
        !graph.Covers(node, result)) {
      continue;
    }
    node.Coalesce();
    const Operand source = *node.steps[0].Copied();
    // The source must still hold the same values when the readers run.
    if (source.access && !uses[source.access->buffer].IsSettledBefore(i)) continue;
    for (const int reader : copies.readers) FoldInto(node, source, graph.nodes[reader]);
  }
}

}  // namespace gridmark::codegen
