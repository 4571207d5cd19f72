#include "codegen/graph/print_graph.h"

#include "absl/strings/str_join.h"
#include "codegen/graph/sources.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

// A longer expression gets a line and a name of its own.
constexpr size_t kMaxInlineLength = 56;

std::string PrintLinear(const Linear& linear) {
  std::string text;
  const auto add = [&](int64_t factor, const std::string& loop) {
    if (factor == 0) return;
    absl::StrAppend(&text, text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + "));
    if (loop.empty() || std::abs(factor) != 1)
      absl::StrAppend(&text, std::abs(factor), loop.empty() ? "" : "*");
    text += loop;
  };
  for (auto [loop, stride] : llvm::enumerate(linear.strides)) add(stride, absl::StrCat("i", loop));
  add(linear.offset, "");
  return text.empty() ? "0" : text;
}

std::string PrintConstant(mlir::Attribute value) {
  if (auto real = dyn_cast<mlir::FloatAttr>(value)) return absl::StrCat(real.getValueAsDouble());
  auto whole = dyn_cast<mlir::IntegerAttr>(value);
  if (!whole || whole.getType().isInteger(1)) return Spell(value);
  return llvm::toString(whole.getValue(), /*Radix=*/10, /*Signed=*/true);
}

// The op's name without its dialect, and what else decides its result: "cmpf.ogt", "extf.f32".
std::string PrintOpName(Operation* op) {
  const std::string name = op->getName().stripDialect().str();
  if (auto real = dyn_cast<arith::CmpFOp>(op))
    return name + "." + arith::stringifyCmpFPredicate(real.getPredicate()).str();
  if (auto whole = dyn_cast<arith::CmpIOp>(op))
    return name + "." + arith::stringifyCmpIPredicate(whole.getPredicate()).str();
  return isa<mlir::CastOpInterface>(op) ? name + "." + Spell(op->getResult(0).getType()) : name;
}

class NestPrinter {
 public:
  explicit NestPrinter(const Graph& graph) : graph_(graph) {}

  std::string Print(const Nest& nest) && {
    std::vector<std::string> loops;
    for (auto [i, loop] : llvm::enumerate(nest.loops))
      loops.push_back(absl::StrCat(loop.reduced ? "reduce i" : "i", i, " < ", loop.extent));
    text_ = loops.empty() ? "  once:\n" : absl::StrCat("  for ", absl::StrJoin(loops, ", "), ":\n");
    if (nest.explicit_loops) {
      AddLine(nest.explicit_loops->op->getName().getStringRef().str() + " as the module has it");
      AddList("reads", nest.gathers);
      AddList("writes", nest.scatters);
      AddList("private to each iteration", nest.explicit_loops->private_buffers);
    }
    for (const Step& step : nest.steps) AddStep(step);
    AddList("not stored", nest.unstored);
    return std::move(text_);
  }

 private:
  void AddLine(absl::string_view line) { absl::StrAppend(&text_, "    ", line, "\n"); }

  void AddList(absl::string_view title, const std::set<int>& buffers) {
    if (buffers.empty()) return;
    const auto names = llvm::map_range(buffers, [&](int i) { return graph_.buffers[i].name; });
    AddLine(absl::StrCat(title, ": ", llvm::join(names, ", ")));
  }

  void AddStep(const Step& step) {
    step_ = &step;
    const int results = step.results.size();
    const auto accumulator = [&](int i) { return results == 1 ? "acc" : absl::StrCat("acc", i); };
    for (int i = 0; step.reduces && i < results; ++i)
      texts_[step.body->getArgument(step.InitialOf(i))] = accumulator(i);
    for (Operation& op : step.body->without_terminator()) Visit(&op);
    for (int i = 0; i < results; ++i) {
      std::string line = absl::StrCat(TextOf(step.results[i]), " = ", TextOf(step.Yielded(i)));
      const Operand& initial = step.operands[step.InitialOf(i)];
      if (step.reduces && (initial.access || initial.scalar))
        absl::StrAppend(&line, ", ", accumulator(i), " from ", TextOf(initial));
      AddLine(line);
    }
  }

  // Gives each of the op's results a text. An op without any, such as a store, is a line.
  void Visit(Operation* op) {
    if (mlir::Attribute constant; mlir::matchPattern(op, mlir::m_Constant(&constant))) {
      texts_[op->getResult(0)] = PrintConstant(constant);
    } else if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      texts_[index] = PrintLinear(step_->indices[index.getDim()]);
    } else if (op->getNumResults() == 0) {
      AddLine(TextOfCall(op));
    } else if (op->getNumResults() == 1) {
      Define(op->getResult(0), TextOfCall(op));
    } else {
      const std::string name = Name(TextOfCall(op));
      for (auto [i, result] : llvm::enumerate(op->getResults()))
        texts_[result] = absl::StrCat(name, "#", i);
    }
  }

  void Define(Value value, const std::string& text) {
    const bool is_inline = value.hasOneUse() && (text.size() <= kMaxInlineLength ||
                                                 isa<linalg::YieldOp>(*value.user_begin()));
    texts_[value] = is_inline ? text : Name(text);
  }

  std::string Name(const std::string& text) {
    std::string name = absl::StrCat("%", names_++);
    AddLine(absl::StrCat(name, " = ", text));
    return name;
  }

  std::string TextOfCall(Operation* op) {
    std::vector<std::string> operands;
    for (const Value operand : op->getOperands()) operands.push_back(TextOf(operand));
    return absl::StrCat(PrintOpName(op), "(", absl::StrJoin(operands, ", "), ")",
                        op->getNumRegions() > 0 ? " {...}" : "");
  }

  std::string TextOf(Value value) {
    if (texts_.contains(value)) return texts_[value];
    if (const auto view = graph_.facts->views.find(value); view != graph_.facts->views.end())
      return graph_.buffers[view->second.buffer].name;
    if (const Operand* operand = step_->OperandOf(value)) {
      if (!operand->access) return TextOf(operand->scalar);
      Define(value, TextOf(*operand->access));
    } else {
      Visit(value.getDefiningOp());  // A scalar from outside the body.
    }
    return texts_[value];
  }

  std::string TextOf(const Operand& operand) {
    return operand.access ? TextOf(*operand.access) : TextOf(operand.scalar);
  }

  std::string TextOf(const Access& access) {
    std::string position = PrintLinear(access.at);
    if (const std::optional<Lookup>& lookup = access.lookup) {
      absl::StrAppend(&position, " + ", lookup->stride, "*",
                      TextOf(Access{.buffer = lookup->table, .at = lookup->at}));
    }
    std::string element = absl::StrCat(graph_.buffers[access.buffer].name, "[", position, "]");
    if (access.bounds.empty()) return element;
    const auto conditions = llvm::map_range(access.bounds, [](const Bound& bound) {
      return absl::StrCat("0 <= ", PrintLinear(bound.position), " < ", bound.limit);
    });
    return absl::StrCat(element, " if ", llvm::join(conditions, " and "), " else ",
                        TextOf(access.padding));
  }

  const Graph& graph_;
  const Step* step_ = nullptr;
  llvm::DenseMap<Value, std::string> texts_;
  int names_ = 0;
  std::string text_;
};

