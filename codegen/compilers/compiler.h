// The interface between a matrix and whatever compiles its generations.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "definitions/manifest.h"
#include "definitions/matrix.h"
#include "support/status.h"
#include "support/tools.h"

namespace gridmark {

struct Compilation {
  Program program;
  std::map<std::string, std::string> files;  // The content of each path that `program` names.
  CompileStatistics statistics;              // All but the peak memory.
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  // Names everything besides the generation's own definition that decides its binary.
  virtual absl::StatusOr<CompilerIdentity> Identify(const CompileConfig& config) = 0;

  // A file that has changed since Identify read it. Empty if there is none.
  virtual std::string ChangedFile() const { return ""; }

  // Writes each stage under `dump_dir`, unless that is empty. The error is the diagnostic.
  virtual absl::StatusOr<Compilation> Compile(const GenerationConfig& generation,
                                              const std::filesystem::path& dump_dir) = 0;
};

// Whether it is the built-in compiler with no pass, program or variable of the user's.
bool IsPlainBuiltin(const CompileConfig& config);

// The compiler of a compile config. It serves every config with that `compiler` and that spec.
// Another program has `query_timeout_s` to tell its version.
std::unique_ptr<Compiler> CreateCompiler(const CompileConfig& config,
                                         double query_timeout_s = kQueryTimeoutSeconds);

}  // namespace gridmark
