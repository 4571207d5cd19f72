#include "runners/timing/sampler.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "definitions/paired_samples.h"
#include "definitions/time_summary.h"

namespace gridmark {
namespace {

using Series = std::vector<std::vector<double>>;

constexpr double kFirstWindowSeconds = 0.002;
constexpr int kFirstWindowRounds = 2;
// With fewer samples, a narrow interval is too often luck to stop on.
constexpr int kTrustedSamples = 16;
constexpr int kRoundsBeforeGivingUp = 4;

// Whether two stretches of samples have one median, within `tolerance` or within their noise.
bool Agree(absl::Span<const double> earlier, absl::Span<const double> later, double tolerance) {
  const TimeSummary a = Summarize(earlier);
  const TimeSummary b = Summarize(later);
  return std::abs(a.median - b.median) <= tolerance * b.median ||
         (a.ci_low <= b.ci_high && b.ci_low <= a.ci_high);
}

// Each half may be off by the target, so the two may be twice that apart.
bool IsPrecise(absl::Span<const double> samples, double target_error) {
  const size_t half = samples.size() / 2;
  return half > 0 && RelativeError(Summarize(samples)) <= target_error &&
         Agree(samples.first(half), samples.subspan(half), 2 * target_error);
}

bool HasStep(absl::Span<const double> samples, double target_error) {
  const size_t quarter = samples.size() / 4;
  return quarter > 0 && !Agree(samples.first(quarter), samples.last(quarter), target_error);
}

class Sampler {
 public:
  Sampler(const SamplingRules& rules, const TakeRounds& take, const Clock& now)
      : rules_(rules), take_(take), now_(now) {}

  absl::Status WarmUp() {
    const double deadline = now_() + rules_.max_time_s / 4;
    GM_RETURN_IF_ERROR(Take(1, /*kept=*/false).status());
    Series previous;
    int rounds = std::max(kFirstWindowRounds, RoundsIn(kFirstWindowSeconds));
    for (; now_() < deadline; rounds *= 2) {
      rounds = std::min(rounds, RoundsIn(deadline - now_()));
      GM_ASSIGN_OR_RETURN(Series window, Take(rounds, /*kept=*/false));
      const auto agree = [&](const auto& a, const auto& b) {
        return Agree(a, b, rules_.target_error);
      };
      if (std::ranges::equal(previous, window, agree)) break;
      previous = std::move(window);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Sampling> Measure() {
    const double start = now_();
    double min_time_s = rules_.min_time_s;
    for (int count = 0;;) {
      const int rounds = NextBatch(count, now_() - start, min_time_s);
      GM_ASSIGN_OR_RETURN(const Series batch, Take(rounds, /*kept=*/true));
      count += rounds;
      result_.samples.resize(batch.size());
      for (size_t i = 0; i < batch.size(); ++i) {
        result_.samples[i].insert(result_.samples[i].end(), batch[i].begin(), batch[i].end());
      }
      result_.converged = HasConverged();
      const auto has_step = [&](const auto& samples) {
        return HasStep(samples, rules_.target_error);
      };
      if (std::ranges::any_of(result_.samples, has_step)) {
        min_time_s = std::max(min_time_s, rules_.cycle_s);
      }
      if (ShouldStop(count, now_() - start, min_time_s)) return std::move(result_);
    }
  }

 private:
  bool HasConverged() const {
    const Series& all = result_.samples;
    if (rules_.ratio_error > 0) return ChangeOfPairs(all[0], all[1]).error <= rules_.ratio_error;
    return std::ranges::all_of(
        all, [&](const auto& samples) { return IsPrecise(samples, rules_.target_error); });
  }

  // How many rounds to take before looking again.
  int NextBatch(int count, double elapsed, double min_time_s) const {
    // Each look is a chance to stop on luck, so the count grows by a quarter between looks. A batch
    // also reaches at once what must be taken anyway.
    const int wanted = std::max({result_.converged ? 0 : count / 4, kTrustedSamples - count,
                                 RoundsIn(min_time_s - elapsed)});
    const int in_time = std::min(wanted, RoundsIn(rules_.max_time_s - elapsed));
    // The limits on samples win over those on time.
    return std::min(std::max(in_time, rules_.min_samples - count), rules_.max_samples - count);
  }

  bool ShouldStop(int count, double elapsed, double min_time_s) const {
    // A limit ends it, precise or not. The first batch had the least number of samples.
    if (count >= rules_.max_samples || elapsed >= rules_.max_time_s) return true;
    // An interval is too wide, or the two halves of the samples disagree.
    if (!result_.converged) return false;
    // A narrow interval from few samples, or from one moment of the card's clock, may be luck.
    return count >= kTrustedSamples && elapsed >= min_time_s;
  }

  absl::StatusOr<Series> Take(int rounds, bool kept) {
    const double start = now_();
    absl::StatusOr<Series> series = take_(rounds, kept);
    seconds_per_round_ = std::max((now_() - start) / rounds, 1e-7);
    if (!kept) result_.warmup_rounds += rounds;
    return series;
  }

  // How many rounds fill `seconds`. At least one.
  int RoundsIn(double seconds) const {
    return static_cast<int>(std::clamp(std::ceil(seconds / seconds_per_round_), 1.0, 1e6));
  }

  const SamplingRules& rules_;
  const TakeRounds& take_;
  const Clock& now_;
  double seconds_per_round_ = 0;
  Sampling result_;
};

}  // namespace

double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::StatusOr<Sampling> SampleUntilPrecise(const SamplingRules& rules, const TakeRounds& take,
                                            const Clock& now) {
  Sampler sampler(rules, take, now);
  if (rules.give_up_above_ns > 0) {
    GM_ASSIGN_OR_RETURN(Series first, take(kRoundsBeforeGivingUp, /*kept=*/false));
    if (std::ranges::min(first[0]) > rules.give_up_above_ns)
      return Sampling{.samples = std::move(first)};
  }
  GM_RETURN_IF_ERROR(sampler.WarmUp());
  return sampler.Measure();
}

}  // namespace gridmark
