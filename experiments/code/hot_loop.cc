#include "experiments/code/hot_loop.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace gridmark {
namespace {

using codegen::Flow;

constexpr double kAssumedTrips = 16;
// Deeper loops are taken to run no more often, or a short one that is seldom entered would win.
constexpr int kMostCountedDepth = 3;
// A loop of so few instructions, with no arithmetic on floats and no store, only waits.
constexpr size_t kMostWaitingInstructions = 12;
constexpr size_t kNoLoop = SIZE_MAX;

struct BasicBlock {
  size_t begin = 0;
  size_t end = 0;
  std::vector<size_t> successors;
  std::vector<size_t> predecessors;
  // When the search from the entry first came here and when it left, from 1. Zero if it never did.
  size_t entered = 0;
  size_t left = 0;
  size_t loop = kNoLoop;        // The header of the innermost one.
  size_t outer_loop = kNoLoop;  // Of a header: that of the loop around its own.
  int depth = 0;
  double chance = 0;  // That one pass through the loops around it comes here.
};

class FlowGraph {
 public:
  explicit FlowGraph(const Disassembly& listing) : listing_(listing) {
    SplitIntoBlocks();
    Search();
    // An outer loop's header comes first, so that an inner loop then takes its own blocks.
    for (const size_t header : order_) MarkLoop(header);
    SpreadChances();
  }

  HotLoop Hottest() const {
    std::map<size_t, std::pair<double, double>> weights;  // Of matrix work and of all, by loop.
    for (const size_t i : order_) {
      const BasicBlock& block = blocks_[i];
      const double runs =
          block.chance * std::pow(kAssumedTrips, std::min(block.depth, kMostCountedDepth));
      auto& [matrix, all] = weights[block.loop];
      all += runs * (block.end - block.begin);
      for (size_t at = block.begin; at < block.end; ++at) {
        if (listing_[at]->kind == InstructionClass::kMatrix)
          matrix += runs * std::max(listing_[at]->products, 1.0);
      }
    }
    const size_t loop =
        std::ranges::max_element(weights, {}, [](const auto& one) { return one.second; })->first;
    HotLoop hot = {.is_loop = loop != kNoLoop};
    for (const BasicBlock& block : blocks_) {
      if (block.entered == 0) continue;
      size_t around = block.loop;
      while (around != loop && around != kNoLoop) around = blocks_[around].outer_loop;
      if (around == loop && block.loop != loop) hot.inner_instructions += block.end - block.begin;
      if (block.loop != loop) continue;
      for (size_t at = block.begin; at < block.end; ++at) {
        hot.instructions.push_back(at);
        hot.mix.Add(*listing_[at].operation);
      }
    }
    return hot;
  }

