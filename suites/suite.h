// A suite as it is declared, with every name resolved. Expand() turns it into a matrix.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "definitions/matrix.h"
#include "device_specs/catalog.h"
#include "support/document.h"

namespace gridmark {

// The most models, generations or runs that a suite may have, counted before exclusions.
inline constexpr int64_t kMaxCases = 2'000'000;

inline constexpr char kBuiltinCompiler[] = "builtin";

template <typename T>
using Leaves = std::vector<std::shared_ptr<const T>>;

// One named table and the leaves that it yields.
template <typename T>
struct Declaration {
  Node table;
  std::string family_id;  // The name that the IDs derive from. Empty if the table pins its `id`.
  Leaves<T> leaves;
};

template <typename T>
using Declarations = std::map<std::string, Declaration<T>>;

// Leaves out the cases that match all of its lists that are not empty.
struct Exclusion {
  std::vector<const Model*> models;  // Sorted.
  std::vector<std::string> compiles;
  std::vector<std::string> targets;
  std::vector<std::string> executions;
  std::vector<std::string> inputs;
  std::vector<std::string> devices;
};

// One [[benchmarks]] table: the product of its lists.
struct Benchmark {
  std::string where;  // "FILE:LINE"
  Leaves<Model> models;
  Leaves<CompileConfig> compiles;
  Leaves<ExecutionConfig> executions;
  Leaves<InputData> inputs;
  Leaves<DeviceSpec> devices;
  std::vector<Exclusion> exclusions;
  std::vector<std::string> tags;
  std::vector<std::string> presets;
};

struct Suite {
  std::filesystem::path path;
  Declarations<Model> models;
  Declarations<CompileConfig> compiles;
  Declarations<ExecutionConfig> executions;
  Declarations<InputData> inputs;
  DeviceCatalog devices;
  std::map<std::string, CompilerSpec> compilers;
  std::vector<Benchmark> benchmarks;
  std::vector<std::string> warnings;
  bool is_of_file = false;  // MakeFileSuite made it, so its options chose the targets and devices.
};

// Reads a suite file with its includes and shape lists. It opens no model file.
absl::StatusOr<Suite> LoadSuiteFile(const std::filesystem::path& path,
                                    const std::vector<std::string>& device_folders = {});

// A [compilers.NAME] table, or one that needs none, such as `builtin`, `iree` or `nvcc`.
absl::StatusOr<CompilerSpec> FindCompiler(const Suite& suite, const std::string& compiler);

// The file that a SUITE argument means: the file of that name, or else the built-in suite, or
// else a folder's suite.toml, or the folder itself if it holds files of kernels.
absl::StatusOr<std::filesystem::path> FindSuite(const std::string& argument);

}  // namespace gridmark
