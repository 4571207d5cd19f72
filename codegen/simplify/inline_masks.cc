// An exporter writes a causal mask as a table, which it computes from constant lists of positions:
//
//   for i, j:  visible[8*i + j] = positions[j] <= positions[i]
//   for i, j:  bias[8*i + j] = select(visible[8*i + j], 0, -inf)
//
// Its readers get `select(j <= i, 0, -inf)` in its place, in which attention can see the diagonal.
#include <cstring>

#include "codegen/graph/new_steps.h"
#include "codegen/graph/term.h"
#include "codegen/internal/types.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// A mask with a window and a few conversions has about half as many.
constexpr size_t kMaxMaskOps = 32;
// A kernel may hold its indices in 32 bits.
constexpr int64_t kMaxPosition = 1 << 28;

// The first element and the step of a constant list of rising, evenly spaced positions.
std::optional<Linear> ProgressionIn(const Graph& graph, const Buffer& buffer) {
  if (buffer.role != BufferRole::kConstant ||
      (buffer.type != ElementType::kI32 && buffer.type != ElementType::kI64)) {
    return std::nullopt;
  }
  const std::string& bytes = graph.facts->constants.at(buffer.file);
  const int64_t count = buffer.ElementCount();
  if (count < 2 || std::ssize(bytes) != buffer.ByteSize()) return std::nullopt;
  const auto at = [&, width = ByteWidth(buffer.type)](int64_t i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * width], width);
    return static_cast<int64_t>(std::min<uint64_t>(bits, kMaxPosition));
  };
  const int64_t step = at(1) - at(0);
  const bool is_even =
      llvm::all_of(llvm::seq(count), [&](int64_t i) { return at(i) == at(0) + i * step; });
  if (!is_even || step <= 0 || at(count - 1) == kMaxPosition) return std::nullopt;
  return Linear{at(0), {step}};
}

bool IsMask(const Nest& formula) {
  const Term result = Term::ResultOf(formula);
  const auto lowest = [&](int i) { return result.In<arith::SelectOp>(i).Constant().value_or(0); };
  return result.value().getType().isInteger(1) || std::min(lowest(1), lowest(2)) <= kMaskedScore;
}

class MaskInliner {
 public:
  explicit MaskInliner(Graph& graph) : graph_(graph), uses_(FindUses(graph)) {}

  void Run() {
    for (auto [index, node] : llvm::enumerate(graph_.nodes)) {
      if (!IsElementwise(node)) continue;
      for (const int buffer : node.Reads()) NoteProgression(buffer, node);
      const int result = node.steps[0].results[0].buffer;
      if (std::cmp_equal(OnlyWriterOf(graph_, uses_, result), index) &&
          llvm::all_of(node.Reads(), [&](int buffer) { return formulas_.contains(buffer); })) {
        Nest formula = node;
        Inline(formula, [](const Nest&) { return true; });
        if (formula.Reads().empty() && formula.steps[0].body->getOperations().size() <= kMaxMaskOps)
          formulas_.emplace(result, std::move(formula));
      }
      if (!formulas_.contains(result)) Inline(node, IsMask);
    }
  }

 private:
  void NoteProgression(int buffer, const Nest& reader) {
    if (!examined_.insert(buffer).second) return;
    const Buffer& list = graph_.buffers[buffer];
    const std::optional<Linear> positions = ProgressionIn(graph_, list);
    if (!positions) return;
    mlir::MLIRContext* context = reader.steps[0].body->back().getContext();
    Step step = MakeStep(graph_, mlir::UnknownLoc::get(context), {},
                         {.buffer = buffer, .at = {0, {1}}}, [&](Builder& b, ValueRange) -> Value {
                           return arith::IndexCastOp::create(b, ToMlirType(context, list.type),
                                                             linalg::IndexOp::create(b, 0));
                         });
    step.indices = {*positions};
    formulas_[buffer] = {.loops = {{list.ElementCount(), false}}, .steps = {step}};
  }

  // Each inlining puts operands in front, so these are counted from the back.
  void Inline(Nest& node, function_ref<bool(const Nest&)> is_wanted) {
    for (size_t behind = node.steps[0].operands.size(); behind > 1; --behind) {
      const size_t operand = node.steps[0].operands.size() - behind;
      const std::optional<Access>& read = node.steps[0].operands[operand].access;
      const auto formula = read ? formulas_.find(read->buffer) : formulas_.end();
      if (formula != formulas_.end() && is_wanted(formula->second))
        InlineOperand(graph_, formula->second, node, operand);
    }
  }

  Graph& graph_;
  const std::vector<BufferUses> uses_;
  std::map<int, Nest> formulas_;  // For the buffers that follow from their indices alone.
  std::set<int> examined_;
};

}  // namespace

void InlineMasks(Graph& graph) { MaskInliner(graph).Run(); }

}  // namespace gridmark::codegen
