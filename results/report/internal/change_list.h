// Changes as the dashboard lists them.
#pragma once

#include <cstdint>

#include "results/report/analysis.h"

namespace gridmark {

// {"changes": ..., "unmeasured": ...}: the lasting and the fresh changes, apart from failures, and
// the unmeasured commits that may have made them. `only_open` leaves those that are for the worse
// and still stand, whoever answers for them.
Json ChangeListJson(const Analysis& analysis, bool only_open);

// The state, note and link of the mark that covers a change. An empty object if there is none.
Json MarkJson(const SeriesChange& change);

// A compilation's registers, spills or size. Negative if the point has none.
int64_t CountOf(const Point& point, ChangeMetric metric);

}  // namespace gridmark
