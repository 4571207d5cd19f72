#include "cli/search_flags.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>

#include "cli/why_measure.h"
#include "experiments/sweep/search_output.h"
#include "support/json.h"

namespace gridmark {

CLI::Option* AddOperationFlags(CLI::App& command, SweepOptions& options) {
  command.add_option("--seed", options.seed, "Seed of the shapes")
      ->check(CLI::NonNegativeNumber.description(""))
      ->capture_default_str();
  return command.add_option("OP", options.op,
                            "matmul, conv, attention, softmax, layer_norm, or all of them");
}

void AddShapeSearchFlags(CLI::App& command, ShapeSearchFlags& flags) {
  AddOperationFlags(command, flags.sweep)->capture_default_str();
  command.add_option("-o,--output", flags.output, "Write what it finds as this suite")
      ->type_name("SUITE");
  command.add_option("--budget", flags.rules.budget_s, "For all of it, with compiling")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.001, 1e7).description(""))
      ->capture_default_str();
  command.add_option("--limit", flags.rules.limit, "The most findings to report")
      ->check(CLI::Range(1, 1000).description(""))
      ->capture_default_str();
  command.add_option("--min-effect", flags.min_effect, "The least slowdown that counts")
      ->type_name("PERCENT")
      ->capture_default_str();
  AddFalseAlarmFlag(command, flags.gate);
  AddGpuFlag(command, flags.settings.gpus);
  AddFormatFlag(command, flags.format);
  AddSelectionFlags(command, flags.selection);
}

absl::Status CheckSuiteOutput(const std::filesystem::path& output,
                              const std::vector<std::string>& inputs) {
  if (output.empty()) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (std::error_code ignored; std::filesystem::equivalent(output, input, ignored))
      return BadInput(output.string(), " is an input; give -o another file");
  }
  return CheckGeneratedSuitePath(output);
}

absl::StatusOr<ExitCode> SearchAndReport(const ShapePool& pool, const BuildShapes& build,
                                         const ShapeSearchFlags& flags) {
  GM_RETURN_IF_ERROR(CheckSuiteOutput(flags.output, {}));
  ShapeSearchRules rules = flags.rules;
  if (std::isnan(rules.budget_s)) return BadInput("--budget must be a number");
  rules.on_note = PrintNote;
  GM_ASSIGN_OR_RETURN(rules.min_effect, ParsePercent(flags.min_effect));
  if (rules.min_effect <= 0) return BadInput("--min-effect must be above 0");
  GM_ASSIGN_OR_RETURN(const CompareOptions options, CompareOptionsOf(flags.gate));
  rules.false_alarm_rate = options.false_alarm_rate;
  GM_ASSIGN_OR_RETURN(const ShapeSearchResult result,
                      SearchOnDevice(pool, rules, build, flags.settings));

  PrintWarnings(result.warnings);
  const bool writes = !flags.output.empty() && !result.findings.empty();
  // The result is printed even if the suite cannot be written.
  const absl::Status written =
      writes
          ? WriteGeneratedSuite(flags.output, CasesOfFindings(result),
                                "Shapes on which the new side lost in `gridmark generate search`.")
          : absl::OkStatus();
  if (flags.format == OutputFormat::kJson) {
    Json json = ShapeSearchJson(result);
    json["suite"] = writes && written.ok() ? Json(flags.output.string()) : Json();
    std::cout << DumpJson(json, 2) << "\n";
  } else {
    std::cout << ShapeSearchText(result);
    if (!flags.output.empty() && written.ok())
      std::cout << (writes ? "Wrote " : "Did not write ") << flags.output.string() << ".\n";
  }
  GM_RETURN_IF_ERROR(written);
  return result.Passed() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

absl::StatusOr<ExitCode> SearchBundles(const std::array<std::filesystem::path, 2>& paths,
                                       const ShapeSearchFlags& flags) {
  BuiltShapes built;
  GM_ASSIGN_OR_RETURN(built.bundles, ReadBundlePair(paths));
  GM_RETURN_IF_ERROR(SelectFromPair(flags.selection, built.bundles));
  GM_ASSIGN_OR_RETURN(const ShapePool pool, PoolOfBundles(flags.sweep.op, flags.sweep.seed, built));
  return SearchAndReport(pool, [&](const auto&) { return &built; }, flags);
}

void AddRunnerGenerateCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("generate", "Write a suite from what is measured here")
           ->require_subcommand(1)
           ->add_subcommand("search",
                            "Find the shapes of two bundles where the new one loses most");
  const auto flags = std::make_shared<ShapeSearchFlags>();
  const auto paths = std::make_shared<std::array<std::filesystem::path, 2>>();
  command.add_option("--base", (*paths)[0], "The base side")->type_name("BUNDLE")->required();
  command.add_option("--new", (*paths)[1], "The new side")->type_name("BUNDLE")->required();
  AddShapeSearchFlags(command, *flags);
  SetAction(command, [flags, paths] { return SearchBundles(*paths, *flags); });
}

}  // namespace gridmark
