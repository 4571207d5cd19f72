#include "cli/trace_command.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/match.h"
#include "cli/run_flags.h"
#include "definitions/record_writer.h"
#include "runners/trace/trace_table.h"
#include "support/interrupt.h"
#include "support/json.h"
#include "support/pass_through.h"

namespace gridmark {
namespace {

// As shells have them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

struct TraceFlags {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::filesystem::path rocprof;
  TraceSettings settings;
  bool no_code = false;
  double timeout_s = std::numeric_limits<double>::infinity();
  OutputFormat format = OutputFormat::kTable;
};

TraceSettings TraceSettingsOf(const TraceFlags& flags) {
  TraceSettings settings = flags.settings;
  if (settings.commit.empty()) settings.commit = CommitFromEnvironment();
  if (flags.output.has_parent_path()) settings.records_folder = flags.output.parent_path();
  std::error_code ignored;
  if (settings.code_folder.empty() && !flags.no_code && is_regular_file(flags.output, ignored))
    settings.code_folder = settings.records_folder / kCodeFolderName;
  if (settings.name.empty() && !flags.rocprof.empty()) settings.name = "program";
  return settings;
}

ExitCode ExitCodeOfTraced(const ProcessEnd& end) {
  if (const int signal = DeferredInterrupt::Signal();
      signal != 0 && end.cause != ProcessEnd::Cause::kItself)
    return static_cast<ExitCode>(128 + signal);
  if (end.cause == ProcessEnd::Cause::kTimeLimit) return ExitCode::kTimeout;
  return static_cast<ExitCode>(end.ShellCode());
}

// For what a shell or an interpreter would have made sense of.
std::string HintAtStart(const std::vector<std::string>& command) {
  if (command.empty()) return "";
  const std::string& word = command[0];
  if (std::error_code ignored; std::filesystem::is_regular_file(word, ignored)) {
    if (word.ends_with(".py")) return "; to run a script, write: -- python " + word;
    return absl::StrContains(word, '/') ? "" : "; for the file in this folder, write: -- ./" + word;
  }
  if (absl::StrContains(word, ' ')) return "; give the command's words without quotes around them";
  if (absl::StrContains(word, '=')) return "; to set a variable, write: -- env " + word + " ...";
  return "";
}

absl::StatusOr<ExitCode> Trace(const TraceFlags& flags) {
  if (flags.command.empty() == flags.rocprof.empty())
    return BadInput(
        "give either a program after --, as in `trace -o FILE -- python train.py`, or --rocprof");
  std::unique_ptr<RecordWriter> writer;
  if (!flags.output.empty()) {
    GM_ASSIGN_OR_RETURN(writer, RecordWriter::Open(flags.output));
  }
  const bool as_json = flags.format == OutputFormat::kJson;
  const DeferredInterrupt interrupt;
  ProcessSpec spec = PassingThrough(flags.command);
  spec.timeout_s = flags.timeout_s;
  const absl::StatusOr<TraceResult> result =
      flags.rocprof.empty()
          ? TraceProgram(spec, TraceSettingsOf(flags), as_json ? RunWithOutputAside : RunToEnd)
          : ImportRocprof(flags.rocprof, TraceSettingsOf(flags));
  if (absl::StartsWith(result.status().message(), "cannot start")) {
    std::cerr << "error: " << result.status().message() << HintAtStart(flags.command) << "\n";
    return static_cast<ExitCode>(absl::IsNotFound(result.status()) ? kNotFound : kCannotExecute);
  }
  GM_RETURN_IF_ERROR(result.status());
  // Before anything is printed: Ctrl-C also ends the `tee` that reads it, and SIGPIPE would follow.
  absl::Status stored;
  for (const Record& record : result->records) {
    if (writer != nullptr && stored.ok()) stored = writer->Append(record);
  }
  // The standard output is the program's.
  if (as_json) {
    std::cout << DumpJson({{"records", result->records}}) << "\n";
  } else {
    (flags.rocprof.empty() ? std::cerr : std::cout) << TraceTable(result->records);
  }
  PrintWarnings(result->warnings);
  if (!result->end.Succeeded() && result->HasKernels())
    PrintWarnings({"the program " + DescribeEnd(result->end) + "; what it ran until then is kept"});
  GM_RETURN_IF_ERROR(stored);
  return ExitCodeOfTraced(result->end);
}

}  // namespace

void AddTraceFlags(CLI::App& command, const std::string& group, TraceSettings& settings,
                   double& timeout_s) {
  CLI::Option* range =
      command.add_option("--range", settings.range, "Measure what is launched in this NVTX range")
          ->type_name("NAME");
  for (CLI::Option* option :
       {range,
        command.add_flag("--all", settings.all, "Measure set-up and autotuning too")
            ->excludes(range),
        command
            .add_option("--name", settings.name,
                        "The program's name in names and IDs (default: its file's)")
            ->type_name("NAME"),
        command
            .add_option("--commit", settings.commit,
                        "The commit that records name (default: $GRIDMARK_COMMIT, or the CI's)")
            ->type_name("SHA"),
        command.add_option("--timeout", timeout_s, "Stop a run of the program after this time")
            ->type_name("SECONDS")
            ->check(CLI::Range(0.001, 1e7).description(""))}) {
    option->group(group);
  }
}

void AddTraceCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("trace", "Run any GPU program, and record each of its kernels");
  command.footer("The program follows --.");
  const auto flags = std::make_shared<TraceFlags>();
  TakeProgramWords(command, flags->command);
  command.add_option("-o,--output", flags->output, "Append the records to this file")
      ->type_name("FILE");
  AddFormatFlag(command, flags->format);
  AddTraceFlags(command, "Options", flags->settings, flags->timeout_s);
  CLI::Option* code =
      command
          .add_option("--code", flags->settings.code_folder,
                      "Keep the launched cubins here (default: gridmark-code, beside the records)")
          ->type_name("DIR");
  command.add_flag("--no-code", flags->no_code, "Keep no cubins")->excludes(code);
  command
      .add_option("--rocprof", flags->rocprof,
                  "Run nothing, but read rocprofv3's kernel trace, or a folder of them")
      ->type_name("CSV")
      ->excludes("--range", "--timeout");
  AddDeviceSpecsFlag(command, flags->settings.device_specs);
  SetAction(command, [flags] { return Trace(*flags); });
}

}  // namespace gridmark
