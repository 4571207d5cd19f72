#include "codegen/plan/match_update.h"

#include "codegen/graph/term.h"

namespace gridmark::codegen {
namespace {

// The new values must be this many times fewer than the result's elements.
constexpr int64_t kMinSparsity = 8;

}  // namespace

// A scatter arrives as `out[i] = changes(i) ? load(updates, ...) : in[i]`.
std::optional<Update> MatchUpdate(const Graph& graph, const std::vector<BufferUses>& uses,
                                  const Group& group) {
  const Nest& nest = group.nest;
  const Term choice = Term::ResultOfMap(nest);
  if (!choice) return std::nullopt;
  const Access& store = *nest.Stores()[0];
  const Buffer& output = graph.buffers[store.buffer];
  if (output.role != BufferRole::kOutput || uses[store.buffer].writers.size() > 1 ||
      !graph.Covers(nest, store)) {
    return std::nullopt;
  }
  for (const int side : {1, 2}) {
    const Access* kept = choice.In<arith::SelectOp>(side).Loaded();
    auto load = llvm::dyn_cast_or_null<memref::LoadOp>(choice.In<arith::SelectOp>(3 - side).op());
    if (kept == nullptr || !load || *kept != Access{.buffer = kept->buffer, .at = store.at})
      continue;
    const Buffer& input = graph.buffers[kept->buffer];
    const Buffer& updates = graph.buffers[graph.ViewOf(load.getMemRef()).buffer];
    const auto is_own = [&](int node) { return llvm::is_contained(group.nodes, node); };
    if (input.role != BufferRole::kInput || graph.IsWeight(kept->buffer) ||
        input.type != output.type || input.ElementCount() != output.ElementCount() ||
        updates.ElementCount() * kMinSparsity > output.ElementCount() ||
        !llvm::all_of(uses[kept->buffer].readers, is_own)) {
      continue;
    }
    const Term condition = choice.In<arith::SelectOp>(0);
    return Update{kept->buffer, {condition.step(), condition.value()}, /*changes_if=*/side == 2};
  }
  return std::nullopt;
}

}  // namespace gridmark::codegen
