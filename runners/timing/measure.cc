#include "runners/timing/measure.h"

#include <algorithm>
#include <utility>

#include "definitions/time_summary.h"

namespace gridmark {
namespace {

constexpr double kSecondsBetweenReadings = 0.05;
constexpr int kItemizedSamples = 5;

// Folds a reading of the card into the worst so far.
void KeepWorst(const std::optional<Conditions>& reading, std::optional<Conditions>& worst) {
  if (!reading) return;
  if (!worst) worst = reading;
  const auto keep_lower = [](std::optional<int>& kept, const std::optional<int>& value) {
    if (value && (!kept || value < kept)) kept = value;
  };
  keep_lower(worst->sm_clock_mhz, reading->sm_clock_mhz);
  keep_lower(worst->memory_clock_mhz, reading->memory_clock_mhz);
  worst->temperature_c = std::max(worst->temperature_c, reading->temperature_c);
  worst->other_processes = std::max(worst->other_processes, reading->other_processes);
  for (const std::string& reason : reading->throttle_reasons) {
    if (std::ranges::count(worst->throttle_reasons, reason) == 0) {
      worst->throttle_reasons.push_back(reason);
    }
  }
}

// Gathers the time of each kernel of one repetition, over many samples.
class KernelTimes {
 public:
  // Passes over a sample that does not show each step of `work` in each repetition.
  void Add(const Sample& sample, const Work& work, int repeat_count) {
    const size_t count = sample.parts.size() / repeat_count;
    if (count < work.size() || count * repeat_count != sample.parts.size()) return;
    if (kernels_.empty()) kernels_.resize(count);
    if (kernels_.size() != count) return;
    for (size_t kernel = 0; kernel < count; ++kernel) {
      double total = 0;
      for (size_t i = kernel; i < sample.parts.size(); i += count) total += sample.parts[i].ns;
      // CUPTI may give a graph's kernel the name of one that was unloaded before it.
      const bool is_known = count == work.size() && work[kernel].is_kernel;
      kernels_[kernel].first = is_known ? work[kernel].name : sample.parts[kernel].name;
      kernels_[kernel].second.push_back(total / repeat_count);
    }
  }

  bool empty() const { return kernels_.empty(); }

  // A kernel that is launched several times has the sum of those launches.
  std::vector<KernelTime> Medians() const {
    std::vector<KernelTime> medians;
    for (const auto& [name, times] : kernels_) {
      auto kernel = std::ranges::find(medians, name, &KernelTime::name);
      if (kernel == medians.end()) kernel = medians.insert(kernel, {name});
      kernel->median_ns = RoundNanoseconds(kernel->median_ns + Summarize(times).median);
    }
    return medians;
  }

 private:
  std::vector<std::pair<std::string, std::vector<double>>> kernels_;
};

bool IsSelfTimed(const Contender& contender) {
  return contender.work.size() == 1 && contender.work[0].take_sample != nullptr;
}

class Session {
 public:
  // `driver` is null if every contender takes its own samples.
  Session(Driver* driver, ConditionReader read_conditions, const std::vector<Contender>& contenders,
          const MeasureSettings& settings, const Clock& now)
      : driver_(driver),
        read_conditions_(std::move(read_conditions)),
        contenders_(contenders),
        settings_(settings),
        now_(now),
        kernels_(contenders.size()) {}

  absl::StatusOr<Measurement> Run() {
    for (const Contender& contender : contenders_) {
      Work& fused = fused_.emplace_back();
      if (IsSelfTimed(contender)) continue;
      // Fusing runs the work, which may count on its in-out buffers, as on a counter at zero.
      GM_RETURN_IF_ERROR(contender.restore());
      GM_ASSIGN_OR_RETURN(fused, driver_->Fuse(Repeat(contender.work, settings_.repeat_count)));
    }
    const auto take = [this](int rounds, bool kept) { return Take(rounds, kept); };
    GM_ASSIGN_OR_RETURN(Sampling sampling, SampleUntilPrecise(settings_.rules, take, now_));
    for (size_t i = 0; i < contenders_.size(); ++i) {
      ContenderTimes& times = result_.contenders.emplace_back();
      times.samples_ns = std::move(sampling.samples[i]);
      GM_ASSIGN_OR_RETURN(times.kernels, TimePerKernel(i, times.samples_ns));
    }
    result_.warmup_samples = sampling.warmup_rounds;
    result_.noisy = !sampling.converged;
    return std::move(result_);
  }

 private:
  absl::Status Time(size_t contender, const Work& work) {
    const Contender& timed = contenders_[contender];
    std::optional<Sample>& own = pending_.emplace_back();
    if (!IsSelfTimed(timed)) return TimeOnce(*driver_, timed, work, settings_.cache);
    GM_ASSIGN_OR_RETURN(own, timed.work[0].take_sample(settings_.cache, settings_.repeat_count));
    return absl::OkStatus();
  }

