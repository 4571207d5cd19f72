// Decides which of a host's devices may run a case.
#pragma once

#include <functional>
#include <vector>

#include "runners/bundle/case.h"
#include "runners/drivers/backends.h"
#include "runners/run_settings.h"

namespace gridmark {

// The devices that `cases` may need, without the GPUs that the settings do not choose. Naming a GPU
// that is not there is an error.
absl::StatusOr<Host> HostFor(const std::vector<Case>& cases, const RunSettings& settings);

// The indices in host.devices of those that match the case's device spec and execute its binary:
// all of them if the settings choose several GPUs, and otherwise the first. If there is none, the
// error says what differs. `on_note` hears of a driver that will compile the PTX in place of the
// binary.
absl::StatusOr<std::vector<size_t>> DevicesFor(
    const Case& subject, const Host& host, const RunSettings& settings,
    const std::function<void(absl::string_view)>& on_note);

}  // namespace gridmark
