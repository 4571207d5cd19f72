#include "results/history/internal/store/history_reader.h"

#include <algorithm>
#include <set>
#include <span>

#include "results/history/internal/store/point_table.h"
#include "results/outcome.h"
#include "results/statistics.h"

namespace gridmark::store {
namespace {

// Enough to find the compilation that belongs to a base, and a compile time's usual level.
constexpr size_t kLastCompilations = 10;

// The records of one series at one commit as one point. As in LatestOutcomes, the last that was
// tried decides, but a wrong result stands.
Point MergeRows(std::span<const PointRow> rows) {
  const auto rank = [](const PointRow& row) {
    const Point& point = row.point;
    return std::tuple(point.status == RecordStatus::kWrongResult,
                      point.status != RecordStatus::kSkipped,
                      point.value > 0 || point.status != RecordStatus::kOk, point.unchanged,
                      point.too_large, row.time, point.record);
  };
  Point merged = std::ranges::max(rows, {}, rank).point;
  std::vector<double> values;
  std::set<uint32_t> passed;
  for (const auto& [series, time, point] : rows) {
    if (point.value > 0 && point.setup == merged.setup && point.card == merged.card) {
      values.push_back(point.value);
    }
    if (point.status == RecordStatus::kOk) passed.insert(point.code);
  }
  if (merged.value > 0) merged.value = Median(values);
  merged.flaky = std::ranges::any_of(rows, [&](const PointRow& row) {
    return row.point.flaky || (IsFailure(row.point.status) && passed.contains(row.point.code));
  });
  return merged;
}

// Gives the labels that are used their places in one of a History's lists.
class LabelIndexes {
 public:
  LabelIndexes(const std::map<int, std::string>& labels, std::vector<std::string>& list)
      : labels_(labels), list_(list), indexes_(labels.rbegin()->first + 1) {}

  int operator()(int key) {
    if (key < 0 || key >= std::ssize(indexes_)) ThrowDamaged();
    if (key != 0 && indexes_[key] == 0) {
      if (!labels_.contains(key)) ThrowDamaged();
      indexes_[key] = static_cast<int>(list_.size());
      list_.push_back(labels_.at(key));
    }
    return indexes_[key];
  }

 private:
  const std::map<int, std::string>& labels_;
  std::vector<std::string>& list_;
  std::vector<int> indexes_;
};

// While it is built, the history has each series at the index of its key.
class HistoryBuilder {
 public:
  HistoryBuilder(const SQLite::Database& database, std::vector<Commit> commits)
      : history_{.commits = std::move(commits)},
        labels_(ReadLabels(database)),
        setups_(labels_, history_.setups),
        cards_(labels_, history_.cards),
        drivers_(labels_, history_.drivers) {
    for (auto& [key, series] : ReadSeries(database)) {
      history_.series.resize(key + 1);
      history_.series[key] = std::move(series);
    }
    for (SQLite::Statement row(database, "SELECT commit_name, id, note, state, link FROM expected");
         row.executeStep();) {
      history_.expectations.push_back(
          {row.getColumn(0).getString(), row.getColumn(1).getString(), row.getColumn(2).getString(),
           static_cast<ChangeState>(row.getColumn(3).getInt()), row.getColumn(4).getString()});
    }
    if (!database.tableExists("first_binaries")) return;
    for (SQLite::Statement row(database, "SELECT key, code FROM first_binaries");
         row.executeStep();)
      history_.first_binaries.emplace(row.getColumn(0).getInt64(), row.getColumn(1).getUInt());
  }

  const std::vector<Commit>& commits() const { return history_.commits; }
  std::vector<Series>& series() { return history_.series; }

  size_t IndexOf(int64_t key) const {
    if (key >= std::ssize(history_.series)) ThrowDamaged();
    return key;
  }

