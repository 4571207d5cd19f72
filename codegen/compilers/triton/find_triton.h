// The Triton that a compiler of the kind `triton` stands for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "codegen/compilers/external/build_hash.h"
#include "definitions/compiler_spec.h"
#include "support/status.h"

namespace gridmark::codegen {

struct TritonInstallation {
  // Runs the script that compiles, once a request is appended.
  std::vector<std::string> command;
  std::string version;            // As "Triton 3.6.0".
  std::filesystem::path package;  // The folder `triton`, with its library and its own ptxas.
};

// The first word of the command names a Python environment, in any form that
// FindPythonEnvironment takes. It is an error if that has no Triton, or one before 3.3.
absl::StatusOr<TritonInstallation> FindTriton(const CompilerSpec& spec, double timeout_s);

// Adds the files of the package that decide its code, so that one release is one build wherever it
// is installed.
absl::Status AddTritonFiles(const TritonInstallation& triton, BuildHash& hash);

}  // namespace gridmark::codegen
