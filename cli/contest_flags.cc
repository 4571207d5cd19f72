#include "cli/contest_flags.h"

#include <CLI/CLI.hpp>

#include "cli/present_devices.h"
#include "experiments/repro/origin.h"

namespace gridmark {

void AddContestFlags(CLI::App& command, ContestFlags& flags) {
  AddSuiteFlags(command, flags.suite);
  command.get_option("SUITE")->required(false);
  AddPairFlags(command, flags.gate);
  command.add_flag("--force", flags.force, "Compare times that were taken by different methods");
  AddGpuFlag(command, flags.settings.gpus);
  command.add_option("--seed", flags.settings.seed, "Seed of the random inputs")
      ->capture_default_str();
  AddFormatFlag(command, flags.format);
  AddCompileFlags(command, flags.compile);
}

void ReplaceFormatFlag(CLI::App& command, std::string& format) {
  command.remove_option(command.get_option("--format"));
  command.add_option("--format", format, "What to print")
      ->transform(CLI::IsMember({"table", "json", "markdown"}, CLI::ignore_case))
      ->capture_default_str();
}

ProgramFlags WithContestFlags(ProgramFlags program, const ContestFlags& flags) {
  program.gate = flags.gate;
  program.gpus = flags.settings.gpus;
  program.format = flags.format;
  program.program.settings.device_specs = flags.suite.selection.device_specs;
  return program;
}

absl::StatusOr<Workload> LoadWorkload(const ContestFlags& flags) {
  ContestFlags own = flags;
  GM_RETURN_IF_ERROR(DefaultToPresentDevices(own.suite));
  return LoadWorkloadForAnyDevice(own);
}

absl::StatusOr<Workload> LoadWorkloadForAnyDevice(const ContestFlags& flags) {
  SuiteFlags suite = flags.suite;
  Workload workload = {.compile = flags.compile};
  GM_ASSIGN_OR_RETURN(workload.suite, LoadSuite(suite));
  GM_ASSIGN_OR_RETURN(workload.matrix, SelectMatrix(workload.suite, suite));
  if (suite.selection.devices.empty()) suite.selection.devices = suite.default_devices;
  workload.arguments = DefiningArguments(suite);
  const SelectionFlags overrides = {.device_specs = suite.selection.device_specs,
                                    .on_device = suite.selection.on_device};
  workload.apply_overrides = [overrides](Manifest manifest) {
    return SelectFromBundle(std::move(manifest), overrides);
  };
  return workload;
}

void AddSideFlags(CLI::App& command, const std::string& name, Side& side) {
  command
      .add_option("--" + name, side.build,
                  absl::StrCat("The ", name, " side: ", kBuildHelp, " (default: as declared)"))
      ->type_name("BUILD");
  command.add_option("--" + name + "-flag", side.flags, "A flag to add for that side's compiler")
      ->type_name("FLAG")
      ->allow_extra_args(false);
  command.add_option("--" + name + "-options", side.options, "Options to set on that side")
      ->type_name("KEY=VALUE,...");
}

void AddSideEnvFlag(CLI::App& command, const std::string& name, Side& side) {
  command.add_option("--" + name + "-env", side.environment, "A variable for that side's compiler")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

bool IsGiven(const Side& side) {
  return !side.build.empty() || !side.flags.empty() || !side.options.empty() ||
         !side.environment.empty();
}

void AddEnvironments(const ProgramFlags& flags, Side& base, Side& next) {
  for (const auto& [side, given] : {std::pair(&base, 0), {&next, 1}}) {
    side->environment = flags.program.environment;
    std::ranges::copy(flags.sides[given].environment, std::back_inserter(side->environment));
  }
}

absl::Status CheckBothSides(const Workload& workload, const std::array<Side, 2>& sides) {
  GM_RETURN_IF_ERROR(WithContext("the base side", CheckSide(workload, sides[0])));
  return WithContext("the new side", CheckSide(workload, sides[1]));
}

absl::StatusOr<std::array<Bundle, 2>> BuildBothSides(Workload& workload,
                                                     const std::array<Side, 2>& sides,
                                                     const WhyFolder& folder) {
  GM_RETURN_IF_ERROR(CheckBothSides(workload, sides));
  PrintWarnings(KeepCasesOfTools({sides[0], sides[1]}, workload));
  std::array<Bundle, 2> bundles;
  for (const int side : {0, 1}) {
    GM_ASSIGN_OR_RETURN(bundles[side], BuildSide(workload, sides[side], folder.Bundles()[side]));
  }
  GM_RETURN_IF_ERROR(WriteOrigin(workload, sides, folder.root));
  return bundles;
}

absl::StatusOr<Referee> RefereeOf(const ContestFlags& flags) {
  Referee referee = {.settings = flags.settings, .rules = flags.gate.rules};
  GM_ASSIGN_OR_RETURN(referee.options, CompareOptionsOf(flags.gate));
  referee.options.force = flags.force;
  return referee;
}

}  // namespace gridmark