  // `rows` are all that one series has at the commit.
  void Add(int commit, std::span<const PointRow> rows) {
    Series& series = history_.series[IndexOf(rows[0].series)];
    if (rows.size() == 1) return series.points.push_back(Placed(rows[0].point, commit));
    const Point merged = MergeRows(rows);
    series.points.push_back(Placed(merged, commit));
    std::map<int, std::vector<PointRow>> others;
    for (const PointRow& row : rows) {
      if (row.point.value > 0 && row.point.card != merged.card)
        others[row.point.card].push_back(row);
    }
    for (const auto& [card, timed] : others) {
      series.other_cards.push_back(Placed(MergeRows(timed), commit));
    }
  }

  History Finish() && {
    std::erase_if(history_.series, [](const Series& one) { return one.points.empty(); });
    return std::move(history_);
  }

 private:
  Point Placed(Point point, int commit) {
    point.commit = commit;
    point.setup = setups_(point.setup);
    point.card = cards_(point.card);
    point.driver = drivers_(point.driver);
    return point;
  }

  History history_;
  std::map<int, std::string> labels_;
  LabelIndexes setups_;
  LabelIndexes cards_;
  LabelIndexes drivers_;
};

template <typename Visit>
void ForEachSeriesOf(std::span<const PointRow> rows, Visit visit) {
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && rows[end].series == rows[first].series) ++end;
    visit(rows.subspan(first, end - first));
  }
}

bool WasTried(const PointRow& row) { return row.point.status != RecordStatus::kSkipped; }

// Gives each of `skips`, which are by series, the record of a time of its binary at this commit,
// and then forgets it. A skip that names no binary takes any time, if `takes_any`.
void ReplaceSkips(PointTable& points, int64_t commit_key, bool takes_any,
                  std::vector<PointRow*>& skips, size_t& left) {
  std::vector<PointRow> rows;
  for (const Slice& slice : points.SlicesOf(commit_key)) {
    if (slice.part != Part::kRuns) continue;
    bool is_needed = false;
    slice.ForEachSeries(
        [&](int64_t key) { is_needed |= key < std::ssize(skips) && skips[key] != nullptr; });
    if (is_needed) points.Read(slice, rows);
  }
  ForEachSeriesOf(rows, [&](std::span<const PointRow> own) {
    if (own[0].series >= std::ssize(skips) || skips[own[0].series] == nullptr) return;
    PointRow*& skip = skips[own[0].series];
    const PointRow* last = nullptr;
    for (const PointRow& row : own) {
      const bool fits = skip->point.code == 0 ? takes_any : row.point.code == skip->point.code;
      if (fits && row.point.value > 0 && (last == nullptr || row.time >= last->time)) last = &row;
    }
    if (last == nullptr) return;
    std::exchange(skip, nullptr)->point.record = last->point.record;
    --left;
  });
}

}  // namespace

std::map<int64_t, Series> ReadSeries(const SQLite::Database& database) {
  std::map<int64_t, Series> series;
  for (SQLite::Statement row(database, "SELECT key, is_compile, id, name, device FROM series");
       row.executeStep();) {
    series[row.getColumn(0)] = {
        row.getColumn(1).getInt() != 0 ? RecordKind::kCompile : RecordKind::kRun,
        row.getColumn(2).getString(),
        row.getColumn(3).getString(),
        row.getColumn(4).getString(),
        {}};
  }
  return series;
}

std::map<int, std::string> ReadLabels(const SQLite::Database& database) {
  std::map<int, std::string> labels = {{0, ""}};
  for (SQLite::Statement row(database, "SELECT key, name FROM labels"); row.executeStep();) {
    labels[row.getColumn(0)] = row.getColumn(1).getString();
  }
  return labels;
}

