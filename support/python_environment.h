// A Python environment, as users name one on a command line or in a suite.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark {

// NAME=VALUE for a list such as PATH, with `folders` before those that this process has.
std::string InFrontOf(const char* variable, const std::string& folders);

struct PythonEnvironment {
  // Absolute. Links are kept, since the Pythons of all virtual environments lead to one file.
  std::filesystem::path interpreter;
  // A folder that is searched before the interpreter's own packages. Empty if there is none.
  std::filesystem::path packages = {};

  // The NAME=VALUE overrides that activating it would set: PATH, so that `python` and the
  // environment's tools are found first, and PYTHONPATH, VIRTUAL_ENV or CONDA_PREFIX where due.
  std::vector<std::string> Variables() const;
};

// The environment that `name` stands for. A relative path starts at `directory`. It is one of:
// - the folder of a virtual or conda environment, or its `bin`;
// - an interpreter or a script that stands in for one, by its path or by its name in PATH;
// - a folder of packages, as `pip install --target` makes, for the default environment's Python.
absl::StatusOr<PythonEnvironment> FindPythonEnvironment(
    const std::string& name, const std::filesystem::path& directory = {});

// The one that GRIDMARK_PYTHON names, or else `python3` or `python` as FindTool finds it.
absl::StatusOr<PythonEnvironment> DefaultPythonEnvironment();

// Whether `path` is plainly one of those forms, for where it could also be something else. Of
// programs, only those whose names start with "python" or "pypy" are.
bool LooksLikePythonEnvironment(const std::filesystem::path& path);

}  // namespace gridmark
