// Turns the stored points into a History. All of this throws, and needs a transaction around it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/history/history.h"
#include "results/history/internal/sqlite.h"

namespace gridmark::store {

// Without points, by their keys.
std::map<int64_t, Series> ReadSeries(const SQLite::Database& database);

// The names of setups, cards and drivers, by their keys.
std::map<int, std::string> ReadLabels(const SQLite::Database& database);

// With all points of `commits`, which are in their order.
History ReadWhole(const SQLite::Database& database, std::vector<Commit> commits);

// With only the last points of each series, as HistoryDb::LoadBefore describes.
History ReadLast(const SQLite::Database& database, std::vector<Commit> commits,
                 size_t points_per_series);

// The keys of a commit's records. A run that was skipped as unchanged is replaced by the first
// timed one of its binary in the commits `earlier`, or else in `others`.
std::vector<int64_t> RecordKeysAt(const SQLite::Database& database, int64_t commit_key,
                                  const std::vector<int64_t>& earlier,
                                  const std::vector<int64_t>& others);

}  // namespace gridmark::store
