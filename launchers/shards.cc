#include "launchers/shards.h"

#include <iostream>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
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
constexpr char kNewRecords[] = "records.jsonl";
constexpr char kBaseRecords[] = "base.jsonl";

// For a host that compiles for itself.
std::string EnterCheckout(const std::string& commit) {
  std::string enter = "cd \"$GITHUB_WORKSPACE\" || exit\n";
  if (commit.empty()) return enter;
  // Without git, actions/checkout unpacks an archive, whose commit cannot be asked for.
  return absl::StrCat(enter, "head=$(git rev-parse HEAD) && [ \"$head\" != ", commit,
                      " ] && echo \"the workflow checked out $head, not ", commit,
                      "; update it from Gridmark's examples/gridmark-job.yml\" && exit 2\n");
}

Command IdArguments(const std::map<std::string, std::string>& runs) {
  Command words;
  for (const auto& [id, name] : runs) words.insert(words.end(), {"--id", id.substr(0, kIdPrefix)});
  return words;
}

std::string Script(const FleetJob& job, size_t index, size_t count, const ShardSettings& settings,
                   const LaunchPlace& place) {
  const bool has_bundle = CarriesPrograms(job.launcher);
  Command command = has_bundle ? Command{"gridmark-run", "bundle"} : Command{"gridmark", "run"};
  if (!has_bundle)
    command.insert(command.end(), settings.suite_arguments.begin(), settings.suite_arguments.end());
  command.insert(command.end(), settings.run_arguments.begin(), settings.run_arguments.end());
  std::string commit = settings.commit;
  if (!has_bundle && (commit.empty() || settings.commit_is_the_launchers)) commit = place.commit;
  if (!commit.empty()) command.push_back("--commit=" + commit);
  const std::string ids = absl::StrCat("set -- ", ShellCommand(IdArguments(job.runs)), "\n");
  std::string enter = has_bundle ? "" : EnterCheckout(place.commit);
  if (!settings.base.empty()) {
    command.insert(command.end(),
                   {"--judge", "--against", has_bundle ? "base" : settings.base.string(),
                    absl::StrCat("--false-alarm-rate=", 100 * settings.false_alarm_rate / count)});
    return absl::StrCat(ids, enter, ShellCommand(command), " \"$@\" -o \"$out/", kNewRecords,
                        "\" --against-output \"$out/", kBaseRecords, "\"");
  }
  const std::string resume =
      has_bundle ? absl::Substitute("[ ! -f resume/$0.jsonl ] || cp resume/$0.jsonl \"$$out/$1\"\n",
                                    index, kNewRecords)
                 : absl::Substitute("[ ! -s left/$0 ] || set -- $$(cat left/$0)\n", index);
  return absl::StrCat(ids, resume, enter, ShellCommand(command), " \"$@\" --resume -o \"$out/",
                      kNewRecords, "\"");
}

std::vector<Record> ReadOutput(const Fleet& fleet, int job, int attempt, const char* name) {
  const std::filesystem::path path = fleet.place().Output({job, attempt, ""}) / name;
  if (std::error_code ignored; !exists(path, ignored)) return {};
  absl::StatusOr<RecordFile> file = ReadRecords(path);
  if (file.ok()) return std::move(file->records);
  std::cerr << "warning: " << file.status().message() << "\n";
  return {};
}

// A paired job starts anew when it is lost, perhaps on another card, so one attempt has both sides:
// the last that got anywhere.
std::vector<Record> PairedRecordsOf(const Fleet& fleet, int job, bool is_base) {
  for (int number = fleet.jobs()[job].attempts; number-- > 0;) {
    std::vector<Record> records = ReadOutput(fleet, job, number, kNewRecords);
    if (records.empty()) continue;
    return is_base ? ReadOutput(fleet, job, number, kBaseRecords) : std::move(records);
  }
  return {};
}

