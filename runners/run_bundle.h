// Runs a bundle: the entry point of this library.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "definitions/record.h"
#include "runners/bundle/bundle.h"
#include "runners/run_settings.h"

namespace gridmark {

// What need not be measured again.
struct PriorWork {
  // Records of an interrupted run. A case is finished if one has its ID and fingerprint, and this
  // run's commit if that is stated, has this run's settings, is not skipped, and was timed unless
  // this run only checks.
  std::vector<Record> records;
  // Cases that are the same in this bundle are recorded as skipped.
  std::optional<Bundle> unchanged_in;
};

struct RunEvents {
  // Called once for each generation and then once for each run, as it ends. `is_new` is false for
  // one of the prior records. An error ends the run.
  std::function<absl::Status(const Record& record, bool is_new)> on_record;
  std::function<void(absl::string_view)> on_note = [](absl::string_view) {};
  // Asked many times a second. If it says yes, the run ends with a Cancelled error.
  std::function<bool()> should_stop = [] { return false; };
};

// Verifies the bundle's files, then checks and times each run on the device that matches its spec.
// A case that fails is a record, not an error. It forks, so the caller must have no other threads
// and no open driver.
absl::Status RunBundle(const Bundle& bundle, const RunSettings& settings, const RunEvents& events,
                       const PriorWork& prior = {});

}  // namespace gridmark
