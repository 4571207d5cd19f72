#include "results/history/internal/modes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "results/statistics.h"

namespace gridmark {
namespace {

// Fewer switches may be changes and their reverts, unless the code is known to be equal at them.
constexpr int kFewestSwitches = 5;
constexpr int kFewestSwitchesOfEqualCode = 3;
// So may switches that are usually further apart than this many values.
constexpr double kLongestUsualStay = 80;
constexpr double kLeastGap = 6;  // In deviations. Closer modes cannot be told apart.

// The jumps between neighbours that are switches.
struct Gap {
  double size = 0;
  double noise = 0;  // The deviation of a jump within one mode.
  double rate = 0;   // The share of all jumps.

  double tolerance() const { return std::min(std::max(3 * noise, size / 10), size / 3); }
  bool Matches(double jump) const { return std::abs(std::abs(jump) - size) < tolerance(); }
  bool Explains(double jump) const { return std::abs(jump) < tolerance() || Matches(jump); }
};

// The size that most of the jumps above `threshold` have, if they have one.
std::optional<Gap> CommonGap(const std::vector<double>& jumps, double threshold) {
  std::vector<double> large;
  std::ranges::copy_if(jumps, std::back_inserter(large), [&](double j) { return j > threshold; });
  if (large.size() < kFewestSwitchesOfEqualCode) return std::nullopt;
  // Heavy tails add many jumps just above the threshold, so the upper quartile is tried too.
  for (const double guess : {Quantile(large, 0.75), Median(large)}) {
    std::vector<double> above;
    std::ranges::copy_if(large, std::back_inserter(above),
                         [&](double j) { return j > guess * 2 / 3; });
    Gap gap = {.size = Median(above)};
    std::vector<double> below;
    std::ranges::copy_if(jumps, std::back_inserter(below),
                         [&](double jump) { return jump < gap.size / 2; });
    // Half of a normal distribution lies within 0.674 deviations.
    gap.noise = std::max(below.empty() ? 0 : Median(below) / 0.674, gap.size / 100);
    const double matching = std::ranges::count_if(jumps, [&](double j) { return gap.Matches(j); });
    gap.rate = matching / jumps.size();
    if (gap.size >= kLeastGap * gap.noise / std::numbers::sqrt2 &&
        2 * matching > jumps.size() - below.size()) {
      return gap;
    }
  }
  return std::nullopt;
}

std::optional<Gap> FindGap(const std::vector<double>& logs, double min_gap) {
  const std::vector<double> jumps = JumpsOf(logs);
  // A quarter of a normal distribution lies within 0.319 deviations. That many jumps stay within
  // one mode, however often the series switches.
  const double threshold = std::max(2.5 * Quantile(jumps, 0.25) / 0.319, min_gap);
  if (const std::optional<Gap> gap = CommonGap(jumps, threshold)) return gap;
  // Outliers can outnumber the switches of modes that stick.
  std::vector<double> calm = {logs[0]};
  for (size_t i = 1; i + 1 < logs.size(); ++i) {
    const auto [low, high] = std::minmax(logs[i - 1], logs[i + 1]);
    if (logs[i] > low - threshold && logs[i] < high + threshold) calm.push_back(logs[i]);
  }
  return calm.size() < 2 ? std::nullopt : CommonGap(JumpsOf(calm), threshold);
}

// The mode of each value, 1 for the high one, that leaves the least to explain: Viterbi's
// algorithm. Costs are negative logarithms of chances. After a true step the mode is open, until
// the direction of the next switch tells it.
std::vector<char> LikeliestModes(const std::vector<double>& logs,
                                 const std::vector<CodeEvent>& events, const Gap& gap) {
  constexpr double kStepCost = 12;
  constexpr double kStepCostOfNewCode = 5;
  constexpr double kCostPerGap = 2.5;  // Of two readings of a step, the smaller is likelier.
  constexpr double kLevelGain = 0.3;   // How much of its noise a value adds to the running level.
  const double rate = std::clamp(gap.rate, 0.05, 0.45);
  const double switch_cost = std::log((1 - rate) / rate);
  const size_t count = logs.size();
  std::vector<std::array<char, 2>> came_from(count, {0, 1});
  std::array<double, 2> costs = {0, 0};
  std::array<double, 2> lows = {logs[0], logs[0] - gap.size};  // The low level on each path.
  bool has_new_code = false;
  for (size_t i = 1, kept = 0; i < count; ++i) {
    has_new_code |= events[i] == CodeEvent::kChanged;
    const double jump = logs[i] - logs[kept];
    const bool is_outlier =
        !gap.Explains(jump) && i + 1 < count && !gap.Explains(logs[i + 1] - logs[i]);
    if (is_outlier) continue;
    const auto rest = [&](int from, int to) { return logs[i] - to * gap.size - lows[from]; };
    const auto step_cost = [&](int from, int to) {
      return (has_new_code ? kStepCostOfNewCode : kStepCost) +
             kCostPerGap * std::abs(rest(from, to)) / gap.size;
    };
    const auto noise_cost = [&](int from, int to) {
      return std::pow(rest(from, to) / gap.noise, 2) / 2;
    };
    const auto cost = [&](int from, int to) {
      return costs[from] + (from == to ? 0 : switch_cost) +
             std::min(noise_cost(from, to), step_cost(from, to));
    };
    const auto low = [&](int from, int to) {
      return lows[from] +
             rest(from, to) * (noise_cost(from, to) < step_cost(from, to) ? kLevelGain : 1);
    };
    came_from[i] = {cost(1, 0) < cost(0, 0), cost(1, 1) <= cost(0, 1)};
    std::tie(costs, lows) =
        std::pair(std::array{cost(came_from[i][0], 0), cost(came_from[i][1], 1)},
                  std::array{low(came_from[i][0], 0), low(came_from[i][1], 1)});
    kept = i;
    has_new_code = false;
  }
  std::vector<char> modes(count);
  modes.back() = costs[1] < costs[0];
  for (size_t i = count - 1; i > 0; --i) modes[i - 1] = came_from[i][modes[i] != 0];
  return modes;
}

// A run of values in one mode.
struct Stay {
  size_t begin = 0;
  size_t size = 0;
  bool is_high = false;
};

std::vector<Stay> StaysOf(const std::vector<char>& modes) {
  std::vector<Stay> stays;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (i == 0 || modes[i] != modes[i - 1]) stays.push_back({i, 0, modes[i] != 0});
    ++stays.back().size;
  }
  return stays;
}

// Whether the stays are those of two modes, and not outliers or a few changes of one size.
bool AreModes(const std::vector<Stay>& stays, const std::vector<double>& logs,
              const std::vector<CodeEvent>& events, const Gap& gap) {
  const auto is_switch = [&](size_t i) {
    const double jump = logs[stays[i].begin] - logs[stays[i].begin - 1];
    return events[stays[i].begin] != CodeEvent::kChanged && gap.Matches(jump) &&
           (jump > 0) == stays[i].is_high;
  };
  std::array<int, 2> entries = {};
  // These count only the stays that lie between switches, or a switch and an end.
  std::array<int, 2> long_stays = {};
  std::array<size_t, 2> values = {};
  std::vector<double> sizes;
  int of_equal_code = 0;
  int of_other_cards = 0;
  for (size_t i = 0; i < stays.size(); ++i) {
    const auto& [begin, size, is_high] = stays[i];
    sizes.push_back(size);
    if (i > 0 && !is_switch(i)) continue;
    entries[is_high] += i > 0;
    of_equal_code += events[begin] == CodeEvent::kEqual;
    of_other_cards += events[begin] == CodeEvent::kOtherCard;
    if (i + 1 < stays.size() && !is_switch(i + 1)) continue;
    long_stays[is_high] += size >= 2;
    values[is_high] += size;
  }
  const int switches = entries[0] + entries[1];
  if (4 * std::ranges::min(entries) < switches) return false;
  // A mode that never lasts is a kind of outlier, unless it is common.
  constexpr size_t kRarestCommon = 12;  // One value in so many.
  if (switches - of_other_cards > kFewestSwitches &&
      kRarestCommon * std::min<size_t>(std::ranges::min(values), std::ranges::min(entries)) >=
          logs.size()) {
    return true;
  }
  if (std::ranges::min(long_stays) < 2) return false;
  // Some stays of a single value may be outliers too.
  const int sure = switches - 2 * std::min<int>(std::ranges::count(sizes, 1), switches / 4);
  return std::min(sure, of_equal_code) >= kFewestSwitchesOfEqualCode ||
         (sure >= kFewestSwitches && Median(sizes) <= kLongestUsualStay);
}

// The size of a stay in each mode beyond which the series has stopped switching. Stays are
// exponential, so one in 2^k is over k times the median.
std::array<double, 2> LongestStays(const std::vector<Stay>& stays) {
  constexpr double kAlwaysUsual = 25;
  constexpr double kRarity = 8;              // One series in 2^8 has a longer stay by chance.
  constexpr double kDoubt = 60;              // The median of a few stays may be far too small.
  std::array<std::vector<double>, 3> sizes;  // Of each mode, and of both.
  for (const Stay& stay : stays) {
    sizes[stay.is_high].push_back(stay.size);
    sizes[2].push_back(stay.size);
  }
  const auto longest = [&](int mode) {
    return std::max(kAlwaysUsual, std::max(Median(sizes[mode]), Median(sizes[2])) *
                                      (kRarity + std::log2(stays.size()) + kDoubt / stays.size()));
  };
  return {longest(0), longest(1)};
}

}  // namespace

