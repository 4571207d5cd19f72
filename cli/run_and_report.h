// What `gridmark run` and gridmark-run do once they have a bundle.
#pragma once

#include <filesystem>

#include "cli/run_flags.h"
#include "cli/selection_flags.h"

namespace gridmark {

// Runs the selected cases of the bundle at `path`, appends the records, and prints the results.
absl::StatusOr<ExitCode> RunAndReport(const std::filesystem::path& path,
                                      const SelectionFlags& selection, const RunFlags& flags);

}  // namespace gridmark
