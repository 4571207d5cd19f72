// The SUITE argument and the flags that go with it.
#pragma once

#include <string>
#include <vector>

#include "cli/selection_flags.h"
#include "suites/suite.h"

namespace gridmark {

struct SuiteFlags {
  std::string suite;  // A suite file, a built-in suite's name, or a .mlir, .onnx or .csv file.
  SelectionFlags selection;
  std::string entry;
  std::vector<std::string> dims;        // Each is NAME=N.
  std::vector<std::string> parameters;  // Each is FILE or SCOPE=FILE.
  std::string compiler;
  // Not a flag: the devices that a model file runs on if --device is absent. If there are none, it
  // is compiled for sm_80, sm_90a, gfx942 and cpu.
  std::vector<std::string> default_devices;
  bool random_weights = true;  // Not a flag: that key of a model file.
};

// Adds SUITE, the selection flags, --entry, --dims, --parameters and --compiler.
void AddSuiteFlags(CLI::App& command, SuiteFlags& flags);

// Loads, expands and selects. Warnings go to standard error. The matrix is empty only for a shard.
absl::StatusOr<Matrix> LoadMatrix(const SuiteFlags& flags);

// The two halves of LoadMatrix(), for commands that need the declarations too.
absl::StatusOr<Suite> LoadSuite(const SuiteFlags& flags);
absl::StatusOr<Matrix> SelectMatrix(const Suite& suite, const SuiteFlags& flags);

void DropGenerationsWithoutRuns(Matrix& matrix);

// The arguments that decide what the cases are, as against which of them are chosen.
std::vector<std::string> DefiningArguments(const SuiteFlags& flags);

}  // namespace gridmark
