// Reads what iree-benchmark-module writes, which is in Google Benchmark's JSON.
#pragma once

#include <filesystem>
#include <vector>

#include "definitions/record.h"
#include "support/status.h"

namespace gridmark {

// The time of each repetition, in nanoseconds.
absl::StatusOr<std::vector<double>> ReadIreeSamples(const std::filesystem::path& report);

// The rows that --dispatch_statistics adds for `function`.
absl::StatusOr<std::vector<KernelTime>> ReadIreeProfile(const std::filesystem::path& report,
                                                        const std::string& function);

// From a run of one of IreeModule::dispatch_modules, whose functions are named
// DISPATCH:VARIANT:CALLS. A dispatch's time is that of all its calls.
absl::StatusOr<std::vector<KernelTime>> ReadIreeDispatchesAlone(
    const std::filesystem::path& report);

}  // namespace gridmark
