#include <algorithm>
#include <cmath>

#include "results/compare/internal/estimate.h"
#include "results/compare/internal/ratio_noise.h"
#include "results/compare/noise.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// Of a normal distribution, in deviations: half of the width that holds half.
constexpr double kHalfOf50 = 0.6745;
// No ratio counts as more exact than 0.1%, even if its repeats happen to be equal.
constexpr double kLeastRatioNoise = 1e-3;
// Fewer ratios than this leave their noise mostly assumed, and fewer times make no history.
constexpr size_t kFewestRatios = 5;
constexpr size_t kFewestControls = 3;

// A case on its way to a ChangeEstimate.
struct Subject {
  const TimedPair* pair = nullptr;
  ChangeEstimate estimate;
  double sampling_variance = 0;  // Of the ratio, from the samples within the runs.
  double runs_factor = 2;        // The variance of the ratio over that of one run.
  // How far runs that should be equal were from their mean, scaled up for having made that mean.
  std::vector<double> residuals;
  std::optional<Noise> own;  // Of one run.

  // The change, without what the controls show of it.
  double Excess() const {
    const double change = estimate.change();
    if (pair->is_control) return change - estimate.shift;
    return change - std::clamp(estimate.shift, std::min(change, 0.0), std::max(change, 0.0));
  }
};

struct Side {
  std::vector<double> logs;
  double sampling_variance = 0;
};

Side SideOf(const std::vector<TimeSummary>& repeats) {
  Side side;
  for (const TimeSummary& time : repeats) {
    side.logs.push_back(std::log(time.median));
    const double error = std::log(time.ci_high / time.ci_low) / (2 * kHalfOf95);
    side.sampling_variance += std::pow(error / repeats.size(), 2);
  }
  return side;
}

// The variance of the median of `count` values over that of one. The median of one or two is
// their mean. For normal values the factor is 1.35 at three and tends to pi / 2, and 1.4 stands for
// the few repeats that are usual.
double MedianFactor(size_t count) { return (count <= 2 ? 1.0 : 1.4) / count; }

// Sets the noise of one run from sets of runs that should each be equal, if they have `least`
// degrees of freedom. Jumps that recur are a part of it, but one run in twenty may be disturbed.
bool MeasureNoise(const std::vector<absl::Span<const double>>& sets, double least,
                  Subject& subject) {
  std::vector<double> residuals;
  double degrees = 0;
  for (const absl::Span<const double> set : sets) {
    if (set.size() < 2) continue;
    const auto count = static_cast<double>(set.size());
    // A disturbed run must not move the centre of many.
    const double centre = set.size() < kFewestRatios ? Mean(set) : Median(set);
    for (const double log : set)
      residuals.push_back((log - centre) * std::sqrt(count / (count - 1)));
    degrees += count - 1;
  }
  if (degrees < least) return false;
  std::ranges::sort(residuals, {}, [](double residual) { return std::abs(residual); });
  const size_t kept = residuals.size() - (residuals.size() + 10) / 20;
  double squares = 0;
  for (size_t i = 0; i < kept; ++i) squares += residuals[i] * residuals[i];
  subject.own = Noise{std::max(std::sqrt(squares / kept), kLeastRatioNoise), degrees};
  subject.residuals = std::move(residuals);
  return true;
}

Subject SubjectOf(const TimedPair& pair, const CompareOptions& options) {
  Side base = SideOf(pair.base);
  const Side next = SideOf(pair.next);
  Subject subject = {.pair = &pair};
  if (MeasureNoise({base.logs, next.logs}, 2, subject)) subject.estimate.source = "repeats";
  subject.estimate.base = Median(base.logs);
  if (const SeriesWindow* window = pair.window) {
    const std::vector<double> logs = Logarithms(window->times_ns);
    std::vector<absl::Span<const double>> levels;
    size_t start = 0;
    for (const size_t end : window->steps) {
      levels.push_back(absl::MakeSpan(logs).subspan(start, end - start));
      start = end;
    }
    levels.push_back(absl::MakeSpan(logs).subspan(start));
    if (MeasureNoise(levels, kFewestRatios - 1, subject)) subject.estimate.source = "history";
    subject.estimate.base += window->base_card_shift;
    if (options.window_is_base && window->level_count > 0) {
      base = {LevelOf(*window), 0};
      subject.estimate.base = Median(base.logs);
    }
    base.sampling_variance += std::pow(window->card_error, 2);
  }
  subject.estimate.next =
      pair.rounds.empty() ? Median(next.logs) : subject.estimate.base + pair.rounds.back().change;
  subject.sampling_variance = base.sampling_variance + next.sampling_variance;
  subject.runs_factor = MedianFactor(base.logs.size()) + MedianFactor(next.logs.size());
  return subject;
}

// The deviation of values about zero, whatever a few of them do.
double RobustDeviation(std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  return Median(values) / kHalfOf50;
}

// The controls' median, if it is clearly not zero: a hot card or a busy host moves all cases.
double SharedShift(const std::vector<Subject>& subjects) {
  std::vector<double> changes;
  for (const Subject& subject : subjects) {
    if (subject.pair->is_control) changes.push_back(subject.estimate.change());
  }
  if (changes.size() < kFewestControls) return 0;
  const double shift = Median(changes);
  for (double& change : changes) change -= shift;
  return std::abs(shift) > 3 * RobustDeviation(changes) / std::sqrt(changes.size()) ? shift : 0;
}

