#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "cli/commands.h"
#include "cli/contest_flags.h"
#include "cli/results_flags.h"
#include "cli/why_measure.h"
#include "definitions/record_reader.h"
#include "experiments/repro/origin.h"
#include "experiments/repro/repro.h"
#include "experiments/why/why_folder.h"
#include "support/file.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

struct ReproFlags {
  ContestFlags contest;  // Its suite is the first argument.
  std::string second;
  std::vector<std::string> program;
  std::array<Side, 2> sides;
  std::vector<std::string> environment;
  std::vector<std::string> causes;
  bool no_source = false;
  fs::path output;
};

bool IsOfTrace(const fs::path& path) {
  std::error_code ignored;
  const WhyFolder folder = {path};
  return path.extension() == ".jsonl" ||
         (fs::exists(folder.Records()[0], ignored) && !IsBundle(folder.Bundles()[0]));
}

absl::Status AdviceToCapture(const std::vector<std::string>& program) {
  return BadInput(
      "a trace or a file of records has no kernel's source and no arguments. For a Triton or "
      "torch.compile kernel, capture the program, and reproduce the kernel from that:\n"
      "  gridmark capture -o step -- ",
      program.empty() ? "COMMAND..." : ShellCommand(program),
      "\n  gridmark repro step --filter KERNEL --base BUILD --new BUILD -o DIR\n"
      "For a CUDA or HIP kernel, give its file a launch table (docs/kernels.md)");
}

absl::StatusOr<ReproSubject> SubjectOfWorkload(Workload workload, const std::array<Side, 2>& sides,
                                               const fs::path& scratch) {
  GM_RETURN_IF_ERROR(CheckBothSides(workload, sides));
  PrintWarnings(KeepCasesOfTools({sides[0], sides[1]}, workload));
  return CompileSubject(std::move(workload), sides, scratch);
}

absl::StatusOr<ReproSubject> SubjectOfPaths(const WhyFolder::Pair& paths, const ReproFlags& flags) {
  GM_ASSIGN_OR_RETURN(auto bundles, ReadBundlePair(paths));
  GM_RETURN_IF_ERROR(SelectFromPair(flags.contest.suite.selection, bundles));
  return SubjectOfBundles(bundles[0], bundles[1]);
}

// The case of `kept`, compiled as its folder was. The working folder must be the origin's.
absl::StatusOr<ReproSubject> SubjectOfOrigin(const BundleOrigin& origin, const ReproSubject& kept,
                                             const ReproFlags& flags, const fs::path& scratch) {
  ContestFlags contest = {.compile = flags.contest.compile};
  CLI::App parser;
  AddSuiteFlags(parser, contest.suite);
  try {
    parser.parse(std::vector(origin.arguments.rbegin(), origin.arguments.rend()));
  } catch (const CLI::ParseError& error) {
    return BadInput(error.what());
  }
  contest.suite.selection.ids = {kept.id()};
  GM_ASSIGN_OR_RETURN(Workload workload, LoadWorkloadForAnyDevice(contest));
  GM_ASSIGN_OR_RETURN(ReproSubject subject,
                      SubjectOfWorkload(std::move(workload), origin.sides, scratch));
  for (const int i : {0, 1}) {
    BundleGeneration& made = subject.sides[i].generation;
    const BundleGeneration& measured = kept.sides[i].generation;
    if (made.binary_hash != measured.binary_hash &&
        (made.code_hash.empty() || made.code_hash != measured.code_hash))
      return BadInput("the ", kReproSideNames[i], " side now compiles to other code");
    made.binary_hash = measured.binary_hash;
  }
  return subject;
}

