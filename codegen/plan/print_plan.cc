#include "codegen/plan/print_plan.h"

#include "absl/strings/str_join.h"
#include "codegen/graph/match_matmul.h"
#include "codegen/graph/print_graph.h"

namespace gridmark::codegen {
namespace {

// Which loops play which part. Empty for a group without a product.
std::string PrintMatch(const Graph& graph, const Group& group) {
  if (const std::optional<AttentionDispatch>& attention = group.attention) {
    const LoopGroups& scores = attention->score_loops;
    return absl::StrCat(
        "  attention: batch = ", PrintLoops(scores.batch), ", queries = ", PrintLoops(scores.rows),
        ", keys = ", PrintLoops(scores.cols),
        attention->scale ? absl::StrCat(", scale = ", *attention->scale) : "",
        attention->problem.ahead ? absl::StrCat(", ahead = ", *attention->problem.ahead) : "",
        "\n");
  }
  const std::optional<Matmul> matmul = MatchMatmul(group.nest);
  if (!matmul) return "";
  return absl::StrCat(HasWindows(group.nest, *matmul->a) ? "  convolution" : "  matmul",
                      ": a = ", graph.buffers[matmul->a->buffer].name,
                      ", b = ", graph.buffers[matmul->b->buffer].name,
                      ", batch = ", PrintLoops(matmul->batch), ", m = ", PrintLoops(matmul->m),
                      ", n = ", PrintLoops(matmul->n), ", k = ", PrintLoops(matmul->k), "\n");
}

}  // namespace

std::string PrintPlan(const Graph& graph, const ProgramPlan& program) {
  const Plan& plan = program.plan;
  std::vector<std::string> dispatches(program.groups.size());
  for (const Dispatch& dispatch : plan.dispatches) {
    absl::StrAppend(&dispatches[dispatch.group], "  dispatch ", KindOf(dispatch), ": ",
                    Describe(dispatch), "\n");
  }
  std::string groups;
  std::set<int> used;
  for (auto [index, group] : llvm::enumerate(program.groups)) {
    std::string nests;
    for (const Nest* nest : group.Nests()) {
      used.merge(nest->Reads());
      used.merge(nest->Writes());
      nests += PrintNest(graph, *nest);
    }
    absl::StrAppend(&groups, "\ngroup ", index, group.nodes.size() == 1 ? ": node " : ": nodes ",
                    absl::StrJoin(group.nodes, ", "), PrintSources(graph, group.nodes), "\n", nests,
                    PrintMatch(graph, group), dispatches[index]);
  }
  std::string buffers;
  for (const int index : llvm::seq<int>(plan.buffers.size())) {
    if (index >= std::ssize(graph.buffers) || !graph.IsScratch(index) || used.contains(index))
      buffers += PrintBuffer(graph, plan.buffers, index);
  }
  return buffers + groups;
}

}  // namespace gridmark::codegen
