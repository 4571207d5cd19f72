// Has a job judged, here or on another host, and enters it on its board.
#pragma once

#include <filesystem>
#include <functional>

#include "submissions/job.h"
#include "support/json.h"

namespace gridmark {

struct SubmitSettings {
  std::string board;
  std::string user;
  std::string file;
  std::filesystem::path database;
  // Has job files judged on another host, and returns each one's result or why it has none. Without
  // it, this host judges.
  std::function<absl::StatusOr<std::vector<absl::StatusOr<Json>>>(std::vector<Json> jobs)> send;
};

// The result of the job. In leaderboard mode it also has `private`, which says only whether the
// twin with the secret seed passed, `submission` and, if it is ranked, `score`.
absl::StatusOr<Json> Submit(const Job& job, const SubmitSettings& settings);

}  // namespace gridmark