absl::string_view RoleOf(const Graph& graph, const Buffer& buffer, int index) {
  if (buffer.role == BufferRole::kInput)
    return graph.facts->weights.contains(index) ? "weight" : "input";
  if (buffer.role == BufferRole::kOutput) return "output";
  if (buffer.role == BufferRole::kInOut) return "in-out";
  return buffer.role == BufferRole::kConstant ? "constant" : "scratch";
}

}  // namespace

std::string PrintBuffer(const Graph& graph, ArrayRef<Buffer> buffers, int index) {
  const Buffer& buffer = buffers[index];
  const bool has_range = IsSeeded(buffer) && buffer.min < buffer.max;
  return absl::StrCat("buffer ", buffer.name, ": ", RoleOf(graph, buffer, index), " ",
                      ElementTypeName(buffer.type), "[", absl::StrJoin(buffer.shape, "x"), "]",
                      has_range ? absl::StrCat(" in [", buffer.min, ", ", buffer.max, "]") : "",
                      "\n");
}

std::string PrintNest(const Graph& graph, const Nest& nest) {
  return NestPrinter(graph).Print(nest);
}

std::string PrintSources(const Graph& graph, ArrayRef<int> nodes) {
  const std::vector<std::string> sources = SourcesOf(graph, nodes);
  return sources.empty() ? "" : absl::StrCat("  // ", absl::StrJoin(sources, ", "));
}

std::string PrintLoops(ArrayRef<int> loops) {
  return loops.empty() ? "none" : absl::StrCat("i", absl::StrJoin(loops, " i"));
}

std::string PrintGraph(const Graph& graph) {
  std::string text;
  for (auto [index, uses] : llvm::enumerate(FindUses(graph))) {
    if (!graph.IsScratch(index) || !uses.readers.empty() || !uses.writers.empty())
      text += PrintBuffer(graph, graph.buffers, index);
  }
  for (auto [index, node] : llvm::enumerate(graph.nodes)) {
    absl::StrAppend(&text, "\nnode ", index, PrintSources(graph, {static_cast<int>(index)}), "\n",
                    PrintNest(graph, node));
  }
  return text;
}

}  // namespace gridmark::codegen
