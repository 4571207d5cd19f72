#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "results/history/internal/drifts.h"
#include "results/history/internal/findings.h"
#include "results/history/internal/swings.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

constexpr size_t kSideValues = 10;     // On each side of a change, to tell its cause.
constexpr size_t kRolloutValues = 15;  // That confirm a driver's cost in an unsteady series.

Cause EnvironmentCause(std::string factor, std::string summary) {
  return {Cause::Kind::kEnvironment, std::move(factor), std::move(summary)};
}

// A change in its track. The values from `begin` to before `end` have no other step.
struct TrackChange {
  ChangePoint point;
  size_t begin = 0;
  size_t end = 0;

  double size() const { return point.after - point.before; }
};

class TimeFinder {
 public:
  TimeFinder(const History& history, const Series& series, int setup, double min_step,
             const OutlierPool& pool)
      : history_(history),
        series_(series),
        pool_(pool),
        min_step_(min_step),
        min_size_(std::log1p(min_step)),
        track_(MakeTrack(series, setup, min_size_)) {}

  std::vector<Finding> Find() const {
    std::vector<Finding> list;
    const std::vector<ChangePoint> steps = FindTrackSteps(track_, pool_, min_size_);
    for (size_t i = 0; i <= steps.size(); ++i) {
      const size_t begin = i == 0 ? 0 : steps[i - 1].first;
      const size_t end = i == steps.size() ? track_.size() : steps[i].first;
      std::vector<ChangePoint> drifts;
      AddDrifts(track_.logs, begin, end, std::log1p(2 * min_step_), drifts);
      for (const ChangePoint& drift : drifts) {
        if (IsTrueDrift({drift, begin, end})) list.push_back(Describe({drift, begin, end}));
      }
      if (i == steps.size()) break;
      list.push_back(
          Describe({steps[i], begin, i + 1 < steps.size() ? steps[i + 1].first : track_.size()}));
    }
    for (const TrackShift& shift : track_.shifts) list.push_back(Describe(shift));
    std::ranges::sort(list, {}, [](const Finding& finding) {
      return std::pair(finding.change.first->commit, finding.change.cause.kind);
    });
    return list;
  }

  std::optional<TwoModeSeries> TwoModes() const {
    if (!track_.modes || !track_.modes->is_current) return std::nullopt;
    const Modes& modes = *track_.modes;
    const size_t end = track_.size();
    const double low = Median(track_.Logs(end - std::min(end, kSideValues), end));
    return TwoModeSeries{&series_, std::exp(low), std::exp(low + modes.gap), modes.high_share,
                         modes.switches};
  }

 private:
  const Point& At(size_t i) const { return *track_.points[i]; }

  // The median of `of(i)` over the values just before `place`, or from it on.
  template <typename Function>
  double MedianBeside(size_t place, bool is_after, Function of) const {
    std::vector<double> values;
    const size_t end = is_after ? std::min(track_.size(), place + kSideValues) : place;
    for (size_t i = is_after ? place : place - std::min(place, kSideValues); i < end; ++i)
      values.push_back(of(i));
    return Median(values);
  }

  double RawLevel(size_t place, bool is_after) const {
    return MedianBeside(place, is_after, [&](size_t i) { return std::log(At(i).value); });
  }

  bool IsTrueDrift(const TrackChange& found) const {
    const ChangePoint& drift = found.point;
    if (MayBeASwing(track_, drift, found.begin, found.end)) return false;
    // A short one at the end is the start of a step, which will be placed at its cause.
    if (track_.KnowsCode(drift.first) && drift.first + 2 * kSideValues > found.end) return false;
    // The errors of a long chain of cards' offsets add up to a drift that no time shows.
    if (At(drift.first - 1).card == At(drift.last).card) return true;
    const double raw = RawLevel(drift.last, true) - RawLevel(drift.first, false);
    return raw / (drift.after - drift.before) > 0.25;
  }

  Finding Begin(const ChangePoint& point, double error) const {
    return {.change = {.series = &series_,
                       .previous = &At(point.first - 1),
                       .first = &At(point.first),
                       .last = &At(point.last),
                       .before = std::exp(point.before),
                       .after = std::exp(point.after),
                       .metric =
                           track_.follows_code ? ChangeMetric::kTime : ChangeMetric::kCompileTime},
            .min_size = min_size_,
            .error = error};
  }

  Finding Describe(const TrackShift& shift) const {
    const double before = RawLevel(shift.place, false);
    Finding finding = Begin({shift.place, shift.place, before, before + shift.size}, shift.error);
    SeriesChange& change = finding.change;
    change.cause = shift.is_of_driver ? DriverCause(history_, *change.previous, *change.first)
                                      : CardCause(change);
    change.excused = !shift.is_of_driver;
    // Its first few values may all be in one mode, or on slow cards.
    change.unconfirmed = shift.is_of_driver && track_.size() - shift.place < kRolloutValues &&
                         (track_.swing > 0 || track_.IsOnRareCard(shift.place));
    return finding;
  }

