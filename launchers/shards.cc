#include "launchers/shards.h"

#include <iostream>
#include <set>

#include "definitions/record_reader.h"
#include "definitions/record_writer.h"
#include "results/timestamp.h"
#include "support/file.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

// Enough to tell any two runs of a suite apart, and short enough for GitHub's payload.
constexpr size_t kIdPrefix = 16;

std::string Script(const FleetJob& job, size_t index, const ShardSettings& settings) {
  const bool has_bundle = CarriesPrograms(job.launcher);
  Command command = has_bundle ? Command{"gridmark-run", "bundle"} : Command{"gridmark", "run"};
  if (!has_bundle)
    command.insert(command.end(), settings.suite_arguments.begin(), settings.suite_arguments.end());
  command.insert(command.end(), settings.run_arguments.begin(), settings.run_arguments.end());
  for (const auto& [id, name] : job.runs)
    command.insert(command.end(), {"--id", id.substr(0, kIdPrefix)});
  const std::string earlier = absl::StrCat("resume/", index, ".jsonl");
  return absl::StrCat("[ ! -f ", earlier, " ] || cp ", earlier, " \"$out/records.jsonl\"\n",
                      has_bundle ? "" : "cd \"$GITHUB_WORKSPACE\" && ", ShellCommand(command),
                      " --resume -o \"$out/records.jsonl\"");
}

// The first record of each case, from all attempts. One that was skipped gives way to any other.
std::vector<Record> RecordsOf(const Fleet& fleet, int job) {
  std::vector<Record> records;
  std::map<std::pair<RecordKind, std::string>, size_t> positions;
  for (int number = 0; number < fleet.jobs()[job].attempts; ++number) {
    const std::filesystem::path path = fleet.place().Output({job, number, ""}) / "records.jsonl";
    if (std::error_code ignored; !exists(path, ignored)) continue;
    absl::StatusOr<RecordFile> file = ReadRecords(path);
    if (!file.ok()) {
      std::cerr << "warning: " << file.status().message() << "\n";
      continue;
    }
    for (Record& record : file->records) {
      const auto [position, is_new] =
          positions.try_emplace({record.kind, record.id}, records.size());
      if (is_new) {
        records.push_back(std::move(record));
      } else if (records[position->second].status == RecordStatus::kSkipped) {
        records[position->second] = std::move(record);
      }
    }
  }
  return records;
}

}  // namespace

absl::Status AddShards(const Matrix& matrix, const ShardSettings& settings, Fleet& fleet) {
  std::map<std::string, Matrix> by_device;
  for (const RunConfig& run : matrix.runs) by_device[run.device->name].runs.push_back(run);
  for (auto& [name, runs] : by_device) {
    runs.generations = matrix.generations;
    const DeviceSpec& device = *runs.runs.front().device;
    GM_ASSIGN_OR_RETURN(const std::string launcher, LauncherFor(device, settings.launcher));
    for (int index = 0; index < settings.count; ++index) {
      Matrix shard = runs;
      KeepShard({index, settings.count}, settings.times, shard);
      if (shard.runs.empty()) continue;
      FleetJob job{.name = absl::StrCat(name, "-", index), .device = device, .launcher = launcher};
      for (const RunConfig& run : shard.runs) job.runs[run.id] = run.name;
      std::string script = Script(job, fleet.jobs().size(), settings);
      fleet.Add(std::move(job), std::move(script));
    }
  }
  return fleet.jobs().empty() ? BadInput("the selection has no runs") : absl::OkStatus();
}

absl::Status PrepareResume(const Fleet& fleet, int job) {
  std::string lines;
  for (const Record& record : RecordsOf(fleet, job))
    absl::StrAppend(&lines, DumpJson(record), "\n");
  return WriteFileAtomically(fleet.Payload() / "resume" / absl::StrCat(job, ".jsonl"), lines);
}

std::vector<Record> MergeShards(const Fleet& fleet) {
  std::vector<Record> merged;
  std::set<std::string> generations;
  for (int index = 0; index < std::ssize(fleet.jobs()); ++index) {
    const FleetJob& job = fleet.jobs()[index];
    std::map<std::string, std::string> missing = job.runs;
    for (Record& record : RecordsOf(fleet, index)) {
      const bool is_new = record.kind == RecordKind::kRun ? missing.erase(record.id) > 0
                                                          : generations.insert(record.id).second;
      if (is_new) merged.push_back(std::move(record));
    }
    const bool failed = job.state == JobState::kDone || job.state == JobState::kLost;
    for (const auto& [id, name] : missing) {
      merged.push_back({.id = id,
                        .name = name,
                        .status = failed ? RecordStatus::kCrash : RecordStatus::kSkipped,
                        .error = fleet.Trouble(index),
                        .skip_reason = failed ? "" : kSkipNoDevice,
                        .device = {.name = job.device.name}});
    }
  }
  const auto stamped =
      std::ranges::find_if(merged, [](const Record& record) { return !record.commit.empty(); });
  const std::string commit = stamped == merged.end() ? "" : stamped->commit;
  // Not the present time, so that merging again gives the same records.
  int64_t submitted_s = 0;
  for (const FleetJob& job : fleet.jobs()) submitted_s = std::max(submitted_s, job.since_s);
  for (Record& record : merged) {
    if (!record.timestamp.empty()) continue;
    record.commit = commit;
    record.timestamp = FormatTimestamp(submitted_s * 1'000'000);
  }
  return merged;
}

absl::Status AppendNew(const std::filesystem::path& path, const std::vector<Record>& records) {
  GM_ASSIGN_OR_RETURN(const auto writer, RecordWriter::Open(path));
  std::set<std::pair<std::string, std::string>> present;
  if (std::error_code ignored; is_regular_file(path, ignored)) {
    GM_ASSIGN_OR_RETURN(const RecordFile file, ReadRecords(path));
    for (const Record& record : file.records)
      present.emplace(record.id, record.timestamp + DumpJson(record.samples_ns));
  }
  for (const Record& record : records) {
    if (!present.contains({record.id, record.timestamp + DumpJson(record.samples_ns)}))
      GM_RETURN_IF_ERROR(writer->Append(record));
  }
  return absl::OkStatus();
}

}  // namespace gridmark
