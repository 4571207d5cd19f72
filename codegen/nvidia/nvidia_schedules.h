// The schedules of NVIDIA's matrix instructions.
#pragma once

#include "codegen/plan/gpu_space.h"

namespace gridmark::codegen {

std::unique_ptr<ScheduleSpace> CreateMmaSyncSpace(const Hardware& hardware, ElementType type);
std::unique_ptr<GpuSpace> CreateWgmmaSpace(const Hardware& hardware, ElementType type,
                                           const Costs& costs = kWgmmaCosts);

}  // namespace gridmark::codegen
