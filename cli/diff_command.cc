#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/code_flags.h"
#include "cli/commands.h"
#include "experiments/code/diff_output.h"
#include "support/json.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr std::array kDiffSides = {"base", "new"};

struct DiffFlags {
  ContestFlags contest;  // Its suite is the first argument.
  std::string second;
  std::array<Side, 2> sides;
  std::string kernel;
  fs::path output;
  std::string format = "table";
  bool all = false;
  bool assembly = false;
  std::string fails_on = "worse";
  std::optional<double> compile_limit;
};

absl::StatusOr<std::array<CodeSide, 2>> OpenSides(const DiffFlags& flags, const fs::path& folder) {
  const bool has_builds = std::ranges::any_of(flags.sides, IsGiven);
  if (has_builds == !flags.second.empty())
    return BadInput("give either BASE and NEW, or a suite with --base or --new");
  std::optional<Workload> workload;
  std::vector<std::string> warnings;
  if (has_builds) {
    GM_ASSIGN_OR_RETURN(workload, LoadWorkloadForAnyDevice(flags.contest));
    GM_RETURN_IF_ERROR(CheckBothSides(*workload, flags.sides));
    warnings = KeepCasesOfTools({flags.sides[0], flags.sides[1]}, *workload);
  }
  std::array<CodeSide, 2> sides;
  for (const int i : {0, 1}) {
    GM_ASSIGN_OR_RETURN(sides[i],
                        workload ? BuildCodeSide(*workload, flags.sides[i], folder / kDiffSides[i])
                                 : OpenCodeSide(i == 0 ? flags.contest.suite.suite : flags.second,
                                                flags.contest, folder / kDiffSides[i]));
    GM_RETURN_IF_ERROR(KeepKernels(flags.kernel, sides[i]));
  }
  sides[0].warnings.insert(warnings.begin(), warnings.end());
  return sides;
}

absl::StatusOr<ExitCode> DiffSides(DiffFlags flags) {
  if (flags.compile_limit) flags.contest.compile.use_cache = false;
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  GM_ASSIGN_OR_RETURN(auto sides,
                      OpenSides(flags, flags.output.empty() ? scratch.path() : flags.output));
  const CodeDiff diff = DiffCode(std::move(sides[0]), std::move(sides[1]));
  if (flags.compile_limit && diff.compile_times.empty() && diff.failures.empty())
    return BadInput("--compile-limit needs compile times, which only bundles and suites have");
  using Level = DiffGate::Level;
  DiffGate gate = {.fails_on = flags.fails_on == "worse"     ? Level::kWorse
                               : flags.fails_on == "changed" ? Level::kChanged
                                                             : Level::kNever};
  if (flags.compile_limit) gate.compile_limit = *flags.compile_limit / 100;
  const std::vector<std::string> problems = GateProblems(diff, gate);
  PrintWarnings(diff.warnings);
  if (flags.assembly) {
    for (const KernelDiff& kernel : diff.kernels) {
      if (kernel.assessment == CodeAssessment::kSame) continue;
      GM_ASSIGN_OR_RETURN(const std::string text, AssemblyDiff(kernel));
      std::cout << text;
    }
  } else {
    std::cout << (flags.format == "json"       ? DumpJson(DiffJson(diff, problems), 2) + "\n"
                  : flags.format == "markdown" ? DiffMarkdown(diff, problems)
                                               : DiffTable(diff, problems, flags.all));
  }
  return problems.empty() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

}  // namespace

void AddDiffCommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("diff", "Compare two builds' machine code, with no GPU");
  const auto flags = std::make_shared<DiffFlags>();
  AddSuiteFlags(command, flags->contest.suite);
  command.remove_option(command.get_option("SUITE"));
  command
      .add_option("BASE", flags->contest.suite.suite,
                  "A bundle, a trace, a file of code or a folder of them, such as a Triton cache. "
                  "With --base or --new, a suite")
      ->required();
  command.add_option("NEW", flags->second, "The same, of the new build");
  AddSideFlags(command, "base", flags->sides[0]);
  AddSideFlags(command, "new", flags->sides[1]);
  for (const int i : {0, 1}) AddSideEnvFlag(command, kDiffSides[i], flags->sides[i]);
  command.add_option("--kernel", flags->kernel, "Only the kernels in whose name this is found")
      ->type_name("REGEX");
  command.add_option("-o,--output", flags->output, "Keep the bundles that are compiled here")
      ->type_name("DIR");
  command
      .add_option("--fail-on", flags->fails_on,
                  "What gives exit code 1, beside a new compile failure")
      ->check(CLI::IsMember({"worse", "changed", "never"}))
      ->capture_default_str();
  command
      .add_option("--compile-limit", flags->compile_limit,
                  "Also fail if compile time grew by more than this")
      ->type_name("PERCENT")
      ->check(CLI::Range(0.0, 1e6));
  command.add_flag("--all", flags->all, "List every kernel, also those that are the same");
  CLI::Option* format = command.add_option("--format", flags->format, "What to print")
                            ->check(CLI::IsMember({"table", "json", "markdown"}))
                            ->capture_default_str();
  command.add_flag("--assembly", flags->assembly, "Print the difference of the assembly instead")
      ->excludes(format);
  AddCompileFlags(command, flags->contest.compile);
  SetAction(command, [flags] { return DiffSides(*flags); });
}

}  // namespace gridmark
