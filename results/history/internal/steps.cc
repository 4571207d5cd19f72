#include "results/history/internal/steps.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "results/history/internal/split.h"
#include "results/history/internal/track.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// A step is found in three stages. Candidates lists many places, Pruner removes those that do not
// separate two levels, and IsFlap those that only switch between two modes. The thresholds below
// that have no derivation are empirical: tests/results/change_points_test.cc holds them against
// simulated series with planted steps, and docs/performance.md has the rates that result.

constexpr size_t kWindow = 40;       // The values on each side that a step is judged by.
constexpr size_t kShortestStay = 5;  // Between two steps.
constexpr size_t kShortestEnd = 3;   // Before the first step, and after the last.
constexpr double kPlainStep = 3.5;   // Times the least size. A smaller step is discounted.

// The least Split::Separation of a step in a series of `count` values. That is a likelihood ratio,
// which chance takes past g about once in exp(g / 2) tries. A longer series has more places and
// thresholds to try, so the bar rises with log(count), by an empirical factor: 16 for 20 values,
// and 23 for 100. At its cap, four values that all lie above the 40 before them (26.8) still pass.
double LeastSeparation(size_t count) { return std::min(26.0, 4.3 * std::log(count) + 3); }

// Places where the running median moves. There are far more of them than steps.
std::set<size_t> Candidates(absl::Span<const double> logs, double min_size) {
  const size_t count = logs.size();
  std::vector<double> sums = {0};
  for (size_t i = 0; i < count; ++i) {
    const size_t first = std::clamp<size_t>(i, 1, count - 2) - 1;
    const double* three = &logs[first];
    sums.push_back(sums.back() + std::clamp(three[2], std::min(three[0], three[1]),
                                            std::max(three[0], three[1])));
  }
  const double noise = NoiseOf(logs);
  std::set<size_t> places;
  for (const size_t width : {size_t{4}, size_t{12}, kWindow}) {
    std::vector<std::pair<double, size_t>> scores;
    for (size_t i = kShortestEnd; i + kShortestEnd <= count; ++i) {
      const size_t left = std::min(width, i);
      const size_t right = std::min(width, count - i);
      const double size =
          std::abs((sums[i + right] - sums[i]) / right - (sums[i] - sums[i - left]) / left);
      const double score = size / std::sqrt(1.0 / left + 1.0 / right);
      // Both bars are below those of a step, since a candidate may be misplaced.
      if (size > min_size * 0.7 && score > 3 * noise) scores.emplace_back(-score, i);
    }
    std::ranges::sort(scores);
    const size_t gap = std::max(kShortestStay, width / 2);
    for (const auto& [score, place] : scores) {
      const auto near = places.lower_bound(place - std::min(place, gap - 1));
      if (near == places.end() || *near >= place + gap) places.insert(place);
    }
  }
  return places;
}

// How often a series goes from one of a step's levels to the other, and stays for two values.
int Switches(absl::Span<const double> logs, const ChangePoint& step) {
  const double slack = std::abs(step.after - step.before) / 3;
  int switches = -1;
  const double* mode = nullptr;
  for (size_t i = 1; i < logs.size(); ++i) {
    for (const double* level : {&step.before, &step.after}) {
      if (level != mode && std::abs(logs[i - 1] - *level) < slack &&
          std::abs(logs[i] - *level) < slack) {
        mode = level;
        ++switches;
      }
    }
  }
  return std::max(switches, 0);
}

// Whether a step is only one of many switches between two modes. Modes closer than five
// deviations cannot be told apart, and fewer than five switches may be changes and their reverts.
bool IsFlap(absl::Span<const double> logs, const ChangePoint& step) {
  const size_t reach = std::min(step.first, 3 * kWindow);
  const absl::Span<const double> earlier = logs.subspan(step.first - reach, reach);
  const absl::Span<const double> later = logs.subspan(step.first, 3 * kWindow);
  const double noise = NoiseOf(logs.subspan(step.first - reach, reach + later.size()));
  if (std::abs(step.after - step.before) < 5 * noise) return false;
  const int before = Switches(earlier, step);
  const int after = Switches(later, step);
  return before + after >= 5 && (before > 0 || earlier.size() < kWindow) &&
         (after > 0 || later.size() < kWindow);
}

