// A suite's runs as the jobs of a fleet, and their records as one list.
#pragma once

#include "definitions/matrix.h"
#include "definitions/record.h"
#include "launchers/fleet.h"
#include "runners/bundle/bundle.h"
#include "suites/sharding.h"

namespace gridmark {

struct ShardSettings {
  int count = 1;         // For each device.
  std::string launcher;  // If empty, each device's own.
  MeasuredTimes times;
  Command run_arguments;  // For gridmark-run.
  // What names the suite on a host that compiles for itself.
  Command suite_arguments;
  // If not empty, each job times its cases by turns with those of this bundle. A launcher that
  // carries programs finds it in payload/base, and the others' hosts have it at this path.
  std::filesystem::path base = {};
  // Of a paired launch. The jobs share it, so that none settles a case that the whole would doubt.
  double false_alarm_rate = 0;
  std::string commit = {};  // What the records name.
  // It is only the commit of the workflow that launches, and need not be what the jobs check out.
  bool commit_is_the_launchers = false;
};

// Adds a job for each shard of each device. They expect the matrix compiled to payload/bundle.
absl::Status AddShards(const Matrix& matrix, const ShardSettings& settings, Fleet& fleet);
absl::Status AddShards(const Manifest& manifest, const ShardSettings& settings, Fleet& fleet);

// Copies a bundle into the payload under `name`, with the cases that its manifest has now.
absl::Status CarryBundle(const Bundle& bundle, const std::string& name, const Fleet& fleet);

// Lets a job that was lost go on after the records that it left.
absl::Status PrepareResume(const Fleet& fleet, int job);

// A Fleet::WrongCardOf.
std::string WrongCard(const Fleet& fleet, int job);

// One record for each generation that reported, and exactly one for each run, or in a paired
// launch one for each of its rounds. A run that no job delivered is `crash` if its job failed, and
// `skipped` if that never ran or was cancelled.
std::vector<Record> MergeShards(const Fleet& fleet);

// Whether the launch has a base side, and that side's records.
bool IsPaired(const Fleet& fleet);
std::vector<Record> MergeBaseShards(const Fleet& fleet);

// Appends the records that the file lacks, so that attaching twice adds none twice.
absl::Status AppendNew(const std::filesystem::path& path, const std::vector<Record>& records);

}  // namespace gridmark
