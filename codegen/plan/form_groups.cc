// Fusion starts with a group for each node, in the graph's order, and merges a consumer with one of
// its producers for as long as a rule allows it. A merge needs three things:
//
//  - A rule that wants it. Fuser::Run applies the rules in turn, so an earlier one wins a node that
//    both could take.
//  - A place in the order. No third group may have to run after the producer and before the
//    consumer, as one does in `c = a + f(a)` if `f` is not fused.
//  - One nest for both, from MergeNests. Nothing is ever computed twice, so a producer whose result
//    is broadcast stays apart. One with further readers may merge, and then still stores its
//    result.
//
// Nothing is fused in front of a matmul. Its operands go from memory to the matrix instructions by
// copies that compute nothing, such as TMA and cp.async. Those can follow a table, so a product
// takes over a gather of blocks. It also takes the unpacking of quantised weights into its group,
// whose planner decides whether that is a kernel.
#include "codegen/plan/form_groups.h"

#include "codegen/graph/match_matmul.h"
#include "codegen/graph/verify_graph.h"
#include "codegen/plan/match_attention.h"
#include "codegen/plan/match_lookup.h"
#include "codegen/plan/match_quantized.h"
#include "codegen/plan/merge_nests.h"
#include "llvm/ADT/SetOperations.h"

namespace gridmark::codegen {
namespace {

// The most nodes in a group. It bounds the size of a kernel, and the time of a merge, whose checks
// are cubic in it. It is no limit of any hardware.
constexpr size_t kMaxSteps = 64;

struct Footprint {
  bool MustFollow(const Footprint& other) const {
    return llvm::set_intersects(reads, other.writes) || llvm::set_intersects(writes, other.reads) ||
           llvm::set_intersects(writes, other.writes);
  }

  std::set<int> reads;
  std::set<int> writes;
};

// A group with what the rules ask about it. It is "rows" if it is any mix of elementwise steps and
// reorderable reductions, and a "map" if it has no reduction.
struct Slot : Footprint {
  explicit Slot(Group from)
      : Footprint{from.nest.Reads(), from.nest.Writes()},
        group(std::move(from)),
        is_matmul(!group.attention && MatchMatmul(group.nest)),
        is_rows(!group.attention && !is_matmul && IsReorderable(group.nest)) {}

  bool IsMap() const { return is_rows && group.nest.ReductionLength() == 1; }

  Group group;
  bool is_matmul;
  bool is_rows;
};

// Which nodes depend on weights alone. All writers of a buffer must, and must precede its readers.
std::vector<bool> FindSetUp(const Graph& graph, const std::vector<BufferUses>& uses) {
  std::vector<bool> is_fixed(uses.size());
  bool has_input = false;
  for (auto [index, own] : llvm::enumerate(uses)) {
    is_fixed[index] =
        graph.IsWeight(index) || (graph.IsScratch(index) && !own.writers.empty() &&
                                  (own.readers.empty() || own.IsSettledBefore(own.readers[0])));
    has_input |= IsSeeded(graph.buffers[index]) && !is_fixed[index] && !own.readers.empty();
  }
  // A model without inputs would have nothing left to time.
  std::vector<bool> is_setup(graph.nodes.size(), has_input);
  for (bool changed = has_input; std::exchange(changed, false);) {
    for (auto [index, node] : llvm::enumerate(graph.nodes)) {
      const auto fixed = [&](int buffer) { return is_fixed[buffer]; };
      const auto is_own = [&](int buffer) { return graph.IsScratch(buffer) && is_fixed[buffer]; };
      if (!is_setup[index] ||
          (llvm::all_of(node.Reads(), fixed) && llvm::all_of(node.Writes(), is_own)))
        continue;
      is_setup[index] = false;
      changed = true;
      for (const int buffer : node.Writes()) is_fixed[buffer] = false;
    }
  }
  return is_setup;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph) : graph_(graph), uses_(FindUses(graph)) {
    const std::vector<bool> is_setup = FindSetUp(graph, uses_);
    for (auto [i, node] : llvm::enumerate(graph.nodes)) {
      Group group{.nest = node, .nodes = {static_cast<int>(i)}, .is_setup = is_setup[i]};
      TakeGathers(is_setup, group);
      group.nest.Coalesce();
      slots_.push_back(std::make_unique<Slot>(std::move(group)));
    }
  }

