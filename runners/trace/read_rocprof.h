// Reads what `rocprofv3 --kernel-trace --output-format csv` writes.
#pragma once

#include "runners/trace/timeline.h"
#include "support/status.h"

namespace gridmark::trace {

// The files named *kernel_trace.csv in a folder, at any depth, or else `path` itself.
std::vector<std::filesystem::path> FindRocprofTraces(const std::filesystem::path& path);

// One process's kernel trace, with its agent_info.csv and memory_copy_trace.csv if they lie beside
// it. Columns are found by their titles, which differ between ROCm 6 and 7. It has no code.
absl::StatusOr<Timeline> ReadRocprofTrace(const std::filesystem::path& path);

}  // namespace gridmark::trace
