#include "cli/program_commands.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "cli/run_flags.h"
#include "cli/trace_command.h"
#include "cli/why_measure.h"
#include "definitions/record_writer.h"
#include "experiments/program_bisection.h"
#include "experiments/why/measure_sides.h"
#include "runners/counters/count_cases.h"
#include "suites/file_suite.h"
#include "support/file.h"
#include "support/tools.h"

namespace gridmark {
namespace {

constexpr char kProgramGroup[] = "For a program";
constexpr char kProgramBuildHelp[] =
    "a Python environment, a folder of builds, a program or NAME=VALUE";

CLI::Option* AddVariablesFlag(CLI::App& command, const std::string& name,
                              std::vector<std::string>& variables, const std::string& help) {
  return command.add_option(name, variables, help)
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->group(kProgramGroup);
}

// As in `ab -- -odd.toml`. A script need not be executable, and on some mounts every file is.
bool NamesSuite(const std::string& word) {
  // Triton's own checkout has a folder of kernels called "python".
  if (word.find('/') == std::string::npos && FindTool(word).ok()) return false;
  const absl::StatusOr<std::filesystem::path> path = FindSuite(word);
  if (!path.ok() || path->extension() == ".py") return false;
  // A script of benchmarks' commands is a program, if it can be run.
  return path->extension() == ".toml" ||
         (IsModelOrShapeFile(*path) && !HasShapesByContent(*path)) ||
         access(path->c_str(), X_OK) != 0;
}

void AddUserProgramFlags(CLI::App& command, UserProgram& program) {
  TakeProgramWords(command, program.command, NamesSuite);
  AddVariablesFlag(command, "--env", program.environment, "A variable to set for every run");
  AddTraceFlags(command, kProgramGroup, program.settings, program.timeout_s);
}

bool ServesPrograms(const CLI::Option& option) {
  static const std::set<std::string> kShared = {
      "--bad",         "--base",        "--budget",       "--builds",
      "--builds-from", "--metric",      "--device-specs", "--false-alarm-rate",
      "--format",      "--good",        "--gpu",          "--min-effect",
      "--new",         "--output",      "--require",      "--rounds",
      "--test",        "--count-limit", "--loop-lines",   "--details"};
  return option.get_group() == kProgramGroup || kShared.contains(option.get_name());
}

// --gpu counts the cards that this process sees.
absl::StatusOr<std::string> OnlyCard(int ordinal) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return absl::StrCat("CUDA_VISIBLE_DEVICES=", ordinal);
  const std::vector<std::string> cards = absl::StrSplit(visible, ',', absl::SkipEmpty());
  if (ordinal < 0 || ordinal >= std::ssize(cards))
    return BadInput("there is no GPU ", ordinal, " in CUDA_VISIBLE_DEVICES=", visible);
  return "CUDA_VISIBLE_DEVICES=" + cards[ordinal];
}

absl::StatusOr<UserProgram> ProgramOf(const ProgramFlags& flags) {
  UserProgram program = flags.program;
  if (program.command.empty())
    return BadInput("give the program to run after --, as in `-- python train.py`");
  if (program.settings.commit.empty()) program.settings.commit = CommitFromEnvironment();
  if (!flags.gpus.empty()) {
    GM_ASSIGN_OR_RETURN(program.environment.emplace_back(), OnlyCard(flags.gpus[0]));
  }
  if (!flags.output.empty()) {
    program.settings.records_folder = flags.output;
    program.settings.code_folder = flags.output / kCodeFolderName;
  }
  return program;
}

ContestRules ProgramRulesOf(const CLI::App& command, const ProgramFlags& flags) {
  ContestRules rules = flags.gate.rules;
  if (command.count("--rounds") == 0) rules.rounds = kUsualProgramRounds;
  return rules;
}

absl::StatusOr<std::unique_ptr<ProgramBisection>> StartProgramBisection(
    const CLI::App& command, const ProgramFlags& flags, std::vector<std::string> builds) {
  GM_ASSIGN_OR_RETURN(UserProgram program, ProgramOf(flags));
  GM_ASSIGN_OR_RETURN(CompareOptions options, CompareOptionsOf(flags.gate));
  return std::make_unique<ProgramBisection>(std::move(program), std::move(builds), flags.kernel,
                                            std::move(options), ProgramRulesOf(command, flags));
}

absl::StatusOr<Assessment> AssessCheckedOutProgram(const CLI::App& command,
                                                   const ProgramFlags& flags,
                                                   const BuildFlags& given) {
  const std::vector<std::string> builds = {given.good, given.test, given.bad};
  GM_ASSIGN_OR_RETURN(const auto bisection, StartProgramBisection(command, flags, builds));
  std::vector<std::string> build;
  if (!flags.build_command.empty()) build = {"sh", "-c", flags.build_command};
  return AssessMiddleBuild(builds, bisection->Judges(), build);
}

// What `gridmark` has from the suite's side of its commands.
void AddSharedFlags(CLI::App& command, ProgramFlags& flags) {
  AddPairFlags(command, flags.gate);
  command.remove_option(command.get_option("--measure-equal"));
  command.get_option("--rounds")->default_str(absl::StrCat(kUsualProgramRounds));
  command.get_option("--budget")
      ->description(
          "Give undecided kernels more rounds until then (default: three times the first rounds)");
  AddGpuFlag(command, flags.gpus, "the program's choice");
  AddDeviceSpecsFlag(command, flags.program.settings.device_specs);
  AddFormatFlag(command, flags.format);
}

}  // namespace