  std::vector<Group> Run(function_ref<bool(ElementType)> fuses_attention) && {
    // A matmul narrows its own result, whatever becomes of that. Otherwise the next rule could give
    // the cast to a reduction after it, and the sums would pass through memory at their full width.
    MergeAll([&](const Slot& producer, const Slot& consumer) {
      return IsEpilogue(producer, consumer) && consumer.reads == producer.writes &&
             Bytes(consumer.writes) < Bytes(producer.writes);
    });
    // Rows come before epilogues, so that a chain of maps reaches a matmul as one group, or not at
    // all if a reduction has joined it. That also leaves a softmax whole for FuseAttention.
    MergeAll([](const Slot& producer, const Slot& consumer) {
      return producer.is_rows && consumer.is_rows;
    });
    MergeAll(
        [&](const Slot& producer, const Slot& consumer) { return IsEpilogue(producer, consumer); });
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (FuseAttention(i, fuses_attention)) i -= 2;  // Two slots before this one are gone.
    }
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (TakeUnpacking(i)) --i;  // A slot before this one is gone.
    }
    std::vector<Group> groups;
    groups.reserve(slots_.size());
    for (const std::unique_ptr<Slot>& slot : slots_) groups.push_back(std::move(slot->group));
    return groups;
  }

 private:
  using Rule = function_ref<bool(const Slot& producer, const Slot& consumer)>;

  // For a group of one node. A gather that the set-up does is left to it.
  void TakeGathers(const std::vector<bool>& is_setup, Group& group) {
    Nest nest = group.nest;
    const SmallVector<int> gathers = ReadThroughLookups(graph_, uses_, group.nodes[0], nest);
    if (gathers.empty() || llvm::any_of(gathers, [&](int node) { return is_setup[node]; })) return;
    group.nest = std::move(nest);
    llvm::append_range(group.nodes, gathers);
    llvm::sort(group.nodes);
    std::erase_if(slots_, [&](const std::unique_ptr<Slot>& slot) {
      return llvm::is_contained(gathers, slot->group.nodes[0]) && slot->group.nodes.size() == 1;
    });
  }

  bool TakeUnpacking(size_t at) {
    Group& group = slots_[at]->group;
    if (!slots_[at]->is_matmul || group.is_setup) return false;
    const Matmul matmul = *MatchMatmul(group.nest);
    if (HasWindows(group.nest, *matmul.a)) return false;
    for (const size_t from : ProducersOf(at)) {
      const Slot& producer = *slots_[from];
      if (!producer.group.is_setup || !OnlyFeeds(producer, *slots_[at]) ||
          !(producer.writes.contains(matmul.a->buffer) ||
            producer.writes.contains(matmul.b->buffer)) ||
          uses_[*producer.writes.begin()].writers.size() > 1 ||
          !MatchQuantization(producer.group.nest, graph_.buffers)) {
        continue;
      }
      group.unpacking = producer.group.nest;
      group.nodes = NodesOf({&producer, slots_[at].get()});
      slots_.erase(slots_.begin() + from);
      return true;
    }
    return false;
  }

  int64_t Bytes(const std::set<int>& buffers) const {
    int64_t bytes = 0;
    for (const int buffer : buffers) bytes += graph_.buffers[buffer].ByteSize();
    return bytes;
  }

  bool IsOnlyUsedBy(int buffer, const std::vector<int>& nodes) const {
    return graph_.IsScratch(buffer) && llvm::all_of(uses_[buffer].readers, [&](int reader) {
             return llvm::is_contained(nodes, reader);
           });
  }

  bool OnlyFeeds(const Slot& producer, const Slot& consumer) const {
    return producer.writes.size() == 1 &&
           IsOnlyUsedBy(*producer.writes.begin(), NodesOf({&producer, &consumer}));
  }

  // An epilogue works on a tile's sums while they are in registers. So it must take each sum
  // exactly once, and no other group may need the sums themselves.
  bool IsEpilogue(const Slot& producer, const Slot& consumer) const {
    return producer.is_matmul && consumer.IsMap() && OnlyFeeds(producer, consumer) &&
           consumer.group.nest.Iterations() * producer.group.nest.ReductionLength() ==
               producer.group.nest.Iterations();
  }

  static std::vector<int> NodesOf(ArrayRef<const Slot*> slots) {
    std::vector<int> nodes;
    for (const Slot* slot : slots) llvm::append_range(nodes, slot->group.nodes);
    llvm::sort(nodes);
    return nodes;
  }

  // The slots that last wrote what slot `at` reads, latest first.
  SmallVector<size_t> ProducersOf(size_t at) const {
    std::set<int> wanted = slots_[at]->reads;
    std::erase_if(wanted, [&](int buffer) { return uses_[buffer].writers.empty(); });
    SmallVector<size_t> producers;
    for (size_t i = at; !wanted.empty() && i-- > 0;) {
      size_t found = 0;
      for (const int buffer : slots_[i]->writes) found += wanted.erase(buffer);
      if (found > 0) producers.push_back(i);
    }
    return producers;
  }

  void MergeAll(Rule rule) {
    for (size_t at = 0; at < slots_.size(); ++at) {
      while (const std::optional<size_t> merged = MergeWithAProducer(at, rule)) at = *merged;
    }
  }

  // Returns where the merged group is.
  std::optional<size_t> MergeWithAProducer(size_t at, Rule rule) {
    const Slot& consumer = *slots_[at];
    for (const size_t from : ProducersOf(at)) {
      const Slot& producer = *slots_[from];
      if (producer.group.is_setup != consumer.group.is_setup || !rule(producer, consumer) ||
          producer.group.nodes.size() + consumer.group.nodes.size() > kMaxSteps) {
        continue;
      }
      const std::optional<std::set<size_t>> followers = FollowersBetween(from, at);
      if (!followers) continue;
      std::optional<Nest> nest = MergeNests(producer.group.nest, consumer.group.nest);
      if (!nest || (producer.is_matmul && !MatchMatmul(*nest))) continue;
      return Replace(from, at, *followers, Finish(*std::move(nest), {&producer, &consumer}));
    }
    return std::nullopt;
  }

  // The slots between two that must follow the first. Nothing if the second must follow one of
  // them.
  std::optional<std::set<size_t>> FollowersBetween(size_t first, size_t last) const {
    std::set<size_t> followers;
    Footprint before = *slots_[first];  // Of the first and its followers so far.
    for (size_t i = first + 1; i < last; ++i) {
      const Slot& slot = *slots_[i];
      if (!slot.MustFollow(before)) continue;
      if (slots_[last]->MustFollow(slot)) return std::nullopt;
      followers.insert(i);
      before.reads.insert(slot.reads.begin(), slot.reads.end());
      before.writes.insert(slot.writes.begin(), slot.writes.end());
    }
    return followers;
  }

  Group Finish(Nest nest, ArrayRef<const Slot*> parts) const {
    Group group{
        .nest = std::move(nest), .nodes = NodesOf(parts), .is_setup = parts[0]->group.is_setup};
    for (const int buffer : group.nest.Writes()) {
      if (IsOnlyUsedBy(buffer, group.nodes)) group.nest.unstored.insert(buffer);
    }
    return group;
  }

  // The slots between the two keep their order, but the followers move behind the merged group:
  // [first, x, follower, y, last] becomes [x, y, merged, follower]. Returns where that is.
  size_t Replace(size_t first, size_t last, const std::set<size_t>& followers, Group merged) {
    std::vector<std::unique_ptr<Slot>> moved;
    size_t next = first;
    for (size_t i = first + 1; i < last; ++i) {
      (followers.contains(i) ? moved.emplace_back() : slots_[next++]) = std::move(slots_[i]);
    }
    slots_[next] = std::make_unique<Slot>(std::move(merged));
    std::ranges::move(moved, slots_.begin() + next + 1);
    slots_.erase(slots_.begin() + last);
    return next;
  }

  // The producer that feeds only slot `at`, and could run in slot `until`.
  std::optional<size_t> FindFeeder(size_t at, size_t until, bool Slot::* kind) const {
    for (const size_t from : ProducersOf(at)) {
      const Slot& producer = *slots_[from];
      const auto is_in_the_way = [&](size_t i) {
        return i != at && slots_[i]->MustFollow(producer);
      };
      if (producer.*kind && !producer.group.is_setup && OnlyFeeds(producer, *slots_[at]) &&
          (kind == &Slot::is_matmul || !producer.IsMap()) &&
          llvm::none_of(llvm::seq(from + 1, until), is_in_the_way)) {
        return from;
      }
    }
    return std::nullopt;
  }

  // Looks back from the second product, for a group with reductions and a matmul before that.
  bool FuseAttention(size_t at, function_ref<bool(ElementType)> fuses) {
    if (!slots_[at]->is_matmul || !fuses(MatchMatmul(slots_[at]->group.nest)->type)) return false;
    const std::optional<size_t> softmax = FindFeeder(at, at, &Slot::is_rows);
    const auto scores = softmax ? FindFeeder(*softmax, at, &Slot::is_matmul) : std::nullopt;
    if (!scores) return false;
    const Slot* parts[] = {slots_[*scores].get(), slots_[*softmax].get(), slots_[at].get()};
    std::optional<AttentionDispatch> attention =
        MatchAttention(parts[0]->group.nest, parts[1]->group.nest, parts[2]->group.nest);
    if (!attention) return false;
    Group group = Finish(attention->epilogue.nest, parts);
    attention->epilogue.nest = group.nest;
    group.attention = std::move(attention);
    slots_[at] = std::make_unique<Slot>(std::move(group));
    slots_.erase(slots_.begin() + *softmax);
    slots_.erase(slots_.begin() + *scores);
    return true;
  }

  const Graph& graph_;
  const std::vector<BufferUses> uses_;
  std::vector<std::unique_ptr<Slot>> slots_;  // In an order in which they may run.
};

}  // namespace

