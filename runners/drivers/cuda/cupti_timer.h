#pragma once

#include <memory>

#include "runners/drivers/gpu/gpu_stream.h"

namespace gridmark {

// Times by the timestamps that the GPU takes as each kernel starts and ends. The stream's gate must
// be kGateKernel, which marks where each sample begins. `stream` must outlive the timer, and a
// process can have only one such timer at a time.
//
// It is an error if CUPTI is missing or does not work here, as under a debugger or a profiler.
absl::StatusOr<std::unique_ptr<Timer>> MakeCuptiTimer(const GpuStream& stream, int driver_version);

// For work on any stream: the time in which kernels, copies and fills keep the device busy. It must
// not outlive a timer of the above, which is of no use meanwhile.
absl::StatusOr<std::unique_ptr<Timer>> MakeBusyTimer(const GpuStream& stream);

}  // namespace gridmark
