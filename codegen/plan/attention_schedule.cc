#include "codegen/plan/attention_schedule.h"

#include <algorithm>
#include <queue>

#include "absl/strings/str_cat.h"
#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

// The keys and values of this many bytes stay in the L2 cache while their queries are worked on.
constexpr int64_t kCachedBytes = 16 << 20;
// The list is a file in the bundle. Beyond this, that would matter more than the last tiles do.
constexpr int64_t kMaxDealtTiles = 1 << 16;

}  // namespace

std::string AttentionSchedule::ToString() const {
  return absl::StrCat(PathName(path), ", ", queries, " queries by ", keys, " keys, ", stages,
                      " stages", splits > 1 ? absl::StrCat(", keys in ", splits, " parts") : "");
}

int KeysPerStep(const AttentionProblem& problem, int most) {
  return RoundUp(CeilDiv(problem.keys, CeilDiv(problem.keys, most)), kKeysPerInstruction);
}

int64_t CountQueryTiles(const AttentionProblem& problem, const AttentionSchedule& s) {
  return problem.batch * CeilDiv(problem.queries, s.queries) * s.splits;
}

int64_t ItemsPerGroup(const AttentionProblem& problem) {
  int64_t items = std::clamp<int64_t>(
      kCachedBytes / (2 * problem.keys * (problem.depth + problem.width)), 1, problem.batch);
  while (problem.batch % items != 0) --items;
  return items;
}

std::vector<int32_t> StepsOfTiles(const AttentionProblem& problem, const AttentionSchedule& s) {
  const int64_t rows = CeilDiv(problem.queries, s.queries);
  const int64_t items = ItemsPerGroup(problem);
  std::vector<int32_t> steps(CountQueryTiles(problem, s));
  for (size_t tile = 0; tile < steps.size(); ++tile) {
    const int64_t end = (rows - static_cast<int64_t>(tile) / items % rows) * s.queries;
    const int64_t seen = end + std::min(problem.ahead.value_or(problem.keys), problem.keys);
    steps[tile] = CeilDiv(CeilDiv(std::min(seen, problem.keys), s.keys), s.splits);
  }
  return steps;
}

// Each tile goes to the block that would be free first, as a counter would deal them at run time.
std::vector<int32_t> DealOutTiles(const AttentionProblem& problem, const AttentionSchedule& s,
                                  int blocks) {
  const int64_t tiles = CountQueryTiles(problem, s);
  if (!problem.ahead || problem.queries <= s.queries || tiles <= blocks || tiles > kMaxDealtTiles)
    return {};
  // The steps that a block has so far, and its next entry.
  using Load = std::pair<int64_t, int32_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int block = 0; block < blocks; ++block) loads.emplace(0, block);
  std::vector<int32_t> order;
  int32_t tile = 0;
  for (const int32_t steps : StepsOfTiles(problem, s)) {
    const auto [load, entry] = loads.top();
    loads.pop();
    order.resize(std::max<size_t>(order.size(), entry + 1), -1);
    order[entry] = tile++;
    // To begin and to end a tile takes about as long as a step.
    loads.emplace(load + steps + 1, entry + blocks);
  }
  return order;
}

}  // namespace gridmark::codegen
