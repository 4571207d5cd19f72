// How fused attention is divided among blocks and threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/hardware.h"

namespace gridmark::codegen {

// A row of the result, and one of a tile of scores, must fit in a few threads' registers.
inline constexpr int kMaxHeadSize = 256;
// A warp keeps whole rows of scores, as many as one of its matrix instructions has.
inline constexpr int kQueriesPerWarp = 16;
// Keys and the columns of values are multiplied in blocks of this many.
inline constexpr int kKeysPerInstruction = 16;
// One thread joins all parts of a result, so more would take longer than they save.
inline constexpr int kMaxAttentionSplits = 64;

struct AttentionProblem {
  int64_t batch = 1;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;  // Of a query or key.
  int64_t width = 0;  // Of a value.
  ElementType type = ElementType::kF16;
  // Whether the operand is contiguous along its sum: the depth, or for values the keys.
  bool q_k_major = true;
  bool k_k_major = true;
  bool v_k_major = false;
  std::optional<int64_t> ahead = std::nullopt;  // If set, query i sees no key after i + ahead.
  bool has_bias = false;  // The scores are more than a multiple of the products.
};

struct AttentionSchedule {
  MatmulPath path = MatmulPath::kFma;
  int queries = 0;  // Of one block.
  int keys = 0;     // Of one step.
  // The problem's, rounded up to whole instructions.
  int depth = 0;
  int width = 0;
  int stages = 2;  // Tiles of keys or values in shared memory.
  int splits = 1;  // Parts of the keys, which are weighed apart and then joined.

  bool operator==(const AttentionSchedule&) const = default;

  // For people only: the path, and then ", 128 queries by 64 keys, 2 stages".
  std::string ToString() const;
};

// The keys of even steps of at most `most`, so that the last step is not nearly empty. For 200 keys
// and at most 128, that is two steps of 112.
int KeysPerStep(const AttentionProblem& problem, int most);

// Of queries, with each part of a split as one.
int64_t CountQueryTiles(const AttentionProblem& problem, const AttentionSchedule& schedule);

// Causal tiles are numbered by groups of this many batch items, whose keys and values stay in the
// L2 cache. Within a group, the last queries come first, since they see the most keys.
int64_t ItemsPerGroup(const AttentionProblem& problem);

// The steps of keys that each tile takes, in the order of their numbers.
std::vector<int32_t> StepsOfTiles(const AttentionProblem& problem,
                                  const AttentionSchedule& schedule);

// An order of unequal tiles in which `blocks` blocks, each of which takes every `blocks`-th entry,
// end at about the same time. The first entry of each is its own number, and its last ones may be
// -1. Empty if the tiles' own order will do.
std::vector<int32_t> DealOutTiles(const AttentionProblem& problem,
                                  const AttentionSchedule& schedule, int blocks);

}  // namespace gridmark::codegen
