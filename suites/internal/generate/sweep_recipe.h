// For each operation, the default ranges of its keys and how models tie those keys together.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "suites/internal/generate/sweep_range.h"

namespace gridmark::internal {

using SweepValues = std::map<std::string, int64_t>;

// One shape in the making. Only Find takes a key that its operation may lack.
struct SweepDraft {
  const SweepRange* Find(const std::string& key) const;
  bool IsGiven(const std::string& key) const { return Find(key)->is_given; }
  int64_t operator[](const std::string& key) const { return values.at(key); }

  // The value of `key` when the key that it follows is `leader`.
  static int64_t Following(const std::string& key, int64_t leader);

  // Also moves the keys that have followed it so far.
  void Set(const std::string& key, int64_t value);

  // These two leave a key alone that the user has given.
  void Prefer(const std::string& key, int64_t value) {
    if (!IsGiven(key)) Set(key, value);
  }
  void Detach(const std::string& key, SweepDice& dice) {
    Prefer(key, DrawFromRange(*Find(key), dice));
  }

  const std::vector<SweepRange>& ranges;
  SweepValues values;
};

// How a usual kernel deals a shape out: `key` times `rows_each` rows, in tiles of `tile_rows`, and
// `across` of those tiles side by side. There is no usual way if `rows_each` is zero.
struct SweepTiling {
  std::string key;
  int64_t rows_each = 1;
  int64_t tile_rows = 1;
  int64_t across = 1;
  std::string tile;
};

struct SweepDefault {
  const char* key;
  const char* items;  // Empty if the key only ever follows.
  const char* follows = "";
};

struct SweepRecipe {
  std::string op;
  int share;                           // Of ten shapes of all operations.
  std::vector<SweepDefault> defaults;  // A key comes after the one that it follows.
  // Ties the keys together as models do, and returns the tiling.
  SweepTiling (*shape_like)(SweepDraft&, SweepDice&);
};

// One for each operation that a ModelSource can hold.
const std::vector<SweepRecipe>& SweepRecipes();

// Moves one size so that the tiles just fill their last wave, or just begin another. Returns how,
// or "" if it left the draft alone.
std::string MoveToEndOfWave(const SweepTiling& tiling, int64_t multiprocessors, SweepDraft& draft,
                            SweepDice& dice);

}  // namespace gridmark::internal
