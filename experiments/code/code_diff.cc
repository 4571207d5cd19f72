#include "experiments/code/code_diff.h"

#include <algorithm>

#include "experiments/code/pair_kernels.h"
#include "support/units.h"

namespace gridmark {
namespace {

// Also drops the kernels whose counterparts did not compile.
void CompareCompilations(CodeSide& base, CodeSide& next, CodeDiff& diff) {
  std::array<std::set<std::string>, 2> dropped;
  for (const auto& [i, j] : PairGroups(base.compilations, next.compilations)) {
    const SideCompilation before = i ? base.compilations[*i] : SideCompilation();
    const SideCompilation after = j ? next.compilations[*j] : SideCompilation();
    for (const auto& [kernel, error] : after.left_out) {
      if (i && !before.error && !before.left_out.contains(kernel))
        diff.failures.push_back({absl::StrCat(after.name, ": ", kernel), std::nullopt, error});
    }
    if (before.error || after.error) {
      diff.failures.push_back({j ? after.name : before.name, before.error, after.error});
      if (i) dropped[0].insert(before.id);
      if (j) dropped[1].insert(after.id);
    } else if (before.time_ns > 0 && after.time_ns > 0) {
      diff.compile_times.push_back(
          {after.name, before.time_ns, after.time_ns, before.cached || after.cached});
    }
  }
  std::erase_if(base.kernels,
                [&](const SideKernel& one) { return dropped[0].contains(one.group_id); });
  std::erase_if(next.kernels,
                [&](const SideKernel& one) { return dropped[1].contains(one.group_id); });
  std::ranges::sort(diff.failures, {},
                    [](const CompileFailure& one) { return std::pair(!one.IsNew(), one.name); });
  std::ranges::sort(diff.compile_times, {}, [](const CompileTimeChange& one) {
    return std::pair(one.before_ns - one.after_ns, one.name);
  });
}

// In a trace, a risk counts by the time that is at stake.
void Rank(std::vector<KernelDiff>& kernels) {
  constexpr double kRiskOfAdded = 0.01;
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const KernelDiff& kernel = kernels[i];
    if (kernel.next == nullptr || kernel.assessment == CodeAssessment::kSame) continue;
    const double time_ns =
        (kernel.base != nullptr ? kernel.base : kernel.next)->time_ns.value_or(1);
    order.emplace_back(-time_ns * (kernel.base != nullptr ? kernel.risk : kRiskOfAdded), i);
  }
  std::ranges::sort(order);
  for (int rank = 0; const auto& [priority, i] : order) kernels[i].rank = ++rank;
  std::ranges::sort(kernels, {}, [](const KernelDiff& one) {
    const KernelProfile& kernel = one.newest();
    return std::tie(one.assessment, one.rank, kernel.group, kernel.name, kernel.file, kernel.hash);
  });
}

}  // namespace

int CodeDiff::Count(CodeAssessment assessment) const {
  return static_cast<int>(std::ranges::count(kernels, assessment, &KernelDiff::assessment));
}

std::vector<MetricTotal> CodeDiff::Totals() const {
  std::vector<MetricTotal> totals;
  for (const KernelMetric& metric : KernelMetrics()) {
    MetricTotal total = {.metric = &metric};
    bool is_known = false;
    for (const KernelDiff& kernel : kernels) {
      if (!kernel.IsAffected()) continue;
      const std::optional<int64_t> before = metric.of(*kernel.base);
      const std::optional<int64_t> after = metric.of(*kernel.next);
      if (!before || !after) continue;
      is_known = true;
      total.before += *before;
      total.after += *after;
      total.rose += after > before;
      total.fell += after < before;
    }
    if (is_known) totals.push_back(total);
  }
  return totals;
}

std::optional<CompileTimeChange> CodeDiff::TotalCompileTime() const {
  if (compile_times.empty()) return std::nullopt;
  CompileTimeChange total;
  for (const CompileTimeChange& one : compile_times) {
    total.before_ns += one.before_ns;
    total.after_ns += one.after_ns;
    total.cached |= one.cached;
  }
  return total;
}

CodeDiff DiffCode(CodeSide base, CodeSide next) {
  CodeDiff diff;
  CompareCompilations(base, next, diff);
  const size_t base_count = base.kernels.size();
  base.Append(std::move(next));
  const auto all = std::make_shared<const std::vector<KernelProfile>>(
      ProfileKernels(std::move(base.kernels), base.warnings));
  diff.warnings.assign(base.warnings.begin(), base.warnings.end());
  const absl::Span<const KernelProfile> profiles = *all;
  for (const auto& [i, j] : PairKernels(profiles.first(base_count), profiles.subspan(base_count))) {
    KernelDiff& kernel = diff.kernels.emplace_back();
    if (i) kernel.base = {all, &profiles[*i]};
    if (j) kernel.next = {all, &profiles[base_count + *j]};
    if (i && j) {
      static_cast<KernelAssessment&>(kernel) = AssessKernel(*kernel.base, *kernel.next);
    } else {
      kernel.assessment = j ? CodeAssessment::kAdded : CodeAssessment::kRemoved;
    }
  }
  Rank(diff.kernels);
  return diff;
}

std::vector<std::string> GateProblems(const CodeDiff& diff, const DiffGate& gate) {
  std::vector<std::string> problems;
  const auto add = [&](const char* what, int64_t count) {
    if (count > 0) problems.push_back(absl::StrCat(what, ": ", count));
  };
  if (const auto time = diff.TotalCompileTime();
      gate.compile_limit && time && time->after_ns > time->before_ns * (1 + *gate.compile_limit))
    problems.push_back("compile time is past the limit: " +
                       FormatChange(time->after_ns / time->before_ns));
  if (gate.fails_on == DiffGate::Level::kNever) return problems;
  add("generations that no longer compile",
      std::ranges::count_if(diff.failures, &CompileFailure::IsNew));
  const int same = diff.Count(CodeAssessment::kSame);
  if (gate.fails_on == DiffGate::Level::kChanged) {
    add("kernels that are not the same", std::ssize(diff.kernels) - same);
  } else {
    add("kernels that look worse", diff.Count(CodeAssessment::kWorse));
  }
  if (problems.empty() && same == 0 && std::ranges::none_of(diff.kernels, &KernelDiff::IsAffected))
    problems.emplace_back("no kernel is on both sides, so nothing was compared");
  return problems;
}

}  // namespace gridmark