void AddProgramAbFlags(CLI::App& command, ProgramFlags& flags) {
  AddVariablesFlag(command, "--base-env", flags.sides[0].environment,
                   "A variable to set on the base side");
  AddVariablesFlag(command, "--new-env", flags.sides[1].environment, "And on the new side");
  AddUserProgramFlags(command, flags.program);
  command.footer(absl::StrCat("A program follows --. A side of it is ", kProgramBuildHelp,
                              ". It gets ", kUsualProgramRounds,
                              " rounds, and three times their time as its budget.\n"
                              "  gridmark ab --base .venv-old --new .venv -- python train.py\n"
                              "  gridmark ab --new-env DISABLE_LLVM_OPT=1 -- python train.py"));
}

void AddProgramBisectFlags(CLI::App& command, ProgramFlags& flags) {
  command
      .add_option("--kernel", flags.kernel,
                  "Follow a kernel whose name matches (default: the one that lost most)")
      ->type_name("REGEX")
      ->group(kProgramGroup);
  command
      .add_option("--build-command", flags.build_command,
                  "A shell command that builds the checkout")
      ->type_name("COMMAND")
      ->needs("--good")
      ->group(kProgramGroup);
  AddUserProgramFlags(command, flags.program);
  command.footer(absl::StrCat("A program follows --, in place of a suite. A build of it is ",
                              kProgramBuildHelp,
                              ":\n"
                              "  gridmark bisect --builds nightly/* -- python train.py"));
}

absl::StatusOr<bool> TakesProgram(const CLI::App& command, std::string& suite,
                                  std::vector<std::string>& words) {
  if (suite.empty() && !words.empty() && NamesSuite(words[0])) {
    suite = words[0];
    words.erase(words.begin());
  }
  const bool is_program = suite.empty();
  if (is_program && words.empty()) return BadInput("SUITE is required, or else a program after --");
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0) continue;
    if (is_program && !ServesPrograms(*option))
      return BadInput(option->get_name(), " is for a suite, not for a program");
    // A suite's compilers take variables too.
    const bool is_variable = command.get_name() != "bisect" && option->get_name().ends_with("-env");
    if (!is_program && !is_variable && option->get_group() == kProgramGroup)
      return BadInput(option->get_name(), " is for a program after --, not for a suite");
  }
  return is_program;
}

