#include "codegen/plan/share_launches.h"

#include "llvm/ADT/SetOperations.h"

namespace gridmark::codegen {
namespace {

// Both only bound the size of a kernel and the time of the search.
constexpr size_t kMaxSiblings = 7;
constexpr size_t kMaxGroupsPassed = 8;

// The least and the greatest position modulo `period`, unless the access wraps around that.
std::optional<std::pair<int64_t, int64_t>> SpanWithin(const Nest& nest, Linear position,
                                                      int64_t period) {
  position.offset %= period;
  for (int64_t& stride : position.strides) stride %= period;
  const int64_t highest = nest.Highest(position);
  return highest < period ? std::optional(std::pair(position.offset, highest)) : std::nullopt;
}

// The parts of a concatenation take turns within each step of some outer loop.
bool AreDisjoint(const Nest& one, const Access& x, const Nest& other, const Access& y) {
  SmallVector<int64_t> periods = x.at.strides;
  periods.push_back(std::numeric_limits<int64_t>::max());
  return llvm::any_of(periods, [&](int64_t period) {
    const auto of_x = period > 0 ? SpanWithin(one, x.at, period) : std::nullopt;
    const auto of_y = period > 0 ? SpanWithin(other, y.at, period) : std::nullopt;
    return of_x && of_y && (of_x->second < of_y->first || of_y->second < of_x->first);
  });
}

bool Conflict(const Nest& one, const Nest& other) {
  if (llvm::set_intersects(one.Reads(), other.Writes()) ||
      llvm::set_intersects(one.Writes(), other.Reads()) ||
      llvm::set_intersects(one.Writes(), other.scatters)) {
    return true;
  }
  return llvm::any_of(one.Stores(), [&](const Access* x) {
    return llvm::any_of(other.Stores(), [&](const Access* y) {
      return x->buffer == y->buffer && !AreDisjoint(one, *x, other, *y);
    });
  });
}

// The group before `group` that it may join. `kinds` has one for each of those.
Group* FindHost(std::vector<Group>& earlier, ArrayRef<SharedKind> kinds, const Group& group,
                SharedKind kind) {
  size_t passed = 0;
  for (auto [other, its_kind] : llvm::zip_equal(llvm::reverse(earlier), llvm::reverse(kinds))) {
    if (kind == SharedKind::kNone || passed == kMaxGroupsPassed) break;
    if (other.is_setup) continue;  // It runs before all of these.
    if (llvm::any_of(other.Nests(), [&](const Nest* nest) { return Conflict(group.nest, *nest); }))
      break;
    if (other.siblings.size() < kMaxSiblings && its_kind == kind) return &other;
    ++passed;
  }
  return nullptr;
}

}  // namespace

std::vector<Group> ShareLaunches(std::vector<Group> groups,
                                 function_ref<SharedKind(const Group&)> kind_of) {
  std::vector<Group> shared;
  std::vector<SharedKind> kinds;
  for (Group& group : groups) {
    const SharedKind kind = group.is_setup ? SharedKind::kNone : kind_of(group);
    Group* host = FindHost(shared, kinds, group, kind);
    if (host == nullptr) {
      shared.push_back(std::move(group));
      kinds.push_back(kind);
      continue;
    }
    llvm::append_range(host->nodes, group.nodes);
    llvm::sort(host->nodes);
    host->siblings.push_back(std::move(group));
  }
  return shared;
}

}  // namespace gridmark::codegen
