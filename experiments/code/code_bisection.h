// Finds the build at which something got worse that shows without a device.
#pragma once

#include "experiments/bisect.h"
#include "experiments/code/code_diff.h"

namespace gridmark {

struct CodeBisectionResult {
  bool HasRegression() const { return !suspects.empty(); }
  Json ToJson() const;
  std::string Describe() const;

  std::string metric;
  std::vector<BisectionResult::Step> steps;
  std::string last_good;
  std::vector<std::string> suspects;  // The first bad build, after any that could not be tested.
  std::vector<std::string> findings;  // What got worse from the last good one to that.
};

// It follows the kernels or generations that are worse in the last build than in the first.
class CodeBisection {
 public:
  // A build that it cannot open is untestable, unless it is the first or the last.
  using OpenBuild = std::function<absl::StatusOr<CodeSide>(size_t position)>;

  // "worse", "changed", "failures", "compile_time", and the names of KernelMetrics.
  static std::vector<std::string> Metrics();

  // `builds` are names, the oldest first.
  CodeBisection(std::string metric, std::vector<std::string> builds, OpenBuild open)
      : metric_(std::move(metric)), builds_(std::move(builds)), open_(std::move(open)) {}

  // Each verdict goes to standard error as it is reached.
  absl::StatusOr<CodeBisectionResult> Search();

  // As AssessMiddleBuild.
  absl::StatusOr<Assessment> AssessCheckout(const std::vector<std::string>& build_command);

 private:
  // How much worse one kernel or generation is than in another build. Zero or less if it is not.
  struct Harm {
    double amount = 0;
    std::string text;
  };
  using Harms = std::map<std::string, Harm>;

  absl::StatusOr<Harms> Compare(size_t base, size_t next);
  Harms HarmsIn(const CodeDiff& diff, const CodeSide& base) const;
  absl::Status CompareEnds();
  Assessment Assess(size_t build);

  std::string metric_;
  std::vector<std::string> builds_;
  OpenBuild open_;
  std::map<size_t, CodeSide> sides_;
  Harms followed_;
};

}  // namespace gridmark
