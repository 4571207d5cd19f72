// Changes as the dashboard lists them.
#pragma once

#include <vector>

#include "results/report/analysis.h"

namespace gridmark {

// {"changes": ..., "unmeasured": ...}: the lasting and the fresh changes, apart from failures, and
// the unmeasured commits that may have made them. `only_open` leaves those that are for the worse
// and still stand, whoever answers for them.
Json ChangeListJson(const Analysis& analysis, bool only_open);

// A series' lasting changes of time and then its fresh ones.
std::vector<const SeriesChange*> LastingAndFresh(const Analysis& analysis,
                                                 const SeriesState& state);

// The state, note and link of the mark that covers a change. An empty object if there is none.
Json MarkJson(const SeriesChange& change);

}  // namespace gridmark
