// A model file, a list of shapes, or a file or folder of kernels as a suite of its own.
#pragma once

#include <string>
#include <vector>

#include "suites/suite.h"

namespace gridmark {

struct FileSuiteOptions {
  std::string entry;
  // With both, every target runs on every device that executes it. With devices alone, each runs
  // its own target. With targets alone, each runs on the default devices that execute it, or else
  // on the built-in device that is typical of it.
  std::vector<std::string> targets;
  std::vector<std::string> devices;
  // Stand in for `devices` if both are empty. If these are too, the targets are sm_80, sm_90a,
  // gfx942 and cpu. A file of kernels takes those that suit it, or else its own target.
  std::vector<std::string> default_devices;
  std::vector<std::string> device_folders;
  // Each is NAME=N. A name that is given several sizes is an axis, as in a suite file.
  std::vector<std::string> dims = {};
  std::vector<std::string> parameters = {};  // As in a model's table.
  bool random_weights = true;                // Likewise. Only a model file may have false.
};

// Whether the name ends in .mlir, .mlirbc, .onnx or .pt2.
bool IsModelFile(const std::filesystem::path& path);

// Whether this is a suite file with models, but no `benchmarks`, `compile` or `include`. The
// options then place each model, as they would a file.
bool IsListOfModels(const std::filesystem::path& path);

// Whether it is a model file, has a name that ends in .csv or .tsv, or is a file of kernels, a
// log of shapes or a list of models, or a folder that FindSuite takes as one of them.
bool IsModelOrShapeFile(const std::filesystem::path& path);

// Whether only its content shows that the file has shapes. It may then be a script as well.
bool HasShapesByContent(const std::filesystem::path& path);

// Whether only its name makes the file a log. It may then be anything else.
bool IsLogWithoutShapes(const std::filesystem::path& path);

// The files that a folder of kernels would have compiled, as paths from it.
std::vector<std::filesystem::path> KernelFilesIn(const std::filesystem::path& folder);

// The error for --entry, --dims or --parameters with a suite file. `key` has no dashes.
absl::Status FlagOfModelFile(absl::string_view key);

// The model is named after the file, the entry and the dims, so its folder moves no ID.
absl::StatusOr<Suite> MakeFileSuite(const std::filesystem::path& path,
                                    const FileSuiteOptions& options);

}  // namespace gridmark
