#include "results/history/internal/known_steps.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/history/internal/split.h"
#include "results/history/internal/steps.h"
#include "results/history/internal/swings.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// How far each value from `begin` to before `end` lies from the median of the seven around it,
// which follows a step. A short stay of other code is left out, since it may be a true change.
std::vector<double> Excursions(const Track& track, size_t begin, size_t end) {
  constexpr size_t kReach = 3;
  std::vector<double> sizes;
  for (size_t i = begin; i < end; ++i) {
    const size_t from = i - std::min(i - begin, kReach);
    const size_t to = std::min(end, i + kReach + 1);
    const auto code = [&](size_t j) { return track.points[j]->code; };
    const size_t alike = std::count_if(track.points.begin() + from, track.points.begin() + to,
                                       [&](const Point* point) { return point->code == code(i); });
    if (track.code_tells && !track.skips_equal_code && 2 * alike <= to - from) continue;
    sizes.push_back(std::abs(track.logs[i] - Median(track.Logs(from, to))));
  }
  return sizes;
}

// The place between `begin` and `end` that explains a step, or else its own.
size_t ExplainedPlace(const Track& track, const ChangePoint& step, size_t begin, size_t end) {
  // All are negative logarithms of chances. The allowance lets a step pass one value that is eight
  // deviations off, or further if the series has outliers as large as half of the step.
  constexpr double kAllowance = 6;
  constexpr double kOutlierCost = 4.5;
  constexpr double kRareEventBonus = 3;  // Of a driver or a card, over code that always changes.
  constexpr double kOwnPlaceBonus = 0.5;
  begin = std::max(begin, step.first - std::min(step.first, kLevelValues));
  end = std::min(end, step.first + kLevelValues);
  std::vector<double> residuals;
  for (size_t i = begin; i < end; ++i)
    residuals.push_back(std::abs(track.logs[i] - (i < step.first ? step.before : step.after)));
  // Half of a normal distribution lies within 0.674 deviations.
  const double noise = std::clamp(Median(residuals) / 0.674, track.noise, 2 * track.noise);
  const double cap = std::ranges::max(residuals) >
                             std::max(kOutlier * noise, std::abs(step.after - step.before) / 2)
                         ? kOutlierCost
                         : INFINITY;
  const auto misfit = [&](size_t i, double level) {
    // Student's t with three degrees of freedom, since noise has heavy tails.
    const double cost = 2 * std::log1p(std::pow((track.logs[i] - level) / noise, 2) / 3);
    return track.logs[i] > level ? std::min(cost, cap) : cost;  // Outliers are slow.
  };
  std::vector<double> costs = {0};  // Of each place from `begin` on.
  for (size_t i = begin; i < end; ++i)
    costs.push_back(costs.back() + misfit(i, step.before) - misfit(i, step.after));

  size_t best = step.first;
  double least = INFINITY;
  for (size_t i = begin + 1; i < end; ++i) {
    const bool is_environment = track.HasNewDriver(i) || track.HasNewCards(i);
    if (!is_environment && !track.HasNewCode(i)) continue;
    if (costs[i - begin] > costs[step.first - begin] + kAllowance) continue;
    const double cost = costs[i - begin] - (i == step.first ? kOwnPlaceBonus : 0) -
                        (is_environment && !track.code_tells ? kRareEventBonus : 0);
    if (cost < least) std::tie(least, best) = std::pair(cost, i);
  }
  return best;
}

// Looks at each place with new code or a new driver for a step that is too short for FindSteps.
class ShortSteps {
 public:
  ShortSteps(const Track& track, const OutlierPool& pool, double min_size, std::set<size_t>& places)
      : track_(track),
        pool_(pool),
        bar_(std::max({min_size, kLeastSize,
                       kOutlier * (track.size() < kFewestForNoise ? kAssumedNoise : track.noise)})),
        places_(places) {}

  void AddAll() {
    for (size_t i = 1; i < track_.size(); ++i) {
      if (!IsEvent(i) || places_.contains(i)) continue;
      // The first value after a step may be an outlier.
      const auto jumps = [&](size_t to) {
        return std::abs(track_.logs[to] - track_.logs[i - 1]) > bar_ / 2;
      };
      if (jumps(i) || (i + 1 < track_.size() && jumps(i + 1))) Try(i);
    }
  }

