#include "experiments/program_bisection.h"

#include <re2/re2.h>

#include <iostream>

namespace gridmark {

absl::StatusOr<ProgramSide*> ProgramBisection::Side(size_t i) {
  if (!sides_.contains(i)) {
    const std::string label = builds_[i].empty() ? "the checkout" : builds_[i];
    GM_ASSIGN_OR_RETURN(ProgramSide side,
                        ProgramSide::Create(program_, {.build = builds_[i]}, label));
    sides_.emplace(i, std::move(side));
  }
  return &sides_.at(i);
}

absl::Status ProgramBisection::CheckBuilds() {
  for (size_t i = 0; i < builds_.size(); ++i) GM_RETURN_IF_ERROR(Side(i).status());
  return absl::OkStatus();
}

BuildJudges ProgramBisection::Judges() {
  return {std::bind_front(&ProgramBisection::Compare, this),
          std::bind_front(&ProgramBisection::Assess, this)};
}

absl::StatusOr<CaseComparison> ProgramBisection::FollowedCase(
    const absl::StatusOr<Comparison>& comparison) {
  GM_RETURN_IF_ERROR(comparison.status());
  const RE2 pattern(kernel_, RE2::Quiet);
  std::vector<CaseComparison> cases = comparison->cases;
  if (const auto failed = std::ranges::find(cases, Verdict::kFailed, &CaseComparison::verdict);
      failed != cases.end())
    return absl::AbortedError(failed->note);
  std::erase_if(cases, [&](const CaseComparison& one) {
    return !one.ratio || (id_.empty() ? !RE2::PartialMatch(one.name, pattern) : one.id != id_);
  });
  if (cases.empty()) {
    return id_.empty() ? BadInput("--kernel matches no kernel that both builds launch")
                       : absl::AbortedError("it does not launch the kernel");
  }
  CaseComparison followed = std::ranges::max(cases, {}, [&](const CaseComparison& one) {
    const bool is_kernel =
        std::ranges::count(comparison->programs, one.id, &ProgramComparison::id) == 0;
    const bool has_regressed = one.verdict == Verdict::kRegressed;
    return std::tuple(has_regressed, is_kernel == has_regressed, one.lost_ns);
  });
  if (std::exchange(id_, followed.id).empty()) {
    std::cerr << "following " << followed.name << "\n";
    is_by_host_ = followed.cause.kind == Cause::Kind::kEnvironment;
  }
  return followed;
}

absl::StatusOr<CaseComparison> ProgramBisection::Compare(size_t base, size_t next) {
  if (const RE2 pattern(kernel_, RE2::Quiet); !pattern.ok())
    return BadInput("--kernel is no regular expression: ", pattern.error());
  GM_ASSIGN_OR_RETURN(ProgramSide * first, Side(base));
  GM_ASSIGN_OR_RETURN(ProgramSide * second, Side(next));
  return FollowedCase(ProgramContest(*first, *second, options_).Run(rules_));
}

absl::StatusOr<Assessment> ProgramBisection::Assess(size_t i, double slowdown) {
  const auto untestable = [](const absl::Status& status) {
    return Assessment{Quality::kUntestable, std::string(status.message())};
  };
  const absl::StatusOr<ProgramSide*> side = Side(i);
  const absl::Status started = side.ok() ? (*side)->Prepare().status() : side.status();
  if (!started.ok()) return untestable(started);
  const auto code_of = [&](size_t build) {
    const std::vector<Record>& records = **sides_.at(build).Prepare();
    const auto found = std::ranges::find(records, id_, &Record::id);
    return found == records.end() ? "" : found->binary_hash;
  };
  const std::string code = code_of(i);
  const bool is_good = code == code_of(0);
  if (!is_by_host_ && !code.empty() && is_good != (code == code_of(builds_.size() - 1))) {
    return is_good ? Assessment{Quality::kGood, "the good build's code"}
                   : Assessment{Quality::kBad, "the bad build's code"};
  }
  // Only one case matters, and AssessRatio asks for more rounds while it needs them.
  ProgramContest contest(sides_.at(0), **side, options_);
  const absl::StatusOr<Assessment> assessment =
      AssessRatio(slowdown, [&]() -> absl::StatusOr<Ratio> {
        GM_ASSIGN_OR_RETURN(const CaseComparison result,
                            FollowedCase(contest.Run({.rounds = 2, .budget_s = 0})));
        return *result.ratio;
      });
  return absl::IsAborted(assessment.status()) ? untestable(assessment.status()) : assessment;
}

}  // namespace gridmark
