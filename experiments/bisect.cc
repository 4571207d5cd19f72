#include "experiments/bisect.h"

#include <cmath>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runners/bundle/case.h"
#include "runners/bundle/changes.h"
#include "support/json.h"
#include "support/spelling.h"
#include "support/text_file.h"
#include "support/tools.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr int kMostMeasurements = 4;

// Runs a contest of one case, and remembers why it failed or was skipped.
class Duel {
 public:
  Duel(const Referee& referee, const Bundle& base, const Bundle& next)
      : rules_(referee.rules),
        contest_(base, next, referee.settings, referee.options,
                 {.on_record = [this](const Record& record, bool) {
                   if (record.status == RecordStatus::kSkipped)
                     skipped_ = BadInput(record.name, " cannot be measured: ", record.error);
                   if (record.status != RecordStatus::kOk) failure_ = record.error;
                   return absl::OkStatus();
                 }}) {
    rules_.measure_equal = true;
  }

  // A case that failed on either side is an Aborted error.
  absl::StatusOr<CaseComparison> Run() {
    const absl::StatusOr<Comparison> comparison = contest_.Run(rules_);
    if (!failure_.empty() && skipped_.ok()) return absl::AbortedError(failure_);
    GM_RETURN_IF_ERROR(skipped_);
    GM_RETURN_IF_ERROR(comparison.status());
    for (const CaseComparison& result : comparison->cases) {
      if (result.ratio) return result;
    }
    return BadInput("the builds have no case in common that can be timed");
  }

 private:
  ContestRules rules_;
  Contest contest_;
  absl::Status skipped_;
  std::string failure_;
};

absl::StatusOr<CaseComparison> CompareAndTell(const std::vector<std::string>& builds,
                                              const BuildJudges& judges, size_t base, size_t next) {
  GM_ASSIGN_OR_RETURN(CaseComparison result, judges.compare(base, next));
  std::cerr << builds[next] << " against " << builds[base] << ": " << VerdictName(result.verdict)
            << ", " << DescribeRatio(*result.ratio) << "\n";
  return result;
}

}  // namespace

absl::string_view QualityName(Quality quality) {
  return quality == Quality::kGood ? "good" : quality == Quality::kBad ? "bad" : "skip";
}

std::string DescribeRatio(const Ratio& ratio) {
  return absl::StrCat(FormatChange(ratio.value), " (", FormatChange(ratio.low), " to ",
                      FormatChange(ratio.high), ")");
}

absl::StatusOr<Assessment> AssessRatio(double slowdown, const MeasureRatio& measure) {
  const double middle = std::sqrt(slowdown);
  for (int count = 1;; ++count) {
    GM_ASSIGN_OR_RETURN(const Ratio ratio, measure());
    const bool is_sure = ratio.high < middle || ratio.low > middle;
    if (!is_sure && count < kMostMeasurements) continue;
    return Assessment{ratio.value > middle ? Quality::kBad : Quality::kGood,
                      absl::StrCat(DescribeRatio(ratio),
                                   count > 1 ? absl::StrCat(", measured ", count, " times") : "",
                                   is_sure ? "" : " and still near the middle")};
  }
}

absl::StatusOr<Boundary> FindBoundary(
    size_t count, const std::function<absl::StatusOr<Quality>(size_t)>& assess) {
  Boundary boundary = {0, count - 1};
  std::vector<size_t> open;
  for (size_t i = 1; i + 1 < count; ++i) open.push_back(i);
  while (!open.empty()) {
    const size_t build = open[open.size() / 2];
    GM_ASSIGN_OR_RETURN(const Quality quality, assess(build));
    if (quality == Quality::kGood) boundary.last_good = build;
    if (quality == Quality::kBad) boundary.first_bad = build;
    std::erase_if(open, [&](size_t i) {
      return i == build || i <= boundary.last_good || i >= boundary.first_bad;
    });
  }
  return boundary;
}

absl::StatusOr<CaseComparison> Referee::Compare(const Bundle& base, const Bundle& next) const {
  return Duel(*this, base, next).Run();
}

