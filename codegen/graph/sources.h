// Which of the model's operations the nodes of a graph stand for. That is held in the locations of
// their ops, which no kernel's code or signature depends on.
#pragma once

#include "codegen/graph/graph.h"

namespace gridmark::codegen {

// Of the node's op, and of the views that it reads and writes through.
mlir::Location LocationOf(const Nest& node);

// Records that `reader` now does the work of `copy`, a node that only moves or fills.
void NoteFolded(const Nest& copy, const Nest& reader);

// For Launch::sources: the operations of these nodes, of the copies that were folded into them, and
// of the reshapes and slices that they read through. Each is named once, before its users.
std::vector<std::string> SourcesOf(const Graph& graph, ArrayRef<int> nodes);

}  // namespace gridmark::codegen
