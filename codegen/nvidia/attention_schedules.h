#pragma once

#include "codegen/plan/schedule_space.h"

namespace gridmark::codegen {

// The schedules of attention on the wgmma path, the most promising first.
std::vector<AttentionSchedule> RankWgmmaAttention(const Hardware& hardware,
                                                  const AttentionProblem& problem,
                                                  ScheduleLog& log);

}  // namespace gridmark::codegen
