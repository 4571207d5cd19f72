// Runs a module of IREE's with IREE's own tools, on the driver's device. They are taken from the
// folder $GRIDMARK_IREE_TOOLS if that is set, or else from beside the compiler or from PATH.
#pragma once

#include "runners/drivers/driver.h"

namespace gridmark {

// One step. It hands the inputs to iree-run-module and copies the results back, and it is timed by
// iree-benchmark-module, after which it is named. That also times its dispatches: those of
// IreeModule::dispatch_modules alone, and otherwise within a run of the whole.
absl::StatusOr<Work> LoadIreeModule(Driver& driver, const Executable& executable, int repeat_count,
                                    const std::filesystem::path& folder,
                                    absl::Span<const DeviceAddress> buffers);

}  // namespace gridmark
