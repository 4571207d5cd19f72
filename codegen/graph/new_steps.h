// Steps that no op of the model stands for. Their bodies belong to the graph, and use no value from
// outside.
#pragma once

#include "codegen/graph/graph.h"

namespace gridmark::codegen {

// A step that stores what `compute` makes of its inputs, which have the given types in its body.
Step MakeStep(Graph& graph, mlir::Location location, ArrayRef<std::pair<Access, Type>> inputs,
              const Access& result, function_ref<Value(Builder&, ValueRange)> compute);

Step MakeCopy(Graph& graph, mlir::Location location, Type type, const Access& from,
              const Access& to);

// Whether a node is one step that computes each element of its one result from other elements.
bool IsElementwise(const Nest& node);

// The node that alone writes a temporary, if it is elementwise and writes all of it. Otherwise -1.
int OnlyWriterOf(const Graph& graph, const std::vector<BufferUses>& uses, int buffer);

// Makes the node `reader` compute one of its operands as the elementwise node `producer` does,
// which writes the operand's whole buffer. False if that is not linear in the reader's loops.
bool InlineOperand(Graph& graph, Nest producer, Nest& reader, int operand);

}  // namespace gridmark::codegen
