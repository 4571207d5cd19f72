#include "results/history/baseline.h"

#include <algorithm>

#include "results/history/change_points.h"
#include "results/history/internal/run_window.h"
#include "results/outcome.h"

namespace gridmark {
namespace {

// The commit's index, or the number of commits if the history lacks it.
int IndexOfCommit(const History& history, const std::string& name) {
  return std::ranges::find(history.commits, name, &Commit::name) - history.commits.begin();
}

using RecordsById = std::map<std::pair<RecordKind, std::string>, const Record*>;

RecordsById Latest(absl::Span<const Record> records) {
  RecordsById latest;
  for (const RecordKind kind : {RecordKind::kRun, RecordKind::kCompile}) {
    for (const Outcome& outcome : LatestOutcomes(records, kind)) {
      latest[{kind, outcome.record->id}] = outcome.record;
    }
  }
  return latest;
}

// Of the runs that had the code of `last`, the last that is most like a new one. A crash is passed
// over if the commits just before it ran the same code.
const Point* MostAlike(const Series& series, const Point& last, const RunPlace& place) {
  constexpr int kLongestFlake = 2;
  if (last.code == 0 || last.status == RecordStatus::kWrongResult) return &last;
  const auto likeness = [&](const Point& point) {
    return std::tuple(point.value > 0 && point.setup == place.setup, point.driver == place.driver,
                      point.card == place.card, point.busy == place.busy);
  };
  const Point* best = nullptr;
  int failures = 0;
  for (size_t i = &last - series.points.data() + 1; i-- > 0;) {
    const Point* point = &series.points[i];
    if (point->status == RecordStatus::kSkipped) continue;
    failures += best == nullptr && IsFailure(point->status);
    if (point->code != last.code || failures > kLongestFlake) break;
    if (point->value > 0 && (best == nullptr || likeness(*point) > likeness(*best))) best = point;
  }
  return best == nullptr ? &last : best;
}

// As in a window, a time from a busy card is no base for a calm run of other code.
const Point* CalmOne(const Series& series, const Point& base, const RunPlace& place) {
  if (!base.busy || place.busy || (base.code != 0 && base.code == place.code)) return &base;
  for (size_t i = &base - series.points.data(); i-- > 0;) {
    const Point* point = &series.points[i];
    if (point->value > 0 && point->setup == base.setup && !point->busy) return point;
  }
  return &base;
}

}  // namespace

SeriesWindow WindowOf(absl::Span<const double> values, size_t size) {
  values = values.last(std::min(values.size(), std::max(size, kNoiseWindow)));
  SeriesWindow window = {{values.begin(), values.end()}, std::min(size, values.size())};
  for (const ChangePoint& change : FindChangePoints(values)) {
    if (change.is_drift()) continue;
    window.level_count = std::min(size, values.size() - change.first);
    window.steps.push_back(change.first);
  }
  return window;
}

std::map<std::string, SeriesWindow> WindowsFor(const History& history,
                                               absl::Span<const Record> next, size_t size) {
  return WindowsBetween(history, {}, next, size);
}

std::map<std::string, SeriesWindow> WindowsBetween(const History& history,
                                                   absl::Span<const Record> base,
                                                   absl::Span<const Record> next, size_t size) {
  const RecordsById bases = Latest(base);
  const RecordsById latest = Latest(next);
  std::map<std::string, int> ends;
  std::map<std::string, SeriesWindow> windows;
  for (const Series& series : history.series) {
    const auto found = latest.find({series.kind, series.id});
    if (series.kind != RecordKind::kRun || found == latest.end()) continue;
    const Record& record = *found->second;
    if (!ends.contains(record.commit)) ends[record.commit] = IndexOfCommit(history, record.commit);
    std::optional<RunPlace> base_place;
    if (bases.contains(found->first)) base_place = PlaceOf(history, *bases.at(found->first));
    SeriesWindow window =
        WindowOfRun(series, ends[record.commit], PlaceOf(history, record), base_place, size);
    if (!window.times_ns.empty() || window.is_flaky || window.has_passed_often)
      windows[series.id] = std::move(window);
  }
  return windows;
}

absl::Status FillUnchanged(const HistoryDb& db, const History& history,
                           std::vector<Record>& records) {
  std::map<absl::string_view, const Series*> runs;
  for (const Series& series : history.series) {
    if (series.kind == RecordKind::kRun) runs[series.id] = &series;
  }
  for (Record& record : records) {
    if (!IsUnchanged(record) || !runs.contains(record.id)) continue;
    const uint32_t code = CodeIn(history, record);
    const std::vector<Point>& points = runs.at(record.id)->points;
    const auto timed = std::find_if(points.rbegin(), points.rend(), [&](const Point& point) {
      return point.value > 0 && point.code == code;
    });
    if (timed == points.rend()) continue;
    GM_ASSIGN_OR_RETURN(record, db.RecordOf(*timed));
  }
  return absl::OkStatus();
}

const Point* LastTried(const Series& series, int end, int setup) {
  for (size_t i = series.points.size(); i-- > 0;) {
    const Point& point = series.points[i];
    if (point.commit >= end || point.status == RecordStatus::kSkipped) continue;
    if (setup < 0 || point.value == 0 || point.setup == setup) return &point;
  }
  return nullptr;
}

absl::StatusOr<std::vector<Record>> RecordsBefore(const HistoryDb& db, const History& history,
                                                  absl::Span<const Record> next) {
  const RecordsById latest = Latest(next);
  const int end = IndexOfCommit(history, next.empty() ? "" : next.back().commit);
  if (end == 0) return BadInput("the history has no commit before the new records'");
  std::vector<Record> records;
  for (const Series& series : history.series) {
    const Point* point = LastTried(series, end);
    if (point == nullptr) continue;
    if (const auto found = latest.find({series.kind, series.id}); found != latest.end()) {
      const Record& record = *found->second;
      const RunPlace place = PlaceOf(history, record);
      const Point* alike = LastTried(series, end, place.setup);
      if (alike != nullptr && alike->value > 0 && TimeOf(record)) point = alike;
      point = CalmOne(series, *MostAlike(series, *point, place), place);
    } else if (series.points.back().commit < end - 3) {  // The last three commits lack the case.
      continue;
    }
    GM_ASSIGN_OR_RETURN(records.emplace_back(), db.RecordOf(*point));
  }
  return records;
}

}  // namespace gridmark
