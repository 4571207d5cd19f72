#include "results/history/history_changes_news.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "results/history/internal/findings.h"

namespace gridmark {
namespace {

// A key is a topic, then 'A' for an alert or 'N' for a notice, then the name of a commit.
constexpr char kAlertMark = 'A';
constexpr char kNoticeMark = 'N';

std::string TopicOf(const Series& series, absl::string_view what) {
  return absl::StrCat(what, series.kind == RecordKind::kRun ? " run " : " compile ",
                      series.id.size(), ":", series.id, " ");
}

std::string TopicOf(const SeriesChange& change) {
  return TopicOf(*change.series, absl::StrCat(ChangeMetricName(change.metric),
                                              change.is_worse() ? " worse" : " better"));
}

std::string TopicOf(const TwoModeSeries& modes) { return TopicOf(*modes.series, "two_modes"); }
std::string TopicOf(const FlakySeries& flaky) { return TopicOf(*flaky.series, "flaky"); }

std::string AnnouncementKey(const History& history, const SeriesChange& change) {
  return TopicOf(change) + (change.is_open() ? kAlertMark : kNoticeMark) +
         history.commits[change.first->commit].name;
}

// By how many of the series' points a change lies from a commit, if it may have moved that far.
std::optional<ptrdiff_t> DistanceMoved(const SeriesChange& change, int commit) {
  constexpr ptrdiff_t kFarthestMove = 3;
  const std::vector<Point>& points = change.series->points;
  const Point* const told =
      std::to_address(std::ranges::lower_bound(points, commit, {}, &Point::commit));
  const ptrdiff_t distance = std::max<ptrdiff_t>({change.first - told, told - change.last, 0});
  // The ends of a drift are far less sure than a step.
  const ptrdiff_t slack =
      IsTimeMetric(change.metric) ? kFarthestMove + (change.last - change.first) : 0;
  return distance <= slack ? std::optional(distance) : std::nullopt;
}

}  // namespace

std::vector<std::string> AnnouncementKeys(const History& history, const HistoryChanges& found) {
  std::vector<std::string> keys;
  keys.reserve(found.size());
  for (const SeriesChange& change : found.changes) keys.push_back(AnnouncementKey(history, change));
  for (const TwoModeSeries& modes : found.two_modes) keys.push_back(TopicOf(modes));
  for (const FlakySeries& flaky : found.flaky) keys.push_back(TopicOf(flaky));
  return keys;
}

std::vector<std::string> KeepOnlyNew(const History& history, const std::set<std::string>& announced,
                                     HistoryChanges& found) {
  std::map<absl::string_view, int> commits;
  for (int i = 0; i < std::ssize(history.commits); ++i) commits.emplace(history.commits[i].name, i);
  std::map<std::string, std::vector<const SeriesChange*>> by_topic;
  for (const SeriesChange& change : found.changes) by_topic[TopicOf(change)].push_back(&change);

  // Each key covers only the change nearest to it, so a second step next to the first is new.
  std::set<const SeriesChange*> told;
  for (const auto& [topic, changes] : by_topic) {
    for (auto key = announced.upper_bound(topic); key != announced.end() && key->starts_with(topic);
         ++key) {
      const auto commit = commits.find(absl::string_view(*key).substr(topic.size() + 1));
      if (commit == commits.end()) continue;
      const SeriesChange* nearest = nullptr;
      ptrdiff_t least = PTRDIFF_MAX;
      for (const SeriesChange* change : changes) {
        const ptrdiff_t distance = DistanceMoved(*change, commit->second).value_or(PTRDIFF_MAX);
        if (distance < least) std::tie(nearest, least) = std::pair(change, distance);
      }
      if (nearest != nullptr && ((*key)[topic.size()] == kAlertMark || !nearest->is_open()))
        told.insert(nearest);
    }
  }
  std::vector<std::string> moved;
  std::vector<SeriesChange> fresh;
  for (SeriesChange& change : found.changes) {
    if (!told.contains(&change)) {
      fresh.push_back(std::move(change));
    } else if (std::string key = AnnouncementKey(history, change); !announced.contains(key)) {
      moved.push_back(std::move(key));
    }
  }
  found.changes = std::move(fresh);
  const auto is_told = [&](const auto& one) { return announced.contains(TopicOf(one)); };
  std::erase_if(found.two_modes, is_told);
  std::erase_if(found.flaky, is_told);
  found.only_new = true;
  return moved;
}

}  // namespace gridmark
