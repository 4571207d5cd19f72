#include "results/history/internal/swings.h"

#include <algorithm>
#include <cmath>

#include "results/statistics.h"

namespace gridmark {
namespace {

// Whether the series is still in an episode of two modes after a change.
bool SwitchesAt(const Track& track, const ChangePoint& change, size_t end) {
  end = std::min(end, change.last + 2 * kLevelValues);
  for (size_t i = end - std::min(end, 2 * kLevelValues); i < end; ++i) {
    if (track.logs[i] != track.unfolded[i]) return true;
  }
  return false;
}

// A switch can be misread as a step, as when a card's offset is off by the gap. A true step brings
// values beyond both modes.
bool LeavesBothModes(const Track& track, const ChangePoint& change, size_t begin, size_t end) {
  constexpr size_t kFewestBeyond = 3;
  constexpr double kOutlierShare = 0.05;
  begin = std::max(begin, change.first - std::min(change.first, OutlierPool::kRecentValues));
  end = std::min(end, change.last + 2 * kLevelValues);
  const absl::Span<const double> all = track.unfolded;
  const absl::Span<const double> before = all.subspan(begin, change.first - begin);
  const double size = change.after - change.before;
  const double edge =
      size > 0 ? std::max(Quantile(before, 1 - kOutlierShare), change.before + track.modes->gap)
               : std::min(Quantile(before, kOutlierShare), change.before);
  const double margin = std::max(std::abs(size) / 2, 2 * track.noise);
  const size_t beyond = std::count_if(
      all.begin() + change.last, all.begin() + end,
      [&](double value) { return (size > 0 ? value - edge : edge - value) > margin; });
  return beyond >= std::max(kFewestBeyond, (end - change.last) / 8);
}

// The most values in a row that have been at a change's new level since `begin`. Those on rare
// cards do not count, since the card may have put them there.
size_t LongestVisit(const Track& track, const ChangePoint& change, size_t begin) {
  begin = std::max(begin, change.first - std::min(change.first, OutlierPool::kRecentValues));
  const double size = std::abs(change.after - change.before);
  const double tolerance = std::min(size / 3, 3 * track.noise + size / 10);
  size_t longest = 0;
  for (size_t i = begin, visit = 0; i < change.first && size > kOutlier * track.noise; ++i) {
    const bool is_there =
        track.sources[i] >= 0 && std::abs(track.logs[i] - change.after) < tolerance;
    visit = is_there ? visit + 1 : 0;
    longest = std::max(longest, visit);
  }
  return longest;
}

// What a series has done near a change, for no known reason, that looks like it.
struct OwnMoves {
  size_t falls = 0;  // From one level to another. Outliers make none.
  size_t calm = 0;   // The values from the last such jump, or the start, to the change.
  size_t stay = 0;   // Those from the change, or the last fall after it, to the end.
};

OwnMoves OwnMovesLike(const Track& track, const OutlierPool& pool, const ChangePoint& change) {
  constexpr size_t kReach = OutlierPool::kRecentValues;
  constexpr double kLeastSize = 4;  // In deviations. Noise makes smaller jumps all the time.
  OwnMoves moves = {.calm = change.first, .stay = track.size() - change.last};
  const double size = std::abs(change.after - change.before);
  if (size < kLeastSize * track.noise) return moves;
  const double tolerance = std::min(size / 3, size / 8 + 2 * track.noise);
  const auto jump = [&](size_t i) {
    return i < track.size() ? track.logs[i] - track.logs[i - 1] : 0;
  };
  for (size_t i = std::max(change.first, kReach + 2) - kReach;
       i < std::min(track.size(), change.last + kReach); ++i) {
    if (std::abs(std::abs(jump(i)) - size) > tolerance ||
        (track.code_tells && track.HasNewCode(i)) || track.HasNewDriver(i) ||
        pool.IsSharedMove(track, i, jump(i) > 0)) {
      continue;
    }
    if (i + 1 < change.first) moves.calm = change.first - i;
    if (jump(i) > 0 || std::max(std::abs(jump(i - 1)), std::abs(jump(i + 1))) > size / 2) continue;
    ++moves.falls;
    if (i > change.last) moves.stay = track.size() - i;
  }
  return moves;
}

}  // namespace

bool MayBeASwing(const Track& track, const ChangePoint& change, size_t begin, size_t end) {
  // In values. Few stays in a mode last longer than kLongStay.
  constexpr size_t kShortStay = 10;
  constexpr size_t kLongStay = 25;

  const double size = std::abs(change.after - change.before);
  const size_t stay = end - change.last;

  if (track.modes && std::abs(size / track.modes->gap - 1) < kSwingMargin - 1 &&
      SwitchesAt(track, change, end))
    return std::min(stay, change.first - begin) < kShortStay ||
           !LeavesBothModes(track, change, begin, end);
  // A step of equal code is no alert anyway.
  if (!track.KnowsCode(change.first) || stay >= kLongStay ||
      (!change.is_drift() && track.HasEqualCode(change.first) &&
       track.NewDriversNear(change.first, change.first).empty())) {
    return false;
  }
  return size < kSwingMargin * track.swing ||
         LongestVisit(track, change, begin) >= (stay < kShortStay / 2 ? 1 : 2);
}

bool IsConfirmed(const Track& track, const OutlierPool& pool, const ChangePoint& change) {
  // These are empirical: benchmarks/month.py holds them against modes that stick.
  constexpr double kWidestUsualGap = 0.06;  // Between two modes.
  constexpr double kClearSize = 0.027;      // A step of 3% may be measured as this.
  constexpr size_t kFewestValues = 4;
  constexpr size_t kFewestIfUnclear = 12;
  constexpr size_t kCalmValues = 28;  // Before and after it, and as many again for each fall.
  constexpr size_t kLongestWait = 40;
  constexpr size_t kManyFalls = 3;  // Fewer may be reverts.

  const double size = std::abs(change.after - change.before);
  const auto [falls, calm, stay] = OwnMovesLike(track, pool, change);
  if (stay >= kLongestWait) return true;
  if (falls >= kManyFalls) return false;
  if (pool.IsSharedMove(track, change.first, change.after > change.before)) return true;
  const bool is_rare = track.IsOnRareCard(change.first);
  if (size > kWidestUsualGap) return !is_rare || size > kLargestCardEffect || stay >= kFewestValues;
  if (falls <= 1 && !is_rare && !pool.HasSwings()) return true;
  return stay >= (size < kClearSize ? kFewestIfUnclear : kFewestValues) &&
         calm + stay >= kCalmValues * (1 + falls);
}

}  // namespace gridmark