History ReadWhole(const SQLite::Database& database, std::vector<Commit> commits) {
  HistoryBuilder builder(database, std::move(commits));
  PointTable points(database);
  std::vector<std::vector<Slice>> slices;
  std::vector<size_t> counts(builder.series().size());
  for (const Commit& commit : builder.commits()) {
    for (const Slice& slice : slices.emplace_back(points.SlicesOf(commit.key))) {
      slice.ForEachSeries([&](int64_t key) { ++counts[builder.IndexOf(key)]; });
    }
  }
  // The points of a year take a gigabyte, and lists that grow by doubling would take more.
  for (size_t i = 0; i < counts.size(); ++i) {
    builder.series()[i].points.reserve(std::min(counts[i], slices.size()));
  }
  std::vector<PointRow> rows;
  for (int commit = 0; commit < std::ssize(slices); ++commit, rows.clear()) {
    for (const Slice& slice : slices[commit]) points.Read(slice, rows);
    ForEachSeriesOf(rows, [&](std::span<const PointRow> own) { builder.Add(commit, own); });
  }
  return std::move(builder).Finish();
}

History ReadLast(const SQLite::Database& database, std::vector<Commit> commits,
                 size_t points_per_series) {
  HistoryBuilder builder(database, std::move(commits));
  std::vector<size_t> tries_wanted;
  for (const Series& series : builder.series()) {
    const size_t most = series.kind == RecordKind::kRun ? points_per_series : kLastCompilations;
    tries_wanted.push_back(std::min(most, points_per_series));
  }
  std::vector<char> is_empty(tries_wanted.size(), 1);
  const auto wants = [&](int64_t key, bool was_tried) {
    return is_empty[builder.IndexOf(key)] != 0 || (was_tried && tries_wanted[key] > 0);
  };

  PointTable points(database);
  std::vector<PointRow> rows;
  for (auto commit = static_cast<int>(builder.commits().size()); commit-- > 0; rows.clear()) {
    for (const Slice& slice : points.SlicesOf(builder.commits()[commit].key)) {
      bool is_needed = false;
      slice.ForEachSeries(
          [&](int64_t key) { is_needed |= wants(key, slice.part != Part::kSkips); });
      if (is_needed) points.Read(slice, rows);
    }
    ForEachSeriesOf(rows, [&](std::span<const PointRow> own) {
      const int64_t key = own[0].series;
      const bool was_tried = std::ranges::any_of(own, WasTried);
      if (!wants(key, was_tried)) return;
      builder.Add(commit, own);
      is_empty[key] = 0;
      if (was_tried && tries_wanted[key] > 0) --tries_wanted[key];
    });
  }
  for (Series& series : builder.series()) {
    std::ranges::reverse(series.points);
    std::ranges::reverse(series.other_cards);
  }
  return std::move(builder).Finish();
}

std::vector<int64_t> RecordKeysAt(const SQLite::Database& database, int64_t commit_key,
                                  const std::vector<int64_t>& earlier,
                                  const std::vector<int64_t>& others) {
  PointTable points(database);
  std::vector<PointRow> rows = points.RowsOf(commit_key);
  std::vector<PointRow*> skips(rows.empty() ? 0 : rows.back().series + 1);
  for (PointRow& row : rows) {
    if (row.point.unchanged) skips[row.series] = &row;
  }
  // A case that was also tried at this commit needs no stand-in.
  for (const PointRow& row : rows) {
    if (WasTried(row)) skips[row.series] = nullptr;
  }
  size_t left = skips.size() - std::ranges::count(skips, nullptr);
  for (const std::vector<int64_t>* commits : {&earlier, &others}) {
    for (size_t i = 0; i < commits->size() && left > 0; ++i) {
      ReplaceSkips(points, (*commits)[i], /*takes_any=*/commits == &earlier, skips, left);
    }
  }
  // The stand-in replaces all skips of its case, which would otherwise count as the later word.
  std::vector<int64_t> keys;
  ForEachSeriesOf(rows, [&](std::span<const PointRow> own) {
    const bool is_replaced = skips[own[0].series] == nullptr && std::ranges::none_of(own, WasTried);
    const auto stand_in = std::ranges::find_if(own.rbegin(), own.rend(),
                                               [](const PointRow& r) { return r.point.unchanged; });
    if (is_replaced && stand_in != own.rend()) return keys.push_back(stand_in->point.record);
    for (const PointRow& row : own) keys.push_back(row.point.record);
  });
  return keys;
}

}  // namespace gridmark::store
