// Judges the builds of a bisection by tracing a program under each.
#pragma once

#include <map>

#include "experiments/bisect.h"
#include "experiments/program_contest.h"

namespace gridmark {

// It follows one case: of those that regressed from the first build to the last, the kernel that
// lost the most time, or else the whole program.
class ProgramBisection {
 public:
  // `builds` are as ProgramSideSpec::build. With `kernel`, a regular expression, only the cases
  // whose name it matches are considered.
  ProgramBisection(UserProgram program, std::vector<std::string> builds, std::string kernel,
                   CompareOptions options, ContestRules rules)
      : program_(std::move(program)),
        builds_(std::move(builds)),
        kernel_(std::move(kernel)),
        options_(std::move(options)),
        rules_(rules) {}

  // Refuses a build that names nothing that exists.
  absl::Status CheckBuilds();

  // They refer to this object.
  BuildJudges Judges();

 private:
  absl::StatusOr<ProgramSide*> Side(size_t i);
  absl::StatusOr<CaseComparison> FollowedCase(const absl::StatusOr<Comparison>& comparison);
  absl::StatusOr<CaseComparison> Compare(size_t base, size_t next);
  absl::StatusOr<Assessment> Assess(size_t i, double slowdown);

  UserProgram program_;
  std::vector<std::string> builds_;
  std::string kernel_;
  CompareOptions options_;
  ContestRules rules_;
  std::map<size_t, ProgramSide> sides_;
  std::string id_;           // Of the case that it follows.
  bool is_by_host_ = false;  // Then a build's code says nothing of its speed.
};

}  // namespace gridmark