absl::StatusOr<Comparison> CompareProgram(const CLI::App& command, const ProgramFlags& flags) {
  GM_ASSIGN_OR_RETURN(const UserProgram program, ProgramOf(flags));
  GM_ASSIGN_OR_RETURN(const CompareOptions options, CompareOptionsOf(flags.gate));
  GM_ASSIGN_OR_RETURN(ProgramSide base,
                      ProgramSide::Create(program, flags.sides[0], "the base side"));
  GM_ASSIGN_OR_RETURN(ProgramSide next,
                      ProgramSide::Create(program, flags.sides[1], "the new side"));
  const WhyFolder folder = {flags.output};
  std::array<std::unique_ptr<RecordWriter>, 2> writers;
  if (!flags.output.empty()) {
    for (const int side : {0, 1}) {
      // An earlier comparison's rounds would count in this one.
      const std::filesystem::path path = folder.Records()[side];
      GM_RETURN_IF_ERROR(WriteFileAtomically(path, ""));
      GM_ASSIGN_OR_RETURN(writers[side], RecordWriter::Open(path));
    }
  }
  const auto keep = [&](const Record& record, bool is_base) {
    return flags.output.empty() ? absl::OkStatus() : writers[is_base ? 0 : 1]->Append(record);
  };
  ProgramContest contest(base, next, options, keep);
  GM_ASSIGN_OR_RETURN(Comparison comparison, contest.Run(ProgramRulesOf(command, flags)));
  if (flags.output.empty()) return comparison;
  GM_ASSIGN_OR_RETURN(
      const std::vector<Record> counted,
      CountPrograms(base, next, contest.records(), SlowerCases(comparison, flags.count_limit)));
  PrintWarnings(CountingProblems(counted));
  GM_RETURN_IF_ERROR(WriteRecords(folder.Counters(), counted));
  return comparison;
}

absl::StatusOr<ExitCode> BisectProgram(const CLI::App& command, const ProgramFlags& flags,
                                       const BuildFlags& builds) {
  if (builds.IsStepOfGit())
    return ReportToGit(AssessCheckedOutProgram(command, flags, builds), flags.format);
  GM_ASSIGN_OR_RETURN(const std::vector<std::string> list, ListedBuilds(builds));
  GM_ASSIGN_OR_RETURN(const auto bisection, StartProgramBisection(command, flags, list));
  GM_RETURN_IF_ERROR(bisection->CheckBuilds());
  GM_ASSIGN_OR_RETURN(const BisectionResult result, SearchBuilds(list, bisection->Judges()));
  return ReportBisection(result, flags.format);
}

void AddProgramCommands(CLI::App& app) {
  CLI::App& ab = *app.add_subcommand("ab", "Trace a program under two environments, by turns");
  const auto flags = std::make_shared<ProgramFlags>();
  ab.add_option("--base", flags->sides[0].build, "The base side")->type_name("BUILD");
  ab.add_option("--new", flags->sides[1].build, "The new side")->type_name("BUILD");
  ab.add_option("-o,--output", flags->output, "Keep both sides' records and cubins here")
      ->type_name("DIR");
  AddSharedFlags(ab, *flags);
  AddRequireFlag(ab, flags->gate);
  AddProgramAbFlags(ab, *flags);
  AddCountLimitFlag(ab, flags->count_limit = kCasesThatAbCounts);
  SetAction(ab, [&ab, flags]() -> absl::StatusOr<ExitCode> {
    GM_ASSIGN_OR_RETURN(const Comparison comparison, CompareProgram(ab, *flags));
    return ReportComparison(comparison, flags->format);
  });

  CLI::App& bisect =
      *app.add_subcommand("bisect", "Find the build or commit that slowed a program");
  const auto search = std::make_shared<std::pair<ProgramFlags, BuildFlags>>();
  AddBuildFlags(bisect, search->second, kProgramBuildHelp);
  AddSharedFlags(bisect, search->first);
  AddProgramBisectFlags(bisect, search->first);
  SetAction(bisect,
            [&bisect, search] { return BisectProgram(bisect, search->first, search->second); });
}

}  // namespace gridmark