// It may change the working folder.
absl::Status TakeFromFolder(const WhyFolder& folder, const ReproFlags& flags,
                            const fs::path& scratch, ReproRequest& request,
                            std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(request.subject, SubjectOfPaths(folder.Bundles(), flags));
  for (const int i : {0, 1})
    request.records[i] = ReadRecords(folder.Records()[i]).value_or(RecordFile()).records;
  if (const std::string own = folder.root / "why.json"; flags.causes.empty() && fs::exists(own)) {
    GM_ASSIGN_OR_RETURN(request.causes, ReadCauses({own}));
    // It need not have explained this case.
    std::erase_if(request.causes.cases, [&](const CaseExplanation& one) {
      return one.id != request.subject.id() && one.id != request.subject.sides[1].generation.id;
    });
  }
  const absl::StatusOr<BundleOrigin> origin = ReadOrigin(folder.root);
  if (absl::IsNotFound(origin.status())) return absl::OkStatus();
  GM_RETURN_IF_ERROR(origin.status());
  std::error_code error;
  fs::current_path(origin->directory, error);
  absl::StatusOr<ReproSubject> compiled =
      error ? BadInput(origin->directory, ": ", error.message())
            : SubjectOfOrigin(*origin, request.subject, flags, scratch);
  if (compiled.ok()) {
    request.subject = *std::move(compiled);
  } else {
    warnings.push_back(
        absl::StrCat("only the bundles are used, since the case cannot be compiled "
                     "as it was: ",
                     compiled.status().message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reproducer> ReproducerOf(const ReproFlags& flags, ReproRequest& request) {
  const fs::path first = flags.contest.suite.suite;
  if (!flags.program.empty() || IsOfTrace(first)) return AdviceToCapture(flags.program);
  const bool has_builds = std::ranges::any_of(flags.sides, IsGiven);
  const bool is_folder = !first.empty() && IsBundle(WhyFolder{first}.Bundles()[0]);
  if (first.empty() || int{has_builds} + int{is_folder} + int{!flags.second.empty()} != 1) {
    return BadInput(
        "give a suite with --base or --new, or two bundles, or a folder that `ab -o` or `why -o` "
        "wrote");
  }
  GM_ASSIGN_OR_RETURN(const TempDir temporary, TempDir::Create());
  const fs::path scratch = fs::absolute(temporary.path());
  std::error_code ignored;
  const absl::Cleanup go_back = [here = fs::current_path(ignored), &ignored] {
    fs::current_path(here, ignored);
  };
  std::vector<std::string> warnings;
  if (has_builds) {
    GM_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(flags.contest));
    GM_ASSIGN_OR_RETURN(request.subject,
                        SubjectOfWorkload(std::move(workload), flags.sides, scratch));
  } else if (is_folder) {
    GM_RETURN_IF_ERROR(TakeFromFolder({first}, flags, scratch, request, warnings));
  } else {
    GM_ASSIGN_OR_RETURN(request.subject, SubjectOfPaths({first, flags.second}, flags));
  }
  GM_ASSIGN_OR_RETURN(Reproducer reproducer, MakeReproducer(request));
  reproducer.warnings.insert(reproducer.warnings.begin(), warnings.begin(), warnings.end());
  return reproducer;
}

Json ReproducerJson(const Reproducer& reproducer, const ReproSubject& subject,
                    const fs::path& folder) {
  Json json = {{"folder", folder.string()},
               {"id", subject.id()},
               {"name", subject.name()},
               {"driver", reproducer.driver.empty() ? Json() : Json(reproducer.driver)},
               {"files", Json::array()},
               {"warnings", reproducer.warnings}};
  for (const auto& [name, content] : reproducer.files) json["files"].push_back(name);
  for (const int i : {0, 1}) {
    const SideRecipe& recipe = reproducer.recipes[i];
    Json tools = Json::object();
    for (const RecipeTool& tool : recipe.tools) tools[tool.name] = tool.version;
    json[kReproSideNames[i]] = {{"input", ReproInputKey(recipe.input)},
                                {"folder", reproducer.InputFolder(i)},
                                {"tools", tools},
                                {"commands", reproducer.CommandLines(i)},
                                {"tried", recipe.is_tried}};
  }
  return json;
}

absl::StatusOr<ExitCode> Repro(ReproFlags flags) {
  for (Side& side : flags.sides)
    side.environment.insert(side.environment.begin(), flags.environment.begin(),
                            flags.environment.end());
  GM_RETURN_IF_ERROR(CheckReproFolder(flags.output));
  ReproRequest request = {.seed = flags.contest.settings.seed, .may_hold_source = !flags.no_source};
  GM_ASSIGN_OR_RETURN(request.causes, ReadCauses(flags.causes));
  GM_ASSIGN_OR_RETURN(const Reproducer reproducer, ReproducerOf(flags, request));
  GM_RETURN_IF_ERROR(WriteReproducer(reproducer, flags.output));
  PrintWarnings(reproducer.warnings);
  if (flags.contest.format == OutputFormat::kJson) {
    std::cout << DumpJson(ReproducerJson(reproducer, request.subject, flags.output), 2) << "\n";
    return ExitCode::kOk;
  }
  std::cout << "Wrote the reproducer of " << request.subject.name() << "\n";
  for (const int i : {0, 1}) {
    std::cout << "  " << kReproSideNames[i] << " starts from the "
              << ReproInputTitle(reproducer.recipes[i].input) << " in "
              << (flags.output / reproducer.InputFolder(i)).string() << "\n";
  }
  std::cout << (flags.output / "README.md").string()
            << " is the report, and says how to run it. Read the folder before you publish it.\n";
  return ExitCode::kOk;
}

}  // namespace

void AddReproCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("repro", "Write one case as a folder that runs without Gridmark");
  const auto flags = std::make_shared<ReproFlags>();
  AddSuiteFlags(command, flags->contest.suite);
  command.remove_option(command.get_option("SUITE"));
  command.add_option(
      "BASE", flags->contest.suite.suite,
      "A bundle, or a folder from `ab -o` or `why -o`. With --base or --new, a suite");
  command.add_option("NEW", flags->second, "The bundle of the new build");
  for (const int i : {0, 1}) {
    AddSideFlags(command, kReproSideNames[i], flags->sides[i]);
    AddSideEnvFlag(command, kReproSideNames[i], flags->sides[i]);
  }
  command.add_option("--env", flags->environment, "A variable for both sides' compilers")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_option("-o,--output", flags->output, "The folder to write")
      ->type_name("DIR")
      ->required();
  AddCausesFlag(command, flags->causes)->allow_extra_args(false);
  command.add_flag("--no-source", flags->no_source,
                   "Hold no CUDA, HIP or Triton source, but only what it was compiled to");
  command.add_option("--seed", flags->contest.settings.seed, "Seed of the random inputs")
      ->capture_default_str();
  AddFormatFlag(command, flags->contest.format);
  AddCompileFlags(command, flags->contest.compile);
  TakeProgramWords(command, flags->program);
  SetAction(command, [flags] { return Repro(*flags); });
}

}  // namespace gridmark
