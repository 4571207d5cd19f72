#include "cli/contest_flags.h"

#include <CLI/CLI.hpp>

#include "cli/present_devices.h"

namespace gridmark {

void AddContestFlags(CLI::App& command, ContestFlags& flags) {
  AddSuiteFlags(command, flags.suite);
  command.get_option("SUITE")->required(false);
  AddPairFlags(command, flags.gate);
  command.add_flag("--force", flags.force, "Compare times that were taken by different methods");
  command.add_option("--gpu", flags.settings.gpus, "The GPU to use (default: the first that fits)")
      ->type_name("I")
      ->expected(1)
      ->allow_extra_args(false);
  command.add_option("--seed", flags.settings.seed, "Seed of the random inputs")
      ->capture_default_str();
  AddFormatFlag(command, flags.format);
  AddCompileFlags(command, flags.compile);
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

absl::StatusOr<Referee> RefereeOf(const ContestFlags& flags) {
  Referee referee = {.settings = flags.settings, .rules = flags.gate.rules};
  GM_ASSIGN_OR_RETURN(referee.options, CompareOptionsOf(flags.gate));
  referee.options.force = flags.force;
  return referee;
}

}  // namespace gridmark
