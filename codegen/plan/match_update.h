#pragma once

#include "codegen/plan/form_groups.h"

namespace gridmark::codegen {

// Finds a group that returns one of the model's inputs with a few rows replaced, as a decoder does
// its cache, where nothing else reads that input.
std::optional<Update> MatchUpdate(const Graph& graph, const std::vector<BufferUses>& uses,
                                  const Group& group);

}  // namespace gridmark::codegen
