#include "results/history/history_changes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "support/spelling.h"

namespace gridmark {
namespace {

void AddChanges(const Series& series, int setup, double min_step,
                std::vector<SeriesChange>& changes) {
  const std::vector<const Point*> points = TimedPoints(series, setup);
  const std::vector<ChangePoint> found = FindChangePoints(ValuesOf(points), min_step);
  for (auto change = found.begin(); change != found.end(); ++change) {
    const double back = change->before + (change->after - change->before) / 3;
    const bool recovered = change->after > change->before &&
                           std::any_of(change + 1, found.end(), [&](const ChangePoint& later) {
                             return later.after < back;
                           });
    changes.push_back({&series, points[change->first - 1], points[change->first],
                       points[change->last], change->before, change->after, recovered,
                       std::nullopt});
    changes.back().lasting = recovered ? change->before : change->after;
  }
}

// Noise can make a step seem a commit early or late. If many more series stepped the same way
// next to it, and its own value between the two is not clearly on one level, it joins them.
void JoinCrowds(std::vector<SeriesChange>& changes) {
  std::map<std::pair<int, bool>, int> crowds;
  for (const SeriesChange& change : changes) {
    if (!change.is_drift()) ++crowds[{change.first->commit, change.ratio() > 1}];
  }
  for (SeriesChange& change : changes) {
    if (change.is_drift()) continue;
    const auto crowd = [&](const Point* point) {
      return crowds[{point->commit, change.ratio() > 1}];
    };
    const auto is_unclear = [&](const Point* point, double level) {
      return std::abs(point->value - level) > std::abs(change.after - change.before) / 4;
    };
    const std::vector<const Point*> points = TimedPoints(*change.series, change.first->setup);
    auto at = std::ranges::find(points, change.first);
    if (crowd(at[-1]) >= 3 * crowd(*at) && is_unclear(at[-1], change.before)) {
      --at;
    } else if (crowd(at[1]) >= 3 * crowd(*at) && is_unclear(*at, change.after)) {
      ++at;
    }
    change.previous = at[-1];
    change.first = change.last = *at;
  }
}

void ApplyExpectations(const History& history, std::vector<SeriesChange>& changes) {
  for (const Expectation& mark : history.expectations) {
    const int commit =
        std::ranges::find(history.commits, mark.commit, &Commit::name) - history.commits.begin();
    for (SeriesChange& change : changes) {
      if (!mark.id.empty() && mark.id != change.series->id) continue;
      // A mark for all series must not swallow every drift that is under way. One for a single
      // series still holds if later records move the step a little.
      const int slack = mark.id.empty() ? 0 : 2;
      const int last = mark.id.empty() ? change.first->commit : change.last->commit;
      if (commit > change.previous->commit - slack && commit <= last + slack)
        change.expectation = mark.note;
    }
  }
}

// The one item whose `exact` is `text`, or else whose `start` begins with it.
template <typename T>
absl::StatusOr<const T*> FindOne(const char* what, const std::vector<T>& items,
                                 const std::string& text, std::string T::* exact,
                                 std::string T::* start) {
  std::vector<std::string> names;
  std::vector<std::string> similar;
  const T* found = nullptr;
  for (const T& item : items) {
    if (item.*exact == text || item.*start == text) return &item;
    names.push_back(item.*exact);
    if (text.size() < 4 || !(item.*start).starts_with(text)) continue;
    similar.push_back(item.*exact);
    found = &item;
  }
  if (similar.size() > 1) return BadInput("'", text, "' may be any of ", ListSome(similar, 5));
  if (found == nullptr) return BadInput(UnknownName(what, text, names, 5));
  return found;
}

}  // namespace

absl::string_view ChangeMetricName(ChangeMetric metric) {
  constexpr const char* kNames[] = {"time",   "compile_time", "registers",
                                    "spills", "size",         "failures"};
  return kNames[static_cast<int>(metric)];
}

double DefaultMinStep(ChangeMetric metric) {
  if (metric == ChangeMetric::kTime) return kDefaultMinStep;
  // A host's clock is far noisier than a card's. Counts have no noise, but move a little with most
  // changes of the code.
  return metric == ChangeMetric::kCompileTime ? 0.1 : 0.05;
}

HistoryChanges FindChanges(const History& history, RecordKind kind, const MinEffectOf& min_step) {
  const ChangeMetric metric =
      kind == RecordKind::kRun ? ChangeMetric::kTime : ChangeMetric::kCompileTime;
  return FindChanges(history, {.metrics = {metric}, .min_step = min_step});
}

HistoryChanges FindChanges(const History& history, const ChangeOptions& options) {
  HistoryChanges found;
  std::vector<std::string> mixed;
  for (const Series& series : history.series) {
    const ChangeMetric metric =
        series.kind == RecordKind::kRun ? ChangeMetric::kTime : ChangeMetric::kCompileTime;
    if (!options.metrics.contains(metric)) continue;
    const double given = options.min_step ? options.min_step(series.name) : -1;
    const size_t known = found.changes.size();
    std::set<int> setups;
    for (const Point& point : series.points) {
      if (point.value > 0) setups.insert(point.setup);
    }
    found.series_count += !setups.empty();
    if (setups.size() > 1) mixed.push_back(series.name);
    for (const int setup : setups)
      AddChanges(series, setup, given < 0 ? DefaultMinStep(metric) : given, found.changes);
    for (size_t i = known; i < found.changes.size(); ++i) found.changes[i].metric = metric;
  }
  if (!mixed.empty()) {
    found.warnings.push_back("values from different hardware or timing methods are kept apart in " +
                             ListSome(mixed, 3));
  }
  JoinCrowds(found.changes);
  ApplyExpectations(history, found.changes);
  std::ranges::sort(found.changes, {}, [](const SeriesChange& change) {
    return std::tuple(-change.first->commit, change.is_drift(), -std::abs(std::log(change.ratio())),
                      change.series);
  });
  return found;
}

std::vector<absl::Span<const SeriesChange>> GroupChanges(const std::vector<SeriesChange>& changes) {
  std::vector<absl::Span<const SeriesChange>> groups;
  for (size_t begin = 0, end = 0; begin < changes.size(); begin = end) {
    while (end < changes.size() && changes[end].first->commit == changes[begin].first->commit &&
           changes[end].is_drift() == changes[begin].is_drift()) {
      ++end;
    }
    groups.emplace_back(&changes[begin], end - begin);
  }
  return groups;
}

absl::StatusOr<std::vector<Expectation>> MakeExpectations(const History& history,
                                                          const std::string& commit,
                                                          const std::vector<std::string>& cases,
                                                          const std::string& note) {
  GM_ASSIGN_OR_RETURN(const Commit* at,
                      FindOne("commit", history.commits, commit, &Commit::name, &Commit::name));
  std::vector<Expectation> marks;
  for (const std::string& text : cases) {
    GM_ASSIGN_OR_RETURN(const Series* series,
                        FindOne("case", history.series, text, &Series::name, &Series::id));
    // A name outlives an ID, such as when a suite pins another.
    for (const Series& other : history.series) {
      if (&other == series || other.name == text) marks.push_back({at->name, other.id, note});
    }
  }
  if (cases.empty()) marks.push_back({at->name, "", note});
  return marks;
}

}  // namespace gridmark
