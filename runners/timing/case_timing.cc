#include "runners/timing/case_timing.h"

#include <algorithm>
#include <cmath>

#include "definitions/time_summary.h"
#include "device_specs/roofline.h"

namespace gridmark {
namespace {

// A search times hundreds of candidates, and needs only their order.
constexpr SamplingRules kTrialRules = {.min_time_s = 0.02, .cycle_s = 0};
// A round of a paired run is short, since the next one also shows what loading anew changes.
constexpr SamplingRules kRoundRules = {.min_time_s = 0.01, .max_time_s = 0.06, .cycle_s = 0};

SamplingRules WithLimitsOf(const ExecutionConfig& execution, SamplingRules rules) {
  const auto apply = [](auto low, auto high, auto& min, auto& max) {
    if (high > 0) max = high;
    min = low > 0 ? low : std::min(min, max);
    max = std::max(min, max);
  };
  if (execution.target_error > 0) rules.target_error = execution.target_error;
  apply(execution.min_samples, execution.max_samples, rules.min_samples, rules.max_samples);
  apply(execution.min_time_s, execution.max_time_s, rules.min_time_s, rules.max_time_s);
  return rules;
}

}  // namespace

SamplingRules RulesOf(const ExecutionConfig& execution) {
  return WithLimitsOf(execution, execution.trial ? kTrialRules : SamplingRules());
}

MeasureSettings PairSettingsOf(const ExecutionConfig& execution, int repeat_count,
                               double ratio_error) {
  MeasureSettings settings = {
      ratio_error > 0 ? WithLimitsOf(execution, kRoundRules) : RulesOf(execution), execution.cache,
      repeat_count, /*alternate_order=*/true};
  settings.rules.ratio_error = ratio_error;
  return settings;
}

Measurement ShareOf(Measurement& all, size_t program, size_t first_baseline, size_t baselines) {
  Measurement share = {{}, all.warmup_samples, all.noisy, all.conditions};
  share.contenders.push_back(std::move(all.contenders[program]));
  if (baselines > 0) share.contenders.push_back(std::move(all.contenders[first_baseline]));
  return share;
}

void AddTimes(Measurement measurement, const Program& program, const DeviceSpec& device,
              Record& record) {
  const auto store = [](ContenderTimes& times, auto& into) {
    into.time_ns = Summarize(times.samples_ns);
    into.samples_ns = std::move(times.samples_ns);
    into.kernels = std::move(times.kernels);
  };
  store(measurement.contenders[0], record);
  record.timing->kernel_method = measurement.contenders[0].kernel_method;
  if (const std::string& error = measurement.contenders[0].kernel_error; !error.empty())
    record.notes.push_back("The dispatches have no times: " + error.substr(0, error.find('\n')));
  if (measurement.contenders.size() > 1) store(measurement.contenders[1], *record.baseline);
  record.timing->warmup_samples = measurement.warmup_samples;
  record.noisy = measurement.noisy;
  record.conditions = std::move(measurement.conditions);
  record.throttled = record.conditions && !record.conditions->throttle_reasons.empty();

  const double ns = record.time_ns->median;
  if (ns <= 0) return;
  record.flops_per_second = std::round(1e9 * static_cast<double>(program.flops) / ns);
  record.bytes_per_second = std::round(1e9 * static_cast<double>(program.bytes) / ns);
  const absl::StatusOr<Roofline> roofline =
      ComputeRoofline(device, program.flops, program.bytes, program.precision);
  if (roofline.ok() && roofline->time_ns > 0) {
    record.roofline = {roofline->time_ns / ns, std::string(BoundName(roofline->bound))};
  }
}

}  // namespace gridmark
