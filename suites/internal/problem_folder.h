// The problems of SOL-ExecBench and FlashInfer-Bench, in the folders that those keep them in.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/json.h"

namespace gridmark::internal {

struct ProblemFiles {
  std::string name;
  std::string benchmark;  // As PythonModel::problem.
  std::filesystem::path definition;
  std::vector<Json> workloads;  // Each has `axes`, `inputs` and a `uuid` of its own.
  std::vector<std::pair<std::string, std::filesystem::path>> solutions = {};  // With their names.
};

// One of SOL-ExecBench's has definition.json and workload.jsonl, and a folder of such folders
// counts too. FlashInfer-Bench's has the folders `definitions` and `workloads`, and one file of its
// `definitions` counts too.
bool IsProblemPath(const std::filesystem::path& path);

// Those with workloads, ordered by path. It is an error if there are none.
absl::StatusOr<std::vector<ProblemFiles>> ReadProblems(const std::filesystem::path& path);

}  // namespace gridmark::internal
