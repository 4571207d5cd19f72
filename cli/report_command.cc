#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/faulty_devices.h"
#include "cli/gate_flags.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/compare/min_effect.h"
#include "results/report/report.h"

namespace gridmark {
namespace {

struct ReportFlags {
  std::vector<std::string> files;
  std::filesystem::path output;
  std::vector<std::string> min_effects;
  std::vector<std::string> device_specs;
  std::vector<std::string> causes;
  ReportOptions options;
};

bool IsOneHistory(const std::vector<std::string>& files) {
  return files.size() == 1 && IsDatabase(files[0]);
}

absl::StatusOr<HistoryDb> HistoryOf(const std::vector<std::string>& files) {
  if (IsOneHistory(files)) return HistoryDb::Open(files[0]);
  GM_ASSIGN_OR_RETURN(std::vector<Record> records, ReadResultFiles(files));
  if (records.empty()) return BadInput("there are no records to report");
  return HistoryOfRecords(std::move(records));
}

absl::StatusOr<ExitCode> Report(ReportFlags flags) {
  GM_ASSIGN_OR_RETURN(flags.options.min_effect, ParseMinEffect(flags.min_effects));
  flags.min_effects.insert(flags.min_effects.begin(), absl::StrCat(100 * kDefaultMinStep));
  GM_ASSIGN_OR_RETURN(flags.options.min_step, ParseMinEffect(flags.min_effects));
  GM_ASSIGN_OR_RETURN(const DeviceCatalog devices, DeviceCatalog::Load(flags.device_specs));
  WarnOfFaultyDevices(devices);
  flags.options.devices = &devices;
  GM_ASSIGN_OR_RETURN(flags.options.causes, ReadCauses(flags.causes));
  GM_ASSIGN_OR_RETURN(const HistoryDb db, HistoryOf(flags.files));
  // The page is published, and its readers have no use for this machine's folders.
  if (IsOneHistory(flags.files))
    flags.options.history = std::filesystem::path(flags.files[0]).filename();
  std::vector<std::string> warnings;
  GM_RETURN_IF_ERROR(WriteReport(db, flags.options, flags.output, warnings));
  PrintWarnings(warnings);
  std::cout << "Wrote the dashboard to " << (flags.output / "index.html").string() << "\n";
  return ExitCode::kOk;
}

}  // namespace

void AddReportCommand(CLI::App& app) {
  const auto flags = std::make_shared<ReportFlags>();
  ReportOptions& options = flags->options;
  CLI::App& command = *app.add_subcommand("report", "Write a dashboard that needs no server");
  command.add_option("FILE", flags->files, "A history, or files of records")->required();
  command.add_option("-o,--output", flags->output, "The folder for index.html")
      ->type_name("DIR")
      ->required();
  command.add_option("--title", options.title, "The page's title")->capture_default_str();
  command.add_option("--suite", options.suite,
                     "The suite to name in the commands that reproduce a case");
  command
      .add_option("--commit-url", options.commit_url,
                  "Link each commit to this address with its name appended")
      ->type_name("URL");
  AddRepositoryFlag(command, options.repository);
  AddCausesFlag(command, flags->causes);
  AddMinEffectFlag(command, flags->min_effects, "as in compare and history changes");
  AddDeviceSpecsFlag(command, flags->device_specs);
  SetAction(command, [flags] { return Report(*flags); });
}

}  // namespace gridmark
