// Two nests are merged by pairing their loops through a buffer that one writes and the other reads,
// the link. With x of 4 rows and 8 columns, there are three cases:
//
//   y[8*i + j] = f(x[8*i + j]);  s[i] += y[8*i + j]      Both nests visit each element of the link
//                                                        once, so it pairs all loops.
//   s[i] += x[8*i + j];  r[i] = sqrt(s[i])               The link pairs i. Only the producer has j,
//                                                        and the consumer runs once for each row.
//   s[i] += x[8*i + j];  z[8*i + k] = x[8*i + k] / s[i]  The link pairs i, and says nothing of j
//                                                        and k. Complete pairs them too, so that
//                                                        the threads that summed a row divide it.
#include "codegen/plan/merge_nests.h"

#include "codegen/graph/match_matmul.h"
#include "codegen/plan/schedule_rows.h"

namespace gridmark::codegen {
namespace {

struct Link {
  Linear written;
  Linear read;
};

std::optional<Link> FindLink(const Nest& producer, const Nest& consumer) {
  std::optional<Link> best;
  for (const Access* written : producer.Stores()) {
    for (const Access* read : consumer.Loads()) {
      if (written->buffer == read->buffer &&
          (!best || producer.Extent(written->at) > producer.Extent(best->written))) {
        best = Link{written->at, read->at};
      }
    }
  }
  return best;
}

// Numbers the loops that `link` ignores too, below its own, in the order of the nest's largest
// access. Any order would be right; this one lets the two nests share their loads. For the link
// `s[i]` and an ignored loop j of 8, that gives the position `8*i + j`.
Linear Complete(const Nest& nest, Linear link) {
  const Access* largest = nest.Stores().back();
  for (const Access* load : nest.Loads()) {
    if (nest.Extent(load->at) >= nest.Extent(largest->at)) largest = load;
  }
  const SmallVector<int> rest =
      nest.LoopsBy(largest->at, [&](int i) { return link.strides[i] == 0; });
  link.Add(Linear(link), nest.Extent(rest) - 1);
  link.Add(nest.Dense(rest), 1);
  return link;
}

// A buffer that a kernel both loads and stores must be touched by one thread at each position. A
// value for each row is read by all the threads that share the row, so it may be overwritten only
// if no pass over the row is still to come: no second reduction, and no store of each element.
bool IsSafeInPlace(const Nest& nest, const Access& stored) {
  const auto is_other_use = [&](const Access* load) { return load->buffer == stored.buffer; };
  if (nest.gathers.contains(stored.buffer)) return false;
  const SmallVector<const Access*> loads = nest.Loads();
  if (llvm::none_of(loads, is_other_use)) return true;
  if (llvm::any_of(loads,
                   [&](const Access* load) { return is_other_use(load) && *load != stored; })) {
    return false;
  }
  return !nest.IsPerRow(stored) || !HasSeveralPasses(nest);
}

}  // namespace

std::optional<Joined> JoinThroughBuffer(const Nest& producer, const Nest& consumer) {
  const std::optional<Link> link = FindLink(producer, consumer);
  return link ? Join(producer, link->written, consumer, link->read) : std::nullopt;
}

bool RunsAsOneKernel(const Nest& nest) {
  for (auto [i, step] : llvm::enumerate(nest.steps)) {
    for (const Operand& operand : step.operands) {
      const auto from = operand.access ? nest.ProducerOf(operand.access->buffer, i) : std::nullopt;
      if (from && nest.steps[from->first].results[from->second] != *operand.access) return false;
    }
    for (const Access& result : step.results) {
      if (nest.ProducerOf(result.buffer, i) || !IsSafeInPlace(nest, result)) return false;
    }
  }
  return true;
}

std::optional<Nest> MergeNests(const Nest& producer, const Nest& consumer) {
  const std::optional<Link> link = FindLink(producer, consumer);
  if (!link) return std::nullopt;
  const int64_t elements = producer.Extent(link->written);
  const bool reduces = producer.Iterations() > elements;
  const bool broadcasts = consumer.Iterations() > elements;
  // A statistic of each row is used along that row again.
  const bool returns_to_rows = reduces && broadcasts;
  std::optional<Joined> joined = returns_to_rows
                                     ? Join(producer, Complete(producer, link->written), consumer,
                                            Complete(consumer, link->read))
                                     : Join(producer, link->written, consumer, link->read);
  if (!joined) return std::nullopt;

  // All reductions must be over the same loops, and each step must be for each element or each row.
  Nest& nest = joined->nest;
  for (const Step& step : nest.steps) {
    const int64_t results = nest.Extent(step.results[0].at);
    const bool is_per_row =
        nest.IsPerRow(step.results[0]) && results * nest.ReductionLength() == nest.Iterations();
    if (!is_per_row && (step.reduces || results != nest.Iterations())) return std::nullopt;
  }
  if (!RunsAsOneKernel(nest)) return std::nullopt;
  nest.Coalesce();
  return std::move(nest);
}

}  // namespace gridmark::codegen
