#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/match.h"
#include "cli/commands.h"
#include "cli/compile_flags.h"
#include "cli/fleet_flags.h"
#include "cli/suite_flags.h"
#include "device_specs/catalog.h"
#include "launchers/job_files.h"
#include "submissions/directives.h"
#include "submissions/feedback.h"
#include "submissions/model_task.h"
#include "submissions/submit.h"
#include "submissions/task.h"
#include "support/file.h"
#include "support/text_file.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

struct Flags {
  SuiteFlags task;
  fs::path file;
  std::string mode = "test";
  std::vector<std::string> gpus;
  SubmitSettings submit{.database = "gridmark-history.db"};
  SandboxSettings sandbox;
  FleetFlags fleet;
  CompileFlags compile;
  OutputFormat format = OutputFormat::kTable;
};

// Through the launcher of --on or of the device, and otherwise on this host.
absl::StatusOr<Json> Judge(const Job& job, const Flags& flags) {
  SubmitSettings settings = flags.submit;
  if (LauncherFor(job.device, flags.fleet.launcher).ok()) {
    settings.send = [&](std::vector<Json> jobs) {
      return RunJobFiles(std::move(jobs), job.device, flags.fleet);
    };
  }
  return Submit(job, settings);
}

absl::StatusOr<Json> SubmitToTask(const Flags& flags, const std::string& source,
                                  const std::string& gpu) {
  GM_ASSIGN_OR_RETURN(Job job, LoadTask(flags.task.suite, source));
  GM_ASSIGN_OR_RETURN(const DeviceCatalog catalog,
                      DeviceCatalog::Load(flags.task.selection.device_specs));
  // KernelBot's A100 is the larger one.
  GM_ASSIGN_OR_RETURN(const auto* entry,
                      catalog.Find(absl::EqualsIgnoreCase(gpu, "a100") ? "a100-80gb" : gpu));

  job.mode = flags.mode;
  job.sandbox = flags.sandbox;
  job.device = *entry->spec;
  const bool is_nvidia = job.device.target.starts_with("sm_");
  if (is_nvidia && !job.device.generic) job.arch = job.device.target.substr(3);
  if (job.lang == "cu" && !is_nvidia)
    return BadInput("a CUDA task needs an NVIDIA GPU, unlike ", gpu);
  if (job.mode != "test" && job.benchmarks.empty())
    return BadInput(flags.task.suite, " has no benchmarks");
  return Judge(job, flags);
}

absl::StatusOr<Json> SubmitToModels(Flags flags, const std::string& source,
                                    const std::string& gpu) {
  if (flags.mode == "profile") return BadInput("to profile a model, use `gridmark run --profile`");
  flags.task.default_devices = {gpu};
  GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuite(flags.task));
  GM_ASSIGN_OR_RETURN(Matrix matrix, SelectMatrix(suite, flags.task));
  GM_ASSIGN_OR_RETURN(const auto* entry, suite.devices.Find(gpu));
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  Job job{.mode = flags.mode,
          .bundle = scratch.path() / "bundle",
          .device = *entry->spec,
          .sandbox = flags.sandbox};
  GM_RETURN_IF_ERROR(KeepOneRunPerModel(job.device, matrix));
  if (!flags.file.empty()) {
    const fs::path copy = scratch.path() / "source/submission.cu";
    GM_RETURN_IF_ERROR(WriteFileAtomically(copy, source));
    GM_RETURN_IF_ERROR(UseSubmission(copy, job, matrix));
  }
  flags.submit.board = BoardOfModels(flags.submit.board, matrix);
  GM_ASSIGN_OR_RETURN(const std::string diagnostic, CompileModelTask(matrix, flags.compile, job));
  return diagnostic.empty() ? Judge(job, flags) : CompileFailure(diagnostic);
}

