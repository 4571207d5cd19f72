#include "cli/suite_flags.h"

#include <CLI/CLI.hpp>
#include <set>

#include "cli/faulty_devices.h"
#include "suites/expansion.h"
#include "suites/file_suite.h"

namespace gridmark {

void AddSuiteFlags(CLI::App& command, SuiteFlags& flags) {
  command
      .add_option("SUITE", flags.suite,
                  "A suite file, a built-in suite's name, a .mlir, .onnx, .pt2 or .csv file, a log "
                  "of shapes, a "
                  "file or folder of kernels, FILE.py:FUNCTION, or a benchmark's problem folder")
      ->required();
  command
      .add_option("--entry", flags.entry, "The function of a model file, or one kernel of a file")
      ->type_name("NAME");
  command
      .add_option("--dims", flags.dims,
                  "The size of a model file's symbolic dimension, or a function's argument")
      ->type_name("NAME=N")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--parameters", flags.parameters,
                  "A file of a model file's named parameters, for IREE")
      ->type_name("[SCOPE=]FILE")
      ->allow_extra_args(false);

  command
      .add_option("--compiler", flags.compiler,
                  "Use this compiler of the suite, or one such as iree or clang, under new IDs")
      ->type_name("NAME");
  AddSelectionFlags(command, flags.selection);
}

absl::StatusOr<Suite> LoadSuite(const SuiteFlags& flags) {
  const SelectionFlags& selection = flags.selection;
  GM_ASSIGN_OR_RETURN(const std::filesystem::path path, FindSuite(flags.suite));
  Suite suite;
  if (IsModelOrShapeFile(path)) {
    FileSuiteOptions options{flags.entry,           selection.targets,      selection.devices,
                             flags.default_devices, selection.device_specs, flags.dims,
                             flags.parameters,      flags.random_weights};
    if (!selection.on_device.empty()) options.default_devices = {selection.on_device};
    GM_ASSIGN_OR_RETURN(suite, MakeFileSuite(path, options));
  } else if (!flags.dims.empty()) {
    return FlagOfModelFile("dims");
  } else if (!flags.parameters.empty()) {
    return FlagOfModelFile("parameters");
  } else if (flags.entry.empty()) {
    GM_ASSIGN_OR_RETURN(suite, LoadSuiteFile(path, selection.device_specs));
  } else {
    return FlagOfModelFile("entry");
  }
  WarnOfFaultyDevices(suite.devices);
  PrintWarnings(suite.warnings);
  return suite;
}

absl::StatusOr<Matrix> SelectMatrix(const Suite& suite, const SuiteFlags& flags) {
  GM_ASSIGN_OR_RETURN(Matrix matrix, Expand(suite));
  SelectionFlags selection = flags.selection;
  if (suite.is_of_file) {  // These two made the suite.
    selection.targets.clear();
    selection.devices.clear();
  }
  GM_RETURN_IF_ERROR(SelectFromMatrix(selection, suite, flags.compiler, matrix));
  return matrix;
}

absl::StatusOr<Matrix> LoadMatrix(const SuiteFlags& flags) {
  GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuite(flags));
  return SelectMatrix(suite, flags);
}

void DropGenerationsWithoutRuns(Matrix& matrix) {
  std::set<std::string> used;
  for (const RunConfig& run : matrix.runs) used.insert(run.generation->id);
  std::erase_if(matrix.generations, [&](const auto& one) { return !used.contains(one->id); });
}

std::vector<std::string> DefiningArguments(const SuiteFlags& flags) {
  std::vector<std::string> words = {flags.suite.starts_with('-') ? "./" + flags.suite
                                                                 : flags.suite};
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) words.insert(words.end(), {flag, value});
    }
  };
  add("--entry", {flags.entry});
  add("--dims", flags.dims);
  add("--parameters", flags.parameters);
  const bool is_of_file = IsModelOrShapeFile(flags.suite);
  if (is_of_file || !flags.selection.on_device.empty()) add("--target", flags.selection.targets);
  if (is_of_file) add("--device", flags.selection.devices);
  add("--device-specs", flags.selection.device_specs);
  add("--on-device", {flags.selection.on_device});
  add("--compiler", {flags.compiler});
  return words;
}

}  // namespace gridmark
