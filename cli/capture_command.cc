#include "cli/capture_command.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/selection_flags.h"
#include "runners/capture/capture.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct CaptureFlags {
  CaptureSettings settings;
  OutputFormat format = OutputFormat::kTable;
};

Json CaptureJson(const Capture& capture) {
  Json models = Json::array();
  for (const CapturedModel& model : capture.models)
    models.push_back({{"name", model.name}, {"kernel", model.kernel}, {"target", model.target}});
  return {{"suite", models.empty() ? Json() : Json(capture.suite.string())},
          {"models", models},
          {"warnings", capture.notes},
          {"exit_code", capture.end.ShellCode()}};
}

absl::StatusOr<ExitCode> RunCapture(CaptureFlags flags) {
  if (flags.settings.command.empty())
    return BadInput("name the program after --, as in: capture -o DIR -- python train.py");
  flags.settings.output_aside = flags.format == OutputFormat::kJson;
  GM_ASSIGN_OR_RETURN(const Capture capture, CaptureKernels(flags.settings));
  PrintWarnings(capture.notes);
  if (flags.format == OutputFormat::kJson) std::cout << DumpJson(CaptureJson(capture), 2) << "\n";

  const auto code = static_cast<ExitCode>(capture.end.ShellCode());
  if (const size_t count = capture.models.size(); count > 0) {
    std::cerr << "Captured " << count << (count == 1 ? " kernel launch" : " kernel launches")
              << " in " << capture.suite.string() << "\n";
    return code;
  }
  constexpr char kNothing[] =
      "no Triton kernel was captured, so no suite was written. A kernel is seen if Python launches "
      "it, unless that Python ignores PYTHONPATH (-I, -E, -S) or runs in a container";
  if (capture.end.Succeeded()) return BadInput(kNothing);
  std::cerr << "warning: the program failed before a Triton kernel was captured\n";
  return code;
}

}  // namespace

void AddCaptureCommand(CLI::App& app) {
  const auto flags = std::make_shared<CaptureFlags>();
  CLI::App& command = *app.add_subcommand(
      "capture", "Turn the Triton kernels that a program launches into a suite");
  command.footer("The program follows --.");
  command.add_option("-o,--output", flags->settings.folder, "The folder for suite.toml")
      ->required();
  command
      .add_option("--variants", flags->settings.variants,
                  "The most launches of one kernel, with other sizes, that are kept")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  AddFormatFlag(command, flags->format);
  TakeProgramWords(command, flags->settings.command);
  SetAction(command, [flags] { return RunCapture(*flags); });
}

}  // namespace gridmark
