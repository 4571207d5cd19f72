// Padding arrives as a fill of a large buffer and a copy into a box within it:
//
//   for i < 10:  t[i] = 0
//   for i < 8:   t[i + 1] = x[i]
//
// A read of `t[p + r]` becomes `x[p + r - 1] if 0 <= p + r - 1 < 8 else 0`. There is one such bound
// for each dimension along which the read can leave the box.
#include "codegen/graph/align.h"
#include "codegen/graph/sources.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// A box of elements from `source` within a padded buffer.
struct Interior {
  SmallVector<Digit> digits;  // Of the padded buffer, outermost first.
  SmallVector<int64_t> origin;
  SmallVector<Digit> source_digits;
  Access source;
};

// Buffers are flat, so the padded dimensions are inferred from the strides that the copy writes
// with: each spans what lies between its own stride and the next larger. A last dimension of stride
// 1 takes what is left, as when the copy writes only every second element.
std::optional<Interior> FindInterior(const Nest& copy, const Access& source, int64_t elements) {
  const Linear& written = copy.steps[0].results[0].at;
  const SmallVector<int> loops = copy.LoopsBy(written, [](int) { return true; });
  Interior box{DigitsOf(copy, written, loops), {}, DigitsOf(copy, source.at, loops), source};
  box.digits.push_back({1, 1});
  box.source_digits.push_back({1, 0});
  int64_t span = elements;
  for (auto [digit, inside] : llvm::zip_equal(box.digits, box.source_digits)) {
    if (span % digit.stride != 0) return std::nullopt;
    digit.size = span / digit.stride;
    box.origin.push_back(written.offset % span / digit.stride);
    if (box.origin.back() + inside.size > digit.size) return std::nullopt;
    span = digit.stride;
  }
  return box;
}

std::optional<Access> ReadThrough(const Interior& box, Value padding, Nest& reader,
                                  const Linear& position) {
  std::optional<SmallVector<Linear>> coordinates = Decompose(reader, position, box.digits);
  if (!coordinates) return std::nullopt;
  Access access{.buffer = box.source.buffer,
                .at = {box.source.at.offset, SmallVector<int64_t>(reader.loops.size())}};
  for (auto [coordinate, origin, inside] :
       llvm::zip_equal(*coordinates, box.origin, box.source_digits)) {
    coordinate.offset -= origin;
    access.at.Add(coordinate, inside.stride);
    if (coordinate.offset < 0 || reader.Highest(coordinate) >= inside.size) {
      access.bounds.push_back({coordinate, inside.size});
      access.padding = padding;
    }
  }
  return access;
}

// If the copy also changes which dimension is contiguous, it must stay. It then writes a buffer
// without the padding, which is returned as the new source.
Access SourceInPaddedOrder(Graph& graph, Nest& copy, const Access& source) {
  Access& result = copy.steps[0].results[0];
  const SmallVector<int> loops = copy.LoopsBy(result.at, [](int) { return true; });
  if (loops.empty() || source.at.strides[loops.back()] == 1) return source;
  Access dense{.buffer = graph.AddScratch(graph.buffers[result.buffer].type, {copy.Iterations()}),
               .at = copy.Dense(loops)};
  result = dense;
  return dense;
}

std::optional<Operand> CopiedBy(const Nest& node) {
  return node.steps.empty() || !node.gathers.empty() ? std::nullopt : node.steps[0].Copied();
}

// Changes nothing unless all readers can do without the padded buffer.
void Fold(Graph& graph, int buffer, const BufferUses& uses, Value padding) {
  const int64_t elements = graph.buffers[buffer].ElementCount();
  const Nest& before = graph.nodes[uses.writers[1]];
  Nest copy = before;
  const Access source = SourceInPaddedOrder(graph, copy, *CopiedBy(before)->access);
  const std::optional<Interior> box = FindInterior(before, source, elements);
  if (!box) return;
  std::map<int, Nest> changed = {{uses.writers[1], std::move(copy)}};
  for (const int index : uses.readers) {
    Nest& reader = changed[index] = graph.nodes[index];
    for (Operand& operand : reader.steps[0].operands) {
      if (!operand.access || operand.access->buffer != buffer) continue;
      operand.access = ReadThrough(*box, padding, reader, operand.access->at);
      if (!operand.access) return;
    }
  }
  for (const int index : uses.readers) NoteFolded(before, graph.nodes[index]);
  for (auto& [index, node] : changed) graph.nodes[index] = std::move(node);
}

}  // namespace

void FoldPadding(Graph& graph) {
  const std::vector<BufferUses> all_uses = FindUses(graph);
  std::set<int> sources;  // Their readers are no longer those that `all_uses` lists.
  for (auto [buffer, uses] : llvm::enumerate(all_uses)) {
    if (!graph.IsScratch(buffer) || uses.is_indexed || uses.writers.size() != 2 ||
        uses.readers.empty() || uses.readers.front() <= uses.writers[1] ||
        sources.contains(buffer)) {
      continue;
    }
    const Nest& fill = graph.nodes[uses.writers[0]];
    const std::optional<Operand> padding = CopiedBy(fill);
    const std::optional<Operand> source = CopiedBy(graph.nodes[uses.writers[1]]);
    if (!padding || !padding->scalar || !graph.Covers(fill, fill.steps[0].results[0]) || !source ||
        !source->access || !source->access->bounds.empty() ||
        std::cmp_greater_equal(source->access->buffer, all_uses.size())) {
      continue;
    }
    if (!all_uses[source->access->buffer].IsSettledBefore(uses.writers[1])) continue;
    sources.insert(source->access->buffer);
    Fold(graph, buffer, uses, padding->scalar);
  }
}

}  // namespace gridmark::codegen
