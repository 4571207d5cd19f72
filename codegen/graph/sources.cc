#include "codegen/graph/sources.h"

#include "codegen/internal/model_module.h"

namespace gridmark::codegen {
namespace {

using Locations = SmallVector<mlir::Location>;

// A step that the compiler added has a body without an op.
Operation* OpOf(const Nest& node) {
  if (node.explicit_loops) return node.explicit_loops->op;
  Operation* op = node.steps[0].body->getParentOp();
  return op != nullptr ? op : &node.steps[0].body->back();
}

// Of the views that lead to `memref`, outermost first.
void AddViews(Value memref, Locations& locations) {
  Operation* view = memref.getDefiningOp();
  if (view == nullptr || !isa<mlir::MemRefType>(memref.getType()) || view->getNumOperands() == 0)
    return;
  AddViews(view->getOperand(0), locations);
  locations.push_back(view->getLoc());
}

Locations LocationsOf(const Nest& node) {
  Locations locations;
  Operation* op = OpOf(node);
  for (const Value operand : op->getOperands()) AddViews(operand, locations);
  locations.push_back(op->getLoc());
  if (node.explicit_loops) op->walk([&](Operation* in) { locations.push_back(in->getLoc()); });
  return locations;
}

// Equal fills were merged, so the zeros that a sum starts from may be named for any other sum.
bool IsWrittenAsFill(const Nest& fill) {
  const std::vector<std::string> sources = SourcesAt(OpOf(fill)->getLoc());
  return sources.size() == 1 && sources[0].ends_with("(linalg.fill)");
}

}  // namespace

mlir::Location LocationOf(const Nest& node) {
  return mlir::FusedLoc::get(OpOf(node)->getContext(), LocationsOf(node));
}

void NoteFolded(const Nest& copy, const Nest& reader) {
  if (copy.Loads().empty() && !IsWrittenAsFill(copy)) return;
  Operation* op = OpOf(reader);
  Locations locations = LocationsOf(copy);
  locations.push_back(op->getLoc());
  op->setLoc(mlir::FusedLoc::get(op->getContext(), locations));
}

std::vector<std::string> SourcesOf(const Graph& graph, ArrayRef<int> nodes) {
  std::vector<std::string> sources;
  for (const int node : nodes) {
    for (const mlir::Location location : LocationsOf(graph.nodes[node])) {
      for (std::string& source : SourcesAt(location)) {
        if (!llvm::is_contained(sources, source)) sources.push_back(std::move(source));
      }
    }
  }
  return sources;
}

}  // namespace gridmark::codegen