void UseGivenNoise(double noise, Subject& subject) {
  const double deviation = std::max({noise * std::sqrt(subject.runs_factor),
                                     std::sqrt(subject.sampling_variance), kLeastRatioNoise});
  subject.estimate.reach = kHalfOf95 * deviation;
  subject.estimate.chance = std::erfc(std::abs(subject.Excess()) / (deviation * std::sqrt(2)));
  subject.estimate.source = "given";
}

// Each case's runs give the size of its noise. Its shape, such as how often a run is five times as
// far out as is usual, takes more runs than one case has, and comes from those of all.
void UseOwnNoise(const std::vector<Subject*>& subjects) {
  std::vector<Noise*> noises;
  noises.reserve(subjects.size());
  for (Subject* subject : subjects) noises.push_back(&*subject->own);
  PoolNoise(noises);
  const auto deviation_of = [](const Subject& subject) {
    return std::max(subject.own->deviation * std::sqrt(subject.runs_factor),
                    std::sqrt(subject.sampling_variance));
  };
  // If the controls are wider today than their past says, the others are too.
  std::vector<double> today;
  for (const Subject* subject : subjects) {
    if (subject->pair->is_control) today.push_back(subject->Excess() / deviation_of(*subject));
  }
  const double widening =
      today.size() < kFewestRatios ? 1 : std::max(1.0, RobustDeviation(today) / 1.5);

  NoiseEvidence evidence = {.code_changed = true};
  for (const Subject* subject : subjects) {
    const Noise& own = *subject->own;
    const double squares = own.deviation * own.deviation * own.degrees;
    for (const double residual : subject->residuals) {
      // A new run has no say in the deviation that it is judged by, so neither has this one, unless
      // it was left out already.
      const double rest = (squares - residual * residual) / (own.degrees - 1);
      const double deviation =
          rest > 0 ? std::max(std::sqrt(rest), own.deviation / 2) : own.deviation;
      evidence.controls.push_back(kUsualDeviation * residual / deviation);
    }
  }
  const RatioNoise model(evidence);
  for (Subject* subject : subjects) {
    const double deviation = widening * deviation_of(*subject);
    const double score = subject->Excess() / deviation;
    subject->estimate.reach = deviation * std::max(model.reach() / kUsualDeviation,
                                                   StudentBound(0.05, subject->own->degrees));
    subject->estimate.chance =
        std::max(model.Tails(kUsualDeviation * score), StudentTails(score, subject->own->degrees));
  }
}

// The cases of `subjects` have no runs to compare with each other, so all of the group stand for
// them.
void UseMatrixNoise(const std::vector<Subject>& group, const std::vector<Subject*>& subjects) {
  std::vector<double> variances;
  variances.reserve(group.size());
  for (const Subject& subject : group) variances.push_back(subject.sampling_variance);
  const double usual_sampling = Median(variances);
  // The others' ratios include the usual error of sampling already.
  const auto widening = [&](const Subject& subject, double deviation) {
    const double unusual = std::max(0.0, subject.sampling_variance - 2 * usual_sampling);
    return std::sqrt(std::max(deviation * deviation + unusual, subject.sampling_variance)) /
           deviation;
  };
  NoiseEvidence evidence;
  size_t changed = 0;
  for (const Subject& subject : group) {
    (subject.pair->is_control ? evidence.controls : evidence.candidates)
        .push_back(subject.Excess() / widening(subject, kUsualDeviation));
    changed += subject.pair->code_changed;
  }
  evidence.code_changed = 2 * changed > evidence.candidates.size();
  // Runs are seldom more than ten times as far apart as their samples say.
  evidence.plausible_deviation = 10 * std::sqrt(usual_sampling);
  for (const double control : evidence.controls)
    evidence.plausible_deviation = std::max(evidence.plausible_deviation, 2 * std::abs(control));
  const RatioNoise model(evidence);
  for (Subject* subject : subjects) {
    const double factor = widening(*subject, model.reach() / kHalfOf95);
    subject->estimate.reach = model.reach() * factor;
    subject->estimate.chance = model.Tails(subject->Excess() / factor,
                                           subject->Excess() / widening(*subject, kUsualDeviation));
    subject->estimate.source = evidence.controls.size() >= kFewestRatios ? "controls"
                               : group.size() >= kFewestRatios           ? "matrix"
                                                                         : "assumed";
  }
}

}  // namespace

std::vector<double> LevelOf(const SeriesWindow& window) {
  return Logarithms(absl::MakeSpan(window.times_ns).last(window.level_count));
}

std::vector<ChangeEstimate> EstimateRuns(const std::vector<const TimedPair*>& pairs,
                                         const CompareOptions& options) {
  std::vector<Subject> subjects;
  subjects.reserve(pairs.size());
  for (const TimedPair* pair : pairs) subjects.push_back(SubjectOf(*pair, options));
  const double shift = SharedShift(subjects);
  std::vector<Subject*> with_own;
  std::vector<Subject*> without;
  for (Subject& subject : subjects) {
    subject.estimate.shift = shift;
    if (options.noise) {
      UseGivenNoise(*options.noise, subject);
    } else {
      (subject.own ? with_own : without).push_back(&subject);
    }
  }
  if (!with_own.empty()) UseOwnNoise(with_own);
  if (!without.empty()) UseMatrixNoise(subjects, without);
  std::vector<ChangeEstimate> estimates;
  estimates.reserve(subjects.size());
  for (const Subject& subject : subjects) estimates.push_back(subject.estimate);
  return estimates;
}

}  // namespace gridmark
