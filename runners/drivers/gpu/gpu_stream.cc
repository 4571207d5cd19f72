#include "runners/drivers/gpu/gpu_stream.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace gridmark {
namespace {

using std::chrono::steady_clock;

constexpr int kRestPerBusyTime = 2;
constexpr std::chrono::milliseconds kLongestRest(50);
// Sleeping is too coarse for less.
constexpr std::chrono::milliseconds kLongestSpin(1);

void Rest(steady_clock::duration busy) {
  const auto until =
      steady_clock::now() + std::min<steady_clock::duration>(busy * kRestPerBusyTime, kLongestRest);
  std::this_thread::sleep_until(until - kLongestSpin);
  while (steady_clock::now() < until) {
  }
}

}  // namespace

absl::Status GpuStream::RunGated(absl::FunctionRef<absl::Status()> enqueue) const {
  GM_RETURN_IF_ERROR(close_gate());
  absl::Status status = enqueue();
  const auto start = steady_clock::now();
  open_gate();
  status.Update(api.stream_synchronize(handle));
  Rest(steady_clock::now() - start);
  return status;
}

absl::StatusOr<double> GpuStream::RunOnIdleDevice(absl::FunctionRef<absl::Status()> prepare,
                                                  const Work& work) const {
  GM_RETURN_IF_ERROR(prepare());
  GM_RETURN_IF_ERROR(api.device_synchronize());
  const auto start = steady_clock::now();
  GM_RETURN_IF_ERROR(Enqueue(work));
  GM_RETURN_IF_ERROR(api.device_synchronize());
  const steady_clock::duration taken = steady_clock::now() - start;
  Rest(taken);
  return std::chrono::duration<double, std::nano>(taken).count();
}

}  // namespace gridmark
