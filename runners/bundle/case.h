// One run of a bundle, and the records that start from it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "definitions/manifest.h"
#include "definitions/record.h"
#include "runners/bundle/bundle.h"

namespace gridmark {

struct Rival;

// Points into a Bundle.
struct Case {
  // Where its binaries and constants lie.
  std::filesystem::path GenerationFolder() const { return *folder / generation->directory; }

  const std::filesystem::path* folder;
  const BundleRun* run;
  const BundleGeneration* generation;
  Rival* rival = nullptr;
};

// The same run of another bundle, whose samples alternate with a case's.
struct Rival {
  Case subject;
  // If not zero, the two are timed only until their ratio has this standard error.
  double ratio_error = 0;
  bool were_checked = false;     // Both have passed their checks in an earlier round.
  std::optional<Record> record;  // Set by the time that the case has its own.
  bool is_base = true;           // Or else the case is the base, and the rival the new side.
};

std::vector<Case> CasesOf(const Bundle& bundle);

// Whether a Python function makes its work. See definitions/python_case.h.
bool IsPythonCase(const Case& subject);

// A name for the files of a run, without an extension.
std::string FileStemOf(absl::string_view name, absl::string_view id);

// $GRIDMARK_COMMIT, or the commit that a CI system names, or nothing.
std::string CommitFromEnvironment();

// Sets the commit, and the time to now.
void Stamp(const std::string& commit, Record& record);

// With status `ok` and all that the manifest tells.
Record NewRunRecord(const Case& subject);

Record FailedRecord(const Case& subject, RecordStatus status, std::string error);
Record SkippedRecord(const Case& subject, std::string skip_reason, std::string error);

// How compiling went.
Record CompileRecord(const BundleGeneration& generation);

}  // namespace gridmark
