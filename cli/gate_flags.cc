#include "cli/gate_flags.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "cli/selection_flags.h"
#include "results/compare/compare_output.h"
#include "results/outcome.h"
#include "support/json.h"
#include "support/spelling.h"

namespace gridmark {

void AddRequireFlag(CLI::App& command, GateFlags& flags) {
  command
      .add_option("--require", flags.required,
                  "Exit with 1 unless every case was measured, or some case on every device")
      ->transform(CLI::IsMember({"cases", "devices"}, CLI::ignore_case))
      ->allow_extra_args(false);
}

CLI::Option* AddMinEffectFlag(CLI::App& command, std::vector<std::string>& values,
                              const std::string& usual) {
  return command
      .add_option(
          "--min-effect", values,
          "The least change that counts, for all cases or for those whose name matches (default: " +
              usual + ")")
      ->type_name("[REGEX=]PERCENT")
      ->allow_extra_args(false);
}

CLI::Option* AddFalseAlarmFlag(CLI::App& command, GateFlags& flags) {
  return command
      .add_option("--false-alarm-rate", flags.false_alarm_rate,
                  "The chance of any alarm if nothing changed (default: 2)")
      ->type_name("PERCENT");
}

std::vector<CLI::Option*> AddVerdictFlags(CLI::App& command, GateFlags& flags) {
  return {AddMinEffectFlag(command, flags.min_effects, "2"), AddFalseAlarmFlag(command, flags)};
}

std::vector<CLI::Option*> AddPairFlags(CLI::App& command, GateFlags& flags) {
  std::vector<CLI::Option*> options = AddVerdictFlags(command, flags);
  ContestRules& rules = flags.rules;
  options.insert(
      options.end(),
      {command.add_option("--rounds", rules.rounds, "Times that each side is at least measured")
           ->check(CLI::Range(1, 100))
           ->capture_default_str(),
       command
           .add_option("--budget", rules.budget_s,
                       "Give undecided cases more rounds until then (default: 1 for each case)")
           ->type_name("SECONDS")
           ->check(CLI::Range(0.0, 1e7).description("")),
       command.add_flag("--measure-equal", rules.measure_equal,
                        "Also time the cases whose code is the same on both sides")});
  return options;
}

void AddGpuFlag(CLI::App& command, std::vector<int>& gpus, const std::string& usual) {
  command.add_option("--gpu", gpus, "The GPU to use (default: " + usual + ")")
      ->type_name("I")
      ->expected(1)
      ->allow_extra_args(false);
}

absl::StatusOr<CompareOptions> CompareOptionsOf(const GateFlags& flags) {
  CompareOptions options = {.require_cases = flags.Requires("cases"),
                            .require_devices = flags.Requires("devices")};
  GM_ASSIGN_OR_RETURN(options.min_effect, ParseMinEffect(flags.min_effects));
  if (flags.false_alarm_rate.empty()) return options;
  GM_ASSIGN_OR_RETURN(options.false_alarm_rate, ParsePercent(flags.false_alarm_rate));
  if (options.false_alarm_rate <= 0 || options.false_alarm_rate > 0.5)
    return BadInput("--false-alarm-rate must be above 0, and at most 50");
  return options;
}

std::vector<std::string> PairArguments(const GateFlags& flags) {
  std::vector<std::string> words = {absl::StrCat("--rounds=", flags.rules.rounds)};
  for (const std::string& effect : flags.min_effects) words.push_back("--min-effect=" + effect);
  if (flags.rules.budget_s) words.push_back(absl::StrCat("--budget=", *flags.rules.budget_s));
  if (flags.rules.measure_equal) words.emplace_back("--measure-equal");
  return words;
}

bool MeetsRequirements(const GateFlags& flags, const std::vector<Record>& records) {
  std::vector<std::string> cases;
  std::map<std::string, bool> has_run;  // By device.
  for (const Record& record : records) {
    if (record.kind != RecordKind::kRun) continue;
    const bool is_missing = record.status == RecordStatus::kSkipped && !IsUnchanged(record) &&
                            record.skip_reason != kSkipNoKernels;
    has_run[record.device.name] |= !is_missing;
    if (is_missing && flags.Requires("cases")) cases.push_back(record.name);
  }
  std::vector<std::string> devices;
  for (const auto& [device, has] : has_run) {
    if (!has && flags.Requires("devices")) devices.push_back(device);
  }
  if (!cases.empty())
    std::cerr << "error: every case is required, and these were skipped: " << ListSome(cases, 5)
              << "\n";
  if (!devices.empty())
    std::cerr << "error: every device is required, and these ran nothing: " << ListSome(devices, 5)
              << "\n";
  return cases.empty() && devices.empty();
}

ExitCode ReportComparison(const Comparison& comparison, OutputFormat format) {
  PrintWarnings(comparison.warnings);
  std::cout << (format == OutputFormat::kJson ? DumpJson(ComparisonJson(comparison), 2) + "\n"
                                              : ComparisonTable(comparison));
  return comparison.Passed() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

}  // namespace gridmark
