// What is particular to the records of traced programs. Their kernels are timed amid other work,
// in processes that each have a speed of their own, and some are chosen by an autotuner.
#pragma once

#include "results/compare/internal/judge.h"
#include "results/compare/internal/pairs.h"

namespace gridmark {

bool IsTraced(const OutcomePair& pair);

// Fits a traced pair's rounds, and its claim to be a control.
void AdaptToTrace(const OutcomePair& pair, TimedPair& timed);

// Adds Comparison::programs and its warnings, sets each traced case's time lost, and corrects the
// verdicts of those whose sides are not comparable.
void ComparePrograms(const std::vector<OutcomePair>& runs, const CompareOptions& options,
                     Comparison& comparison);

}  // namespace gridmark
