#include "results/report/internal/track.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "support/json.h"

namespace gridmark {
namespace {

// More marks of one kind than this would hide the points of a chart.
constexpr size_t kMostMarks = 6;

template <typename T>
Json RunLengths(const std::vector<T>& values) {
  Json column = Json::array();
  for (size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    while (end < values.size() && values[end] == values[begin]) ++end;
    column.push_back(end - begin == 1 ? Json(values[begin])
                                      : Json::array({values[begin], end - begin}));
  }
  return column;
}

// The power of ten that leaves the least time five digits, unless the greatest would then have more
// than JavaScript's numbers hold.
int ExponentFor(double least, double most) {
  if (most == 0) return 0;
  return static_cast<int>(
      std::max(std::floor(std::log10(least)) - 4, std::floor(std::log10(most)) - 14));
}

std::vector<EnvironmentMark> Switches(const Series& series, const char* factor,
                                      int Point::* field) {
  std::vector<EnvironmentMark> marks;
  int last = 0;
  for (const Point& point : series.points) {
    if (point.value == 0 || point.*field == 0) continue;
    if (last != 0 && point.*field != last)
      marks.push_back({point.commit, factor, last, point.*field});
    last = point.*field;
  }
  return marks;
}

}  // namespace

Tracks::Tracks(const SeriesState& state) : state_(&state) {
  absl::flat_hash_map<uint32_t, int> codes = {{0, 0}};
  absl::flat_hash_map<uint32_t, const Point*> last_timed;  // By code. Zero stands for any.
  entries_.reserve(state.series->points.size());
  for (const Point& point : state.series->points) {
    if (point.value > 0) last_timed[0] = last_timed[point.code] = &point;
    const Point* timed = point.value > 0 || point.unchanged ? last_timed[point.code] : nullptr;
    const uint32_t code = timed != nullptr ? timed->code : point.code;
    entries_.push_back({&point, timed, codes.try_emplace(code, codes.size()).first->second});
  }
}

Json Tracks::Between(int begin, int end) const {
  const auto commit_of = [](const Entry& entry) { return entry.point->commit; };
  const std::ranges::subrange entries(std::ranges::lower_bound(entries_, begin, {}, commit_of),
                                      std::ranges::lower_bound(entries_, end, {}, commit_of));
  if (entries.empty()) return nullptr;
  double least = HUGE_VAL;
  double most = 0;
  std::vector<std::string_view> statuses;
  for (const Entry& entry : entries) {
    if (entry.timed == nullptr) {
      const absl::string_view name = RecordStatusName(entry.point->status);
      statuses.emplace_back(name.data(), name.size());
      continue;
    }
    statuses.emplace_back(entry.timed == entry.point ? "timed" : "unchanged");
    least = std::min(least, entry.timed->value);
    most = std::max(most, entry.timed->value);
  }
  const int exponent = ExponentFor(least, most);
  Json track = {{"exponent", exponent}, {"status", RunLengths(statuses)}};

  const auto add = [&](const char* name, auto value_of) {
    std::vector<int64_t> values(entries.size());
    std::ranges::transform(entries, values.begin(), value_of);
    // The commits say how many points there are.
    if (name == std::string_view("commit") || std::ranges::count(values, 0) < std::ssize(values))
      track[name] = RunLengths(values);
  };
  const auto add_differences = [&](const char* name, auto value_of) {
    int64_t last = 0;
    add(name, [&](const Entry& entry) {
      const int64_t value = value_of(entry, last);
      return value - std::exchange(last, value);
    });
  };
  const auto source = [](const Entry& entry) {
    return entry.timed != nullptr ? entry.timed : entry.point;
  };
  const double unit = std::pow(10.0, exponent);
  add_differences("commit", [](const Entry& entry, int64_t) { return entry.point->commit; });
  add_differences("code", [](const Entry& entry, int64_t) { return entry.code; });
  add_differences("time", [&](const Entry& entry, int64_t last) -> int64_t {
    return entry.timed != nullptr ? std::llround(entry.timed->value / unit) : last;
  });
  add("setup", [&](const Entry& entry) { return source(entry)->setup; });
  add("card", [&](const Entry& entry) { return source(entry)->card; });
  add("driver", [&](const Entry& entry) { return source(entry)->driver; });
  add("busy", [&](const Entry& entry) { return source(entry)->busy; });
  add("flaky", [](const Entry& entry) { return entry.point->flaky; });

  std::set<std::pair<int, int>> used;
  for (const Entry& entry : entries) {
    if (entry.timed == nullptr || !used.emplace(entry.timed->setup, entry.timed->card).second)
      continue;
    if (const CardOffset* card = state_->CardOf(*entry.timed)) {
      track["cards"].push_back(
          {entry.timed->setup, card->card, Brief(std::exp(card->log_ratio)), card->group});
    }
  }
  return track;
}

std::vector<EnvironmentMark> EnvironmentMarks(const Series& series) {
  std::vector<EnvironmentMark> marks = Switches(series, "driver", &Point::driver);
  if (marks.size() > kMostMarks) {
    std::set<int> seen = {marks[0].from};
    std::erase_if(marks, [&](const EnvironmentMark& mark) { return !seen.insert(mark.to).second; });
  }
  const std::vector<EnvironmentMark> cards = Switches(series, "card", &Point::card);
  if (cards.size() <= kMostMarks) marks.insert(marks.end(), cards.begin(), cards.end());
  return marks;
}

std::vector<EnvironmentMark> MergeMarks(std::vector<EnvironmentMark> marks) {
  std::ranges::sort(marks, {}, &EnvironmentMark::commit);
  std::set<std::tuple<std::string, int, int>> seen;
  std::erase_if(marks, [&](const EnvironmentMark& mark) {
    return !seen.emplace(mark.factor, mark.from, mark.to).second;
  });
  const auto is_of_card = [](const EnvironmentMark& mark) { return mark.factor == "card"; };
  if (std::cmp_greater(std::ranges::count_if(marks, is_of_card), kMostMarks))
    std::erase_if(marks, is_of_card);
  return marks;
}

Json MarksJson(const std::vector<EnvironmentMark>& marks) {
  Json list = Json::array();
  for (const EnvironmentMark& mark : marks) {
    list.push_back(
        {{"commit", mark.commit}, {"factor", mark.factor}, {"from", mark.from}, {"to", mark.to}});
  }
  return list;
}

}  // namespace gridmark
