#include "runners/timing/measure_by_tool.h"

#include <algorithm>

#include "definitions/time_summary.h"

namespace gridmark {
namespace {

// Each turn starts a process, so there are few.
constexpr int kTurns = 3;
constexpr int kUsualSamples = 18;

// The whole keeps its time if its kernels cannot have theirs.
void AddKernelTimes(const Step& step, double seconds, ContenderTimes& times) {
  if (!step.kernels_by_tool) return;
  auto timed = step.kernels_by_tool(seconds);
  if (!timed.ok()) {
    times.kernel_error = std::string(timed.status().message());
  } else if (!timed->kernels.empty()) {
    times.kernels = std::move(timed->kernels);
    times.kernel_method = timed->method;
  }
}

}  // namespace

bool IsTimedByTool(const Contender& contender) {
  return contender.work.size() == 1 && contender.work[0].time_by_tool != nullptr;
}

absl::StatusOr<Measurement> MeasureByOwnMethod(Driver& driver,
                                               const std::vector<Contender>& contenders,
                                               const MeasureSettings& settings) {
  if (!IsTimedByTool(contenders[0])) return Measure(driver, contenders, settings);
  const SamplingRules& rules = settings.rules;
  const int total = std::clamp(kUsualSamples, rules.min_samples, rules.max_samples);
  Measurement result;
  result.contenders.resize(contenders.size());
  for (int turn = 0; turn < kTurns; ++turn) {
    const int count = (total + turn) / kTurns;
    for (size_t i = 0; count > 0 && i < contenders.size(); ++i) {
      GM_ASSIGN_OR_RETURN(const std::vector<double> samples,
                          contenders[i].work[0].time_by_tool(count, rules.max_time_s / total));
      std::ranges::copy(samples, std::back_inserter(result.contenders[i].samples_ns));
    }
  }
  for (size_t i = 0; i < contenders.size(); ++i)
    AddKernelTimes(contenders[i].work[0], rules.max_time_s / kTurns, result.contenders[i]);
  result.noisy = std::ranges::any_of(result.contenders, [&](const ContenderTimes& times) {
    return RelativeError(Summarize(times.samples_ns)) > rules.target_error;
  });
  return result;
}

}  // namespace gridmark
