// A suite's runs as the jobs of a fleet, and their records as one list.
#pragma once

#include "definitions/matrix.h"
#include "definitions/record.h"
#include "launchers/fleet.h"
#include "suites/sharding.h"

namespace gridmark {

struct ShardSettings {
  int count = 1;         // For each device.
  std::string launcher;  // If empty, each device's own.
  MeasuredTimes times;
  Command run_arguments;  // For gridmark-run.
  // What names the suite on a host that compiles for itself.
  Command suite_arguments;
};

// Adds a job for each shard of each device. They expect the matrix compiled to payload/bundle.
absl::Status AddShards(const Matrix& matrix, const ShardSettings& settings, Fleet& fleet);

// Lets a job that was lost go on after the records that it left.
absl::Status PrepareResume(const Fleet& fleet, int job);

// One record for each generation that reported, and exactly one for each run. A run that no job
// delivered is `crash` if its job failed, and `skipped` if that never ran or was cancelled.
std::vector<Record> MergeShards(const Fleet& fleet);

// Appends the records that the file lacks, so that attaching twice adds none twice.
absl::Status AppendNew(const std::filesystem::path& path, const std::vector<Record>& records);

}  // namespace gridmark
