#include "results/history/internal/run_window.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/history/baseline.h"
#include "results/history/card_offsets.h"
#include "results/outcome.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// From this many cards on, their spread is known well enough to be a part of the noise, and a card
// that was never seen needs no offset.
constexpr size_t kCardsOfALargePool = 10;
// An offset rests on enough values from here on. One from fewer is off by about half a percent.
constexpr int kValuesOfAKnownCard = 3;
constexpr double kErrorOfANewOffset = 0.005;
// Other code may not suffer from a card as the code that showed its offset did.
constexpr double kErrorPerCarriedOffset = 0.25;
constexpr int kPassesOfASoundCase = 3;

struct PastRun {
  const Point* point = nullptr;
  double log = 0;  // Of its time, on the card that the window is for.
};

void AddFailures(const Series& series, int end, uint32_t code, SeriesWindow& window) {
  int passes = 0;
  std::vector<const Point*> tried;
  for (size_t i = series.points.size(); i-- > 0 && tried.size() < kNoiseWindow;) {
    const Point& point = series.points[i];
    if (point.commit >= end || point.status == RecordStatus::kSkipped) continue;
    tried.push_back(&point);
    passes += point.status == RecordStatus::kOk && code != 0 && point.code == code;
    window.is_flaky |= point.flaky;
  }
  for (size_t i = 1; i < tried.size(); ++i) {
    const Point& later = *tried[i - 1];
    window.is_flaky |= IsMishap(tried[i]->status) && later.status == RecordStatus::kOk &&
                       later.code != 0 && later.code == tried[i]->code &&
                       later.driver == tried[i]->driver;
  }
  window.has_passed_often = passes >= kPassesOfASoundCase;
}

// The last timed points of the run's setup. Beside a calm run, those of a busy card count only if
// there are no others, or if they alone have the run's code.
std::vector<const Point*> RecentPoints(const Series& series, const RunPlace& run, int end,
                                       size_t count) {
  std::vector<const Point*> points;
  std::set<uint32_t> calm_codes;
  for (const std::vector<Point>* list : {&series.other_cards, &series.points}) {
    for (const Point& point : *list) {
      if (point.value <= 0 || point.setup != run.setup || point.commit >= end) continue;
      points.push_back(&point);
      if (!point.busy) calm_codes.insert(point.code);
    }
  }
  if (!run.busy && !calm_codes.empty()) {
    std::erase_if(points, [&](const Point* point) {
      return point->busy && (point->code != run.code || calm_codes.contains(run.code));
    });
  }
  std::ranges::sort(points, {}, [](const Point* p) { return std::pair(p->commit, p->record); });
  points.erase(points.begin(), points.end() - std::min(count, points.size()));
  return points;
}

// Puts the points of the driver that the run is held against last: its own, if the last code has
// run on that.
void OrderByDriver(int driver, std::vector<const Point*>& points) {
  const Point& last = *points.back();
  const bool has_own = std::ranges::any_of(points, [&](const Point* point) {
    return last.code != 0 && point->code == last.code && point->driver == driver;
  });
  const int chosen = has_own ? driver : last.driver;
  const uint32_t code = last.code;
  std::ranges::sort(points, {}, [&](const Point* point) {
    return std::tuple(point->driver == chosen, point->commit, point->record);
  });
  // Code that came back by a revert may have run on that driver only before other code did.
  while (points.back()->code != code) points.pop_back();
}

// The deviation of one value, with the jumps that recur but without a few steps.
double NoiseOfNeighbours(const std::vector<double>& logs) {
  constexpr double kAssumed = 0.005;
  std::vector<double> squares;
  for (size_t i = 1; i < logs.size(); ++i) squares.push_back(std::pow(logs[i] - logs[i - 1], 2));
  if (squares.size() < 4) return kAssumed;
  std::ranges::sort(squares);
  squares.resize(squares.size() - 1 - squares.size() / 12);
  return std::sqrt(Mean(squares) / 2);
}

// Where new code or a new driver began a level of its own. Where nothing changed, a jump is noise.
std::vector<size_t> StepsOfChanges(const std::vector<PastRun>& runs) {
  constexpr size_t kLookAhead = 5;
  constexpr double kLeastDeviations = 3;
  std::vector<double> logs(runs.size());
  std::ranges::transform(runs, logs.begin(), &PastRun::log);
  const double noise = NoiseOfNeighbours(logs);
  const auto alike = [&](size_t a, size_t b) {
    return runs[a].point->code == runs[b].point->code &&
           runs[a].point->driver == runs[b].point->driver;
  };
  std::vector<size_t> steps;
  for (size_t i = 1; i < runs.size(); ++i) {
    if (alike(i - 1, i)) continue;
    size_t own = 1;
    while (i + own < runs.size() && alike(i, i + own)) ++own;
    const size_t before = std::min(i - (steps.empty() ? 0 : steps.back()), kDefaultWindow);
    const auto median = [&](size_t first, size_t count) {
      return Median(absl::MakeSpan(logs).subspan(first, count));
    };
    const double level = median(i - before, before);
    const double least = kLeastDeviations * noise * std::sqrt(1.0 / before + 1.0 / own);
    // One or two values that the next ones do not follow may be outliers, so they count as noise.
    const size_t ahead = own > 2 ? own : kLookAhead;
    if (std::abs(median(i, own) - level) > least && std::abs(median(i, ahead) - level) > least)
      steps.push_back(i);
  }
  return steps;
}

