#pragma once

#include <memory>

#include "runners/drivers/gpu/gpu_stream.h"

namespace gridmark {

// Times by events before and after each step, behind the stream's gate. The events themselves add a
// few microseconds. `stream` must outlive the timer.
std::unique_ptr<Timer> MakeEventTimer(const GpuStream& stream);

// For work on any stream, where no event could be put around it. It reads the host's clock.
std::unique_ptr<Timer> MakeWaitingTimer(const GpuStream& stream);

}  // namespace gridmark
