#include "results/history/internal/track.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "results/history/card_offsets.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

constexpr int kFewestOfACard = 3;     // Its offset must outvote an outlier.
constexpr size_t kNeighbours = 10;    // How far apart two values may be, to compare two drivers.
constexpr size_t kSwingValues = 150;  // The last ones, which tell how far equal code moves.
constexpr double kClearShift = 4;     // In errors.

void RemoveCardOffsets(const CardOffsets& offsets, Track& track) {
  for (size_t i = 0; i < track.size(); ++i) {
    const CardOffset* offset = offsets.Find(track.points[i]->card);
    track.sources.push_back(offset == nullptr ? -1 - track.points[i]->card : offset->group);
    if (offset != nullptr) track.logs[i] -= offset->log_ratio;
  }
}

// A move is a run on one card, and then one on a card that is new or stays for long. A pool that
// takes its cards by turns makes none.
void AddCardMoves(const CardOffsets& offsets, double min_size, Track& track) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < track.size(); ++i) {
    if (i == 0 || track.points[i]->card != track.points[i - 1]->card) starts.push_back(i);
  }
  starts.push_back(track.size());
  std::vector<bool> seen(offsets.cards.empty() ? 0 : offsets.cards.back().card + 1);
  for (size_t run = 1; run + 1 < starts.size(); ++run) {
    const size_t place = starts[run];
    const int from = track.points[place - 1]->card;
    const int to = track.points[place]->card;
    if (from < std::ssize(seen)) seen[from] = true;
    const size_t shorter = std::min(place - starts[run - 1], starts[run + 1] - place);
    if (shorter < kFewestOfACard) continue;
    const std::optional<double> size = offsets.Between(from, to);
    if (!size || (seen[to] && shorter < kNeighbours)) continue;
    const double error = ErrorOfShift(track.noise, shorter, shorter);
    if (std::abs(*size) >= std::max(min_size, kClearShift * error))
      track.shifts.push_back({place, *size, error});
  }
}

// How far two runs of equal code on one card often lie apart, or two in a row if no code is equal.
// No card's offset is needed for it, so it shows two modes even where those have spoilt the
// offsets.
double SpreadOnOneCard(const Track& track) {
  constexpr size_t kFewestPairs = 5;
  constexpr double kOften = 0.85;  // The quantile, which leaves out outliers.
  std::map<int, const Point*> last_on;
  std::vector<double> jumps;
  for (size_t i = track.size() - std::min(track.size(), kSwingValues); i < track.size(); ++i) {
    const Point& point = *track.points[i];
    const Point* const last = std::exchange(last_on[point.card], &point);
    if (!track.code_tells) {
      if (i > 0 && track.KnowsCode(i) && !track.HasNewDriver(i))
        jumps.push_back(std::abs(track.logs[i] - track.logs[i - 1]));
    } else if (last != nullptr && last->code == point.code && last->driver == point.driver) {
      jumps.push_back(std::abs(std::log(point.value / last->value)));
    }
  }
  return jumps.size() < kFewestPairs ? 0 : Quantile(jumps, kOften);
}

// The largest move of equal code that held for three values. A move up counts only if it came back.
double SwingOf(const Track& track) {
  constexpr size_t kHold = 3;
  constexpr size_t kReturn = 25;
  constexpr double kLeastSwing = 4;  // In deviations.

  double swing = 0;
  for (size_t i = std::max(track.size(), kSwingValues + kHold) - kSwingValues;
       i + kHold <= track.size(); ++i) {
    const Point& before = *track.points[i - 1];
    if (!track.HasEqualCode(i) || track.HasNewDriver(i) || track.points[i]->busy || before.busy ||
        track.sources[i] != track.sources[i - 1]) {
      continue;
    }
    const auto [low_before, high_before] = std::ranges::minmax(track.Logs(i - kHold, i));
    const auto [low_after, high_after] = std::ranges::minmax(track.Logs(i, i + kHold));
    // Outliers that happen to follow each other do not agree.
    const double width = std::max(high_before - low_before, high_after - low_after);
    if (3 * width > std::abs(low_after - low_before)) continue;
    swing = std::max(swing, low_before - high_after);
    const double rise = low_after - high_before;
    if (rise > swing && std::ranges::min(track.Logs(i, std::min(track.size(), i + kReturn))) <
                            high_before + rise / 4) {
      swing = rise;
    }
  }
  return swing > kLeastSwing * track.noise ? swing : 0;
}

