#include <CLI/CLI.hpp>

#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/convert/export.h"

namespace gridmark {
namespace {

struct ConvertFlags {
  std::vector<std::string> files;
  std::filesystem::path output;
  std::string commit;
  ExportOptions options;
};

absl::StatusOr<ExitCode> Convert(const ConvertFlags& flags) {
  GM_ASSIGN_OR_RETURN(std::vector<Record> records, ReadResultFiles(flags.files));
  if (!flags.commit.empty()) {
    for (Record& record : records) record.commit = flags.commit;
  }
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const std::string text, Export(std::move(records), flags.options, warnings));
  PrintWarnings(warnings);
  GM_RETURN_IF_ERROR(WriteOutput(flags.output, text, flags.files));
  return ExitCode::kOk;
}

}  // namespace

void AddConvertCommand(CLI::App& app) {
  const auto flags = std::make_shared<ConvertFlags>();
  ExportOptions& options = flags->options;
  CLI::App& command =
      *app.add_subcommand("convert", "Convert results to and from other tools' formats");
  command
      .add_option("FILE", flags->files,
                  "Records, or results of Google Benchmark, nvbench, pytest-benchmark or PyTorch")
      ->required();
  command.add_option("--to", options.format, absl::StrJoin(ExportFormats(), ", "))
      ->type_name("FORMAT")
      ->required();
  command.add_option("-o,--output", flags->output, "Write to this file (default: standard output)")
      ->type_name("FILE");
  command.add_option("--filter", options.filter, "Cases whose name has a match")
      ->type_name("REGEX");
  command.add_flag("--only-ok", options.only_ok, "Leave out what failed or was skipped");
  command.add_option("--commit", flags->commit, "The commit to name (default: each record's own)");
  command.add_option("--order", options.order,
                     "What LNT orders runs by (default: the time of the run)");
  SetAction(command, [flags] { return Convert(*flags); });
}

}  // namespace gridmark
