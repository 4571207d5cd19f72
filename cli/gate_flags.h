// The flags of the commands that pass or fail a build.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "experiments/contest.h"

namespace gridmark {

struct GateFlags {
  std::vector<std::string> min_effects;
  std::string false_alarm_rate;
  std::vector<std::string> required;  // "cases" and "devices".
  ContestRules rules;

  bool Requires(const std::string& what) const { return std::ranges::count(required, what) > 0; }
};

// Adds --require.
void AddRequireFlag(CLI::App& command, GateFlags& flags);

// Adds --min-effect. `usual` is the default, for the help.
CLI::Option* AddMinEffectFlag(CLI::App& command, std::vector<std::string>& values,
                              const std::string& usual);

CLI::Option* AddFalseAlarmFlag(CLI::App& command, GateFlags& flags);

// Adds --min-effect and --false-alarm-rate, and returns them.
std::vector<CLI::Option*> AddVerdictFlags(CLI::App& command, GateFlags& flags);

// Adds those, and the flags of ContestRules.
std::vector<CLI::Option*> AddPairFlags(CLI::App& command, GateFlags& flags);

// Adds --gpu, which takes one. `usual` is the default, for the help.
void AddGpuFlag(CLI::App& command, std::vector<int>& gpus,
                const std::string& usual = "the first that fits");

absl::StatusOr<CompareOptions> CompareOptionsOf(const GateFlags& flags);

// The flags of ContestRules and --min-effect, for another process.
std::vector<std::string> PairArguments(const GateFlags& flags);

// Says on standard error which required cases or devices did not run. Returns whether all did.
bool MeetsRequirements(const GateFlags& flags, const std::vector<Record>& records);

// Prints it with its warnings, and returns its exit code.
ExitCode ReportComparison(const Comparison& comparison, OutputFormat format);

}  // namespace gridmark
