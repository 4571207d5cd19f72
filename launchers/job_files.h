// The job files of `gridmark submit` as the jobs of a fleet.
#pragma once

#include "launchers/fleet.h"
#include "support/json.h"

namespace gridmark {

// Runs `gridmark-run --job` on each of `jobs`, which differ in their `mode` and share the folder of
// their `bundle`, if they have one. Returns each one's result, or why it has none. The launch's
// folder is private, and is removed if all were judged.
absl::StatusOr<std::vector<absl::StatusOr<Json>>> RunJobFiles(std::vector<Json> jobs,
                                                              const DeviceSpec& device,
                                                              const FleetSettings& settings);

}  // namespace gridmark
