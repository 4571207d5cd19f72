// Times work that runs in another runtime's process, which the driver's timer cannot see.
#pragma once

#include "runners/timing/measure.h"

namespace gridmark {

// Whether its one step has Step::time_by_tool. The step's name is then that of the method.
bool IsTimedByTool(const Contender& contender);

// As Measure, unless the contenders are timed by a tool, which must hold for all or none. They then
// take turns, a few samples at a time, with warm caches. Their kernels are timed afterwards.
absl::StatusOr<Measurement> MeasureByOwnMethod(Driver& driver,
                                               const std::vector<Contender>& contenders,
                                               const MeasureSettings& settings);

}  // namespace gridmark
