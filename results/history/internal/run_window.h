// The past of one series, as it bears on one new run.
#pragma once

#include <optional>

#include "results/compare/compare.h"
#include "results/history/history.h"

namespace gridmark {

// A record in the terms of a history's points. What the history has not seen is past its lists.
struct RunPlace {
  int setup = 0;
  int card = 0;
  int driver = 0;
  uint32_t code = 0;
  bool busy = false;
};

RunPlace PlaceOf(const History& history, const Record& record);

// From the points before commit `end`, as WindowsFor describes it.
SeriesWindow WindowOfRun(const Series& series, int end, const RunPlace& run,
                         const std::optional<RunPlace>& base, size_t size);

}  // namespace gridmark
