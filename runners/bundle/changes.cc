#include "runners/bundle/changes.h"

#include <algorithm>
#include <map>

#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

Json Unlabelled(Json json) {
  for (const char* label : {"id", "name", "tags"}) json.erase(label);
  return json;
}

// A file that cannot be read fails its case later, with the cause.
Json HashFiles(const std::filesystem::path& folder, const std::vector<std::string>& files) {
  Json hashes = Json::array();
  for (const std::string& file : files)
    hashes.push_back(Sha256Hex(ReadFile(folder / file).value_or("")));
  return hashes;
}

// Bundles of earlier releases have no hash of their code alone.
Json Essence(const Case& subject, bool by_code) {
  const BundleGeneration& generation = *subject.generation;
  const Executable& executable = generation.program->executable;
  const auto hash_of = [&](const std::string& file) {
    return generation.files.contains(file) ? generation.files.at(file) : "";
  };
  Json buffers = Json::array();
  for (Buffer buffer : executable.buffers) {
    buffer.name.clear();
    buffer.file = hash_of(buffer.file);
    buffers.push_back(buffer);
  }
  std::vector<Launch> launches = executable.launches;
  for (Launch& launch : launches) launch.sources.clear();
  const std::string& hash = by_code ? generation.code_hash : generation.binary_hash;
  return {{"binary", hash.empty() ? hash_of(executable.binary) : hash},
          {"buffers", buffers},
          {"launches", launches},
          {"repeat_count", generation.program->repeat_count},
          {"execution", Unlabelled(subject.run->execution)},
          {"input", subject.run->input.kind},
          {"device", Unlabelled(subject.run->device)}};
}

}  // namespace

bool MeasuresTheSame(const Case& before, const Case& after) {
  if (!before.generation->program || !after.generation->program) return false;
  // What an environment makes of a function is not known before it runs.
  if (IsPythonCase(before) || IsPythonCase(after)) return false;
  const auto same_content = [&](const std::string& old_file, const std::string& new_file) {
    const absl::StatusOr<std::string> content = ReadFile(*after.folder / new_file);
    return content.ok() && ReadFile(*before.folder / old_file, std::ssize(*content)) == content;
  };
  const bool by_code =
      !before.generation->code_hash.empty() && !after.generation->code_hash.empty();
  return Essence(before, by_code) == Essence(after, by_code) &&
         std::ranges::equal(before.run->input.files, after.run->input.files, same_content) &&
         std::ranges::equal(before.run->input.expected, after.run->input.expected, same_content);
}

std::set<std::string> UnchangedRuns(const Bundle& before, const Bundle& after) {
  std::map<std::string, Case> old_cases;
  for (const Case& old : CasesOf(before)) old_cases.emplace(old.run->id, old);
  std::set<std::string> ids;
  for (const Case& subject : CasesOf(after)) {
    const auto old = old_cases.find(subject.run->id);
    if (old != old_cases.end() && MeasuresTheSame(old->second, subject)) ids.insert(old->first);
  }
  return ids;
}

bool NeedsNoComparison(const Case& before, const Case& after) {
  return MeasuresTheSame(before, after) && !after.generation->program->executable.iree;
}

SettingsHasher::SettingsHasher(const RunSettings& settings)
    : settings_(settings),
      of_flags_(
          DumpJson({settings.seed, settings.sample_seed ? Json(*settings.sample_seed) : Json(),
                    settings.baseline, settings.baseline_libraries, settings.cupti,
                    settings.in_process, settings.challenge, HashFiles({}, settings.inputs),
                    HashFiles({}, settings.expected), settings.save_outputs})) {}

std::string SettingsHasher::Hash(const Case& subject, RecordStatus status) const {
  const BundleRun& run = *subject.run;
  ExecutionConfig execution = run.execution;
  if (settings_.timeout_s > 0) execution.timeout_s = settings_.timeout_s;
  if (status != RecordStatus::kTimeout) execution.timeout_s = 0;
  const Json all = {of_flags_,
                    Unlabelled(execution),
                    Unlabelled(run.device),
                    run.input.kind,
                    HashFiles(*subject.folder, run.input.files),
                    HashFiles(*subject.folder, run.input.expected)};
  return Sha256Hex(DumpJson(all)).substr(0, 16);
}

bool SettingsHasher::Matches(const Record& record, const Case& subject) const {
  if (!record.settings_hash.empty()) return record.settings_hash == Hash(subject, record.status);
  if (record.seed && *record.seed != settings_.seed) return false;
  if (!record.timing) return true;
  const std::optional<Program>& program = subject.generation->program;
  return record.timing->cache == subject.run->execution.cache &&
         record.baseline.has_value() == (settings_.baseline && program && program->baseline);
}

}  // namespace gridmark
