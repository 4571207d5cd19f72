// Each foreign format, in the file of its name. Readers throw on a missing or mistyped value.
#pragma once

#include <string>
#include <vector>

#include "definitions/json_fwd.h"
#include "definitions/record.h"

namespace gridmark {

// The latest outcome of one case, with the samples of all its repeats.
struct ExportedCase {
  const Record* record = nullptr;
  std::string name;             // No other case has it.
  std::vector<double> samples;  // Empty unless it was timed.
  TimeSummary time;
};

struct ExportedSet {
  std::vector<ExportedCase> runs;
  std::vector<ExportedCase> compilations;
  std::string commit;
  int64_t start = 0;  // Both in microseconds since 1970.
  int64_t end = 0;
};

// Formats that list samples get this many at most.
inline constexpr size_t kMaxExportedSamples = 101;

std::vector<Record> FromGoogleBenchmark(const Json& json);
std::vector<Record> FromNvbench(const Json& json);
std::vector<Record> FromPytestBenchmark(const Json& json, std::vector<std::string>& warnings);

// One JSON value of a file, which is an entry or a list of entries in PyTorch's format.
struct JsonLine {
  int64_t number = 0;  // Zero if it is the whole file.
  const Json* json = nullptr;
};

// `warnings` names the metrics that are left out because they are not times.
std::vector<Record> FromPytorch(const std::vector<JsonLine>& lines,
                                std::vector<std::string>& warnings);

Json ToGoogleBenchmark(const ExportedSet& set);
Json GoogleBenchmarkRows(const ExportedCase& run);
Json ToBencher(const ExportedSet& set);
Json ToGithubAction(const ExportedSet& set);
Json ToLnt(const ExportedSet& set, const std::string& order);
Json ToIree(const ExportedSet& set);
Json ToIreeCompilation(const ExportedSet& set);
Json ToPytorch(const ExportedSet& set);
std::string ToCsv(const std::vector<Record>& records);

}  // namespace gridmark