  // One sample for each call of Time since the last call of this.
  absl::StatusOr<std::vector<Sample>> Collect() {
    std::vector<Sample> samples;
    if (driver_ != nullptr) {
      GM_ASSIGN_OR_RETURN(samples, driver_->GetTimer().Collect());
    }
    std::vector<Sample> all;
    all.reserve(pending_.size());
    size_t next = 0;
    for (std::optional<Sample>& own : std::exchange(pending_, {}))
      all.push_back(std::move(own ? *own : samples.at(next++)));
    return all;
  }

  absl::StatusOr<std::vector<std::vector<double>>> Take(int rounds, bool kept) {
    const size_t count = contenders_.size();
    // A warm cache must hold a contender's own data, so after another it runs twice and the first
    // of the two is not counted. So too after another process: on an H100, the first kernel after
    // a switch of contexts took up to 0.4 us longer.
    const bool runs_twice =
        settings_.cache == CacheState::kWarm || std::ranges::any_of(contenders_, IsSelfTimed);
    const size_t runs = runs_twice && count > 1 ? 2 : 1;
    const size_t first_round = std::exchange(rounds_taken_, rounds_taken_ + rounds);
    const auto contender_at = [&](size_t i) {
      const bool reversed = settings_.alternate_order && (first_round + i / runs / count) % 2 == 1;
      return reversed ? count - 1 - i / runs % count : i / runs % count;
    };
    for (size_t i = 0; i < rounds * count * runs; ++i) {
      GM_RETURN_IF_ERROR(Time(contender_at(i), fused_[contender_at(i)]));
    }
    if (kept && now_() >= next_reading_) {
      KeepWorst(read_conditions_(), result_.conditions);
      next_reading_ = now_() + kSecondsBetweenReadings;
    }
    GM_ASSIGN_OR_RETURN(const std::vector<Sample> samples, Collect());
    std::vector<std::vector<double>> spans(count);
    for (size_t i = runs - 1; i < samples.size(); i += runs) {
      const size_t contender = contender_at(i);
      const int repeats = IsSelfTimed(contenders_[contender]) ? 1 : settings_.repeat_count;
      spans[contender].push_back(RoundNanoseconds(samples[i].span_ns / repeats));
      if (kept) kernels_[contender].Add(samples[i], contenders_[contender].work, repeats);
    }
    return spans;
  }

  // A timer that cannot see into a graph times the steps in a few samples of their own.
  absl::StatusOr<std::vector<KernelTime>> TimePerKernel(size_t contender,
                                                        const std::vector<double>& spans) {
    const Work& work = contenders_[contender].work;
    KernelTimes& kernels = kernels_[contender];
    if (!kernels.empty()) return kernels.Medians();
    if (work.size() == 1) return std::vector<KernelTime>{{work[0].name, Summarize(spans).median}};
    for (int i = 0; i < kItemizedSamples; ++i) GM_RETURN_IF_ERROR(Time(contender, work));
    GM_ASSIGN_OR_RETURN(const std::vector<Sample> samples, Collect());
    for (const Sample& sample : samples) kernels.Add(sample, work, 1);
    return kernels.Medians();
  }

  Driver* const driver_;
  const ConditionReader read_conditions_;
  const std::vector<Contender>& contenders_;
  const MeasureSettings& settings_;
  const Clock& now_;
  std::vector<Work> fused_;
  std::vector<std::optional<Sample>> pending_;  // Empty where the driver's timer has the sample.
  std::vector<KernelTimes> kernels_;
  double next_reading_ = 0;
  size_t rounds_taken_ = 0;
  Measurement result_;
};

}  // namespace

absl::Status PrepareSample(Driver& driver, Timer::Prepare restore, CacheState cache) {
  GM_RETURN_IF_ERROR(restore());
  return cache == CacheState::kCold ? driver.FlushCache() : absl::OkStatus();
}

absl::Status TimeOnce(Driver& driver, const Contender& contender, const Work& work,
                      CacheState cache) {
  const auto prepare = [&] { return PrepareSample(driver, contender.restore, cache); };
  return driver.GetTimer().Time(prepare, work);
}

absl::StatusOr<Measurement> Measure(Driver& driver, const std::vector<Contender>& contenders,
                                    const MeasureSettings& settings, const Clock& now) {
  const auto read_conditions = [&] { return driver.ReadConditions(); };
  return Session(&driver, read_conditions, contenders, settings, now).Run();
}

absl::StatusOr<Measurement> MeasureSelfTimed(const std::vector<Contender>& contenders,
                                             const MeasureSettings& settings,
                                             const ConditionReader& read_conditions) {
  const Clock now = SteadySeconds;
  return Session(nullptr, read_conditions, contenders, settings, now).Run();
}

}  // namespace gridmark