absl::StatusOr<Assessment> Referee::Assess(const Bundle& build, const Bundle& good,
                                           const Bundle& bad, double slowdown) const {
  if (build.manifest.runs.empty()) return Assessment{Quality::kUntestable, "it lacks the case"};
  const Case subject = CasesOf(build).front();
  if (!subject.generation->program)
    return Assessment{Quality::kUntestable, subject.generation->error};
  if (NeedsNoComparison(CasesOf(good).front(), subject))
    return Assessment{Quality::kGood, "the good build's binary"};
  if (NeedsNoComparison(CasesOf(bad).front(), subject))
    return Assessment{Quality::kBad, "the bad build's binary"};
  Duel duel(*this, good, build);
  absl::StatusOr<Assessment> assessment = AssessRatio(slowdown, [&]() -> absl::StatusOr<Ratio> {
    GM_ASSIGN_OR_RETURN(const CaseComparison result, duel.Run());
    return *result.ratio;
  });
  if (!absl::IsAborted(assessment.status())) return assessment;
  return Assessment{Quality::kUntestable, std::string(assessment.status().message())};
}

Quality RecordStep(const std::string& build, const Assessment& step,
                   std::vector<BisectionResult::Step>& steps) {
  std::cerr << build << ": " << QualityName(step.quality) << ", " << step.reason << "\n";
  steps.push_back({build, step});
  return step.quality;
}

Json StepsJson(const std::vector<BisectionResult::Step>& steps) {
  Json json = Json::array();
  for (const auto& [build, assessment] : steps) {
    json.push_back({{"build", build},
                    {"result", std::string(QualityName(assessment.quality))},
                    {"reason", assessment.reason}});
  }
  return json;
}

std::optional<Assessment> BuildCheckout(const std::vector<std::string>& command) {
  if (command.empty()) return std::nullopt;
  const absl::Status built = RunLimitedTool(AsFromShell(command)).status();
  if (built.ok()) return std::nullopt;
  return Assessment{Quality::kUntestable, std::string(built.message())};
}

Json BisectionResult::ToJson() const {
  Json json = {{"id", overall.id},
               {"name", overall.name},
               {"verdict", std::string(VerdictName(overall.verdict))},
               {"ratio", overall.ratio->value}};
  if (!HasRegression()) return json;
  json["steps"] = StepsJson(steps);
  json.update({{"last_good", last_good},
               {"first_bad", suspects.back()},
               {"suspects", suspects},
               {"step_ratio", culprit.ratio->value},
               {"confirmed", IsConfirmed()}});
  return json;
}

std::string BisectionResult::Describe() const {
  if (!HasRegression()) {
    return "There is no regression to find: from the first build to the last, " +
           DescribeRatio(*overall.ratio);
  }
  return absl::StrCat("The first slow build is ", suspects.size() == 1 ? "" : "one of ",
                      ListSome(suspects), ": ", DescribeRatio(*culprit.ratio), " against ",
                      last_good, ".",
                      IsConfirmed() ? ""
                                    : "\nThat step alone is no clear regression: the slowdown is "
                                      "gradual, or the noise too high.");
}

absl::StatusOr<std::vector<std::string>> ReadBuildList(const std::filesystem::path& path) {
  constexpr int64_t kMaxBytes = 16 << 20;
  GM_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxBytes));
  std::vector<std::string> builds;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (line.front() != '#') builds.emplace_back(line);
  }
  return builds;
}

absl::StatusOr<BisectionResult> SearchBuilds(const std::vector<std::string>& builds,
                                             const BuildJudges& judges) {
  BisectionResult result;
  GM_ASSIGN_OR_RETURN(result.overall, CompareAndTell(builds, judges, 0, builds.size() - 1));
  if (!result.HasRegression()) return result;

  const auto assess = [&](size_t i) -> absl::StatusOr<Quality> {
    GM_ASSIGN_OR_RETURN(const Assessment step, judges.assess(i, result.overall.ratio->value));
    return RecordStep(builds[i], step, result.steps);
  };
  GM_ASSIGN_OR_RETURN(const Boundary boundary, FindBoundary(builds.size(), assess));
  GM_ASSIGN_OR_RETURN(result.culprit,
                      CompareAndTell(builds, judges, boundary.last_good, boundary.first_bad));
  result.last_good = builds[boundary.last_good];
  result.suspects.assign(builds.begin() + boundary.last_good + 1,
                         builds.begin() + boundary.first_bad + 1);
  return result;
}

absl::StatusOr<Assessment> AssessMiddleBuild(const std::vector<std::string>& builds,
                                             const BuildJudges& judges,
                                             const std::vector<std::string>& build_command) {
  GM_ASSIGN_OR_RETURN(const CaseComparison overall, CompareAndTell(builds, judges, 0, 2));
  if (overall.verdict != Verdict::kRegressed)
    return BadInput("there is no regression to find from --good to --bad");
  if (std::optional<Assessment> failure = BuildCheckout(build_command)) return *failure;
  return judges.assess(1, overall.ratio->value);
}

}  // namespace gridmark
