// The queries, keys and values of a layer are three products of one input with different weights.
// With the weights side by side they are one product, which fills the device better and reads the
// input once. The copies of the weights depend on nothing else, so they run once, at set-up.
#include "codegen/graph/align.h"
#include "codegen/graph/new_steps.h"
#include "codegen/graph/sources.h"
#include "codegen/graph/term.h"
#include "codegen/internal/types.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// Each part then starts on a whole vector of the merged rows, whatever its type.
constexpr int64_t kColumnAlignment = 16;

// A product with weights, and the nodes after it that only round it and add a bias.
struct Projection {
  SmallVector<int> nodes;
  int weights = 0;  // Which of the product's operands they are.
  int column_loop = 0;
  int64_t columns = 0;
  std::optional<Access> bias;  // At the first column.
  int result = 0;              // The last node's buffer.
};

class ProjectionMerger {
 public:
  explicit ProjectionMerger(Graph& graph) : graph_(graph), uses_(FindUses(graph)) {}

  void Run() {
    std::vector<std::vector<Projection>> families;
    for (const int index : llvm::seq<int>(graph_.nodes.size())) {
      const std::optional<Projection> projection = Match(index);
      if (!projection) continue;
      const auto family = llvm::find_if(
          families, [&](const auto& others) { return AreAlike(others[0], *projection); });
      (family == families.end() ? families.emplace_back() : *family).push_back(*projection);
    }
    for (const std::vector<Projection>& family : families) {
      if (family.size() > 1) Merge(family);
    }
    for (auto [index, node] : llvm::enumerate(std::exchange(graph_.nodes, {}))) {
      llvm::append_range(graph_.nodes, inserted_[index]);
      graph_.nodes.push_back(node);
    }
  }

 private:
  bool IsPlainTemporary(int buffer) const {
    return graph_.IsScratch(buffer) && !uses_[buffer].is_indexed &&
           uses_[buffer].writers.size() == 1;
  }
  const Nest& ProductOf(const Projection& p) const { return graph_.nodes[p.nodes[0]]; }
  const Access& InputOf(const Projection& p) const {
    return *ProductOf(p).steps[0].operands[1 - p.weights].access;
  }
  SmallVector<Digit> MatrixOf(const Projection& p) const {
    return {{graph_.buffers[p.result].ElementCount() / p.columns, p.columns}, {p.columns, 1}};
  }

  std::optional<Projection> Match(int index) const {
    const Nest& node = graph_.nodes[index];
    const std::optional<Matmul> matmul = MatchMatmul(node);
    if (!matmul || !matmul->batch.empty() || matmul->n.size() != 1 || !IsFloat(matmul->type) ||
        !graph_.IsWeight(matmul->b->buffer) || graph_.IsWeight(matmul->a->buffer) ||
        !matmul->b->bounds.empty() || HasWindows(node, *matmul->a) ||
        !uses_[matmul->a->buffer].IsSettledBefore(index)) {
      return std::nullopt;
    }
    const Step& step = node.steps[0];
    const Access& sums = step.results[0];
    Projection p{.nodes = {index},
                 .weights = matmul->b == &*step.operands[0].access ? 0 : 1,
                 .column_loop = matmul->n[0],
                 .columns = node.Extent(matmul->n),
                 .result = sums.buffer};
    if (!IsPlainTemporary(sums.buffer) || !graph_.Covers(node, sums) ||
        sums.at.strides[p.column_loop] != 1 || p.columns % kColumnAlignment != 0 ||
        !IsZero(step.operands.back().scalar)) {
      return std::nullopt;
    }
    while (uses_[p.result].readers.size() == 1 && Extend(p, uses_[p.result].readers[0])) {
    }
    // Any other elementwise reader is an epilogue now, and would become a kernel.
    const SmallVector<int>& readers = uses_[p.result].readers;
    if (readers.size() == 1 && IsElementwise(graph_.nodes[readers[0]]) &&
        !graph_.nodes[readers[0]].steps[0].Copied()) {
      return std::nullopt;
    }
    return p;
  }

  bool Extend(Projection& p, int index) const {
    Nest node = graph_.nodes[index];
    if (!IsElementwise(node)) return false;
    const Access& result = node.steps[0].results[0];
    if (!IsPlainTemporary(result.buffer) || !graph_.Covers(node, result) ||
        node.Iterations() != graph_.buffers[p.result].ElementCount()) {
      return false;
    }
    const std::optional<SmallVector<Linear>> at = Decompose(node, result.at, MatrixOf(p));
    const auto is_previous = [&](const Term& term) {
      const Access* read = term.Loaded();
      return read != nullptr && *read == Access{.buffer = p.result, .at = result.at};
    };
    const Term value = Term::ResultOf(node);
    if (!is_previous(value)) {
      const int own = is_previous(value.In<arith::AddFOp>(0)) ? 0 : 1;
      const Access* bias = value.In<arith::AddFOp>(1 - own).Loaded();
      if (p.bias || !at || !is_previous(value.In<arith::AddFOp>(own)) || bias == nullptr ||
          !graph_.IsWeight(bias->buffer) || !bias->bounds.empty() ||
          bias->at.strides != (*at)[1].strides) {
        return false;
      }
      p.bias = Access{.buffer = bias->buffer, .at = {bias->at.offset, {1}}};
    }
    p.nodes.push_back(index);
    p.result = result.buffer;
    return true;
  }

