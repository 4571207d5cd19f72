// A history as the base of a comparison, or as its source of noise.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/compare/compare.h"
#include "results/history/history_db.h"

namespace gridmark {

inline constexpr size_t kDefaultWindow = 10;
// How many values of a series its noise is taken from, if its level has fewer.
inline constexpr size_t kNoiseWindow = 40;

// The last of `values`. Its level is the last `size` of them, or those since the last step.
SeriesWindow WindowOf(absl::Span<const double> values, size_t size = kDefaultWindow);

// For each run of `next`, the window of its own setup. If the history has the run's commit, the
// window ends before that. Its times are moved to the run's card, as far as the history knows how
// each card runs that case. Its level is that of the last code, on the run's driver if that code
// has run there, and takes in earlier code only while that was as fast.
std::map<std::string, SeriesWindow> WindowsFor(const History& history,
                                               absl::Span<const Record> next,
                                               size_t size = kDefaultWindow);

// The same for a comparison whose base is `base`, and not the windows' levels.
std::map<std::string, SeriesWindow> WindowsBetween(const History& history,
                                                   absl::Span<const Record> base,
                                                   absl::Span<const Record> next,
                                                   size_t size = kDefaultWindow);

// Replaces each run that was skipped as unchanged by the history's last timed one of its binary.
absl::Status FillUnchanged(const HistoryDb& db, const History& history,
                           std::vector<Record>& records);

// The last records before `next`, of its cases and of all that the last three commits have. Of the
// runs of a case's last code, it takes one that passed, on the same driver and card if it can.
absl::StatusOr<std::vector<Record>> RecordsBefore(const HistoryDb& db, const History& history,
                                                  absl::Span<const Record> next);

// The last point before commit `end` that was not skipped, or null. A point with a value of another
// setup than `setup` is passed over, unless that is negative.
const Point* LastTried(const Series& series, int end, int setup = -1);

}  // namespace gridmark