// The places of a driver's first value and its last.
struct DriverUse {
  size_t first = 0;
  size_t last = 0;
};

// Two drivers that take turns while a pool is upgraded card by card.
class Rollout {
 public:
  Rollout(const Track& track, size_t begin, size_t end)
      : track_(track),
        old_driver_(track.points[begin - 1]->driver),
        new_driver_(track.points[begin]->driver) {
    for (size_t i = begin - std::min(begin, kNeighbours);
         i < std::min(track.size(), end + kNeighbours); ++i) {
      const Point& point = *track.points[i];
      if (point.driver != old_driver_ && point.driver != new_driver_) continue;
      const bool is_new = point.driver == new_driver_;
      cards_[is_new].insert(point.card);
      if (i > 0 && track.points[i - 1]->driver == point.driver)
        calm_jumps_.push_back(std::abs(track.logs[i] - track.logs[i - 1]));
      switches_ += i > 0 && track.points[i - 1]->driver == (is_new ? old_driver_ : new_driver_);
      std::vector<double> old_logs;
      for (const bool of_equal_code : {true, false}) {
        if (is_new && old_logs.empty()) old_logs = OldValuesNear(i, of_equal_code);
      }
      if (!old_logs.empty()) differences_.push_back(track.logs[i] - Median(old_logs));
      counts_[is_new] += !is_new || !old_logs.empty();
    }
  }

  // With fewer switches, each is a plain step.
  bool CanBeMeasured() const { return switches_ >= 3 && std::ranges::min(counts_) >= 3; }

  double effect() const { return Median(differences_); }

  double error() const {
    // Nine tenths of normal values lie within 1.645 deviations. So high a quantile counts modes.
    const double noise = calm_jumps_.empty()
                             ? track_.noise
                             : Quantile(calm_jumps_, 0.9) / (1.645 * std::numbers::sqrt2);
    return ErrorOfShift(noise, counts_[0], counts_[1]);
  }

  bool IsClear() const {
    const double size = std::abs(effect());
    if (size > std::max(kClearShift * error(), kSwingMargin * track_.swing)) return true;
    // The sign test, at three deviations, which wide modes do not blunt.
    const double share = 0.5 - 1.5 / std::sqrt(std::ranges::min(counts_));
    const double bound =
        Quantile(differences_, std::clamp(effect() > 0 ? share : 1 - share, 0.0, 1.0));
    return share > 0 && size > track_.swing && bound / effect() > 0.2;
  }

  // A card or two that have always had another driver may only be slow cards.
  bool IsUpgrade() const {
    return cards_[1].size() >= 3 ||
           std::ranges::any_of(cards_[1], [&](int card) { return cards_[0].contains(card); });
  }

 private:
  // The few nearest values under the old driver that can be compared with value `i`. None, if they
  // are too few to outvote an outlier.
  std::vector<double> OldValuesNear(size_t i, bool of_equal_code) const {
    constexpr size_t kEnough = 3;
    const size_t reach = of_equal_code ? kNeighbours : kNeighbours / 2;
    std::vector<double> logs;
    for (size_t distance = 1; distance <= reach && logs.size() < kEnough; ++distance) {
      for (const size_t j : {i - distance, i + distance}) {
        if (j < track_.size() && track_.points[j]->driver == old_driver_ &&
            (!of_equal_code || track_.points[j]->code == track_.points[i]->code)) {
          logs.push_back(track_.logs[j]);
        }
      }
    }
    if (logs.size() < kEnough) logs.clear();
    return logs;
  }

  const Track& track_;
  int old_driver_;
  int new_driver_;
  int switches_ = 0;
  std::vector<double> differences_;  // New less old.
  std::vector<double> calm_jumps_;   // Between neighbours under one driver.
  std::array<size_t, 2> counts_ = {};
  std::array<std::set<int>, 2> cards_;
};