 private:
  static constexpr double kLeastSize = 0.02;
  static constexpr size_t kFewestForNoise = 8;
  static constexpr double kAssumedNoise = 0.02;
  static constexpr size_t kLongestRun = 8;  // FindSteps has seen any longer one.
  // False alarms for each commit, in all series together. Chances are taken at half of a step's
  // size, so the true rate is well below.
  static constexpr double kFalseAlarms = 2e-4;
  // For each change of code, where equal code is not run again and no second value will come.
  static constexpr double kFalseAlarmsOfOneValue = 0.011;
  static constexpr double kChanceOfOtherCard = 0.3;

  bool IsEvent(size_t i) const { return track_.HasNewCode(i) || track_.HasNewDriver(i); }

  // The values before `place` that stand for the level there.
  size_t LevelBegin(size_t place) const {
    return std::max(*std::prev(places_.lower_bound(place)), place - std::min(place, kLevelValues));
  }

  double LevelBefore(size_t place) const { return Median(track_.Logs(LevelBegin(place), place)); }

  // Whether the time is back at what it was before the last step. One value is enough if the code
  // is back too. Otherwise only a slowdown may end so, and with two.
  bool IsRevert(size_t place, double level) const {
    const size_t step = *std::prev(places_.lower_bound(place));
    if (step == 0 || !track_.HasNewCode(place)) return false;
    const double earlier = LevelBefore(step);
    const size_t end = std::min(*places_.upper_bound(place), place + kLongestRun);
    const auto is_back = [&](double value) {
      return std::abs(value - earlier) < std::abs(level - earlier) / 3;
    };
    if (!is_back(Median(track_.Logs(place, end)))) return false;
    return track_.points[place]->code == track_.points[step - 1]->code ||
           (earlier < level - bar_ && end - place >= 2 && is_back(track_.logs[place]));
  }

  // The chance that the values from `place` to before `end` all stray by `size` for no reason.
  double Chance(size_t place, size_t end, double size) const {
    const size_t begin = LevelBegin(place);
    double of_one = pool_.Chance(size / 2);
    const std::vector<double> own =
        Excursions(track_, place - std::min(place, OutlierPool::kRecentValues), place);
    const double as_large = std::ranges::count_if(own, [&](double one) { return one > size / 2; });
    of_one = std::max(of_one, as_large / std::max<size_t>(own.size(), 1));

    const std::set<int> known(track_.sources.begin() + begin, track_.sources.begin() + place);
    // Where most runs are on new cards, the excursions include what a card does.
    const bool cards_are_noise =
        known.size() > std::max<size_t>(kLevelValues / 4, (place - begin) / 2);
    std::set<int> met;
    double chance = 1;
    // A level that rests on few values may be the outlier itself.
    for (size_t i = place; i < std::min(end, place + (place - begin)); ++i) {
      const int source = track_.sources[i];
      if (track_.points[i]->busy) continue;
      if (size > kLargestCardEffect || known == std::set{source} ||
          (source >= 0 && known.contains(source))) {
        chance *= of_one;
      } else if (met.insert(source).second) {
        chance *= cards_are_noise ? of_one : std::max(of_one, kChanceOfOtherCard);
      }
    }
    return chance;
  }

  void Try(size_t place) {
    const double level = LevelBefore(place);
    if (IsRevert(place, level)) {
      places_.insert(place);
      return;
    }
    const double sign = track_.logs[place] > level ? 1 : -1;
    const auto distance = [&](size_t i) { return sign * (track_.logs[i] - level); };
    const size_t next = *places_.upper_bound(place);
    size_t end = place;
    double size = INFINITY;
    while (end < std::min(next, place + kLongestRun) && distance(end) > bar_) {
      size = std::min(size, distance(end++));
    }
    if (end == place) return;
    // A run may end only for a reason, and a single value is an outlier unless the code comes back.
    const bool comes_back = end < std::min(next, place + kLongestRun);
    if (comes_back && (!IsEvent(end) || (end - place < 2 && track_.points[end]->code !=
                                                                track_.points[place - 1]->code)))
      return;
    if (!comes_back &&
        sign * (Median(track_.Logs(place, std::min(next, place + kLevelValues))) - level) < bar_) {
      return;
    }
    const double allowed =
        track_.skips_equal_code ? kFalseAlarmsOfOneValue : kFalseAlarms / pool_.TrialsPerCommit();
    if (std::pow(pool_.Chance(size / 2), end - place) > allowed) return;  // The cheap bound.
    if (Chance(place, end, size) > allowed) return;
    places_.insert(place);
    if (comes_back) places_.insert(end);
  }

