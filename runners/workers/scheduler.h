// Hands cases to one worker per device.
#pragma once

#include <functional>
#include <vector>

#include "runners/bundle/case.h"
#include "runners/drivers/host_device.h"
#include "runners/run_settings.h"
#include "support/status.h"

namespace gridmark {

struct ScheduleEvents {
  // An error ends the run.
  std::function<absl::Status(Record)> on_record;
  std::function<void(absl::string_view)> on_note;
  std::function<bool()> should_stop;
  // If set, it names the cases to run, and is asked again whenever those are done, until it names
  // none. A case may come many times. Workers and locks are kept in between.
  std::function<absl::StatusOr<std::vector<size_t>>()> next_batch = {};
};

// Runs each case on the first of its `placements` (indices of `devices`) that is free, in order,
// holding each device's lock for as long as it has work. The processors come after all GPUs have
// finished, because a GPU's worker would disturb them. A case without a rival that fails is
// tried again on the same device, as the settings allow. Being stopped is a Cancelled error.
absl::Status RunOnDevices(const std::vector<Case>& cases,
                          const std::vector<std::vector<size_t>>& placements,
                          const std::vector<HostDevice>& devices, const RunSettings& settings,
                          const ScheduleEvents& events);

}  // namespace gridmark
