// The builds of one bisection, each compiled when it is first needed.
#pragma once

#include <map>

#include "experiments/bisect.h"
#include "experiments/build_side.h"
#include "support/file.h"

namespace gridmark {

class Bisection {
 public:
  // `builds` are as Side::build, the oldest first. The workload must have exactly one run.
  static absl::StatusOr<Bisection> Start(Referee referee, Workload workload,
                                         std::vector<std::string> builds);

  absl::StatusOr<BisectionResult> Search();

  // As AssessMiddleBuild.
  absl::StatusOr<Assessment> AssessCheckout(const std::vector<std::string>& build_command);

 private:
  Bisection(Referee referee, Workload workload, std::vector<std::string> builds, TempDir scratch)
      : referee_(std::move(referee)),
        workload_(std::move(workload)),
        builds_(std::move(builds)),
        scratch_(std::move(scratch)) {}

  BuildJudges Judges();
  // Builds are given by position.
  absl::Status Build(size_t i);
  absl::StatusOr<CaseComparison> Compare(size_t base, size_t next);
  // The first and the last must have been compared.
  absl::StatusOr<Assessment> Assess(size_t i, double slowdown);

  Referee referee_;
  Workload workload_;
  std::vector<std::string> builds_;
  TempDir scratch_;
  std::map<size_t, Bundle> bundles_;
};

}  // namespace gridmark
