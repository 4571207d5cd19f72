#include "results/report/internal/change_list.h"

#include <algorithm>
#include <map>
#include <set>

#include "results/history/internal/change_writer.h"
#include "results/history/internal/findings.h"
#include "results/report/internal/spark.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr int kMostSuspects = 20;  // As many as the page lists for one change.

// A series as the page knows it.
struct ListedSeries {
  const SeriesState* state = nullptr;
  size_t index = 0;  // Among the runs, or among the compilations.
  std::vector<const SeriesChange*> changes = {};
};

// The values of one metric, and their commits.
struct MetricValues {
  std::vector<int> commits;
  std::vector<double> values;

  // Those from commit `begin` up to `end`.
  absl::Span<const double> Between(int begin, int end) const {
    const auto first = std::ranges::lower_bound(commits, begin);
    return absl::MakeSpan(values).subspan(first - commits.begin(),
                                          std::lower_bound(first, commits.end(), end) - first);
  }
};

// Such a change would vanish from times that are without each card's own speed.
bool IsOfCard(const SeriesChange& change) { return change.cause.factor == "card"; }

MetricValues ValuesAround(const SeriesState& state, const SeriesChange& change) {
  const bool is_time = IsTimeMetric(change.metric);
  MetricValues found;
  for (const Point& point : state.series->points) {
    if (is_time ? point.value == 0 || point.setup != change.first->setup
                : CountOf(point, change.metric) < 0) {
      continue;
    }
    found.commits.push_back(point.commit);
    const double time = IsOfCard(change) ? point.value : state.LevelOf(point);
    found.values.push_back(is_time ? time : CountOf(point, change.metric));
  }
  return found;
}

std::vector<int> SparkOf(const ListedSeries& series, const SeriesChange& change,
                         const MetricValues& values) {
  const int first = change.first->commit;
  const int last = change.last->commit;
  int begin = 0;
  int end = INT32_MAX;
  for (const SeriesChange* other : series.changes) {
    if (other->metric != change.metric) continue;
    if (other->last->commit < first) begin = std::max(begin, other->last->commit);
    if (other->first->commit > last) end = std::min(end, other->first->commit);
  }
  return SparkOfChange({values.Between(begin, first), values.Between(first, last),
                        values.Between(last, end), values.Between(end, INT32_MAX)});
}

// The last commit that is known not to have made the change. A skipped binary that was unchanged
// clears its commit as a time does.
int LastClearedCommit(const SeriesChange& change) {
  const std::vector<Point>& points = change.series->points;
  int cleared = change.previous->commit;
  for (auto point = std::ranges::upper_bound(points, cleared, {}, &Point::commit);
       point != points.end() && point->commit < change.first->commit; ++point) {
    if (point->unchanged && (point->code == 0 || point->code == change.previous->code))
      cleared = point->commit;
  }
  return cleared;
}

bool StillStands(const SeriesChange& change) {
  return change.is_worse() && !change.recovered && change.state == ChangeState::kOpen;
}

Json ListedChangeJson(const Analysis& analysis, const SeriesChange& change) {
  Json json = {{"metric", std::string(ChangeMetricName(change.metric))},
               {"previous", LastClearedCommit(change)},
               {"commit", change.first->commit},
               {"last", change.last->commit},
               {"before", Brief(change.before)},
               {"after", Brief(change.after)},
               {"cause", CauseJson(change.cause)}};
  json.update(MarkJson(change));
  if (change.is_open()) json["open"] = true;
  if (StillStands(change)) json["stands"] = true;
  if (StillStands(change) && change.unconfirmed) json["open"] = json["fresh"] = true;
  if (change.excused) json["excused"] = true;
  if (change.recovered) json["recovered"] = true;
  if (change.undoes != nullptr) json["reverts"] = change.undoes->commit;
  if (change.is_worse() && !change.recovered && change.undone_by != nullptr)
    json["lasting"] = Brief(change.lasting);
  if (const auto why = analysis.causes.find(&change); why != analysis.causes.end())
    json["why"] = why->second;
  if (analysis.explained_changes.contains(&change))
    json["explained"] = analysis.explained_changes.at(&change);
  return json;
}

// Pairs of a commit's index and the last unmeasured commits before it.
Json UnmeasuredJson(const History& history, const std::set<int>& commits) {
  Json list = Json::array();
  for (const int index : commits) {
    const absl::Span<const UnmeasuredCommit> all = history.commits[index].unmeasured;
    Json listed = Json::array();
    for (const UnmeasuredCommit& one : all.last(std::min<size_t>(all.size(), kMostSuspects)))
      listed.push_back({{"name", one.name}, {"subject", one.subject}, {"author", one.author}});
    if (!listed.empty()) list.push_back(Json::array({index, std::move(listed)}));
  }
  return list;
}

}  // namespace

std::vector<const SeriesChange*> LastingAndFresh(const Analysis& analysis,
                                                 const SeriesState& state) {
  std::vector<const SeriesChange*> changes = state.changes;
  for (const SeriesChange& change : analysis.fresh) {
    if (change.series == state.series) changes.push_back(&change);
  }
  return changes;
}

Json MarkJson(const SeriesChange& change) {
  if (change.state == ChangeState::kOpen && change.note.empty() && change.link.empty())
    return Json::object();
  return {{"state", StateWord(change.state)}, {"note", change.note}, {"link", change.link}};
}

Json ChangeListJson(const Analysis& analysis, bool only_open) {
  std::map<const Series*, ListedSeries> listed;
  for (const SeriesState& run : analysis.runs)
    listed.emplace(run.series, ListedSeries{&run, listed.size()});
  for (const auto& [id, state] : analysis.compilations)
    listed.emplace(state.series, ListedSeries{&state, listed.size() - analysis.runs.size()});
  std::set<const SeriesChange*> fresh;
  for (const SeriesChange& change : analysis.fresh) fresh.insert(&change);
  for (const std::vector<SeriesChange>* changes : {&analysis.found.changes, &analysis.fresh}) {
    for (const SeriesChange& change : *changes) {
      if (change.metric != ChangeMetric::kFailures)
        listed.at(change.series).changes.push_back(&change);
    }
  }

  Json list = Json::array();
  std::set<int> suspects;
  const auto add_suspects = [&](const SeriesChange& change) {
    const int commit = change.first->commit;
    for (int i = commit; i > std::max(change.previous->commit, commit - kMostSuspects); --i)
      suspects.insert(i);
  };
  for (const auto& [series, one] : listed) {
    if (one.state->failure != nullptr) add_suspects(*one.state->failure);
    // By all that ValuesAround asks of a change.
    std::map<std::tuple<ChangeMetric, int, bool>, MetricValues> values;
    for (const SeriesChange* change : one.changes) {
      if (only_open && !StillStands(*change)) continue;
      const auto [own, is_new] =
          values.try_emplace({change->metric, change->first->setup, IsOfCard(*change)});
      if (is_new) own->second = ValuesAround(*one.state, *change);
      Json json = ListedChangeJson(analysis, *change);
      json[series->kind == RecordKind::kRun ? "run" : "compilation"] = one.index;
      json["spark"] = SparkOf(one, *change, own->second);
      if (fresh.contains(change)) json["fresh"] = true;
      list.push_back(std::move(json));
      add_suspects(*change);
    }
  }
  return {{"changes", std::move(list)}, {"unmeasured", UnmeasuredJson(analysis.history, suspects)}};
}

}  // namespace gridmark