SmallVector<const Nest*> Group::Nests() const {
  SmallVector<const Nest*> nests;
  if (unpacking) nests.push_back(&*unpacking);
  nests.push_back(&nest);
  for (const Group& sibling : siblings) nests.append(sibling.Nests());
  return nests;
}

std::set<int> Group::Reads() const {
  std::set<int> reads = nest.Reads();
  if (unpacking) {
    reads.erase(*unpacking->Writes().begin());
    reads.merge(unpacking->Reads());
  }
  for (const Group& sibling : siblings) reads.merge(sibling.Reads());
  return reads;
}

SmallVector<std::pair<const Nest*, const Access*>> Group::Stores() const {
  SmallVector<std::pair<const Nest*, const Access*>> stores;
  for (const Access* store : nest.Stores()) stores.emplace_back(&nest, store);
  for (const Group& sibling : siblings) stores.append(sibling.Stores());
  return stores;
}

bool IsReorderable(const Nest& nest) {
  return !nest.explicit_loops && llvm::all_of(nest.steps, [](const Step& step) {
    return !step.reduces || (step.results.size() == 1 && MatchReduction(step));
  });
}

std::vector<Group> FormGroups(const Graph& graph, function_ref<bool(ElementType)> fuses_attention) {
  return Fuser(graph).Run(fuses_attention);
}

absl::Status VerifyGroups(const Graph& graph, const std::vector<Group>& groups) {
  constexpr char kStep[] = "form-groups";
  std::vector<int> homes(graph.nodes.size());
  SmallVector<const Nest*> nests;
  for (const Group& group : groups) {
    for (const int node : group.nodes) ++homes[node];
    nests.append(group.Nests());
  }
  for (auto [node, count] : llvm::enumerate(homes)) {
    if (count != 1)
      return BrokenInvariant(kStep, absl::StrCat("node ", node, ": it is in ", count, " groups"));
  }
  return VerifyFusedNests(graph, nests, kStep);
}

}  // namespace gridmark::codegen
