#pragma once

#include "codegen/plan/plan.h"

namespace gridmark::codegen {

// Nodes that become one kernel, but for copies of its operands and the sum of a split.
struct Group {
  // All of the below, in an order in which they may run.
  SmallVector<const Nest*> Nests() const;
  // What those read from other groups, and what they store for them.
  std::set<int> Reads() const;
  SmallVector<std::pair<const Nest*, const Access*>> Stores() const;

  Nest nest;
  std::vector<int> nodes;                      // In order, with those of the members below.
  bool is_setup = false;                       // It depends on weights alone.
  std::optional<AttentionDispatch> attention;  // Without its schedule.
  // Makes a factor of the nest's product from quantised weights, which stay so in memory.
  std::optional<Nest> unpacking = std::nullopt;
  std::optional<Update> update = std::nullopt;
  std::vector<Group> siblings = {};  // They share its launch.
};

// Whether each of a nest's reductions may be shared among threads.
bool IsReorderable(const Nest& nest);

// Fuses the nodes of a simplified graph: elementwise ops and reductions with each other, and
// elementwise ops into the matmul before them. Attention is fused if `fuses_attention` accepts the
// type of its operands in the model.
std::vector<Group> FormGroups(const Graph& graph, function_ref<bool(ElementType)> fuses_attention);

// Checks that each node is in one group, and that the groups keep the invariants of verify_graph.h.
absl::Status VerifyGroups(const Graph& graph, const std::vector<Group>& groups);

}  // namespace gridmark::codegen
