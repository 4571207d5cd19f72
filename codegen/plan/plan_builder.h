// Appends dispatches to a plan, with the buffers that they need.
#pragma once

#include "codegen/plan/form_groups.h"

namespace gridmark::codegen {

class PlanBuilder {
 public:
  PlanBuilder(const Graph& graph, const std::vector<Group>& groups, Plan& plan);

  const std::vector<Buffer>& buffers() const { return plan_.buffers; }
  std::vector<Dispatch>& dispatches() { return plan_.dispatches; }
  // Whether it holds weights, or what the set-up makes of them.
  bool IsFixed(int buffer) const { return fixed_.contains(buffer); }

  void Add(Dispatch::Work work) { plan_.dispatches.push_back({.work = std::move(work)}); }
  void AddToSetUp(Dispatch::Work work);

  // `purpose` begins the buffer's name.
  MatrixView AddScratch(absl::string_view purpose, ElementType type, int64_t batch, int64_t rows,
                        int64_t cols);
  int AddConstant(absl::string_view purpose, ArrayRef<int32_t> values);

  // Copies a matrix, at set-up if it is fixed.
  void Pack(const MatrixView& source, const MatrixView& destination);
  // Redirects `access` to a copy that is laid out as these loops are, in rows of whole chunks.
  void Rearrange(const Nest& nest, const LoopGroups& loops, Access& access);

 private:
  GraphFacts& facts_;
  Plan& plan_;
  std::set<int> fixed_;
};

}  // namespace gridmark::codegen
