#include "runners/bundle/case.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"

namespace gridmark {
namespace {

Record RecordOf(const BundleGeneration& generation) {
  return {.generation_id = generation.id,
          .target = generation.target,
          .fingerprint = generation.fingerprint,
          .binary_hash = generation.binary_hash,
          .compiler = generation.compiler,
          .compiled_for = generation.program ? generation.program->compiled_for : "",
          .code_hash = generation.code_hash};
}

}  // namespace

std::vector<Case> CasesOf(const Bundle& bundle) {
  std::map<absl::string_view, const BundleGeneration*> generations;
  for (const BundleGeneration& generation : bundle.manifest.generations) {
    generations[generation.id] = &generation;
  }
  std::vector<Case> cases;
  cases.reserve(bundle.manifest.runs.size());
  for (const BundleRun& run : bundle.manifest.runs) {
    cases.push_back({&bundle.folder, &run, generations.at(run.generation_id)});
  }
  return cases;
}

bool IsPythonCase(const Case& subject) {
  return subject.generation->program && !subject.generation->program->python.empty();
}

std::string FileStemOf(absl::string_view name, absl::string_view id) {
  constexpr size_t kLongestName = 160;
  std::string stem = absl::StrCat(name.substr(0, kLongestName), "-", id.substr(0, 8));
  std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return stem;
}

std::string CommitFromEnvironment() {
  for (const char* name : {"GRIDMARK_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT",
                           "CIRCLE_SHA1", "BUILD_SOURCEVERSION", "GIT_COMMIT"}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

void Stamp(const std::string& commit, Record& record) {
  record.commit = commit;
  record.timestamp = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
}

Record NewRunRecord(const Case& subject) {
  Record record = RecordOf(*subject.generation);
  record.id = subject.run->id;
  record.name = subject.run->name;
  record.device.name = subject.run->device.name;
  record.tags = subject.run->tags;
  record.trial = subject.run->execution.trial;
  return record;
}

Record FailedRecord(const Case& subject, RecordStatus status, std::string error) {
  Record record = NewRunRecord(subject);
  record.status = status;
  record.error = std::move(error);
  return record;
}

Record SkippedRecord(const Case& subject, std::string skip_reason, std::string error) {
  Record record = FailedRecord(subject, RecordStatus::kSkipped, std::move(error));
  record.skip_reason = std::move(skip_reason);
  return record;
}

Record CompileRecord(const BundleGeneration& generation) {
  Record record = RecordOf(generation);
  record.kind = RecordKind::kCompile;
  record.id = generation.id;
  record.name = generation.name;
  record.device.name = generation.target;
  if (generation.program) {
    record.compile = generation.statistics;
    record.cached = generation.cached;
  } else {
    record.status = generation.timed_out ? RecordStatus::kTimeout : RecordStatus::kCompileError;
    record.error = generation.error.empty() ? "compiling failed" : generation.error;
  }
  return record;
}

}  // namespace gridmark
