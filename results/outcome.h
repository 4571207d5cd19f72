// What a list of records, which may hold a case several times, says of each case now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "definitions/record.h"

namespace gridmark {

// A passed run's time, from its samples or else its summary. Nothing unless it is above zero.
std::optional<TimeSummary> TimeOf(const Record& record);

// A passed compilation's CPU time or else its wall time, in nanoseconds. Zero if it has neither.
double CompileTimeOf(const Record& record);

// How a run was timed, as in "cupti, cold cache". Empty if the record does not say.
std::string MethodOf(const Record& record);

// Whether the status is neither `ok` nor `skipped`.
bool IsFailure(RecordStatus status);

// Whether it is a crash or a timeout, which may come by chance. A wrong result may not.
bool IsMishap(RecordStatus status);

// How many other processes used the card while the run was timed. Zero if the record does not say.
int OtherProcesses(const Record& record);

// Whether the run was skipped because its binary is the one that was measured before.
bool IsUnchanged(const Record& record);

struct Outcome {
  // The last record that passed, or else the last that is not a skip, or else the last. But a wrong
  // result stands, even if the same build also passed.
  const Record* record = nullptr;
  // The timed runs of the same commit, build, binary, hardware and method as `record`.
  std::vector<const Record*> repeats;
  int superseded = 0;  // How many records are of another commit, build, binary, hardware or method.
  bool flaky = false;  // That build has both failed and passed.
  int failures = 0;    // How often it has failed, counting each try.
};

// One outcome for each ID of that kind, in order of first appearance. They point into `records`.
std::vector<Outcome> LatestOutcomes(absl::Span<const Record> records, RecordKind kind);

}  // namespace gridmark
