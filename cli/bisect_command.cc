#include <CLI/CLI.hpp>

#include "cli/bisect_code.h"
#include "cli/commands.h"
#include "cli/contest_flags.h"
#include "experiments/bisection.h"

namespace gridmark {
namespace {

struct BisectFlags {
  ContestFlags contest;
  BuildFlags builds;
  std::vector<std::string> build_command;
  ProgramFlags program;
  std::string metric = "time";
};

absl::StatusOr<Bisection> StartBisection(const ContestFlags& flags,
                                         std::vector<std::string> builds) {
  GM_ASSIGN_OR_RETURN(Referee referee, RefereeOf(flags));
  GM_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(flags));
  return Bisection::Start(std::move(referee), std::move(workload), std::move(builds));
}

absl::StatusOr<ExitCode> SearchList(const BisectFlags& flags) {
  GM_ASSIGN_OR_RETURN(const std::vector<std::string> builds, ListedBuilds(flags.builds));
  GM_ASSIGN_OR_RETURN(Bisection bisection, StartBisection(flags.contest, builds));
  GM_ASSIGN_OR_RETURN(const BisectionResult result, bisection.Search());
  return ReportBisection(result, flags.contest.format);
}

ExitCode StepForGit(const BisectFlags& flags) {
  const BuildFlags& builds = flags.builds;
  absl::StatusOr<Bisection> bisection =
      StartBisection(flags.contest, {builds.good, builds.test, builds.bad});
  return ReportToGit(
      bisection.ok() ? bisection->AssessCheckout(flags.build_command) : bisection.status(),
      flags.contest.format);
}

absl::StatusOr<ExitCode> BisectSuiteOrProgram(const CLI::App& command, BisectFlags flags) {
  std::vector<std::string>& words = flags.program.program.command;
  if (flags.metric != "time") {
    if (!flags.program.build_command.empty() || (!words.empty() && !flags.builds.IsStepOfGit()))
      return BadInput(
          "with --metric, the words after -- build the checkout, and so require --good");
    flags.build_command.insert(flags.build_command.end(), words.begin(), words.end());
    return BisectCode({flags.metric, flags.program.kernel, flags.build_command}, flags.contest,
                      flags.builds);
  }
  GM_ASSIGN_OR_RETURN(const bool is_program,
                      TakesProgram(command, flags.contest.suite.suite, words));
  if (is_program)
    return BisectProgram(command, WithContestFlags(flags.program, flags.contest), flags.builds);
  if (!words.empty() && !flags.builds.IsStepOfGit())
    return BadInput("with a suite, COMMAND builds the checkout, and so requires --good");
  flags.build_command.insert(flags.build_command.end(), words.begin(), words.end());
  return flags.builds.IsStepOfGit() ? StepForGit(flags) : SearchList(flags);
}

}  // namespace

void AddBisectCommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand(
      "bisect", "Find the build or commit that slowed one run, or made code worse");
  const auto flags = std::make_shared<BisectFlags>();
  AddContestFlags(command, flags->contest);
  AddBuildFlags(command, flags->builds, kBuildHelp);
  command
      .add_option("COMMAND", flags->build_command, "After a suite and --: what builds the checkout")
      ->needs("--good");
  AddMetricFlag(command, flags->metric);
  AddProgramBisectFlags(command, flags->program);
  SetAction(command, [&command, flags] { return BisectSuiteOrProgram(command, *flags); });
}

}  // namespace gridmark