  const Track& track_;
  const OutlierPool& pool_;
  double bar_;
  std::set<size_t>& places_;  // The steps and both ends.
};

std::vector<ChangePoint> MeasureSteps(const Track& track, const std::vector<size_t>& places,
                                      double min_size) {
  std::vector<ChangePoint> steps;
  for (size_t i = 1; i + 1 < places.size(); ++i) {
    const size_t place = places[i];
    const size_t begin = std::max(places[i - 1], place - std::min(place, kLevelValues));
    const Split split(track.Logs(begin, std::min(places[i + 1], place + kLevelValues)),
                      place - begin);
    // A neighbour may have taken over all of it.
    if (std::abs(split.shift()) >= min_size)
      steps.push_back({place, place, split.level() - split.shift(), split.level()});
  }
  return steps;
}

}  // namespace

void OutlierPool::Add(const Track& track) {
  // The last values may be the start of a step.
  constexpr size_t kUndecided = 3;
  constexpr double kLeastSwing = 0.015;
  if (track.size() <= kUndecided) return;
  for (const double size : Excursions(track, 0, track.size() - kUndecided)) {
    ++values_;
    if (size > kOutlier * track.noise) sizes_.insert(std::ranges::lower_bound(sizes_, size), size);
  }
  ++tracks_;
  has_swings_ |= track.swing > kLeastSwing;
  for (size_t i = 2; i < track.size(); ++i) {
    // The value before last must agree, or it is only the end of an outlier.
    const double jump = track.logs[i] - track.logs[i - 1];
    if (!track.HasEqualCode(i) &&
        std::abs(jump) > std::max(kOutlier * track.noise, kSwingMargin * track.swing) &&
        std::abs(track.logs[i - 1] - track.logs[i - 2]) < std::abs(jump) / 2) {
      ++moves_[{jump > 0, track.points[i]->commit}];
    }
  }
  double events = 0;
  for (size_t i = 1; i < track.size(); ++i) events += track.HasNewCode(i);
  trials_ += events / (track.points.back()->commit - track.points[0]->commit);
}

double OutlierPool::Chance(double size) const {
  // One larger than any so far counts as a tenth of one.
  constexpr double kUnseen = 0.1;
  constexpr size_t kFewestValues = 10;
  return ((sizes_.end() - std::ranges::lower_bound(sizes_, size)) + kUnseen) /
         std::max(values_, kFewestValues);
}

double OutlierPool::TrialsPerCommit() const { return std::max(trials_, 1.0); }

bool OutlierPool::IsSharedMove(const Track& track, size_t place, bool is_rise) const {
  constexpr int kFewest = 3;
  constexpr int kRarest = 10;  // One series in so many.
  return std::any_of(
      moves_.upper_bound({is_rise, track.points[place - 1]->commit}),
      moves_.upper_bound({is_rise, track.points[place]->commit}),
      [&](const auto& move) { return move.second >= std::max(kFewest, tracks_ / kRarest); });
}

std::vector<ChangePoint> FindTrackSteps(const Track& track, const OutlierPool& pool,
                                        double min_size) {
  std::vector<ChangePoint> steps = FindSteps(track.logs, min_size);
  std::set<size_t> places = {0, track.size()};
  bool has_moved = false;
  for (size_t i = 0, begin = 0; i < steps.size(); ++i) {
    begin = ExplainedPlace(track, steps[i], begin,
                           i + 1 < steps.size() ? steps[i + 1].first : track.size());
    has_moved |= begin != steps[i].first;
    places.insert(begin);
  }
  ShortSteps(track, pool, min_size, places).AddAll();
  if (has_moved || places.size() != steps.size() + 2)
    steps = MeasureSteps(track, {places.begin(), places.end()}, min_size);

  // Without one step its neighbours have other levels, so they are judged again.
  while (true) {
    std::vector<size_t> kept = {0};
    for (size_t i = 0; i < steps.size(); ++i) {
      const ChangePoint& step = steps[i];
      const size_t end = i + 1 < steps.size() ? steps[i + 1].first : track.size();
      const bool is_recovery =
          i > 0 && kept.back() == steps[i - 1].first && step.after < step.before &&
          std::abs(step.after - steps[i - 1].before) < (step.before - step.after) / 2;
      if (is_recovery || !MayBeASwing(track, step, kept.back(), end)) kept.push_back(step.first);
    }
    kept.push_back(track.size());
    if (kept.size() == steps.size() + 2) return steps;
    steps = MeasureSteps(track, kept, min_size);
  }
}

}  // namespace gridmark
