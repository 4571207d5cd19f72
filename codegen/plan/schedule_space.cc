#include "codegen/plan/schedule_space.h"

#include <algorithm>
#include <cmath>

#include "codegen/internal/rounding.h"
#include "definitions/option_table.h"

namespace gridmark::codegen {

void ScheduleLog::Begin(const std::string& heading) {
  recording_ = enabled_ && headings_.insert(heading).second;
  if (!recording_) return;
  absl::StrAppend(&text_, heading, "\n");
  end_of_kept_ = text_.size();
  kept_ = 0;
}

void ScheduleLog::AddKept(const std::string& schedule, std::optional<double> cycles) {
  const std::string line =
      absl::StrCat("  ", ++kept_, ". ", schedule,
                   cycles ? absl::StrCat(": ", std::llround(*cycles), " cycles") : "", "\n");
  text_.insert(end_of_kept_, line);
  end_of_kept_ += line.size();
}

absl::Status CheckSharedBytes(const Hardware& hardware, int64_t bytes) {
  if (bytes <= hardware.shared_bytes) return absl::OkStatus();
  return BadInput("it needs ", bytes, " bytes of shared memory, and there are ",
                  hardware.shared_bytes);
}

bool AsksForSchedule(const CompileOptions& options) {
  return std::ranges::any_of(AllOptions(), [&](const OptionSpec& option) {
    return option.role == OptionRole::kSchedule && option.IsRequested(options);
  });
}

bool MayTakeRows(const MatmulProblem& problem, const CompileOptions& options) {
  return std::min(problem.m, problem.n) == 1 && !AsksForSchedule(options);
}

int ClampSplit(const MatmulProblem& problem, const MatmulSchedule& schedule, int wanted) {
  return std::clamp<int64_t>(wanted, 1, CeilDiv(problem.k, schedule.tile_k));
}

}  // namespace gridmark::codegen