  Finding Describe(const TrackChange& found) const {
    ChangePoint point = found.point;
    // Levels are given as the machines of that time measured them.
    const double taken_out = MedianBeside(
        point.first, false, [&](size_t i) { return std::log(At(i).value) - track_.logs[i]; });
    point.before += taken_out;
    point.after += taken_out;
    Finding finding =
        Begin(point, ErrorOfShift(track_.noise, std::min(point.first - found.begin, kSideValues),
                                  std::min(found.end - point.last, kSideValues)));
    finding.swing = track_.swing;
    Explain(found, finding.change);
    finding.change.unconfirmed = !IsConfirmed(track_, pool_, found.point);
    if (!point.is_drift() && finding.change.cause.kind != Cause::Kind::kEnvironment &&
        !finding.change.excused) {
      AddOtherPlaces(found, finding);
    }
    return finding;
  }

  // A step may be a commit earlier or later if the value between is not clearly on one level, or
  // may owe the slower one to its card.
  void AddOtherPlaces(const TrackChange& found, Finding& finding) const {
    const size_t place = found.point.first;
    const auto add = [&](size_t other, size_t between, double level) {
      if (other > found.begin && other < found.end && !track_.HasEqualCode(other) &&
          (std::abs(track_.logs[between] - level) > std::abs(found.size()) / 4 ||
           (track_.IsOnRareCard(between) &&
            level == std::max(found.point.before, found.point.after)))) {
        finding.other_places.emplace_back(&At(other - 1), &At(other));
      }
    };
    add(place - 1, place - 1, found.point.before);
    add(place + 1, place, found.point.after);
  }

  Cause CardCause(const SeriesChange& change) const {
    const auto name = [&](const Point* point) {
      return point->card == 0 ? "an unknown one" : history_.cards[point->card];
    };
    return EnvironmentCause("card", absl::StrCat("the card went from ", name(change.previous),
                                                 " to ", name(change.last)));
  }

  // Whether the two sides ran on cards that have never been compared. If both ran on many, their
  // differences are noise that the step has stood out from.
  bool ChangesCards(const TrackChange& found) const {
    const auto count = [&](size_t begin, size_t end) {
      std::map<int, size_t> counts;
      for (size_t i = begin; i < end; ++i) ++counts[track_.sources[i]];
      return counts;
    };
    const size_t first = found.point.first;
    const size_t last = found.point.last;
    const size_t begin = std::max(found.begin, first - std::min(first, kSideValues));
    const size_t end = std::min(found.end, last + kSideValues);
    const std::map<int, size_t> before = count(begin, first);
    bool has_main_source = false;
    for (const auto& [source, values] : before)
      has_main_source |= values >= 2 && 2 * values > first - begin;
    for (const auto& [source, values] : count(last, end)) {
      if (before.contains(source)) return false;
      has_main_source |= values >= 2 && 2 * values > end - last;
    }
    return has_main_source;
  }

  // Whether the slower side had the card to itself too seldom to show that level without load.
  bool ChangesLoad(const TrackChange& found) const {
    constexpr size_t kFewestIdle = 3;
    const bool is_slower = found.size() > 0;
    const auto busy = [&](size_t i) { return At(i).busy ? 1.0 : 0.0; };
    if (MedianBeside(found.point.first, false, busy) > 0.5 && is_slower) return false;
    const size_t begin = is_slower ? found.point.last : found.begin;
    const size_t end = is_slower ? found.end : found.point.first;
    const double middle = found.point.before + found.size() / 2;
    size_t busy_count = 0;
    size_t slow_and_idle = 0;
    for (size_t i = begin; i < end; ++i) {
      busy_count += At(i).busy;
      slow_and_idle += !At(i).busy && track_.logs[i] > middle;
    }
    return slow_and_idle < kFewestIdle && busy_count > slow_and_idle;
  }

  // Whether most of a drift happens between commits of equal code.
  bool DriftsWithEqualCode(const TrackChange& found) const {
    std::vector<size_t> borders = {found.begin};
    for (size_t i = found.begin + 1; i < found.end; ++i) {
      if (!track_.KnowsCode(i)) return false;
      if (track_.HasNewCode(i)) borders.push_back(i);
    }
    borders.push_back(found.end);
    double of_code = 0;
    for (size_t i = 1; i + 1 < borders.size(); ++i) {
      const size_t place = borders[i];
      if (place + kSideValues < found.point.first || place > found.point.last + kSideValues)
        continue;
      constexpr size_t kFew = 3;
      of_code +=
          Median(track_.Logs(place, std::min(borders[i + 1], place + kFew))) -
          Median(track_.Logs(std::max(borders[i - 1], place - std::min(place, kFew)), place));
    }
    if (At(found.point.first - 1).code == At(found.point.last).code) return true;
    return track_.code_tells && of_code / found.size() < 0.5;
  }

