// Times one or more pieces of work on a driver, interleaved and by one method.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "definitions/execution_config.h"
#include "definitions/record.h"
#include "runners/drivers/driver.h"
#include "runners/timing/sampler.h"

namespace gridmark {

struct Contender {
  Work work;  // It must have run once.
  // Enqueues what must precede each sample, outside the timed span.
  std::function<absl::Status()> restore;
};

struct MeasureSettings {
  SamplingRules rules;
  CacheState cache = CacheState::kCold;
  int repeat_count = 1;
  // Every other round takes the contenders in reverse, so that none gains from its place.
  bool alternate_order = false;
};

// Times are per repetition.
struct ContenderTimes {
  std::vector<double> samples_ns;
  std::vector<KernelTime> kernels;
  std::string kernel_method = {};  // As in TimingDetails.
  std::string kernel_error = {};   // Why a tool that timed the whole could not time the kernels.
};

struct Measurement {
  std::vector<ContenderTimes> contenders;
  int warmup_samples = 0;
  bool noisy = false;
  std::optional<Conditions> conditions;
};

// Enqueues what precedes a sample: `restore`, and then for a cold one the flush.
absl::Status PrepareSample(Driver& driver, Timer::Prepare restore, CacheState cache);

// Gives the driver's timer one sample of `work`, which is the contender's own or a fused form of
// it.
absl::Status TimeOnce(Driver& driver, const Contender& contender, const Work& work,
                      CacheState cache);

absl::StatusOr<Measurement> Measure(Driver& driver, const std::vector<Contender>& contenders,
                                    const MeasureSettings& settings,
                                    const Clock& now = SteadySeconds);

// The same for contenders that all take their own samples. See Step::take_sample.
using ConditionReader = std::function<std::optional<Conditions>()>;
absl::StatusOr<Measurement> MeasureSelfTimed(const std::vector<Contender>& contenders,
                                             const MeasureSettings& settings,
                                             const ConditionReader& read_conditions);

}  // namespace gridmark