// Reads the file, and takes from its directives what the flags leave open.
absl::StatusOr<std::string> ReadSubmission(Flags& flags) {
  if (flags.file.empty()) {
    if (IsTask(flags.task.suite) || flags.task.compiler.empty())
      return BadInput("give a FILE, or for a suite's models a --compiler");
    return "";
  }
  const std::vector<fs::path> extensions = {".py", ".cu", ".cuh", ".cpp", ".hip"};
  if (std::ranges::count(extensions, flags.file.extension()) == 0)
    return BadInput(flags.file.string(),
                    ": a submission's name ends in .py, .cu, .cuh, .cpp or .hip");
  GM_ASSIGN_OR_RETURN(std::string source, ReadTextFile(flags.file, kMaxSourceBytes));
  GM_ASSIGN_OR_RETURN(const Directives directives, ParseDirectives(source, flags.file.string()));
  if (flags.gpus.empty()) flags.gpus = directives.gpus;
  const std::string& named = directives.leaderboard;
  const std::string& board = flags.submit.board;
  if (!named.empty() && named != board)
    return BadInput(flags.file.string(), " is for the leaderboard '", named, "', not '", board,
                    "'; --board names the task's");
  return source;
}

absl::StatusOr<ExitCode> RunSubmit(Flags flags) {
  SubmitSettings& submit = flags.submit;
  const bool is_task = IsTask(flags.task.suite);
  if (submit.board.empty())
    submit.board =
        is_task ? TaskName(flags.task.suite) : fs::path(flags.task.suite).stem().string();
  GM_ASSIGN_OR_RETURN(const std::string source, ReadSubmission(flags));
  if (flags.gpus.empty()) return BadInput("name a GPU, or cpu, with --gpu");
  const char* login = std::getenv("USER");
  if (submit.user.empty())
    submit.user = flags.file.empty() ? flags.task.compiler : login != nullptr ? login : "anonymous";
  submit.file = flags.file.filename();
  if (std::error_code ignored; flags.mode == "leaderboard" || exists(submit.database, ignored))
    flags.sandbox.secrets = {submit.database};

  ExitCode code = ExitCode::kOk;
  for (const std::string& gpu : flags.gpus) {
    const absl::StatusOr<Json> result =
        is_task ? SubmitToTask(flags, source, gpu) : SubmitToModels(flags, source, gpu);
    if (absl::IsOutOfRange(result.status())) {
      std::cerr << "error: " << result.status().message() << "\n";
      return ExitCode::kBadCaseLine;
    }
    GM_RETURN_IF_ERROR(result.status());
    if (flags.gpus.size() > 1) std::cerr << "On " << gpu << ":\n";
    std::cout << (flags.format == OutputFormat::kJson ? DumpJson(*result) + "\n"
                                                      : DescribeResult(*result))
              << std::flush;
    if ((*result)["success"] != true) std::cerr << "error: " << result->value("error", "") << "\n";
    if (code == ExitCode::kOk) code = ExitCodeOfResult(*result);
  }
  return code;
}

}  // namespace

void AddSubmitCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("submit", "Judge a kernel on a KernelBot task, or on a suite's models");
  const auto flags = std::make_shared<Flags>();
  AddSuiteFlags(command, flags->task);
  command.get_option("SUITE")->description("A task's folder or task.yml, or a suite");
  command.add_option("FILE", flags->file, "The submission. Without it, --compiler competes");
  command.add_option("--mode", flags->mode, "What to run")
      ->check(CLI::IsMember({"test", "benchmark", "profile", "leaderboard"}))
      ->capture_default_str();
  command.add_option("--gpu", flags->gpus, "Devices, or cpu (default: the file's directive)")
      ->type_name("NAME")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--history", flags->submit.database, "The database of the boards")
      ->type_name("DB")
      ->capture_default_str();
  command.add_option("--board", flags->submit.board,
                     "The task's name on them (default: its folder's)");
  command.add_option("--user", flags->submit.user, "The submitter's (default: $USER)");
  command.add_option("--memory", flags->sandbox.memory_gib, "The limit on host memory")
      ->type_name("GIB")
      ->check(CLI::Range(0.01, 1e6))
      ->capture_default_str();
  command.add_flag_callback(
      "--no-sandbox", [flags] { flags->sandbox.enabled = false; },
      "Run the submission with all of your rights");
  AddFleetFlags(command, flags->fleet);
  AddCompileFlags(command, flags->compile);
  AddFormatFlag(command, flags->format);
  SetAction(command, [flags] { return RunSubmit(*flags); });
}

}  // namespace gridmark
