#pragma once

#include "codegen/graph/graph.h"

namespace gridmark::codegen {

// Lets the factors of a product read their tables in place, where a node gathers whole blocks of
// those by a list of indices: the weights of experts, or the pages of a cache. `product` is a copy
// of the node `index`. Returns the nodes whose work it then does.
SmallVector<int> ReadThroughLookups(const Graph& graph, const std::vector<BufferUses>& uses,
                                    int index, Nest& product);

}  // namespace gridmark::codegen
