#include <algorithm>
#include <cmath>

#include "results/history/history_changes.h"
#include "results/history/internal/change_writer.h"
#include "support/json.h"

namespace gridmark {
namespace {

void AddCommitJson(const Commit& commit, Json& json) {
  if (!commit.subject.empty()) json["subject"] = commit.subject;
  if (!commit.author.empty()) json["author"] = commit.author;
  json["unmeasured_count"] = commit.unmeasured_count;
}

Json OneChangeJson(const History& history, const SeriesChange& change) {
  const auto name = [&](const Point* point) { return history.commits[point->commit].name; };
  const bool is_failure = change.metric == ChangeMetric::kFailures;
  Json json = {{"id", change.series->id},
               {"name", change.series->name},
               {"metric", ChangeMetricName(change.metric)},
               {"kind", change.is_drift() ? "drift" : "step"},
               {"commit", name(change.first)},
               {"previous_commit", name(change.previous)},
               {"index", change.first->commit},
               {"worse", change.is_worse()},
               {"recovered", change.recovered},
               {"expected", change.expectation.has_value()},
               {"state", StateWord(change.state)},
               {"alert", change.is_open()},
               {"unconfirmed", change.unconfirmed},
               {"cause", CauseJson(change.cause)}};
  if (is_failure) {
    json["status"] = RecordStatusName(change.first->status);
  } else {
    json.update({{"before", change.before}, {"after", change.after}, {"lasting", change.lasting}});
  }
  if (!is_failure && change.before > 0)
    json.update({{"ratio", change.ratio()}, {"lasting_ratio", change.lasting_ratio()}});
  if (change.is_drift()) json["last_commit"] = name(change.last);
  if (change.undoes != nullptr) json["undoes"] = name(change.undoes);
  if (change.undone_by != nullptr) json["undone_by"] = name(change.undone_by);
  if (change.expectation || !change.note.empty())
    json["note"] = change.expectation.value_or(change.note);
  if (!change.link.empty()) json["link"] = change.link;
  AddCommitJson(history.commits[change.first->commit], json);
  return json;
}

Json GroupJson(const History& history, absl::Span<const SeriesChange> group) {
  const Commit& commit = history.commits[group[0].first->commit];
  Json json = {{"commit", commit.name},
               {"metric", ChangeMetricName(group[0].metric)},
               {"kind", group[0].is_drift() ? "drift" : "step"},
               {"ids", Json::array()},
               {"unmeasured", Json::array()}};
  double logs = 0;
  for (const SeriesChange& change : group) {
    json["ids"].push_back(change.series->id);
    logs += std::log(change.ratio());
  }
  if (std::isfinite(logs)) json["geometric_mean"] = std::exp(logs / group.size());
  AddCommitJson(commit, json);
  for (const UnmeasuredCommit& one : commit.unmeasured) {
    json["unmeasured"].push_back(
        {{"commit", one.name}, {"subject", one.subject}, {"author", one.author}});
  }
  return json;
}

}  // namespace

Json ChangesJson(const History& history, const HistoryChanges& found) {
  Json json = {{"series", found.series_count},
               {"commits", history.commits.size()},
               {"warnings", found.warnings},
               {"count", found.size()},
               {"alerts", std::ranges::count_if(found.changes, &SeriesChange::is_open)},
               {"text", ChangeWriter(history, found, /*in_nanoseconds=*/false).ChatLine()}};
  for (const char* key : {"changes", "groups", "failures", "flaky", "two_modes"})
    json[key] = Json::array();
  for (const absl::Span<const SeriesChange> group : GroupChanges(found.changes)) {
    // Failures have a list of their own, since scripts expect a size of each change.
    const bool is_failure = group[0].metric == ChangeMetric::kFailures;
    for (const SeriesChange& change : group)
      json[is_failure ? "failures" : "changes"].push_back(OneChangeJson(history, change));
    if (!is_failure) json["groups"].push_back(GroupJson(history, group));
  }
  for (const FlakySeries& flaky : found.flaky) {
    json["flaky"].push_back({{"id", flaky.series->id},
                             {"name", flaky.series->name},
                             {"failures", flaky.failures},
                             {"tries", flaky.tries},
                             {"last_commit", history.commits[flaky.last_failure->commit].name}});
  }
  for (const TwoModeSeries& modes : found.two_modes) {
    json["two_modes"].push_back({{"id", modes.series->id},
                                 {"name", modes.series->name},
                                 {"low", modes.low},
                                 {"high", modes.high},
                                 {"high_share", modes.high_share},
                                 {"switches", modes.switches}});
  }
  return json;
}

}  // namespace gridmark
