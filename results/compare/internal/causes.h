// What differs between two runs apart from their times, and what a verdict is put down to.
#pragma once

#include "results/compare/compare.h"
#include "results/compare/internal/pairs.h"

namespace gridmark {

// The summary of a real change of which the records tell nothing more.
inline constexpr char kUnnamedCode[] = "the records do not name their code";

inline bool HasMoved(Verdict verdict) {
  return verdict == Verdict::kRegressed || verdict == Verdict::kImproved;
}

// Whether both sides ran the same code with the same settings. Nothing if the records do not tell.
std::optional<bool> RanTheSameCode(const OutcomePair& pair);

bool DriverChanged(const OutcomePair& pair);

// Whether the sides were meant to run on different hardware or by different methods.
bool IsMixedOnPurpose(const OutcomePair& pair, const CompareOptions& options);

// Whether both sides name their cards, and the new side ran on one that the base did not.
bool CardChanged(const OutcomePair& pair);

// Sets the cause of a case that has a ratio. A change that the load or the clock would explain
// becomes `unsure`. `across_cards` is as in TimedPair.
void ExplainRatio(const OutcomePair& pair, const CompareOptions& options, bool across_cards,
                  CaseComparison& result);

// The cause of a verdict that rests on no ratio.
Cause CauseWithoutRatio(const OutcomePair& pair, Verdict verdict);

}  // namespace gridmark
