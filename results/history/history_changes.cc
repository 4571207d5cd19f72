#include "results/history/history_changes.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <map>
#include <set>

#include "absl/functional/function_ref.h"
#include "results/history/internal/findings.h"
#include "support/processors.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

void ForEachInParallel(size_t count, absl::FunctionRef<void(size_t)> work) {
  constexpr size_t kFewestForAThread = 32;
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(UsableProcessors(), count / kFewestForAThread); ++i)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

ChangeMetric TimeMetricOf(const Series& series) {
  return series.kind == RecordKind::kRun ? ChangeMetric::kTime : ChangeMetric::kCompileTime;
}

bool HasMetric(const Series& series, ChangeMetric metric) {
  if (metric == ChangeMetric::kFailures) return true;
  return (metric == ChangeMetric::kTime) == (series.kind == RecordKind::kRun);
}

std::set<int> TimedSetups(const Series& series) {
  std::set<int> setups;
  int last = -1;
  for (const Point& point : series.points) {
    if (point.value > 0 && point.setup != last) setups.insert(last = point.setup);
  }
  return setups;
}

// Compile times are never judged by the pool, since their code says nothing.
OutlierPool RecentOutliers(const History& history) {
  OutlierPool pool;
  for (const Series& series : history.series) {
    if (series.kind != RecordKind::kRun) continue;
    Series recent;
    for (size_t i = series.points.size();
         i-- > 0 && recent.points.size() < OutlierPool::kRecentValues;) {
      if (series.points[i].value > 0) recent.points.push_back(series.points[i]);
    }
    const auto is_unknown = [](const Point& point) { return point.code == 0 && point.driver == 0; };
    if (std::ranges::all_of(recent.points, is_unknown)) continue;
    std::ranges::reverse(recent.points);
    pool.Add(MakeTrack(recent, recent.points.back().setup, kDefaultMinStep));
  }
  return pool;
}

// Noise can make a step seem a commit early or late. If many more series stepped the same way
// next to it, and its own values allow, it joins them.
void JoinCrowds(std::vector<SeriesFindings>& all) {
  constexpr int kCrowd = 3;  // Times as many.
  std::vector<Finding*> steps;
  std::map<std::tuple<ChangeMetric, int, bool>, int> crowds;
  const auto crowd = [&](const SeriesChange& change, const Point* first) -> int& {
    return crowds[{change.metric, first->commit, change.is_worse()}];
  };
  for (SeriesFindings& findings : all) {
    for (std::vector<Finding>& list : findings.lists) {
      for (Finding& finding : list) {
        if (finding.change.is_drift()) continue;
        ++crowd(finding.change, finding.change.first);
        steps.push_back(&finding);
      }
    }
  }
  for (Finding* step : steps) {
    SeriesChange& change = step->change;
    for (const auto& [previous, first] : step->other_places) {
      if (crowd(change, first) < kCrowd * crowd(change, change.first)) continue;
      change.previous = previous;
      change.first = change.last = first;
      break;
    }
  }
}

// Modes are often the machine's, and so have one gap in many series. A series that has only gone
// back and forth by that gap has them too, though it has switched too seldom to show it alone.
void ShareModes(std::vector<SeriesFindings>& all) {
  constexpr size_t kFewestAlike = 3;
  constexpr double kAlike = 0.125;  // As a share of the gap.
  std::vector<double> gaps;
  for (const SeriesFindings& findings : all) {
    if (findings.two_modes)
      gaps.push_back(std::log(findings.two_modes->high / findings.two_modes->low));
  }
  for (SeriesFindings& findings : all) {
    if (findings.two_modes || findings.lists.empty() || findings.lists[0].size() < 2) continue;
    std::vector<Finding>& list = findings.lists[0];
    const SeriesChange& last = list.back().change;
    if (last.metric != TimeMetricOf(*last.series)) continue;
    const double gap = std::abs(std::log(last.ratio()));
    const auto is_alike = [&](double size) {
      return std::abs(std::abs(size) - gap) < kAlike * gap;
    };
    bool are_switches = std::cmp_greater_equal(std::ranges::count_if(gaps, is_alike), kFewestAlike);
    for (size_t i = 0; i < list.size() && are_switches; ++i) {
      const SeriesChange& change = list[i].change;
      are_switches = !change.is_drift() && change.cause.kind == Cause::Kind::kUnknown &&
                     is_alike(std::log(change.ratio())) &&
                     (i == 0 || change.is_worse() != list[i - 1].change.is_worse());
    }
    if (!are_switches) continue;
    const auto [low, high] = std::minmax(last.before, last.after);
    const std::vector<double> values = ValuesOf(TimedPoints(*last.series, last.first->setup));
    const double high_count =
        std::ranges::count_if(values, [middle = (low + high) / 2](double v) { return v > middle; });
    findings.two_modes = {last.series, low, high, high_count / values.size(),
                          static_cast<int>(list.size())};
    list.clear();
  }
}

