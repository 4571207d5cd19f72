#include "cli/bisect_code.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/code_flags.h"
#include "experiments/code/code_bisection.h"
#include "support/json.h"

namespace gridmark {

void AddMetricFlag(CLI::App& command, std::string& metric) {
  std::vector<std::string> metrics = CodeBisection::Metrics();
  metrics.insert(metrics.begin(), "time");
  command
      .add_option("--metric", metric,
                  "What got worse. Only time needs a device; the others take --kernel")
      ->check(CLI::IsMember(metrics))
      ->capture_default_str();
}

absl::StatusOr<ExitCode> BisectCode(const CodeBisectFlags& code, ContestFlags flags,
                                    const BuildFlags& builds) {
  // A cache would give back the time of another day.
  if (code.metric == "compile_time") flags.compile.use_cache = false;
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  std::vector<std::string> names = {builds.good, builds.test, builds.bad};
  std::optional<Workload> workload;
  const auto open = [&](size_t i) -> absl::StatusOr<CodeSide> {
    const std::filesystem::path folder = scratch.path() / absl::StrCat(i);
    GM_ASSIGN_OR_RETURN(CodeSide side, workload
                                           ? BuildCodeSide(*workload, {.build = names[i]}, folder)
                                           : OpenCodeSide(names[i], flags, folder));
    GM_RETURN_IF_ERROR(KeepKernels(code.kernel, side));
    return side;
  };
  const auto prepare = [&]() -> absl::Status {
    if (!builds.IsStepOfGit()) {
      GM_ASSIGN_OR_RETURN(names, ListedBuilds(builds));
    }
    if (flags.suite.suite.empty())
      return names[1].empty() ? BadInput("without a suite, give --test") : absl::OkStatus();
    GM_ASSIGN_OR_RETURN(workload, LoadWorkloadForAnyDevice(flags));
    std::vector<Side> sides(names.size());
    for (size_t i = 0; i < names.size(); ++i) sides[i].build = names[i];
    PrintWarnings(KeepCasesOfTools(sides, *workload));
    return absl::OkStatus();
  };
  const absl::Status prepared = prepare();
  CodeBisection bisection(code.metric, names, open);
  if (builds.IsStepOfGit())
    return ReportToGit(prepared.ok() ? bisection.AssessCheckout(code.build_command) : prepared,
                       flags.format);
  GM_RETURN_IF_ERROR(prepared);
  // A mistyped name must not pass for a build that cannot be tested.
  for (const std::string& name : names) {
    std::error_code ignored;
    if (workload) GM_RETURN_IF_ERROR(CheckSide(*workload, {.build = name}));
    if (!workload && !std::filesystem::exists(name, ignored))
      return BadInput(name, ": there is no such file or folder");
  }
  GM_ASSIGN_OR_RETURN(const CodeBisectionResult result, bisection.Search());
  std::cout << (flags.format == OutputFormat::kJson ? DumpJson(result.ToJson(), 2)
                                                    : result.Describe())
            << "\n";
  return result.HasRegression() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

}  // namespace gridmark
