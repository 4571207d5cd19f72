// One run of a job's harness: it is built, started, and its verdict is read.
#pragma once

#include "submissions/sandbox.h"
#include "support/json.h"

namespace gridmark {

struct HarnessRun {
  const Job& job;
  const Sandbox& sandbox;
  std::string mode;
  std::vector<std::string> cases;
  double timeout_s = 0;
  int gpu_count = 0;
};

// Each returns {compilation, run, profile}, any of which may be null.
absl::StatusOr<Json> RunTaskHarness(const HarnessRun& run);
// For a model, the harness is gridmark-run.
absl::StatusOr<Json> RunModelHarness(const HarnessRun& run);

// The `run` of a result. `result` is the harness's report.
Json RunJson(const std::vector<std::string>& command, const ProcessOutcome& outcome,
             const std::map<std::string, std::string>& result);

}  // namespace gridmark