void SetMark(const Expectation& mark, SeriesChange& change) {
  change.state = mark.state;
  change.note = mark.note;
  change.link = mark.link;
  change.expectation.reset();
  if (mark.state == ChangeState::kExpected) change.expectation = mark.note;
}

// A mark for one series holds for any commit of a drift, and still holds if later records move a
// step a little.
void ApplyOwnMark(const Expectation& mark, int commit, const std::vector<SeriesChange*>& changes) {
  constexpr int kSlack = 2;  // In commits.
  const auto covers = [&](const SeriesChange* change, int slack) {
    return (commit > change->previous->commit - slack || commit == change->first->commit) &&
           commit <= change->last->commit + slack;
  };
  const auto is_noisy = [](const SeriesChange* change) {
    return change->metric == TimeMetricOf(*change->series);
  };
  const bool has_moved = std::ranges::none_of(changes, [&](const SeriesChange* change) {
    return is_noisy(change) && !change->is_drift() && covers(change, 0);
  });
  for (SeriesChange* change : changes) {
    if (covers(change, has_moved && is_noisy(change) ? kSlack : 0)) SetMark(mark, *change);
  }
}

void ApplyMarks(const History& history, std::vector<SeriesChange>& changes) {
  if (history.expectations.empty()) return;
  std::map<absl::string_view, int> commits;
  for (int i = 0; i < std::ssize(history.commits); ++i) commits.emplace(history.commits[i].name, i);
  std::map<absl::string_view, std::vector<SeriesChange*>> by_id;
  for (SeriesChange& change : changes) by_id[change.series->id].push_back(&change);
  // A series' own mark has the last word.
  for (const bool is_own : {false, true}) {
    for (const Expectation& mark : history.expectations) {
      const auto at = commits.find(mark.commit);
      if (at == commits.end() || mark.id.empty() == is_own) continue;
      if (is_own) {
        ApplyOwnMark(mark, at->second, by_id[mark.id]);
        continue;
      }
      // A mark for all series must not swallow every drift that is under way.
      for (SeriesChange& change : changes) {
        const int first = change.first->commit;
        if (at->second == first || (at->second > change.previous->commit && at->second < first))
          SetMark(mark, change);
      }
    }
  }
}

SeriesFindings FindInSeries(const History& history, const Series& series,
                            const ChangeOptions& options, double given_step,
                            const OutlierPool& pool) {
  SeriesFindings findings;
  for (const ChangeMetric metric : options.metrics) {
    if (!HasMetric(series, metric)) continue;
    const double min_step = given_step < 0 ? DefaultMinStep(metric) : given_step;
    if (metric == ChangeMetric::kFailures) {
      AddFailureFindings(history, series, findings);
    } else if (metric == TimeMetricOf(series)) {
      for (const int setup : TimedSetups(series))
        AddTimeFindings(history, series, setup, min_step, pool, findings);
    } else {
      AddCountFindings(history, series, metric, min_step, findings);
    }
  }
  const bool is_rate = options.rates.contains(series.id);
  for (std::vector<Finding>& list : findings.lists) {
    for (Finding& finding : list) finding.change.higher_is_better = is_rate;
  }
  return findings;
}