 private:
  void SplitIntoBlocks() {
    std::map<size_t, size_t> starts = {{0, 0}};
    for (size_t i = 0; i < listing_.size(); ++i) {
      if (listing_[i]->flow == Flow::kNext) continue;
      if (i + 1 < listing_.size()) starts[i + 1];
      if (const std::optional<size_t> target = TargetOf(listing_, i)) starts[*target];
    }
    for (auto& [begin, number] : starts) {
      if (!blocks_.empty()) blocks_.back().end = begin;
      number = blocks_.size();
      blocks_.push_back({.begin = begin, .end = listing_.size()});
    }
    const auto link = [&](size_t from, size_t to) {
      blocks_[from].successors.push_back(to);
      blocks_[to].predecessors.push_back(from);
    };
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const Flow flow = FlowOut(i);
      if (flow != Flow::kJump && flow != Flow::kEnd && i + 1 < blocks_.size()) link(i, i + 1);
      const std::optional<size_t> target = TargetOf(listing_, blocks_[i].end - 1);
      if (target && (flow == Flow::kBranch || flow == Flow::kJump || flow == Flow::kCall))
        link(i, starts.at(*target));
    }
    // The blocks after a jump through a table that nothing else leads to are its cases.
    std::optional<size_t> table;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      if (table && blocks_[i].predecessors.empty()) link(*table, i);
      if (FlowOut(i) == Flow::kIndirect) table = i;
    }
  }

  Flow FlowOut(size_t block) const { return listing_[blocks_[block].end - 1]->flow; }

  // Depth first. `order_` then has each block before those that it leads to, but for loops.
  void Search() {
    size_t clock = 0;
    blocks_[0].entered = ++clock;
    for (std::vector<std::pair<size_t, size_t>> path = {{0, 0}}; !path.empty();) {
      auto& [number, visited] = path.back();
      BasicBlock& block = blocks_[number];
      if (visited == block.successors.size()) {
        block.left = ++clock;
        order_.push_back(number);
        path.pop_back();
      } else if (const size_t next = block.successors[visited++]; blocks_[next].entered == 0) {
        blocks_[next].entered = ++clock;
        path.emplace_back(next, 0);
      }
    }
    std::ranges::reverse(order_);
  }

  // Whether the search reached `inner` by way of `outer`, or they are one.
  bool IsUnder(size_t inner, size_t outer) const {
    return blocks_[inner].entered >= blocks_[outer].entered &&
           blocks_[inner].left <= blocks_[outer].left;
  }

  void MarkLoop(size_t header) {
    std::set<size_t> body;
    for (std::vector<size_t> open = {header}; !open.empty();) {
      const BasicBlock& block = blocks_[open.back()];
      open.pop_back();
      for (const size_t before : block.predecessors) {
        if (IsUnder(before, header) && body.insert(before).second && before != header)
          open.push_back(before);
      }
    }
    if (body.empty() || OnlyWaits(body)) return;
    blocks_[header].outer_loop = blocks_[header].loop;
    for (const size_t i : body) {
      blocks_[i].loop = header;
      ++blocks_[i].depth;
    }
  }

  bool OnlyWaits(const std::set<size_t>& body) const {
    InstructionMix mix;
    for (const size_t i : body) {
      for (size_t at = blocks_[i].begin; at < blocks_[i].end; ++at) {
        if (mix.total == kMostWaitingInstructions) return false;
        mix.Add(*listing_[at].operation);
      }
    }
    using enum InstructionClass;
    return mix.Count(kBarrier) > 0 &&
           mix.Count(kMatrix) + mix.Count(kFloat) + mix.MemoryCount() == 0;
  }

  void SpreadChances() {
    blocks_[0].chance = 1;
    for (const size_t i : order_) {
      BasicBlock& block = blocks_[i];
      block.chance = std::min(block.chance, 1.0);
      // Every loop is left at some time, and every call returns.
      const auto is_certain = [&](size_t next) {
        return IsUnder(i, next) || blocks_[next].depth < block.depth;
      };
      const bool splits =
          FlowOut(i) != Flow::kCall && std::ranges::none_of(block.successors, is_certain);
      for (const size_t next : block.successors) {
        if (!IsUnder(i, next))
          blocks_[next].chance += block.chance / (splits ? block.successors.size() : 1);
      }
    }
  }

  const Disassembly& listing_;
  std::vector<BasicBlock> blocks_;
  std::vector<size_t> order_;
};

}  // namespace

void InstructionMix::Add(const MachineOperation& operation) {
  ++total;
  ++counts[static_cast<size_t>(operation.kind)];
  products += operation.products;
  if (operation.kind >= InstructionClass::kGlobalLoad &&
      operation.kind <= InstructionClass::kAtomic)
    ++widths[{operation.kind, operation.bytes}];
}

int64_t InstructionMix::Bytes(InstructionClass kind) const {
  int64_t bytes = 0;
  for (const auto& [access, count] : widths)
    bytes += access.first == kind ? access.second * count : 0;
  return bytes;
}

int64_t InstructionMix::MemoryCount() const {
  int64_t sum = 0;
  for (const auto& [access, count] : widths) sum += count;
  return sum;
}

int64_t InstructionMix::ArithmeticCount() const {
  using enum InstructionClass;
  return Count(kFloat) + Count(kSpecial) + Count(kInteger);
}

HotLoop FindHotLoop(const Disassembly& listing) {
  return listing.empty() ? HotLoop() : FlowGraph(listing).Hottest();
}

}  // namespace gridmark
