// The verdicts that need no times, and the reasons to fail a comparison that measured too little.
#pragma once

#include <string>
#include <vector>

#include "results/compare/internal/pairs.h"

namespace gridmark {

// Whether the record is of a case that ran, failed to compile, or was skipped as unchanged.
bool WasTried(const Record* record);

// Sets the verdict, its note and `flaky` for a case that lacks a time on one side or both.
// `window` may be null.
void JudgeUntimed(const OutcomePair& pair, const SeriesWindow* window, CaseComparison& result);

// For Comparison::problems.
std::vector<std::string> FindProblems(const std::vector<OutcomePair>& runs,
                                      const CompareOptions& options, const Comparison& comparison);

}  // namespace gridmark
