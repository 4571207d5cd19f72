#include "codegen/graph/new_steps.h"

#include "codegen/graph/align.h"
#include "codegen/graph/sources.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

Builder BeginBody(Graph& graph, mlir::Location location) {
  Builder b(location, location.getContext());
  b.setInsertionPointToEnd(graph.facts->bodies.emplace_back(std::make_unique<mlir::Block>()).get());
  return b;
}

// Appends the ops of a step to the builder's body, whose `arguments` stand for the step's. Its
// indices come after `earlier_indices` others. Returns what it yields.
Value AppendOps(Builder& b, const Step& step, ValueRange arguments, int earlier_indices) {
  mlir::IRMapping mapping;
  mapping.map(step.body->getArguments(), arguments);
  const auto copy = [&](const auto& self, Value value) -> Value {
    if (mapping.contains(value)) return mapping.lookup(value);
    Operation* op = value.getDefiningOp();
    for (const Value operand : op->getOperands()) self(self, operand);
    if (auto index = dyn_cast<linalg::IndexOp>(b.clone(*op, mapping)))
      index.setDim(index.getDim() + earlier_indices);
    return mapping.lookup(value);
  };
  return copy(copy, step.Yielded(0));
}

}  // namespace

Step MakeStep(Graph& graph, mlir::Location location, ArrayRef<std::pair<Access, Type>> inputs,
              const Access& result, function_ref<Value(Builder&, ValueRange)> compute) {
  Builder b = BeginBody(graph, location);
  Step step{.body = b.getBlock(), .results = {result}};
  for (const auto& [access, type] : inputs) {
    step.body->addArgument(type, location);
    step.operands.push_back({.access = access});
  }
  const Value value = compute(b, step.body->getArguments());
  linalg::YieldOp::create(b, value);
  step.body->addArgument(value.getType(), location);
  step.operands.emplace_back();
  return step;
}

Step MakeCopy(Graph& graph, mlir::Location location, Type type, const Access& from,
              const Access& to) {
  return MakeStep(graph, location, {{from, type}}, to, [](Builder&, ValueRange e) { return e[0]; });
}

bool IsElementwise(const Nest& node) {
  if (node.steps.size() != 1 || !node.gathers.empty() || !node.scatters.empty()) return false;
  const Step& step = node.steps[0];
  return !step.reduces && step.results.size() == 1 &&
         llvm::none_of(*step.body, [](Operation& op) { return op.getNumRegions() > 0; });
}

int OnlyWriterOf(const Graph& graph, const std::vector<BufferUses>& uses, int buffer) {
  if (std::cmp_greater_equal(buffer, uses.size()) || !graph.IsScratch(buffer)) return -1;
  const BufferUses& own = uses[buffer];
  if (own.is_indexed || own.writers.size() != 1 ||
      (!own.readers.empty() && own.readers[0] <= own.writers[0])) {
    return -1;
  }
  const Nest& writer = graph.nodes[own.writers[0]];
  return IsElementwise(writer) && graph.Covers(writer, writer.steps[0].results[0]) ? own.writers[0]
                                                                                   : -1;
}

bool InlineOperand(Graph& graph, Nest producer, Nest& reader, int operand) {
  Step& step = reader.steps[0];
  const Access& read = *step.operands[operand].access;
  producer.Coalesce();
  std::optional<Step> first =
      read.bounds.empty() ? StepBehind(producer, reader, read.at) : std::nullopt;
  if (!first) return false;

  Builder b = BeginBody(graph, mlir::FusedLoc::get(step.body->back().getContext(),
                                                   {LocationOf(producer), LocationOf(reader)}));
  const auto add_arguments = [&](const Step& like) {
    return llvm::map_to_vector(like.body->getArguments(), [&](Value argument) -> Value {
      return b.getBlock()->addArgument(argument.getType(), b.getLoc());
    });
  };
  const Value inlined = AppendOps(b, *first, add_arguments(*first), step.indices.size());
  Values arguments = add_arguments(step);
  arguments[operand] = Convert(b, inlined, arguments[operand].getType());
  linalg::YieldOp::create(b, AppendOps(b, step, arguments, 0));

  step.body = b.getBlock();
  step.operands[operand] = {};
  step.operands.insert(step.operands.begin(), first->operands.begin(), first->operands.end());
  llvm::append_range(step.indices, first->indices);
  return true;
}

}  // namespace gridmark::codegen