// Where the code is unknown, a step shows only after several values. But two or more at the end
// that agree, far from all before them, are a level already.
void AddLastStep(SeriesWindow& window) {
  constexpr size_t kFewestBefore = 5;
  constexpr double kLeastDeviations = 6;
  const std::vector<double> logs = Logarithms(window.times_ns);
  const size_t start = window.steps.empty() ? 0 : window.steps.back();
  for (size_t count = 2; count < 5 && start + kFewestBefore + count <= logs.size(); ++count) {
    const std::vector<double> before(logs.begin() + start, logs.end() - count);
    const auto [low, high] = std::ranges::minmax(before);
    const auto [least, most] = std::ranges::minmax(absl::MakeSpan(logs).last(count));
    const double gap = std::max(least - high, low - most);
    if (gap <= std::max(kLeastDeviations * NoiseOfNeighbours(before), 2 * (most - least))) continue;
    window.steps.push_back(logs.size() - count);
    window.level_count = std::min(window.level_count, count);
    return;
  }
}

class CardBridge {
 public:
  CardBridge(const Series& series, int setup, const std::vector<const Point*>& points) {
    std::set<int> cards;
    for (const Point* point : points) cards.insert(point->card);
    is_large_pool_ = cards.size() >= kCardsOfALargePool;
    if (cards.size() > 1)
      offsets_ = FindCardOffsets(series, setup, is_large_pool_ ? kValuesOfAKnownCard : 1);
  }

  bool is_large_pool() const { return is_large_pool_; }

  // A card without a name may be any, and nothing is moved for it.
  std::optional<double> Between(int from, int to) const {
    return from == to || from == 0 || to == 0 ? 0 : offsets_.Between(from, to);
  }

  bool IsWellKnown(int card) const {
    const CardOffset* offset = offsets_.Find(card);
    return offset != nullptr && offset->count >= kValuesOfAKnownCard;
  }

  // Leaves out those that cannot be moved to `card`.
  std::vector<PastRun> MoveTo(int card, const std::vector<const Point*>& points) const {
    std::vector<PastRun> runs;
    for (const Point* point : points) {
      if (const std::optional<double> shift = Between(point->card, card))
        runs.push_back({point, std::log(point->value) + *shift});
    }
    return runs;
  }

 private:
  CardOffsets offsets_;
  bool is_large_pool_ = false;
};

}  // namespace

RunPlace PlaceOf(const History& history, const Record& record) {
  const auto index = [](const std::vector<std::string>& list, const std::string& name) {
    return static_cast<int>(std::ranges::find(list, name) - list.begin());
  };
  return {index(history.setups, SetupOf(record)), index(history.cards, record.device.uuid),
          index(history.drivers, record.driver), CodeIn(history, record),
          OtherProcesses(record) > 0};
}

SeriesWindow WindowOfRun(const Series& series, int end, const RunPlace& run,
                         const std::optional<RunPlace>& base, size_t size) {
  SeriesWindow window;
  std::vector<const Point*> points = RecentPoints(series, run, end, std::max(size, kNoiseWindow));
  if (!points.empty()) {
    OrderByDriver(run.driver, points);
    const Point& last = *points.back();
    const CardBridge bridge(series, run.setup, points);
    std::vector<PastRun> runs = bridge.MoveTo(run.card, points);
    const int base_card = base ? base->card : last.card;
    const std::optional<double> shift = bridge.Between(base_card, run.card);
    const auto is_last_build = [&](const PastRun& past) {
      return past.point->code == last.code && past.point->driver == last.driver;
    };
    const bool is_bridged = !runs.empty() && is_last_build(runs.back()) && (shift || !base) &&
                            (!bridge.is_large_pool() || 2 * runs.size() > points.size());
    if (!is_bridged) runs = bridge.MoveTo(bridge.is_large_pool() ? 0 : last.card, points);

    std::vector<double> times(runs.size());
    std::ranges::transform(runs, times.begin(), [](const PastRun& r) { return std::exp(r.log); });
    if (last.code == 0) {
      window = WindowOf(times, size);
      AddLastStep(window);
    } else {
      window = {.times_ns = times, .steps = StepsOfChanges(runs)};
      window.level_count =
          std::min(size, times.size() - (window.steps.empty() ? 0 : window.steps.back()));
    }
    window.knows_card = is_bridged || bridge.is_large_pool();
    window.base_has_other_code = base && base->code != last.code;
    if (is_bridged && base_card != run.card && shift.value_or(0) != 0) {
      window.base_card_shift = *shift;
      const uint32_t code = base ? base->code : last.code;
      const bool has_run_there = std::ranges::any_of(
          points, [&](const Point* p) { return p->card == run.card && p->code == code; });
      window.card_error = std::hypot(bridge.IsWellKnown(run.card) ? 0 : kErrorOfANewOffset,
                                     has_run_there ? 0 : kErrorPerCarriedOffset * *shift);
    }
  }
  AddFailures(series, end, run.code, window);
  return window;
}

}  // namespace gridmark
