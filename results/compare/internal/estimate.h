// Each case's change, and how likely noise is to have made it. All values are logarithms.
#pragma once

#include <string>
#include <vector>

#include "results/compare/internal/judge.h"

namespace gridmark {

// Of a normal distribution, in deviations: half of the width that holds 95%.
inline constexpr double kHalfOf95 = 1.96;

struct ChangeEstimate {
  double base = 0;
  double next = 0;
  double shift = 0;   // What the group's controls have in common: the environment's share.
  double reach = 0;   // Half the width of the change's 95% interval.
  double chance = 1;  // That noise goes this far in either direction.
  std::string source;

  double change() const { return next - base; }
};

// For pairs of one group that were measured in separate runs.
std::vector<ChangeEstimate> EstimateRuns(const std::vector<const TimedPair*>& pairs,
                                         const CompareOptions& options);

// For pairs of one group that have two or more TimedPair::rounds. ChangeEstimate::chance allows for
// the rounds having been looked at after each one.
std::vector<ChangeEstimate> EstimateRounds(const std::vector<const TimedPair*>& pairs);

// The logarithms of the window's present level.
std::vector<double> LevelOf(const SeriesWindow& window);

}  // namespace gridmark