  // The place of a new driver at a step. While a pool is upgraded, a step of equal code or a short
  // drift may lie a little off.
  std::optional<size_t> NewDriverOf(const ChangePoint& point) const {
    if (!point.is_drift() && track_.HasNewDriver(point.first)) return point.first;
    if (point.is_drift() ? point.last - point.first > 4 * kSideValues
                         : !track_.HasEqualCode(point.first))
      return std::nullopt;
    const std::vector<size_t> places = track_.NewDriversNear(point.first, point.last);
    if (places.size() < (point.is_drift() ? 1 : 2)) return std::nullopt;
    // The newer driver is the one that was first seen later.
    const auto since = [&](size_t i) {
      return std::ranges::find(track_.points, At(i).driver, &Point::driver);
    };
    return std::ranges::max(places, {}, since);
  }

  void Explain(const TrackChange& found, SeriesChange& change) const {
    const Point& from = *change.previous;
    const Point& to = *change.last;
    const bool is_equal =
        change.is_drift() ? DriftsWithEqualCode(found) : track_.HasEqualCode(found.point.first);
    const bool is_new = !is_equal && from.code != 0 && to.code != 0 && from.code != to.code;
    const std::optional<size_t> new_driver = NewDriverOf(found.point);
    const bool code_is_suspect = is_new && track_.code_tells;
    if (ChangesCards(found) && !(is_new && std::abs(found.size()) > kLargestCardEffect)) {
      change.cause = CardCause(change);
      change.excused = true;
      if (is_new)
        change.cause.summary += ", and the code changed too; `gridmark ab` can tell which";
    } else if (ChangesLoad(found)) {
      change.cause = EnvironmentCause("load", "other processes used the card");
      change.excused = true;
    } else if (new_driver) {
      change.cause = DriverCause(history_, At(*new_driver - 1), At(*new_driver));
      if (code_is_suspect)
        change.cause = {.summary = change.cause.summary + ", and the code changed too"};
    } else if (is_new) {
      change.cause = CodeCause();
    } else if (is_equal) {
      change.cause = {.summary = "the code did not change"};
      change.excused = true;
    }
  }

  const History& history_;
  const Series& series_;
  const OutlierPool& pool_;
  double min_step_;
  double min_size_;
  Track track_;
};

}  // namespace

Cause DriverCause(const History& history, const Point& from, const Point& to) {
  return EnvironmentCause(
      "driver", absl::StrCat("the driver went from ", history.drivers[from.driver], " to ",
                             history.drivers[to.driver]));
}

void AddTimeFindings(const History& history, const Series& series, int setup, double min_step,
                     const OutlierPool& pool, SeriesFindings& findings) {
  const TimeFinder finder(history, series, setup, min_step, pool);
  findings.lists.push_back(finder.Find());
  if (const std::optional<TwoModeSeries> modes = finder.TwoModes()) findings.two_modes = modes;
}

void ConsultRecords(const ChangeOptions& options, SeriesChange& change) {
  if (!options.record_of || change.metric != ChangeMetric::kTime ||
      change.cause.kind == Cause::Kind::kEnvironment) {
    return;
  }
  const auto read = [&](const Point* point) {
    return options.record_of(*point).value_or(Record());
  };
  const Record before = read(change.previous);
  const Record after = read(change.last);
  // One record may show a passing dip of the clock, so one a few commits later must agree.
  const auto lasts = [&](auto field) {
    const Point* const end = &change.series->points.back();
    const Point* later = change.last + std::min<ptrdiff_t>(3, end - change.last);
    while (later->value == 0) --later;
    return field(read(later));
  };
  for (const auto& [name, field] : {std::pair("clock", &Conditions::sm_clock_mhz),
                                    std::pair("memory clock", &Conditions::memory_clock_mhz)}) {
    const auto clock = [field = field](const Record& record) {
      return (record.conditions.value_or(Conditions()).*field).value_or(0);
    };
    // A clock explains a change if it moved the other way, by half as much or more.
    const auto explains = [&](const Record& record) {
      return clock(before) > 0 && clock(record) > 0 &&
             std::log(1.0 * clock(before) / clock(record)) / std::log(change.ratio()) >= 0.5;
    };
    if (!explains(after) || !lasts(explains)) continue;
    change.cause = EnvironmentCause(
        "clock",
        absl::StrCat("the ", name, " went from ", clock(before), " to ", clock(after), " MHz"));
    change.excused = true;
    return;
  }
  const auto has_new_settings = [&](const Record& r) {
    return r.settings_hash == after.settings_hash;
  };
  if (change.excused && !before.settings_hash.empty() && !after.settings_hash.empty() &&
      !has_new_settings(before) && lasts(has_new_settings)) {
    change.cause = {.kind = Cause::Kind::kCode, .summary = "the run's settings changed"};
    change.excused = false;
  }
}

}  // namespace gridmark
