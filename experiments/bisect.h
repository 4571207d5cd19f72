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

// The outcome of a search through a list of builds.
struct BisectionResult {
  struct Step {
    std::string build;
    Assessment assessment;
  };

  CaseComparison
      overall;  // Of the last build against the first. The rest is empty unless it regressed.
  std::vector<Step> steps;
  std::string last_good;
  std::vector<std::string> suspects;  // The first bad build, after any that could not be tested.
  CaseComparison culprit;             // Of the first bad build against the last good one.

  bool HasRegression() const { return overall.verdict == Verdict::kRegressed; }
  // Whether the one step alone is a regression.
  bool IsConfirmed() const { return HasRegression() && culprit.verdict == Verdict::kRegressed; }

  Json ToJson() const;
  std::string Describe() const;
};

// Prints a build's verdict to standard error, adds it to `steps`, and returns its quality.
Quality RecordStep(const std::string& build, const Assessment& step,
                   std::vector<BisectionResult::Step>& steps);

Json StepsJson(const std::vector<BisectionResult::Step>& steps);

// Runs the command that builds a checkout, if there is one. Returns why it is untestable if that
// fails.
std::optional<Assessment> BuildCheckout(const std::vector<std::string>& command);

// One build on each line. Blank lines and those that start with # are left out.
absl::StatusOr<std::vector<std::string>> ReadBuildList(const std::filesystem::path& path);

// How a search learns of builds, which it names by position.
struct BuildJudges {
  // The result has a ratio.
  std::function<absl::StatusOr<CaseComparison>(size_t base, size_t next)> compare;
  // It is called only after the first and the last were compared.
  std::function<absl::StatusOr<Assessment>(size_t build, double slowdown)> assess;
};

// `builds` are names, the oldest first. Each verdict goes to standard error as it is reached.
absl::StatusOr<BisectionResult> SearchBuilds(const std::vector<std::string>& builds,
                                             const BuildJudges& judges);

// One step of `git bisect run`, for three builds: a good one, the checkout's and a bad one.
// `build_command`, if there is one, makes the checkout's first.
absl::StatusOr<Assessment> AssessMiddleBuild(const std::vector<std::string>& builds,
                                             const BuildJudges& judges,
                                             const std::vector<std::string>& build_command);

}  // namespace gridmark
