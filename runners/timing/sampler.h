// Decides how long to warm up and when to stop sampling. It knows no device.
#pragma once

#include <functional>
#include <vector>

#include "support/status.h"

namespace gridmark {

struct SamplingRules {
  // Sampling stops once each median's 95% interval is within this fraction of it, on either side.
  double target_error = 0.005;
  // Where they conflict, the limits on samples win over those on time.
  int min_samples = 5;
  int max_samples = 1000;
  double min_time_s = 0.05;
  double max_time_s = 1;
  // Replaces the minimum time once the samples show a step larger than the target. An H100 moves
  // its true clock every 0.1 s, up and down by turns, while it reports a steady one.
  double cycle_s = 0.2;
  // If not zero, sampling ends early once the first contender is clearly slower than this.
  double give_up_above_ns = 0;
  // If not zero, only the ratio of the first two contenders matters. Sampling stops once its
  // standard error is this small, whatever the clock does to both.
  double ratio_error = 0;
};

// Takes `rounds` more rounds. A round times each contender once. Returns, for each contender, its
// new samples. `kept` is false while warming up.
using TakeRounds =
    std::function<absl::StatusOr<std::vector<std::vector<double>>>(int rounds, bool kept)>;

// Seconds since any fixed moment.
using Clock = std::function<double()>;
double SteadySeconds();

struct Sampling {
  std::vector<std::vector<double>> samples;  // For each contender. None is ever discarded.
  int warmup_rounds = 0;
  // False if a limit ended it while an interval was too wide or the times were still drifting.
  bool converged = false;
};

// Warms up over windows of doubling length until two in a row agree, for at most a quarter of
// max_time_s, and then samples.
absl::StatusOr<Sampling> SampleUntilPrecise(const SamplingRules& rules, const TakeRounds& take,
                                            const Clock& now = SteadySeconds);

}  // namespace gridmark
