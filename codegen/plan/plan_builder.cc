#include "codegen/plan/plan_builder.h"

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"

namespace gridmark::codegen {

PlanBuilder::PlanBuilder(const Graph& graph, const std::vector<Group>& groups, Plan& plan)
    : facts_(*graph.facts), plan_(plan) {
  for (const int buffer : llvm::seq<int>(graph.buffers.size())) {
    if (graph.IsWeight(buffer)) fixed_.insert(buffer);
  }
  for (const Group& group : groups) {
    if (group.is_setup) fixed_.merge(group.nest.Writes());
  }
}

void PlanBuilder::AddToSetUp(Dispatch::Work work) {
  plan_.dispatches.push_back({.work = std::move(work), .is_setup = true});
}

MatrixView PlanBuilder::AddScratch(absl::string_view purpose, ElementType type, int64_t batch,
                                   int64_t rows, int64_t cols) {
  const int index = plan_.buffers.size();
  plan_.buffers.push_back(
      {.name = absl::StrCat(purpose, index), .type = type, .shape = {batch, rows, cols}});
  return MatrixView::Dense(index, batch, rows, cols);
}

int PlanBuilder::AddConstant(absl::string_view purpose, ArrayRef<int32_t> values) {
  const int index = AddScratch(purpose, ElementType::kI32, 1, 1, values.size()).buffer;
  plan_.buffers[index].role = BufferRole::kConstant;
  plan_.buffers[index].file = facts_.AddConstant(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int32_t)});
  return index;
}

void PlanBuilder::Pack(const MatrixView& source, const MatrixView& destination) {
  const PackDispatch pack{source, destination};
  if (!IsFixed(source.buffer) || (source.lookup && !IsFixed(source.lookup->table)))
    return Add(pack);
  AddToSetUp(pack);
  fixed_.insert(destination.buffer);
}

void PlanBuilder::Rearrange(const Nest& nest, const LoopGroups& loops, Access& access) {
  const ElementType type = plan_.buffers[access.buffer].type;
  const int64_t pitch = RoundUp(nest.Extent(loops.cols), kChunkBytes / ByteWidth(type));
  const MatrixView copy =
      AddScratch("packed", type, nest.Extent(loops.batch), nest.Extent(loops.rows), pitch);
  Pack(MakeMatrixView(nest, loops, access), copy);
  access = {.buffer = copy.buffer, .at = nest.Dense(loops.cols)};
  access.at.Add(nest.Dense(llvm::to_vector(llvm::concat<const int>(loops.batch, loops.rows))),
                pitch);
}

}  // namespace gridmark::codegen
