#include "results/history/internal/history_tables.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "results/outcome.h"
#include "results/statistics.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr int kApplicationId = 0x47726964;  // "Grid"

// `points` repeats what analyses need of `records`, so that they parse no JSON.
constexpr char kSchema[] = R"(
CREATE TABLE commits (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, time_us INTEGER NOT NULL,
                      position INTEGER NOT NULL DEFAULT -1);
CREATE TABLE series (key INTEGER PRIMARY KEY, id TEXT NOT NULL, is_compile INTEGER NOT NULL,
                     name TEXT NOT NULL, device TEXT NOT NULL, named_us INTEGER NOT NULL,
                     UNIQUE (id, is_compile));
CREATE TABLE setups (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE records (key INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE points (commit_key INTEGER NOT NULL, series_key INTEGER NOT NULL,
                     digest INTEGER NOT NULL, time_us INTEGER NOT NULL, status TEXT NOT NULL,
                     unchanged INTEGER NOT NULL, value_ns REAL NOT NULL,
                     setup_key INTEGER NOT NULL, record_key INTEGER NOT NULL,
                     PRIMARY KEY (commit_key, series_key, digest)) WITHOUT ROWID;
CREATE TABLE expected (commit_name TEXT NOT NULL, id TEXT NOT NULL, note TEXT NOT NULL,
                       PRIMARY KEY (commit_name, id));

CREATE TABLE boards (task TEXT PRIMARY KEY, ranking TEXT NOT NULL, secret_seed INTEGER NOT NULL);
CREATE TABLE submissions (key INTEGER PRIMARY KEY, task TEXT NOT NULL, gpu TEXT NOT NULL,
                          user TEXT NOT NULL, file TEXT NOT NULL, time_us INTEGER NOT NULL,
                          seconds TEXT NOT NULL, passed INTEGER NOT NULL,
                          hacked INTEGER NOT NULL DEFAULT 0);
)";

// The records of one series at one commit, each with its time, as one point. As in LatestOutcomes,
// the last that was tried decides, but a wrong result stands.
Point Merge(std::vector<std::pair<int64_t, Point>>& rows) {
  const auto rank = [](const std::pair<int64_t, Point>& row) {
    const Point& point = row.second;
    return std::tuple(point.status == RecordStatus::kWrongResult,
                      point.status != RecordStatus::kSkipped,
                      point.value > 0 || point.status != RecordStatus::kOk, point.unchanged,
                      row.first, point.record);
  };
  Point merged = std::ranges::max(rows, {}, rank).second;
  if (merged.value > 0 && rows.size() > 1) {
    std::vector<double> values;
    for (const auto& [time, point] : rows) {
      if (point.value > 0 && point.setup == merged.setup && point.card == merged.card)
        values.push_back(point.value);
    }
    merged.value = Median(values);
  }
  for (const auto& [time, point] : rows) {
    merged.flaky |=
        point.flaky ||
        (point.status == RecordStatus::kOk && std::ranges::any_of(rows, [&](const auto& row) {
           return IsFailure(row.second.status) && row.second.code == point.code;
         }));
  }
  return merged;
}

int Intern(std::vector<std::string>& names, const std::string& name) {
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index == names.size()) names.push_back(name);
  return static_cast<int>(index);
}

using Indexes = absl::flat_hash_map<int64_t, int>;

int IndexOf(const Indexes& indexes, int64_t key) {
  const auto found = indexes.find(key);
  if (found == indexes.end()) throw std::runtime_error("a point refers to a row that is gone");
  return found->second;
}

}  // namespace

void EnsureSchema(SQLite::Database& database, bool create) {
  if (create && database.execAndGet("SELECT count(*) FROM sqlite_master").getInt64() == 0) {
    database.exec(absl::StrCat(kSchema, "PRAGMA application_id = ", kApplicationId,
                               "; PRAGMA user_version = ", kHistorySchema));
  }
  if (database.execAndGet("PRAGMA application_id").getInt64() != kApplicationId) {
    throw std::runtime_error("not a Gridmark history; `gridmark history add` makes one");
  }
  if (const int64_t schema = database.execAndGet("PRAGMA user_version").getInt64();
      schema != kHistorySchema) {
    throw std::runtime_error(absl::StrCat("the history has schema ", schema,
                                          ", and this release reads ", kHistorySchema));
  }
  if (!database.tableExists("announced")) {
    database.exec(R"(
CREATE TABLE announced (channel TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (channel, key));
ALTER TABLE expected ADD state INTEGER NOT NULL DEFAULT 1;
ALTER TABLE expected ADD link TEXT NOT NULL DEFAULT '';)");
  }
}

