#include "experiments/code/code_bisection.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "experiments/code/diff_output.h"
#include "results/markdown.h"
#include "support/json.h"
#include "support/spelling.h"
#include "support/units.h"

namespace gridmark {
namespace {

// Less may be the noise of one compilation.
constexpr double kLeastCompileTimeRatio = 1.25;
constexpr size_t kShownFindings = 5;
constexpr size_t kMostFindingBytes = 300;

template <typename Harms>
std::vector<std::string> WorstFirst(const Harms& harms) {
  std::vector<std::pair<double, std::string>> order;
  for (const auto& [key, harm] : harms) {
    if (harm.amount > 0) order.emplace_back(-harm.amount, harm.text);
  }
  std::ranges::sort(order);
  std::vector<std::string> texts(order.size());
  std::ranges::transform(order, texts.begin(),
                         [](const auto& one) { return Shorten(one.second, kMostFindingBytes); });
  return texts;
}

}  // namespace

Json CodeBisectionResult::ToJson() const {
  Json json = {{"metric", metric}, {"verdict", HasRegression() ? "regressed" : "same"}};
  if (!HasRegression()) return json;
  json.update({{"steps", StepsJson(steps)},
               {"last_good", last_good},
               {"first_bad", suspects.back()},
               {"suspects", suspects},
               {"confirmed", true},
               {"findings", findings}});
  return json;
}

std::string CodeBisectionResult::Describe() const {
  if (!HasRegression())
    return "There is no regression to find in `" + metric + "` from the first build to the last.";
  std::string text = absl::StrCat("The first bad build is ", suspects.size() == 1 ? "" : "one of ",
                                  ListSome(suspects), ". Against ", last_good, ":");
  for (const std::string& finding : absl::MakeSpan(findings).subspan(0, kShownFindings))
    absl::StrAppend(&text, "\n  ", finding);
  if (findings.size() > kShownFindings)
    absl::StrAppend(&text, "\n  and ", findings.size() - kShownFindings, " more");
  return text;
}

std::vector<std::string> CodeBisection::Metrics() {
  std::vector<std::string> names = {"worse", "changed", "failures", "compile_time", "spills"};
  for (const KernelMetric& metric : KernelMetrics()) names.emplace_back(metric.name);
  return names;
}

CodeBisection::Harms CodeBisection::HarmsIn(const CodeDiff& diff, const CodeSide& base) const {
  Harms harms;
  if (metric_ == "failures") {
    for (const SideCompilation& compilation : base.compilations) harms[compilation.name];
    for (const CompileFailure& failure : diff.failures) {
      if (failure.IsNew())
        harms[failure.name] = {
            1, absl::StrCat(failure.name, " no longer compiles: ", *failure.new_error)};
    }
    return harms;
  }
  if (metric_ == "compile_time") {
    const std::optional<CompileTimeChange> time = diff.TotalCompileTime();
    if (!time || std::ranges::any_of(diff.failures, &CompileFailure::IsNew)) return harms;
    harms[""] = {std::log(time->after_ns / time->before_ns),
                 absl::StrCat("compile time ", FormatNanoseconds(time->before_ns), " -> ",
                              FormatNanoseconds(time->after_ns))};
    return harms;
  }
  const KernelMetric* metric = FindKernelMetric(metric_ == "spills" ? "spill_bytes" : metric_);
  for (const KernelDiff& kernel : diff.kernels) {
    if (kernel.base == nullptr || (kernel.next == nullptr && metric_ != "changed")) continue;
    const KernelProfile& before = *kernel.base;
    Harm harm = {
        .text = absl::StrCat(before.group, before.group.empty() ? "" : ": ", before.name, ": ")};
    if (metric == nullptr) {
      harm.amount = metric_ == "worse" ? kernel.assessment == CodeAssessment::kWorse
                                       : kernel.assessment != CodeAssessment::kSame;
      harm.text += kernel.reasons.empty() ? std::string(AssessmentName(kernel.assessment))
                                          : ReasonsText(kernel.reasons);
    } else {
      const std::optional<int64_t> from = metric->of(before);
      const std::optional<int64_t> to = metric->of(*kernel.next);
      if (!from || !to) continue;
      harm.amount = metric->more_is_better ? *from - *to : *to - *from;
      absl::StrAppend(&harm.text, metric->label, " ", *from, " -> ", *to);
    }
    harms[absl::StrJoin({before.group_id, before.file, before.machine.name, before.hash}, " ")] =
        harm;
  }
  return harms;
}

absl::StatusOr<CodeBisection::Harms> CodeBisection::Compare(size_t base, size_t next) {
  for (const size_t i : {base, next}) {
    if (sides_.contains(i)) continue;
    GM_ASSIGN_OR_RETURN(CodeSide side, open_(i));
    sides_[i] = std::move(side);
  }
  // These two need no disassembly.
  if (metric_ == "failures" || metric_ == "compile_time") {
    Harms harms = HarmsIn(DiffCode({.compilations = sides_[base].compilations},
                                   {.compilations = sides_[next].compilations}),
                          sides_[base]);
    if (!harms.empty()) return harms;
  }
  const CodeDiff diff = DiffCode(sides_[base], sides_[next]);
  Harms harms = HarmsIn(diff, sides_[base]);
  if (!harms.empty()) return harms;
  if (!diff.failures.empty()) {
    const CompileFailure& failure = diff.failures[0];
    return BadInput(failure.name, " does not compile: ",
                    failure.new_error.value_or(failure.base_error.value_or("")));
  }
  return BadInput("the builds have nothing in common whose `", metric_, "` is known",
                  diff.warnings.empty() ? "" : "; " + diff.warnings[0]);
}

absl::Status CodeBisection::CompareEnds() {
  absl::StatusOr<Harms> harms = Compare(0, builds_.size() - 1);
  GM_RETURN_IF_ERROR(WithContext(builds_.back() + " against " + builds_[0], harms.status()));
  followed_ = *std::move(harms);
  const double least = metric_ == "compile_time" ? std::log(kLeastCompileTimeRatio) : 0;
  std::erase_if(followed_, [&](const auto& one) { return one.second.amount <= least; });
  return absl::OkStatus();
}

Assessment CodeBisection::Assess(size_t build) {
  absl::StatusOr<Harms> harms = Compare(0, build);
  if (!harms.ok())
    return {Quality::kUntestable, Shorten(harms.status().message(), kMostFindingBytes)};
  std::erase_if(*harms, [&](const auto& one) { return !followed_.contains(one.first); });
  double whole = 0;
  double here = 0;
  for (const auto& [key, harm] : followed_) whole += harm.amount;
  for (const auto& [key, harm] : *harms) here += harm.amount;
  // A count is bad from halfway on, and a yes or no as soon as it holds for any.
  const bool is_count = metric_ != "worse" && metric_ != "changed" && metric_ != "failures";
  const std::vector<std::string> texts = WorstFirst(*harms);
  if (here > 0 && (!is_count || here >= whole / 2)) return {Quality::kBad, texts[0]};
  if (harms->size() < followed_.size())
    return {Quality::kUntestable,
            "some of the kernels that got worse are missing or do not compile"};
  return {Quality::kGood,
          texts.empty() ? "no worse than the first build" : "less than halfway: " + texts[0]};
}

absl::StatusOr<CodeBisectionResult> CodeBisection::Search() {
  GM_RETURN_IF_ERROR(CompareEnds());
  CodeBisectionResult result = {.metric = metric_};
  if (followed_.empty()) return result;
  GM_ASSIGN_OR_RETURN(const Boundary boundary, FindBoundary(builds_.size(), [&](size_t i) {
                        return RecordStep(builds_[i], Assess(i), result.steps);
                      }));
  GM_ASSIGN_OR_RETURN(const Harms step, Compare(boundary.last_good, boundary.first_bad));
  result.findings = WorstFirst(step);
  // A step may be too small to count alone.
  if (result.findings.empty())
    result.findings = {"against the first build: " + Assess(boundary.first_bad).reason};
  result.last_good = builds_[boundary.last_good];
  result.suspects.assign(builds_.begin() + boundary.last_good + 1,
                         builds_.begin() + boundary.first_bad + 1);
  return result;
}

absl::StatusOr<Assessment> CodeBisection::AssessCheckout(
    const std::vector<std::string>& build_command) {
  GM_RETURN_IF_ERROR(CompareEnds());
  if (followed_.empty()) return BadInput("there is no regression to find from --good to --bad");
  if (std::optional<Assessment> failure = BuildCheckout(build_command)) return *failure;
  return Assess(1);
}

}  // namespace gridmark
