// The builds of `bisect` and its results, whatever is measured.
#pragma once

#include "cli/command.h"
#include "experiments/bisect.h"

namespace gridmark {

struct BuildFlags {
  std::vector<std::string> builds;
  std::string builds_from;
  std::string good;
  std::string bad;
  std::string test;

  bool IsStepOfGit() const { return !good.empty(); }
};

// Adds --builds, --builds-from, --good, --bad and --test. `what` says what a build may be.
void AddBuildFlags(CLI::App& command, BuildFlags& flags, const std::string& what);

// Two or more, the oldest first.
absl::StatusOr<std::vector<std::string>> ListedBuilds(const BuildFlags& flags);

ExitCode ReportBisection(const BisectionResult& result, OutputFormat format);

// Prints it, and returns the exit code that `git bisect run` reads.
ExitCode ReportToGit(const absl::StatusOr<Assessment>& result, OutputFormat format);

}  // namespace gridmark
