// The transformations that take data movement out of a graph, in the order in which they run. Each
// is in the file of its name. The reference skips them all.
#pragma once

#include "codegen/graph/graph.h"

namespace gridmark::codegen {

// Where a buffer is overwritten whole, gives its earlier contents a buffer of their own. Chains of
// updates in place then look like any other chain of ops.
void RenameVersions(Graph& graph);

// Makes the readers of a fill, copy, broadcast, slice or transpose read its source instead.
void FoldCopies(Graph& graph);

// Reorders the dimensions of temporaries to suit matrix units: channels last around convolutions,
// and plain rows for the operands of other matmuls.
void ChooseLayouts(Graph& graph);

// Makes the readers of a padded copy read its source, within bounds.
void FoldPadding(Graph& graph);

// Makes the readers of a mask that follows from positions alone compute it.
void InlineMasks(Graph& graph);

// Scales the sums of a product, where the model scales its operands by constants.
void HoistScales(Graph& graph);

// Makes one node of those that concatenate short pieces of one buffer.
void MergePieces(Graph& graph);

// Makes one product of those that multiply the same input by different weights.
void MergeProjections(Graph& graph);

void RemoveDeadNodes(Graph& graph);

}  // namespace gridmark::codegen