  bool AreAlike(const Projection& x, const Projection& y) const {
    if (InputOf(x) != InputOf(y) || x.column_loop != y.column_loop || x.weights != y.weights)
      return false;
    const auto describe = [&](const Projection& p) {
      const Nest& node = ProductOf(p);
      const Step& step = node.steps[0];
      SmallVector<Loop> loops = node.loops;
      loops[p.column_loop] = {};
      return std::tuple(loops, node.LoopsBy(step.results[0].at, [](int) { return true; }),
                        SmallVector<Type>(step.body->getArgumentTypes()),
                        step.body->getOperations().size(),
                        graph_.buffers[step.operands[p.weights].access->buffer].type,
                        graph_.buffers[p.result].type);
    };
    return describe(x) == describe(y);
  }

  // Changes nothing unless all readers can read their columns of the wider result.
  void Merge(const std::vector<Projection>& family) {
    const Projection& first = family[0];
    int64_t columns = 0;
    for (const Projection& p : family) columns += p.columns;
    const int64_t rows = MatrixOf(first)[0].size;
    const int merged = graph_.AddScratch(graph_.buffers[first.result].type, {rows, columns});
    std::map<int, Nest> readers;
    int64_t offset = 0;
    for (const Projection& p : family) {
      for (const int reader : uses_[p.result].readers) {
        Nest& node = readers.try_emplace(reader, graph_.nodes[reader]).first->second;
        const Access place{.buffer = merged, .at = {offset, {columns, 1}}};
        if (!Relocate(node, p.result, MatrixOf(p), place)) return;
        // A later family was matched with this node's loops and operands as they were.
        if (MatchMatmul(node) && Match(reader)) return;
      }
      offset += p.columns;
    }
    AddProduct(family, merged, inserted_[first.nodes[0]]);
    for (auto& [index, node] : readers) graph_.nodes[index] = std::move(node);
  }

  void AddProduct(const std::vector<Projection>& family, int merged, std::vector<Nest>& nodes) {
    const Projection& first = family[0];
    const std::vector<int64_t> shape = graph_.buffers[merged].shape;
    Nest product = ProductOf(first);
    Step& step = product.steps[0];
    const SmallVector<int> depth = MatchMatmul(product)->k;
    const Type type = step.body->getArgument(first.weights).getType();

    // Each column's weights are contiguous, which suits every kernel.
    Access& weights = *step.operands[first.weights].access;
    SmallVector<int> order = {first.column_loop};
    order.append(depth);
    weights = {.buffer = graph_.AddScratch(graph_.buffers[weights.buffer].type,
                                           {shape[1], product.Extent(depth)}),
               .at = product.Dense(order)};
    Access place = weights;
    for (const Projection& p : family) {
      Nest copy = ProductOf(p);
      const Access own = *copy.steps[0].operands[p.weights].access;
      copy.steps = {MakeCopy(graph_, LocationOf(copy), type, own, place)};
      for (auto [loop, stride] : llvm::zip_equal(copy.loops, place.at.strides))
        loop = {stride == 0 ? 1 : loop.extent, false};
      copy.DropUnitLoops();
      nodes.push_back(std::move(copy));
      place.at.offset += p.columns * product.Extent(depth);
    }

    product.loops[first.column_loop].extent = shape[1];
    Access& sums = step.results[0];
    sums = {.buffer = graph_.AddScratch(graph_.buffers[sums.buffer].type, shape),
            .at = product.Dense(
                product.LoopsBy(sums.at, [&](int i) { return !product.loops[i].reduced; }))};
    Nest epilogue = Epilogue(family, sums.buffer, merged, nodes);
    nodes.push_back(std::move(product));
    nodes.push_back(std::move(epilogue));
  }

  // Adds the biases, with zeros for the parts that have none, and rounds. `nodes` gets their
  // copies.
  Nest Epilogue(const std::vector<Projection>& family, int sums, int merged,
                std::vector<Nest>& nodes) {
    SmallVector<mlir::Location> locations;
    for (const Projection& p : family) {
      for (const int node : p.nodes) locations.push_back(LocationOf(graph_.nodes[node]));
    }
    const auto location = mlir::FusedLoc::get(locations[0].getContext(), locations);
    const Type wide = ProductOf(family[0]).steps[0].Yielded(0).getType();
    const Type narrow = graph_.nodes[family[0].nodes.back()].steps[0].Yielded(0).getType();
    const std::vector<int64_t> shape = graph_.buffers[merged].shape;
    const Linear each{0, {shape[1], 1}};
    SmallVector<std::pair<Access, Type>> inputs = {{{.buffer = sums, .at = each}, wide}};
    if (llvm::any_of(family, [](const Projection& p) { return p.bias.has_value(); })) {
      Access place{.buffer = graph_.AddScratch(*ToElementType(wide), {shape[1]}), .at = {0, {1}}};
      inputs.push_back({{.buffer = place.buffer, .at = {0, {0, 1}}}, wide});
      const auto zero = [&](Builder& b, ValueRange) -> Value {
        return arith::ConstantOp::create(b, b.getZeroAttr(wide));
      };
      for (const Projection& p : family) {
        nodes.push_back({.loops = {{p.columns, false}},
                         .steps = {p.bias ? MakeCopy(graph_, location, wide, *p.bias, place)
                                          : MakeStep(graph_, location, {}, place, zero)}});
        place.at.offset += p.columns;
      }
    }
    Nest node{.loops = {{shape[0], false}, {shape[1], false}}};
    node.steps = {MakeStep(graph_, location, inputs, {.buffer = merged, .at = each},
                           [&](Builder& b, ValueRange e) {
                             return Convert(b, e.size() > 1 ? Add(b, e[0], e[1]) : e[0], narrow);
                           })};
    node.DropUnitLoops();
    return node;
  }

  Graph& graph_;
  const std::vector<BufferUses> uses_;
  std::map<int, std::vector<Nest>> inserted_;  // Before the node of that number.
};

}  // namespace

void MergeProjections(Graph& graph) { ProjectionMerger(graph).Run(); }

}  // namespace gridmark::codegen
