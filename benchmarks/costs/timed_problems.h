// Matmuls with the measured times of several schedules each.
#pragma once

#include <filesystem>
#include <vector>

#include "codegen/plan/schedule.h"
#include "support/status.h"

namespace gridmark::codegen {

struct TimedSchedule {
  MatmulSchedule schedule;
  double microseconds;
};

struct TimedProblem {
  MatmulProblem problem;
  std::vector<TimedSchedule> schedules;  // The fastest first.
};

// Reads what tabulate.py wrote for `hardware`.
absl::StatusOr<std::vector<TimedProblem>> ReadTimedProblems(const std::filesystem::path& path,
                                                            const Hardware& hardware);

}  // namespace gridmark::codegen