// Counts the series that have a metric, and warns of those with several setups.
void Survey(const History& history, const ChangeOptions& options, HistoryChanges& found) {
  std::vector<std::string> mixed;
  for (const Series& series : history.series) {
    const size_t setups =
        options.metrics.contains(TimeMetricOf(series)) ? TimedSetups(series).size() : 0;
    if (setups > 1) mixed.push_back(series.name);
    found.series_count +=
        setups > 0 || std::ranges::any_of(options.metrics, [&](ChangeMetric metric) {
          if (metric == ChangeMetric::kFailures) return options.metrics.size() == 1;
          return metric != TimeMetricOf(series) && HasMetric(series, metric);
        });
  }
  if (!mixed.empty()) {
    found.warnings.push_back("values from different hardware or timing methods are kept apart in " +
                             ListSome(mixed, 3));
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
  Survey(history, options, found);
  const OutlierPool pool =
      options.metrics.contains(ChangeMetric::kTime) ? RecentOutliers(history) : OutlierPool();
  std::vector<double> given_steps;
  given_steps.reserve(history.series.size());
  for (const Series& series : history.series)
    given_steps.push_back(options.min_step ? options.min_step(series.name) : -1);
  std::vector<SeriesFindings> all(history.series.size());
  ForEachInParallel(all.size(), [&](size_t i) {
    all[i] = FindInSeries(history, history.series[i], options, given_steps[i], pool);
  });
  ShareModes(all);
  JoinCrowds(all);
  for (SeriesFindings& findings : all) {
    for (std::vector<Finding>& list : findings.lists) {
      for (Finding& finding : list) ConsultRecords(options, finding.change);
      PairUndoings(list);
      for (Finding& finding : list) {
        SeriesChange& change = finding.change;
        change.unconfirmed &= change.is_worse() && !change.recovered && !change.excused;
        found.changes.push_back(std::move(change));
      }
    }
    if (findings.two_modes) found.two_modes.push_back(*findings.two_modes);
    if (findings.flaky) found.flaky.push_back(*findings.flaky);
  }
  ApplyMarks(history, found.changes);
  std::ranges::sort(found.changes, {}, [](const SeriesChange& change) {
    return std::tuple(-change.first->commit, change.metric, change.is_drift(),
                      -std::abs(std::log(change.ratio())), change.series);
  });
  return found;
}

std::vector<absl::Span<const SeriesChange>> GroupChanges(const std::vector<SeriesChange>& changes) {
  const auto key = [&](size_t i) {
    return std::tuple(changes[i].first->commit, changes[i].metric, changes[i].is_drift());
  };
  std::vector<absl::Span<const SeriesChange>> groups;
  for (size_t begin = 0, end = 0; begin < changes.size(); begin = end) {
    while (end < changes.size() && key(end) == key(begin)) ++end;
    groups.emplace_back(&changes[begin], end - begin);
  }
  return groups;
}

absl::StatusOr<std::vector<Expectation>> MakeExpectations(const History& history,
                                                          const std::string& commit,
                                                          const std::vector<std::string>& cases,
                                                          const std::string& note) {
  absl::StatusOr<const Commit*> found =
      FindOne("commit", history.commits, commit, &Commit::name, &Commit::name);
  if (!found.ok()) {
    // A change shows at the first measured commit after the one that made it.
    std::vector<UnmeasuredCommit> skipped;
    std::vector<const Commit*> shown_at;
    for (const Commit& measured : history.commits) {
      skipped.insert(skipped.end(), measured.unmeasured.begin(), measured.unmeasured.end());
      shown_at.resize(skipped.size(), &measured);
    }
    const absl::StatusOr<const UnmeasuredCommit*> one =
        FindOne("commit", skipped, commit, &UnmeasuredCommit::name, &UnmeasuredCommit::name);
    if (one.ok()) found = shown_at[*one - skipped.data()];
  }
  GM_ASSIGN_OR_RETURN(const Commit* at, found);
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