void RemoveRollouts(double min_size, Track& track) {
  constexpr size_t kFewestBefore = 3;  // With fewer, the pool has been mixed from the start.
  std::map<int, DriverUse> uses;
  for (size_t i = 0; i < track.size(); ++i)
    uses.try_emplace(track.points[i]->driver, DriverUse{i, i}).first->second.last = i;
  if (uses.size() < 2) return;
  std::map<int, double> offsets;
  for (size_t i = 1; i < track.size(); ++i) {
    const int from = track.points[i - 1]->driver;
    const int to = track.points[i]->driver;
    if (from == to || uses[to].first != i) continue;
    offsets[to] = offsets[from];
    if (uses[from].last < i || !track.HasNewDriver(i)) continue;
    const Rollout rollout(track, i, std::min(uses[from].last, uses[to].last));
    if (!rollout.CanBeMeasured() || !rollout.IsClear()) continue;
    offsets[to] += rollout.effect();
    if (std::abs(rollout.effect()) < min_size || i < kFewestBefore || !rollout.IsUpgrade())
      continue;
    track.shifts.push_back({i, rollout.effect(), rollout.error(), true});
    if (uses[from].last > uses[to].last + 2 * kNeighbours)  // It was rolled back.
      track.shifts.push_back({uses[to].last + 1, -rollout.effect(), rollout.error(), true});
  }
  for (size_t i = 0; i < track.size(); ++i) track.logs[i] -= offsets[track.points[i]->driver];
}

}  // namespace

double NoiseOf(absl::Span<const double> logs) {
  constexpr double kLeastNoise = 1e-4;
  if (logs.size() < 2) return kLeastNoise;
  // Two fifths of a normal distribution lie within 0.524 deviations.
  return std::max(Quantile(JumpsOf(logs), 0.4) / (0.524 * std::numbers::sqrt2), kLeastNoise);
}

double ErrorOfShift(double noise, size_t before, size_t after) {
  // A median strays 1.25 times as far as a mean.
  return 1.25 * noise * std::sqrt(1.0 / before + 1.0 / after);
}

std::vector<size_t> Track::NewDriversNear(size_t first, size_t last) const {
  constexpr size_t kNear = 5;
  std::vector<size_t> places;
  for (size_t i = std::max(first, kNear + 1) - kNear; i < std::min(size(), last + kNear); ++i) {
    if (HasNewDriver(i)) places.push_back(i);
  }
  return places;
}

Track MakeTrack(const Series& series, int setup, double min_size) {
  Track track = {.points = TimedPoints(series, setup),
                 .follows_code = series.kind == RecordKind::kRun,
                 .skips_equal_code = std::ranges::any_of(series.points, &Point::unchanged)};
  if (track.points.empty()) return track;
  track.logs = Logarithms(ValuesOf(track.points));
  int new_code = 0;
  bool knows_code = false;
  for (size_t i = 1; i < track.size(); ++i) {
    new_code += track.HasNewCode(i);
    knows_code |= track.KnowsCode(i);
  }
  track.code_tells =
      knows_code && 2 * new_code <= series.points.back().commit - track.points[0]->commit;

  const CardOffsets offsets = FindCardOffsets(series, setup, kFewestOfACard);
  RemoveCardOffsets(offsets, track);
  track.noise = NoiseOf(track.logs);
  track.swing = std::max(SwingOf(track), SpreadOnOneCard(track));
  RemoveRollouts(min_size, track);
  std::vector<CodeEvent> events(track.size(), CodeEvent::kUnknown);
  for (size_t i = 1; i < track.size(); ++i) {
    if (track.HasEqualCode(i)) events[i] = CodeEvent::kEqual;
    if (track.sources[i] != track.sources[i - 1]) events[i] = CodeEvent::kOtherCard;
    if ((track.code_tells && track.HasNewCode(i)) || track.HasNewDriver(i))
      events[i] = CodeEvent::kChanged;
  }
  track.unfolded = track.logs;
  track.modes = FoldModes(track.logs, events, min_size);
  if (!track.modes) track.unfolded.clear();
  if (track.modes && track.modes->is_current) track.swing = std::max(track.swing, track.modes->gap);
  if (track.modes || !track.shifts.empty()) track.noise = NoiseOf(track.logs);
  AddCardMoves(offsets, min_size, track);
  return track;
}

}  // namespace gridmark
