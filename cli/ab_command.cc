#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/contest_flags.h"
#include "cli/run_against.h"
#include "codegen/bundle/compile_report.h"
#include "experiments/code_changes.h"
#include "results/compare/compare_output.h"
#include "support/file.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

struct AbFlags {
  ContestFlags contest;
  Side base;
  Side next;
  fs::path output;
  bool compile_only = false;
  int diff_lines = 20;
  ProgramFlags program;
};

std::vector<std::string> WarningsOfSides(const Bundle& base, const Bundle& next) {
  std::vector<std::string> warnings;
  for (const std::string& warning : CompileWarnings(base.manifest))
    warnings.push_back("the base side: " + warning);
  for (const std::string& warning : CompileWarnings(next.manifest))
    warnings.push_back("the new side: " + warning);
  return warnings;
}

// A case that only the new side compiles is no regression, but it was not compared either.
void ShowFailuresOfBase(const Bundle& base, Comparison& comparison) {
  bool has_any_program = false;
  for (const BundleGeneration& generation : base.manifest.generations) {
    has_any_program |= generation.program.has_value();
    if (!generation.program)
      comparison.warnings.push_back(
          absl::StrCat("the base side does not compile ", generation.name, ": ", generation.error));
  }
  if (!has_any_program) comparison.problems.emplace_back("the base side compiles nothing");
}

ExitCode ReportBundles(const AbFlags& flags, const Bundle& base, const Bundle& next) {
  const std::string errors = CompileErrors(base.manifest) + CompileErrors(next.manifest);
  std::cerr << errors;
  const std::string run = ShellCommand({"gridmark-run", next.folder, "--against", base.folder, "-o",
                                        "new.jsonl", "--against-output", "base.jsonl", "--judge"});
  if (flags.contest.format == OutputFormat::kJson) {
    std::cout << DumpJson(
                     {{"base", base.folder.string()}, {"new", next.folder.string()}, {"run", run}},
                     2)
              << "\n";
  } else {
    std::cout << "To measure and judge them:\n  " << run << "\n";
  }
  return errors.empty() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

absl::StatusOr<ExitCode> Ab(const AbFlags& flags) {
  GM_ASSIGN_OR_RETURN(const Referee referee, RefereeOf(flags.contest));
  GM_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(flags.contest));
  GM_RETURN_IF_ERROR(WithContext("the base side", CheckSide(workload, flags.base)));
  GM_RETURN_IF_ERROR(WithContext("the new side", CheckSide(workload, flags.next)));
  PrintWarnings(KeepCasesOfTools({flags.base, flags.next}, workload));
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const fs::path folder = flags.output.empty() ? scratch.path() : flags.output;
  GM_ASSIGN_OR_RETURN(const Bundle base, BuildSide(workload, flags.base, folder / "base"));
  GM_ASSIGN_OR_RETURN(const Bundle next, BuildSide(workload, flags.next, folder / "new"));
  // These come first, since they may show that the measurement is not worth waiting for.
  const std::vector<std::string> warnings = WarningsOfSides(base, next);
  PrintWarnings(warnings);
  if (flags.compile_only) return ReportBundles(flags, base, next);

  GM_ASSIGN_OR_RETURN(Comparison comparison,
                      HoldContest(base, next, referee.settings, referee.options, referee.rules,
                                  {folder / "base.jsonl", folder / "new.jsonl"}));
  const std::vector<KernelChange> changes = FindKernelChanges(base, next, comparison);
  std::string diffs;
  for (const KernelChange& change : changes) diffs += change.diff;
  GM_RETURN_IF_ERROR(WriteFileAtomically(folder / "assembly.diff", diffs));
  ShowFailuresOfBase(base, comparison);
  PrintWarnings(comparison.warnings);
  comparison.warnings.insert(comparison.warnings.begin(), warnings.begin(), warnings.end());
  if (flags.contest.format == OutputFormat::kJson) {
    Json json = ComparisonJson(comparison);
    json["kernel_changes"] = KernelChangesJson(changes);
    std::cout << DumpJson(json, 2) << "\n";
  } else {
    std::cout << ComparisonTable(comparison) << KernelChangesText(changes, flags.diff_lines);
  }
  return comparison.Passed() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

absl::StatusOr<ExitCode> AbOfSuiteOrProgram(const CLI::App& command, AbFlags flags) {
  std::vector<std::string>& words = flags.program.program.command;
  GM_ASSIGN_OR_RETURN(const bool is_program,
                      TakesProgram(command, flags.contest.suite.suite, words));
  if (!is_program) {
    if (!words.empty()) return BadInput("give a suite or a program, not both");
    for (const auto& [side, given] : {std::pair(&flags.base, 0), {&flags.next, 1}}) {
      side->environment = flags.program.program.environment;
      std::ranges::copy(flags.program.sides[given].environment,
                        std::back_inserter(side->environment));
    }
    return Ab(flags);
  }
  ProgramFlags program = WithContestFlags(flags.program, flags.contest);
  program.sides[0].build = flags.base.build;
  program.sides[1].build = flags.next.build;
  program.output = flags.output;
  return AbOfProgram(command, program);
}

}  // namespace

void AddAbCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("ab", "Measure a suite or a program under two toolchains, by turns");
  const auto flags = std::make_shared<AbFlags>();
  AddSideFlags(command, "base", flags->base);
  AddSideFlags(command, "new", flags->next);
  CLI::Option* output =
      command.add_option("-o,--output", flags->output, "Keep both sides' code and records here")
          ->type_name("DIR");
  command.add_flag("--compile-only", flags->compile_only, "Only write the two bundles")
      ->needs(output);
  command.add_option("--diff-lines", flags->diff_lines, "Lines of assembly shown for each kernel")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  AddContestFlags(command, flags->contest);
  AddRequireFlag(command, flags->contest.gate);
  AddProgramAbFlags(command, flags->program);
  SetAction(command, [&command, flags] { return AbOfSuiteOrProgram(command, *flags); });
}

}  // namespace gridmark