// Removes the weakest boundary, again and again, until all that remain are steps. Each removal
// gives its neighbours more values to be judged and placed by.
class Pruner {
 public:
  Pruner(absl::Span<const double> logs, double min_size)
      : logs_(logs),
        min_size_(min_size),
        least_separation_(LeastSeparation(logs.size())),
        places_(Candidates(logs, min_size)) {
    places_.insert({0, logs.size()});
  }

  std::vector<ChangePoint> Steps() {
    for (const size_t place : std::vector(places_.begin(), places_.end())) Settle(place);
    while (!queue_.empty() && queue_.begin()->first < least_separation_) {
      const size_t place = queue_.begin()->second;
      const auto [before, after] = Neighbours(place);
      Remove(place);
      Settle(before);
      Settle(after);
    }
    std::vector<ChangePoint> steps;
    for (const auto& [place, strength] : strengths_) {
      const auto [begin, end] = Window(place, kWindow / 2);
      const Split split(logs_.subspan(begin, end - begin), place - begin);
      const ChangePoint step = {place, place, split.level() - split.shift(), split.level()};
      if (!IsFlap(logs_, step)) steps.push_back(step);
    }
    return steps;
  }

 private:
  bool IsEnd(size_t place) const { return place == 0 || place == logs_.size(); }

  std::pair<size_t, size_t> Neighbours(size_t place) const {
    const auto at = places_.find(place);
    return {*std::prev(at), *std::next(at)};
  }

  std::pair<size_t, size_t> Window(size_t place, size_t width = kWindow) const {
    const auto [before, after] = Neighbours(place);
    return {std::max(before, place - std::min(place, width)), std::min(after, place + width)};
  }

  void Remove(size_t place) {
    queue_.erase({strengths_[place], place});
    strengths_.erase(place);
    places_.erase(place);
  }

  // Moves a boundary to where it fits best, and weighs it anew.
  void Settle(size_t place) {
    if (IsEnd(place)) return;
    const auto [before, after] = Neighbours(place);
    const auto [begin, end] = Window(place);
    const absl::Span<const double> window = logs_.subspan(begin, end - begin);
    const size_t least = begin + (begin == 0 ? kShortestEnd : kShortestStay);
    const size_t most = end - (end == logs_.size() ? kShortestEnd : kShortestStay);
    const size_t best = least >= most
                            ? place
                            : begin + Split(window, place - begin)
                                          .BestPlace(least - begin, most - begin, NoiseOf(window));
    if (best != place) {
      Remove(place);
      places_.insert(best);
      if (place - before < kWindow || best - before < kWindow) Weigh(before);
      if (after - place < kWindow || after - best < kWindow) Weigh(after);
    }
    Weigh(best);
  }

  void Weigh(size_t place) {
    if (IsEnd(place)) return;
    const auto [begin, end] = Window(place);
    const absl::Span<const double> window = logs_.subspan(begin, end - begin);
    const Split split(window, place - begin);
    // A small step must last longer than a large one to be worth a look.
    double strength =
        split.Separation() *
        std::pow(std::min(1.0, std::abs(split.shift()) / (kPlainStep * min_size_ + 1e-9)), 1.5);
    if (strength >= least_separation_) {
      const double noise = NoiseOf(window);
      const double error = noise * std::sqrt(1.0 / (place - begin) + 1.0 / (end - place));
      // A shift that is too small, lost in the noise or uncertain goes just below the bar, so that
      // weaker boundaries are removed first and it is weighed again on more values.
      if (std::abs(split.shift()) < std::max({min_size_, 1.5 * noise, 5 * error}) ||
          split.IsGradual(noise)) {
        strength = least_separation_ - 1 / strength;
      }
    }
    queue_.erase({strengths_[place], place});
    queue_.emplace(strength, place);
    strengths_[place] = strength;
  }

  absl::Span<const double> logs_;
  double min_size_;
  double least_separation_;
  std::set<size_t> places_;  // The boundaries and both ends.
  std::map<size_t, double> strengths_;
  std::set<std::pair<double, size_t>> queue_;
};

}  // namespace

std::vector<ChangePoint> FindSteps(absl::Span<const double> logs, double min_size) {
  if (logs.size() < 2 * kShortestEnd) return {};
  return Pruner(logs, min_size).Steps();
}

}  // namespace gridmark
