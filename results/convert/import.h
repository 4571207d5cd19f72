// Reads records, and the result files of other tools as records.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "definitions/record.h"
#include "support/status.h"

namespace gridmark {

// Reads a file of records, or the JSON of Google Benchmark, nvbench, pytest-benchmark or PyTorch's
// benchmarks, told apart by content. A file without any is not an error, since a shard may be
// empty.
absl::StatusOr<std::vector<Record>> ReadResults(const std::filesystem::path& path,
                                                std::vector<std::string>& warnings);

}  // namespace gridmark
