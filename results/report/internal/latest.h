// Judges the last few commits, which are too few for the search for lasting changes.
#pragma once

#include "results/report/analysis.h"

namespace gridmark {

// Fills in the analysis' `verdicts`, `compile_changes` and `fresh`. It needs the series' states.
absl::Status JudgeLatest(const HistoryDb& db, const ReportOptions& options, Analysis& analysis);

}  // namespace gridmark
