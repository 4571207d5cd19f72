// The table `points`, which repeats what analyses need of each record, so that they parse no JSON.
// All of this throws, and needs a transaction around it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/history/history.h"
#include "results/history/internal/sqlite.h"
#include "results/history/internal/store/packing.h"

namespace gridmark::store {

// One record's point. Its setup, card and driver are keys of `labels`, or zero.
struct PointRow {
  int64_t series = 0;
  int64_t time = 0;
  Point point;
};

// These are stored apart, so that a search for old times passes over the rest unread.
enum class Part { kCompilations, kRuns, kSkips };

// A row of the table: one part of the records that one `history add` gave to one commit.
struct Slice {
  int64_t key = 0;
  int64_t run = 0;  // Counts the additions to a commit, from 1.
  Part part = Part::kRuns;
  int64_t records = 0;
  int64_t failures = 0;
  std::string series;  // Ranges of keys.

  // Calls `visit` with each record's series, in ascending order.
  template <typename Visit>
  void ForEachSeries(Visit visit) const {
    int64_t next = 0;
    int64_t left = records;
    for (ByteReader ranges(series); !ranges.rest().empty();) {
      next = AddDifference(next, ranges.Varint());
      const auto count = static_cast<int64_t>(ranges.Varint());
      if (count < 0 || count > left || next < 0 || next > INT32_MAX) ThrowDamaged();
      left -= count;
      for (const int64_t end = next + count; next < end; ++next) visit(next);
    }
  }
};

class PointTable {
 public:
  explicit PointTable(const SQLite::Database& database);

  std::vector<Slice> SlicesOf(int64_t commit_key);

  // Adds the slice's rows to `rows`, which are and stay in the order of their series, and
  // within one in that of their adding.
  void Read(const Slice& slice, std::vector<PointRow>& rows);
  // All rows of a commit, in that order.
  std::vector<PointRow> RowsOf(int64_t commit_key);

  // `parts` has the rows of each part.
  void Write(int64_t commit_key, int64_t run, std::map<Part, std::vector<PointRow>> parts);

 private:
  SQLite::Statement select_slices_;
  SQLite::Statement select_rows_;
  SQLite::Statement insert_;
};

}  // namespace gridmark::store
