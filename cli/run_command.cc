#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/compile_flags.h"
#include "cli/present_devices.h"
#include "cli/run_and_report.h"
#include "cli/tuning_flag.h"
#include "runners/bundle/bundle.h"
#include "runners/bundle/given_values.h"
#include "suites/file_suite.h"
#include "support/file.h"
#include "support/resources.h"

namespace gridmark {
namespace {

struct RunCommandFlags {
  SuiteFlags suite;
  CompileFlags compile;
  std::filesystem::path tuning;
  RunFlags run = {.own_command = {ProgramPath().string(), "run"}};
};

// A framework's outputs come from the model's own constants. The files that --save-outputs writes
// have the random values that stand in for them.
absl::StatusOr<bool> NeedsOwnConstants(const std::filesystem::path& folder,
                                       const RunSettings& settings) {
  GM_ASSIGN_OR_RETURN(const Bundle bundle, ReadBundle(folder));
  for (const Case& subject : CasesOf(bundle)) {
    const size_t count = CountRandomizedConstants(subject);
    if (count == 0) continue;
    if (!ReadGivenValues(subject, settings).ok()) return true;
    PrintWarnings(
        {absl::StrCat("--inputs replaces constants of the model, which are the last ", count,
                      " of its inputs; leave those out to keep the model's own values")});
    break;
  }
  return false;
}

absl::StatusOr<ExitCode> Run(RunCommandFlags flags) {
  SuiteFlags& suite = flags.suite;
  if (IsBundle(suite.suite)) {
    if (!suite.entry.empty() || !suite.dims.empty() || !suite.compiler.empty() ||
        !flags.compile.dump_ir.empty() || !flags.tuning.empty()) {
      return BadInput("--entry, --dims, --compiler, --tuning and --dump-ir are for compiling, and ",
                      suite.suite, " is a bundle");
    }
    return RunAndReport(suite.suite, suite.selection, flags.run);
  }
  GM_RETURN_IF_ERROR(DefaultToPresentDevices(suite));
  GM_ASSIGN_OR_RETURN(const Matrix matrix, LoadTunedMatrix(suite, flags.compile, flags.tuning));
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const std::filesystem::path bundle = scratch.path() / "bundle";
  GM_RETURN_IF_ERROR(CompileBundle(matrix, bundle, flags.compile).status());
  if (suite.random_weights && !flags.run.settings.expected.empty() && IsModelFile(suite.suite)) {
    GM_ASSIGN_OR_RETURN(const bool needs_own, NeedsOwnConstants(bundle, flags.run.settings));
    suite.random_weights = !needs_own;
    if (needs_own) return Run(std::move(flags));
  }
  flags.run.compiled_selection = suite.selection;
  return RunAndReport(bundle, /*selection=*/{}, flags.run);
}

}  // namespace

void AddRunCommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("run", "Check and time the cases of a suite or a bundle");
  const auto flags = std::make_shared<RunCommandFlags>();
  AddSuiteFlags(command, flags->suite);
  command.get_option("SUITE")->description(
      "A bundle, a suite file, a built-in suite's name, or a .mlir, .onnx or .csv file");
  AddRunFlags(command, flags->run);
  AddCompileFlags(command, flags->compile);
  AddTuningFlag(command, flags->tuning);
  SetAction(command, [flags] { return Run(*flags); });
}

}  // namespace gridmark
