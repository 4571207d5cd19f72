// A gather is a node that loads from a table, here at one index from memory and two of its loops:
//
//   for t, n, k:  w[t, n, k] = load(experts, chosen[t], n, k)
//
// A product's read of `w` becomes one of `experts[n, k]`, with a lookup of `chosen[t]` added.
#include "codegen/plan/match_lookup.h"

#include "codegen/graph/align.h"
#include "codegen/graph/term.h"

namespace gridmark::codegen {
namespace {

// The element of a list that `index` is, but for what a lookup does to it anyway.
const Access* EntryOf(Term index, int64_t count) {
  if (const Term below = index.Beside<arith::MinSIOp>(count - 1)) index = below;
  if (const Term above = index.Beside<arith::MaxSIOp>(0)) index = above;
  if (const Term wrapped = index.In<arith::SelectOp>(1).Beside<arith::AddIOp>(count)) {
    const Term condition = index.In<arith::SelectOp>(0);
    if (wrapped != index.In<arith::SelectOp>(2) || wrapped != condition.In<arith::CmpIOp>(0) ||
        condition.In<arith::CmpIOp>(1).Constant() != 0 ||
        cast<arith::CmpIOp>(condition.op()).getPredicate() != arith::CmpIPredicate::slt) {
      return nullptr;
    }
    index = wrapped;
  }
  while (const Term narrower = index.In<arith::IndexCastOp, arith::ExtSIOp>(0)) {
    // A cast from an index may cut bits off.
    if (narrower.value().getType().isIndex()) return nullptr;
    index = narrower;
  }
  const Access* entry = index.Loaded();
  return entry != nullptr && entry->bounds.empty() ? entry : nullptr;
}

// What the one step of `gather` loads.
std::optional<Access> GatheredBy(const Graph& graph, const Nest& gather) {
  auto load = gather.steps[0].Yielded(0).getDefiningOp<memref::LoadOp>();
  if (!load || load->getBlock() != gather.steps[0].body) return std::nullopt;
  const View& table = graph.ViewOf(load.getMemRef());
  Access access{.buffer = table.buffer,
                .at = {table.offset, SmallVector<int64_t>(gather.loops.size())}};
  for (auto [value, size, stride] :
       llvm::zip_equal(load.getIndices(), table.sizes, table.strides)) {
    const Term index(gather, 0, value);
    if (const std::optional<Linear> position = index.Position()) {
      const auto is_negative = [](int64_t number) { return number < 0; };
      if (position->offset < 0 || llvm::any_of(position->strides, is_negative) ||
          gather.Highest(*position) >= size) {
        return std::nullopt;
      }
      access.at.Add(*position, stride);
      continue;
    }
    const Access* entry = EntryOf(index, size);
    if (entry == nullptr || access.lookup) return std::nullopt;
    access.lookup = {entry->buffer, entry->at, stride, size};
  }
  return access.lookup ? std::optional(access) : std::nullopt;
}

std::optional<int> ReadThroughLookup(const Graph& graph, const std::vector<BufferUses>& uses,
                                     int index, int operand, Nest& product) {
  const Access read = *product.steps[0].operands[operand].access;
  const BufferUses& own = uses[read.buffer];
  if (!graph.IsScratch(read.buffer) || own.is_indexed || own.writers.size() != 1 ||
      own.writers[0] >= index || own.readers.size() != 1 || !read.bounds.empty() ||
      llvm::count_if(product.Loads(), [&](const Access* a) { return a->buffer == read.buffer; }) >
          1) {
    return std::nullopt;
  }
  Nest gather = graph.nodes[own.writers[0]];
  const auto is_settled = [&](int buffer) { return uses[buffer].IsSettledBefore(own.writers[0]); };
  if (gather.gathers.empty() || gather.steps.empty() || gather.steps[0].reduces ||
      gather.Writes().size() != 1 || !graph.Covers(gather, gather.steps[0].results[0]) ||
      !llvm::all_of(gather.Reads(), is_settled)) {
    return std::nullopt;
  }
  gather.Coalesce();
  Nest changed = product;
  const std::optional<Step> step = StepBehind(gather, changed, read.at);
  const std::optional<Access> access =
      step ? GatheredBy(graph, {.loops = changed.loops, .steps = {*step}}) : std::nullopt;
  // Single rows, such as embeddings, are better gathered once than for each tile that uses them.
  const auto spans_rows = [&](int loop) {
    return !changed.loops[loop].reduced && access->at.strides[loop] != 0;
  };
  if (!access || llvm::none_of(llvm::seq<int>(changed.loops.size()), spans_rows))
    return std::nullopt;
  changed.steps[0].operands[operand].access = access;
  changed.gathers.insert({access->buffer, access->lookup->table});
  if (!MatchMatmul(changed)) return std::nullopt;
  product = std::move(changed);
  return own.writers[0];
}

}  // namespace

SmallVector<int> ReadThroughLookups(const Graph& graph, const std::vector<BufferUses>& uses,
                                    int index, Nest& product) {
  const std::optional<Matmul> matmul = MatchMatmul(product);
  if (!matmul || HasWindows(product, *matmul->a)) return {};
  SmallVector<int> gathers;
  const std::array<int, 2> factors = *MatchProduct(product.steps[0]);
  for (const int operand : factors) {
    if (const auto gather = ReadThroughLookup(graph, uses, index, operand, product))
      gathers.push_back(*gather);
  }
  return gathers;
}

}  // namespace gridmark::codegen