// The first record of each case, from all attempts. One that was skipped gives way to any other.
std::vector<Record> RecordsOf(const Fleet& fleet, int job) {
  if (IsPaired(fleet)) return PairedRecordsOf(fleet, job, /*is_base=*/false);
  std::vector<Record> records;
  std::map<std::pair<RecordKind, std::string>, size_t> positions;
  for (int number = 0; number < fleet.jobs()[job].attempts; ++number) {
    for (Record& record : ReadOutput(fleet, job, number, kNewRecords)) {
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

const DeviceSpec& DeviceOf(const RunConfig& run) { return *run.device; }
const DeviceSpec& DeviceOf(const BundleRun& run) { return run.device; }

template <typename Cases>
absl::Status AddShardsOf(const Cases& cases, const ShardSettings& settings, Fleet& fleet) {
  std::map<std::string, Cases> by_device;
  for (const auto& run : cases.runs) by_device[DeviceOf(run).name].runs.push_back(run);
  std::vector<FleetJob> jobs;
  for (auto& [name, runs] : by_device) {
    runs.generations = cases.generations;
    const DeviceSpec& device = DeviceOf(runs.runs.front());
    GM_ASSIGN_OR_RETURN(const std::string launcher, LauncherFor(device, settings.launcher));
    if (std::is_same_v<Cases, Manifest> && !CarriesPrograms(launcher))
      return BadInput("no bundle can be sent through ", launcher, "; launch its suite instead");
    for (int index = 0; index < settings.count; ++index) {
      Cases shard = runs;
      KeepShard({index, settings.count}, settings.times, shard);
      if (shard.runs.empty()) continue;
      jobs.push_back({.name = absl::StrCat(name, "-", index),
                      .device = device,
                      .launcher = launcher,
                      .is_paired = !settings.base.empty()});
      for (const auto& run : shard.runs) jobs.back().runs[run.id] = run.name;
    }
  }
  for (size_t i = 0; i < jobs.size(); ++i)
    fleet.Add(jobs[i], Script(jobs[i], i, jobs.size(), settings, fleet.place()));
  return jobs.empty() ? BadInput("the selection has no runs") : absl::OkStatus();
}

}  // namespace

absl::Status AddShards(const Matrix& matrix, const ShardSettings& settings, Fleet& fleet) {
  return AddShardsOf(matrix, settings, fleet);
}

absl::Status AddShards(const Manifest& manifest, const ShardSettings& settings, Fleet& fleet) {
  return AddShardsOf(manifest, settings, fleet);
}

absl::Status CarryBundle(const Bundle& bundle, const std::string& name, const Fleet& fleet) {
  GM_RETURN_IF_ERROR(VerifyBundleFiles(bundle));
  const std::filesystem::path folder = fleet.Payload() / name;
  GM_RETURN_IF_ERROR(CreateDirectories(folder));
  std::error_code error;
  copy(bundle.folder, folder, std::filesystem::copy_options::recursive, error);
  if (error) return BadInput("cannot copy ", bundle.folder.string(), ": ", error.message());
  return WriteFileAtomically(folder / kManifestFileName, DumpJson(bundle.manifest));
}

absl::Status PrepareResume(const Fleet& fleet, int job) {
  // Records would not fit in a dispatch, so the job is told only which runs are left.
  if (!CarriesPrograms(fleet.jobs()[job].launcher)) {
    std::map<std::string, std::string> left = fleet.jobs()[job].runs;
    for (const Record& record : RecordsOf(fleet, job)) {
      if (record.status != RecordStatus::kSkipped && left.size() > 1) left.erase(record.id);
    }
    return WriteFileAtomically(fleet.Payload() / "left" / absl::StrCat(job),
                               absl::StrJoin(IdArguments(left), " "));
  }
  std::string lines;
  for (const Record& record : RecordsOf(fleet, job))
    absl::StrAppend(&lines, DumpJson(record), "\n");
  return WriteFileAtomically(fleet.Payload() / "resume" / absl::StrCat(job, ".jsonl"), lines);
}

std::string WrongCard(const Fleet& fleet, int job) {
  for (const Record& record : RecordsOf(fleet, job)) {
    if (record.skip_reason == kSkipNoDevice &&
        absl::StrContains(record.error, "does not match the spec"))
      return record.error;
  }
  return "";
}

std::vector<Record> MergeShards(const Fleet& fleet) {
  std::vector<Record> merged;
  std::set<std::string> generations;
  for (int index = 0; index < std::ssize(fleet.jobs()); ++index) {
    const FleetJob& job = fleet.jobs()[index];
    std::map<std::string, std::string> missing = job.runs;
    for (Record& record : RecordsOf(fleet, index)) {
      const bool is_new = record.kind == RecordKind::kRun
                              ? missing.erase(record.id) > 0 || IsPaired(fleet)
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

bool IsPaired(const Fleet& fleet) { return !fleet.jobs().empty() && fleet.jobs()[0].is_paired; }

std::vector<Record> MergeBaseShards(const Fleet& fleet) {
  std::vector<Record> merged;
  std::set<std::string> generations;
  for (int index = 0; index < std::ssize(fleet.jobs()); ++index) {
    for (Record& record : PairedRecordsOf(fleet, index, /*is_base=*/true)) {
      if (record.kind == RecordKind::kRun || generations.insert(record.id).second)
        merged.push_back(std::move(record));
    }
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