std::vector<double> JumpsOf(absl::Span<const double> logs) {
  std::vector<double> jumps(logs.size() - 1);
  for (size_t i = 0; i < jumps.size(); ++i) jumps[i] = std::abs(logs[i + 1] - logs[i]);
  return jumps;
}

std::optional<Modes> FoldModes(std::vector<double>& logs, const std::vector<CodeEvent>& events,
                               double min_gap) {
  if (logs.size() < size_t{2} * kFewestSwitches) return std::nullopt;
  const std::optional<Gap> gap = FindGap(logs, min_gap);
  if (!gap) return std::nullopt;
  const std::vector<Stay> stays = StaysOf(LikeliestModes(logs, events, *gap));
  if (!AreModes(stays, logs, events, *gap)) return std::nullopt;
  // Real series switch in episodes. Between those, a move by the gap is a true change.
  const std::array<double, 2> longest = LongestStays(stays);
  const auto is_overlong = [&](const Stay& stay) { return stay.size > longest[stay.is_high]; };
  Modes modes = {.gap = gap->size};
  for (auto begin = stays.begin(); begin != stays.end();) {
    const auto end = std::find_if(begin, stays.end(), is_overlong);
    std::array<double, 2> values = {};
    for (auto stay = begin; stay != end; ++stay) values[stay->is_high] += stay->size;
    // A series that was steady and is now mostly slow has changed.
    const bool is_onset = begin != stays.begin() && values[1] > values[0];
    if (end - begin > kFewestSwitchesOfEqualCode && !is_onset) {
      for (auto stay = begin; stay != end; ++stay) {
        for (size_t i = 0; stay->is_high && i < stay->size; ++i) logs[stay->begin + i] -= gap->size;
      }
      modes.switches += static_cast<int>(end - begin) - 1;
      modes.high_share = values[1] / (values[0] + values[1]);
      modes.is_current = end == stays.end();
    }
    begin = end == stays.end() ? end : end + 1;
  }
  return modes.switches > 0 ? std::optional(modes) : std::nullopt;
}

}  // namespace gridmark
