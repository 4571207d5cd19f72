#include "runners/drivers/cuda/kernel_trace.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runners/drivers/cuda/support_kernels.h"

namespace gridmark {
namespace {

// The GPU's clock ticks every 32 ns, and CUPTI's conversion to the host's clock moves a reading by
// a nanosecond or two. Undoing that lets Summarize see equal readings as equal.
double Elapsed(uint64_t start_ns, uint64_t end_ns) {
  constexpr double kTickNs = 32;
  constexpr double kJitterNs = 2;
  const auto elapsed = static_cast<double>(end_ns - start_ns);
  const double whole_ticks = std::round(elapsed / kTickNs) * kTickNs;
  return std::abs(elapsed - whole_ticks) <= kJitterNs ? whole_ticks : elapsed;
}

absl::Status CheckTimestamps(const TracedKernel& kernel) {
  if (kernel.start_ns != 0 && kernel.end_ns >= kernel.start_ns) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("CUPTI has no timestamps for ", kernel.name));
}

}  // namespace

absl::StatusOr<std::vector<Sample>> SamplesFromTrace(std::vector<TracedKernel> trace,
                                                     int expected) {
  std::ranges::sort(trace, {}, &TracedKernel::start_ns);
  std::vector<Sample> samples;
  uint64_t first_start = 0;
  uint64_t last_end = 0;
  for (TracedKernel& kernel : trace) {
    GM_RETURN_IF_ERROR(CheckTimestamps(kernel));
    if (kernel.name == kGateKernel) {
      samples.emplace_back();
    } else if (!samples.empty() && kernel.name != kFlushKernel && kernel.name != kClockKernel) {
      Sample& sample = samples.back();
      if (sample.parts.empty()) first_start = kernel.start_ns;
      sample.span_ns = std::max(sample.span_ns, Elapsed(first_start, kernel.end_ns));
      // A kernel that starts early only waits until the one before it has ended.
      const uint64_t start =
          last_end <= kernel.end_ns ? std::max(kernel.start_ns, last_end) : kernel.start_ns;
      sample.parts.push_back({std::move(kernel.name), Elapsed(start, kernel.end_ns)});
      last_end = kernel.end_ns;
    }
  }
  if (std::ssize(samples) != expected) {
    return absl::DataLossError(
        absl::StrCat("CUPTI reported ", samples.size(), " of ", expected, " samples"));
  }
  return samples;
}

absl::StatusOr<Sample> BusySample(std::vector<TracedKernel> trace) {
  std::ranges::sort(trace, {}, &TracedKernel::start_ns);
  std::map<uint32_t, uint64_t> ends_of_calls;
  for (const TracedKernel& kernel : trace) {
    GM_RETURN_IF_ERROR(CheckTimestamps(kernel));
    ends_of_calls[kernel.call] = std::max(ends_of_calls[kernel.call], kernel.end_ns);
  }
  Sample sample;
  uint64_t busy_until = 0;
  for (TracedKernel& kernel : trace) {
    const uint64_t start = std::max(kernel.start_ns, busy_until);
    const uint64_t end = kernel.call == 0 ? kernel.end_ns : ends_of_calls[kernel.call];
    if (end > start) sample.span_ns += Elapsed(start, end);
    busy_until = std::max(busy_until, end);
    sample.parts.push_back({std::move(kernel.name), Elapsed(kernel.start_ns, kernel.end_ns)});
  }
  return sample;
}

}  // namespace gridmark
