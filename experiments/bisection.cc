#include "experiments/bisection.h"

#include "support/spelling.h"

namespace gridmark {

absl::StatusOr<Bisection> Bisection::Start(Referee referee, Workload workload,
                                           std::vector<std::string> builds) {
  if (workload.matrix.runs.size() != 1) {
    std::vector<std::string> names;
    names.reserve(workload.matrix.runs.size());
    for (const RunConfig& run : workload.matrix.runs) names.push_back(run.name);
    return BadInput("choose one run with --id, from: ", ListSome(names, 6));
  }
  GM_ASSIGN_OR_RETURN(TempDir scratch, TempDir::Create());
  return Bisection(std::move(referee), std::move(workload), std::move(builds), std::move(scratch));
}

absl::StatusOr<BisectionResult> Bisection::Search() {
  for (const std::string& build : builds_)
    GM_RETURN_IF_ERROR(CheckSide(workload_, {.build = build}));
  return SearchBuilds(builds_, Judges());
}

absl::StatusOr<Assessment> Bisection::AssessCheckout(
    const std::vector<std::string>& build_command) {
  return AssessMiddleBuild(builds_, Judges(), build_command);
}

BuildJudges Bisection::Judges() {
  return {std::bind_front(&Bisection::Compare, this), std::bind_front(&Bisection::Assess, this)};
}

absl::StatusOr<CaseComparison> Bisection::Compare(size_t base, size_t next) {
  GM_RETURN_IF_ERROR(Build(base));
  GM_RETURN_IF_ERROR(Build(next));
  absl::StatusOr<CaseComparison> result = referee_.Compare(bundles_[base], bundles_[next]);
  GM_RETURN_IF_ERROR(WithContext(builds_[next] + " against " + builds_[base], result.status()));
  return result;
}

absl::StatusOr<Assessment> Bisection::Assess(size_t i, double slowdown) {
  if (const absl::Status status = Build(i); !status.ok())
    return Assessment{Quality::kUntestable, std::string(status.message())};
  return referee_.Assess(bundles_[i], bundles_[0], bundles_[builds_.size() - 1], slowdown);
}

absl::Status Bisection::Build(size_t i) {
  if (bundles_.contains(i)) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(Bundle bundle, BuildSide(workload_, {.build = builds_[i]},
                                               scratch_.path() / absl::StrCat(i)));
  bundles_[i] = std::move(bundle);
  return absl::OkStatus();
}

}  // namespace gridmark
