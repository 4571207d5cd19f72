#pragma once

#include "runners/trace/timeline.h"
#include "support/status.h"

namespace gridmark::trace {

// Reads one process's folder of the spool, which may have been cut off anywhere. The files of the
// timeline's codes lie in that folder.
absl::StatusOr<Timeline> ReadSpool(const std::filesystem::path& folder);

}  // namespace gridmark::trace