int64_t InsertEntries(const SQLite::Database& database, absl::Span<const HistoryEntry> entries) {
  SQLite::Statement commits(
      database,
      "INSERT INTO commits (name, time_us) VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
      "SET time_us = min(time_us, excluded.time_us) RETURNING key");
  SQLite::Statement series(
      database,
      "INSERT INTO series VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT (id, is_compile) DO UPDATE "
      "SET name = iif(?5 >= named_us, ?3, name), device = iif(?5 >= named_us, ?4, device), "
      "named_us = max(named_us, ?5) RETURNING key");
  SQLite::Statement setups(
      database,
      "INSERT INTO setups (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET name = "
      "name RETURNING key");
  SQLite::Statement known(
      database, "SELECT 1 FROM points WHERE commit_key = ? AND series_key = ? AND digest = ?");
  SQLite::Statement records(database, "INSERT INTO records (json) VALUES (?) RETURNING key");
  SQLite::Statement points(database, "INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  int64_t added = 0;
  for (const HistoryEntry& entry : entries) {
    const int64_t commit_key = IntegerFrom(commits, entry.commit, entry.time);
    const int64_t series_key =
        IntegerFrom(series, entry.id, int64_t{entry.kind == RecordKind::kCompile}, entry.name,
                    entry.device, entry.time);
    const int64_t digest = std::stoll(Sha256Hex(entry.json).substr(0, 15), nullptr, 16);
    if (Execute(known, commit_key, series_key, digest)) continue;
    Execute(points, commit_key, series_key, digest, entry.time,
            std::string(RecordStatusName(entry.point.status)), int64_t{entry.point.unchanged},
            entry.point.value, IntegerFrom(setups, entry.setup), IntegerFrom(records, entry.json));
    ++added;
  }
  return added;
}

std::vector<Commit> ReadCommits(const SQLite::Database& database) {
  std::vector<Commit> commits;
  SQLite::Statement rows(database, "SELECT name, time_us, position, key FROM commits ORDER BY key");
  while (rows.executeStep())
    commits.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getInt64(),
                       rows.getColumn(2).getInt64(), rows.getColumn(3).getInt64()});
  return commits;
}

History ReadHistory(const SQLite::Database& database) {
  History history = {.commits = ReadCommits(database)};
  Indexes commits;
  Indexes setups;
  Indexes series;
  for (const Commit& commit : history.commits) commits.emplace(commit.key, commits.size());
  for (SQLite::Statement rows(database, "SELECT key, name FROM setups"); rows.executeStep();) {
    setups[rows.getColumn(0).getInt64()] =
        rows.getColumn(1).getString().empty() ? 0 : history.setups.size();
    if (!rows.getColumn(1).getString().empty())
      history.setups.push_back(rows.getColumn(1).getString());
  }
  for (SQLite::Statement rows(database,
                              "SELECT key, is_compile, id, name, device FROM series ORDER BY key");
       rows.executeStep();) {
    series[rows.getColumn(0).getInt64()] = history.series.size();
    history.series.push_back(
        {rows.getColumn(1).getInt64() != 0 ? RecordKind::kCompile : RecordKind::kRun,
         rows.getColumn(2).getString(),
         rows.getColumn(3).getString(),
         rows.getColumn(4).getString(),
         {}});
  }
  for (SQLite::Statement rows(database, "SELECT commit_name, id, note, state, link FROM expected");
       rows.executeStep();) {
    history.expectations.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getString(),
                                    rows.getColumn(2).getString(),
                                    static_cast<ChangeState>(rows.getColumn(3).getInt()),
                                    rows.getColumn(4).getString()});
  }

  SQLite::Statement rows(
      database,
      "SELECT commit_key, series_key, time_us, setup_key, value_ns, status, unchanged, "
      "record_key, json FROM points JOIN records ON key = record_key ORDER BY commit_key, "
      "series_key");
  std::vector<std::pair<int64_t, Point>> group;
  for (bool more = rows.executeStep(); more; group.clear()) {
    const int64_t commit_key = rows.getColumn(0).getInt64();
    const int64_t series_key = rows.getColumn(1).getInt64();
    do {
      const absl::StatusOr<HistoryEntry> entry =
          ToHistoryEntry(Json::parse(rows.getColumn(8).getString()).get<Record>());
      if (!entry.ok()) throw std::runtime_error(std::string(entry.status().message()));
      Point point = entry->point;
      point.commit = IndexOf(commits, commit_key);
      point.setup = IndexOf(setups, rows.getColumn(3).getInt64());
      point.record = rows.getColumn(7).getInt64();
      point.card = Intern(history.cards, entry->card);
      point.driver = Intern(history.drivers, entry->driver);
      group.emplace_back(rows.getColumn(2).getInt64(), point);
      more = rows.executeStep();
    } while (more && rows.getColumn(0).getInt64() == commit_key &&
             rows.getColumn(1).getInt64() == series_key);
    Series& own = history.series[IndexOf(series, series_key)];
    own.points.push_back(Merge(group));
    std::map<int, std::vector<std::pair<int64_t, Point>>> others;
    for (const auto& row : group) {
      if (row.second.value > 0 && row.second.card != own.points.back().card)
        others[row.second.card].push_back(row);
    }
    for (auto& [card, timed] : others) own.other_cards.push_back(Merge(timed));
  }
  std::erase_if(history.series, [](const Series& one) { return one.points.empty(); });
  return history;
}

}  // namespace gridmark
