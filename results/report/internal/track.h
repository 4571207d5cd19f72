// A series' points in the compact form that the dashboard's charts and comparisons read.
#pragma once

#include <string>
#include <vector>

#include "results/report/analysis.h"

namespace gridmark {

// A series, ready to be cut into tracks. It points into the state.
//
// A track has a column for each field of its points: `commit`, `status`, `time`, `code`, `setup`,
// `card`, `driver`, `flaky` and `busy`. An entry of a column is a value, or [value, count] for a
// value that repeats, and a column of zeros is left out. `commit`, `time` and `code` hold the
// difference from the point before. A time is a whole number of 10^`exponent` nanoseconds. A status
// is "timed", "unchanged" for a skipped run that has the last time of its binary, or else the
// record's. `cards` has the setup, card, factor and group of each CardOffset that is known.
class Tracks {
 public:
  explicit Tracks(const SeriesState& state);

  // The track of the commits from `begin` up to `end`, or null if it has no point there.
  Json Between(int begin, int end) const;

 private:
  struct Entry {
    const Point* point = nullptr;
    const Point* timed = nullptr;  // The point whose time stands here, if any.
    int code = 0;                  // Binaries are numbered from 1 as they appear.
  };

  const SeriesState* state_;
  std::vector<Entry> entries_;
};

// A commit at which a series was first timed with another card or driver.
struct EnvironmentMark {
  int commit = 0;
  std::string factor;  // "card" or "driver".
  int from = 0;        // Indexes into the history's cards or drivers.
  int to = 0;
};

// A pool has no marks for its cards, and marks a driver only where it first appears.
std::vector<EnvironmentMark> EnvironmentMarks(const Series& series);

// The marks of several series as one list, with each change once, at its first commit.
std::vector<EnvironmentMark> MergeMarks(std::vector<EnvironmentMark> marks);

Json MarksJson(const std::vector<EnvironmentMark>& marks);

}  // namespace gridmark
