#include "codegen/reference/isolate_group.h"

#include "codegen/reference/input_ranges.h"

namespace gridmark::codegen {

Graph IsolateGroup(const Graph& graph, const std::vector<Buffer>& buffers, const Group& group) {
  Graph alone{.buffers = buffers, .facts = graph.facts};
  for (const int node : group.nodes) alone.nodes.push_back(graph.nodes[node]);
  for (Buffer& buffer : alone.buffers) {
    if (buffer.role != BufferRole::kConstant) buffer.role = BufferRole::kScratch;
    buffer.copy_of.reset();
  }
  for (const int index : group.Reads()) {
    if (alone.IsScratch(index)) alone.buffers[index].role = BufferRole::kInput;
  }
  for (const auto& [nest, store] : group.Stores()) {
    const bool is_whole = alone.IsScratch(store->buffer) && alone.Covers(*nest, *store);
    alone.buffers[store->buffer].role = is_whole ? BufferRole::kOutput : BufferRole::kInOut;
    alone.buffers[store->buffer].copy_of = buffers[store->buffer].copy_of;
  }
  ChooseInputRanges(alone);
  return alone;
}

}  // namespace gridmark::codegen
