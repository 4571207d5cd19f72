// `bisect --metric`, for all that needs no device.
#pragma once

#include "cli/bisect_flags.h"
#include "cli/contest_flags.h"

namespace gridmark {

struct CodeBisectFlags {
  std::string metric;
  std::string kernel;  // A pattern.
  std::vector<std::string> build_command;
};

// Adds --metric. It also takes "time", which is none of BisectCode's.
void AddMetricFlag(CLI::App& command, std::string& metric);

// Without a suite, the builds are what OpenCodeSide takes.
absl::StatusOr<ExitCode> BisectCode(const CodeBisectFlags& code, ContestFlags flags,
                                    const BuildFlags& builds);

}  // namespace gridmark
