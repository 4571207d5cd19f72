#include "results/compare/internal/wording.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "results/compare/internal/causes.h"
#include "support/spelling.h"
#include "support/symbol.h"
#include "support/units.h"

namespace gridmark {
namespace {

std::string Describe(const Difference& difference) {
  static const std::map<std::string, std::string> kTitles = {
      {"compile_time_ns", "compile time"}, {"binary_bytes", "binary size"},
      {"kernel_count", "kernels"},         {"time_ns", "time"},
      {"registers", "registers"},          {"spill_bytes", "spills"},
      {"shared_bytes", "shared memory"}};
  const auto format = [&](double value) {
    if (absl::EndsWith(difference.metric, "_ns"))
      return value > 0 ? FormatNanoseconds(value) : "none";
    const std::string rounded = FormatBytes(difference.before);
    if (!absl::EndsWith(difference.metric, "_bytes")) return Significant(value, 1);
    return rounded == FormatBytes(difference.after) ? Significant(value, 1) + " B"
                                                    : FormatBytes(value);
  };
  return absl::StrCat(KernelTitle(difference.kernel), difference.kernel.empty() ? "" : " ",
                      kTitles.at(difference.metric), " ", format(difference.before), " -> ",
                      format(difference.after));
}

std::string FromTo(const std::array<double, 2>& ns) {
  return absl::StrCat(FormatNanoseconds(ns[0]), " -> ", FormatNanoseconds(ns[1]));
}

}  // namespace

std::string Totals(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (int i = 0; i <= static_cast<int>(Verdict::kSame); ++i) {
    const auto verdict = static_cast<Verdict>(i);
    if (const int count = comparison.Count(verdict)) {
      counts.push_back(absl::StrCat(count, " ", VerdictName(verdict)));
    }
  }
  std::string text = counts.empty() ? "No runs" : absl::StrJoin(counts, ", ");
  if (comparison.geometric_mean)
    text += "; geometric mean " + FormatChange(*comparison.geometric_mean);
  return text;
}

std::vector<std::string> Remarks(const Comparison& comparison) {
  std::vector<std::string> remarks;
  int skipped = 0;
  int still_failing = 0;
  for (const CaseComparison& result : comparison.cases) {
    if (result.verdict != Verdict::kSame) continue;
    skipped += absl::StartsWith(result.note, "skipped");
    still_failing += absl::StartsWith(result.note, "still fails");
  }
  if (skipped > 0)
    remarks.push_back(absl::StrCat("Skipped because the binary is unchanged: ", skipped, "."));
  if (still_failing > 0)
    remarks.push_back(absl::StrCat("Failing on both sides: ", still_failing, "."));
  if (const auto flaky = std::ranges::count(comparison.cases, true, &CaseComparison::flaky))
    remarks.push_back(absl::StrCat("Flaky: ", flaky, "."));
  int known = 0;
  int changed = 0;
  for (const CompilationComparison& compilation : comparison.compilations) {
    known += compilation.binary_changed.has_value();
    changed += compilation.binary_changed == true;
  }
  if (known > 0)
    remarks.push_back(absl::StrCat("Binaries that changed: ", changed, " of ", known, "."));
  return remarks;
}

std::vector<std::string> Figures(const CaseComparison& result, bool lost) {
  const auto time = [](std::optional<double> ns) { return ns ? FormatNanoseconds(*ns) : ""; };
  const std::optional<Ratio>& ratio = result.ratio;
  std::vector<std::string> figures = {
      time(result.base_ns), time(result.new_ns), ratio ? FormatChange(ratio->value) : "",
      ratio ? FormatChange(ratio->low) + " to " + FormatChange(ratio->high) : ""};
  if (lost) figures.push_back(result.lost_ns.value_or(0) == 0 ? "" : SignedTime(*result.lost_ns));
  return figures;
}

std::string DescribeSteps(const ProgramComparison& program) {
  static const std::map<Verdict, std::string> kOfHost = {
      {Verdict::kRegressed, " The host got slower."},
      {Verdict::kImproved, " The host got faster."},
      {Verdict::kUnsure, " The host's share moved, which may be noise."},
      {Verdict::kSame, ""}};
  const auto idle = [&](int i) { return std::max(0.0, program.step_ns[i] - program.gpu_ns[i]); };
  return absl::StrCat("in a step, the GPU works ", FromTo(program.gpu_ns),
                      " and waits for the host ", FromTo({idle(0), idle(1)}), ".",
                      kOfHost.at(program.host));
}

std::string KernelTitle(const std::string& symbol) {
  static const RE2 kResultAndParameters(R"(^void |\([^()]*\)$)");
  std::string name = DemangledSymbol(symbol);
  if (name == symbol) return name;
  RE2::GlobalReplace(&name, kResultAndParameters, "");
  return Shorten(name, 160);
}

std::string SignedTime(double ns) { return (ns < 0 ? "-" : "+") + FormatNanoseconds(std::abs(ns)); }

std::string Explanation(const CaseComparison& result) {
  std::vector<std::string> parts;
  if (result.flaky) parts.emplace_back("flaky");
  // The words on the binary below stand for the code, and `unsure` for what may be noise.
  const bool has_moved = HasMoved(result.verdict);
  const bool is_disputed = has_moved && result.cause.kind == Cause::Kind::kUnknown &&
                           result.cause.summary != kUnnamedCode;
  const bool is_explained = result.cause.kind > Cause::Kind::kEnvironment;
  if (is_explained) {
    parts.push_back(Shorten(result.cause.summary, 300));
  } else if (is_disputed || (result.cause.kind == Cause::Kind::kEnvironment &&
                             result.verdict != Verdict::kRemoved)) {
    parts.push_back(Shorten(result.cause.summary, 200));
  }
  if (!result.note.empty()) parts.push_back(Shorten(result.note, 160));
  if (is_explained) return absl::StrJoin(parts, "; ");
  if (has_moved) {
    std::vector<Difference> shown;
    for (const Difference& difference : result.differences) {
      if (result.moved_kernel.empty() ? difference.metric != "time_ns"
                                      : difference.kernel == result.moved_kernel) {
        shown.push_back(difference);
      }
    }
    if (!shown.empty()) parts.push_back(DescribeDifferences(shown));
    if (!result.schedules.empty()) parts.push_back("schedule " + Shorten(result.schedules, 200));
  }
  if (result.ratio && result.binary_changed && result.verdict != Verdict::kSame) {
    parts.emplace_back(result.only_launch_changed ? "same code, another launch"
                       : *result.binary_changed   ? "binary changed"
                                                  : "same binary");
  }
  return absl::StrJoin(parts, "; ");
}

std::string DescribeDifferences(const std::vector<Difference>& differences) {
  std::vector<std::string> parts(differences.size());
  std::ranges::transform(differences, parts.begin(), Describe);
  return ListSome(parts, 6);
}

}  // namespace gridmark
