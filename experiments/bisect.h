// Finds the build that made one case slower.
#pragma once

#include "experiments/contest.h"

namespace gridmark {

enum class Quality { kGood, kBad, kUntestable };

// "good", "bad" or "skip", as git says.
absl::string_view QualityName(Quality quality);

struct Assessment {
  Quality quality = Quality::kUntestable;
  std::string reason;  // For people.
};

// Takes more measurements of a build against the good one, and returns the ratio from all so far.
using MeasureRatio = std::function<absl::StatusOr<Ratio>()>;

// Whether a build is nearer to the good one or to one that is `slowdown` times as slow. Measures
// again, a few times at most, for as long as the ratio's interval includes the middle.
absl::StatusOr<Assessment> AssessRatio(double slowdown, const MeasureRatio& measure);

// Any builds between the two are untestable.
struct Boundary {
  size_t last_good = 0;
  size_t first_bad = 0;
};

// Bisects `count` builds, of which the first is good and the last bad.
absl::StatusOr<Boundary> FindBoundary(size_t count,
                                      const std::function<absl::StatusOr<Quality>(size_t)>& assess);

// Measures bundles that hold the same single run.
struct Referee {
  // The case's verdict. It is an error if no device here runs it.
  absl::StatusOr<CaseComparison> Compare(const Bundle& base, const Bundle& next) const;

  // A build with the binary of `good` or `bad` is not measured. One that fails is untestable.
  absl::StatusOr<Assessment> Assess(const Bundle& build, const Bundle& good, const Bundle& bad,
                                    double slowdown) const;

  RunSettings settings;
  CompareOptions options;
  ContestRules rules;
};

// "+10.2% (+9.8% to +10.6%)"
std::string DescribeRatio(const Ratio& ratio);

}  // namespace gridmark
