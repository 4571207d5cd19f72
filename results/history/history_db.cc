#include "results/history/history_db.h"

#include <fstream>

#include "results/history/internal/history_tables.h"
#include "results/history/repository.h"
#include "results/outcome.h"
#include "results/timestamp.h"
#include "support/file.h"
#include "support/json.h"

namespace gridmark {

absl::StatusOr<HistoryEntry> ToHistoryEntry(const Record& record) {
  if (record.commit.empty()) {
    return BadInput("the record of '", record.name, "' names no commit; give one with --commit");
  }
  const std::optional<int64_t> time =
      record.timestamp.empty() ? MicrosecondsNow() : ParseTimestamp(record.timestamp);
  if (!time) {
    return BadInput("the record of '", record.name, "' has the timestamp '", record.timestamp,
                    "'; expected one like 2026-12-25T04:10:55Z");
  }
  Point point = {.status = record.status, .unchanged = IsUnchanged(record)};
  if (const std::optional<TimeSummary> run_time = TimeOf(record)) point.value = run_time->median;
  // A cached compilation repeats an earlier one's time.
  if (record.kind == RecordKind::kCompile && !record.cached) point.value = CompileTimeOf(record);
  point.code = CodeOf(record);
  point.flaky = IsFlaky(record);
  point.busy = record.conditions && record.conditions->other_processes.value_or(0) > 0;
  if (record.compile && record.status == RecordStatus::kOk) {
    point.registers = point.spill_bytes = 0;
    for (const KernelStatistics& kernel : record.compile->kernels) {
      point.registers = std::max(point.registers, kernel.registers);
      point.spill_bytes += static_cast<int>(kernel.spill_bytes);
    }
    point.binary_bytes = record.compile->binary_bytes;
  }
  return HistoryEntry{record.kind,      record.id,          record.name,  record.device.name,
                      record.commit,    SetupOf(record),    *time,        point,
                      DumpJson(record), record.device.uuid, record.driver};
}

bool IsDatabase(const std::filesystem::path& path) {
  // Reading from a pipe would take its start away.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(15, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == "SQLite format 3";
}

absl::StatusOr<HistoryDb> HistoryDb::Connect(const std::string& file, const std::string& label,
                                             bool create) {
  return Guarded(label, [&]() -> absl::StatusOr<HistoryDb> {
    HistoryDb db;
    db.label_ = label;
    constexpr int kLongestWaitMs = 10 * 60 * 1000;
    // Even a reader may have to undo the work of a writer that was killed.
    const int flags =
        SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX | (create ? SQLite::OPEN_CREATE : 0);
    db.database_ = std::make_shared<SQLite::Database>(file, flags, kLongestWaitMs);
    SQLite::Transaction transaction(*db.database_,
                                    create ? kWrites : SQLite::TransactionBehavior::DEFERRED);
    EnsureSchema(*db.database_, create);
    transaction.commit();
    return db;
  });
}

absl::StatusOr<HistoryDb> HistoryDb::Open(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    return BadInput(path.string(), ": there is no such history; `gridmark history add` makes one");
  }
  // SQLite gives a meaning of their own to names such as "file:x" and ":memory:".
  return Connect(("." / path).string(), path.string(), /*create=*/false);
}

absl::StatusOr<HistoryDb> HistoryDb::OpenOrCreate(const std::filesystem::path& path) {
  // SQLite takes a file of one byte for an empty one.
  if (std::error_code ignored; std::filesystem::file_size(path, ignored) == 1) {
    return BadInput(path.string(), ": file is not a database");
  }
  if (path.has_parent_path()) GM_RETURN_IF_ERROR(CreateDirectories(path.parent_path()));
  return Connect(("." / path).string(), path.string(), /*create=*/true);
}

absl::StatusOr<HistoryDb> HistoryDb::InMemory() {
  return Connect(":memory:", "the history", /*create=*/true);
}

absl::StatusOr<int64_t> HistoryDb::Add(absl::Span<const HistoryEntry> entries,
                                       const std::filesystem::path& repository,
                                       std::vector<std::string>& warnings) {
  return Guarded(label_, [&]() -> absl::StatusOr<int64_t> {
    SQLite::Transaction transaction(*database_, kWrites);
    const int64_t added = InsertEntries(*database_, entries);
    if (!repository.empty()) {
      std::vector<Commit> commits = ReadCommits(*database_);
      GM_RETURN_IF_ERROR(PlaceCommits(repository, commits, warnings));
      SQLite::Statement update(*database_, "UPDATE commits SET position = ? WHERE key = ?");
      for (const Commit& commit : commits) Execute(update, commit.position, commit.key);
    }
    transaction.commit();
    return added;
  });
}

absl::Status HistoryDb::Expect(const std::vector<Expectation>& marks) {
  return Guarded(label_, [&] {
    SQLite::Transaction transaction(*database_, kWrites);
    SQLite::Statement insert(*database_, "INSERT OR REPLACE INTO expected VALUES (?, ?, ?, ?, ?)");
    for (const Expectation& mark : marks)
      Execute(insert, mark.commit, mark.id, mark.note, static_cast<int>(mark.state), mark.link);
    transaction.commit();
    return absl::OkStatus();
  });
}

absl::Status HistoryDb::Forget(const std::vector<Expectation>& marks) {
  return Guarded(label_, [&] {
    SQLite::Transaction transaction(*database_, kWrites);
    SQLite::Statement remove(*database_,
                             "DELETE FROM expected WHERE commit_name = ?1 AND ?2 IN (id, '')");
    for (const Expectation& mark : marks) Execute(remove, mark.commit, mark.id);
    transaction.commit();
    return absl::OkStatus();
  });
}

absl::StatusOr<History> HistoryDb::Load(const std::filesystem::path& repository,
                                        std::vector<std::string>& warnings) const {
  GM_ASSIGN_OR_RETURN(History history, Guarded(label_, [&]() -> absl::StatusOr<History> {
                        const SQLite::Transaction transaction(*database_);
                        return ReadHistory(*database_);
                      }));
  if (!repository.empty()) {
    GM_RETURN_IF_ERROR(PlaceCommits(repository, history.commits, warnings));
  }
  SortCommits(history);
  return history;
}

absl::StatusOr<std::set<std::string>> HistoryDb::Announced(const std::string& channel) const {
  return Guarded(label_, [&]() -> absl::StatusOr<std::set<std::string>> {
    std::set<std::string> keys;
    SQLite::Statement rows(*database_, "SELECT key FROM announced WHERE channel = ?");
    for (bool more = Execute(rows, channel); more; more = rows.executeStep()) {
      keys.insert(rows.getColumn(0).getString());
    }
    return keys;
  });
}

absl::Status HistoryDb::Announce(const std::string& channel, const std::vector<std::string>& keys) {
  return Guarded(label_, [&] {
    SQLite::Transaction transaction(*database_, kWrites);
    SQLite::Statement insert(*database_, "INSERT OR IGNORE INTO announced VALUES (?, ?)");
    for (const std::string& key : keys) Execute(insert, channel, key);
    transaction.commit();
    return absl::OkStatus();
  });
}

absl::StatusOr<History> HistoryDb::LoadBefore(const std::string& commit,
                                              const std::filesystem::path& repository,
                                              size_t points_per_series,
                                              std::vector<std::string>& warnings) const {
  GM_ASSIGN_OR_RETURN(History history, Load(repository, warnings));
  history.commits.erase(std::ranges::find(history.commits, commit, &Commit::name),
                        history.commits.end());
  for (Series& series : history.series) {
    std::erase_if(series.points,
                  [&](const Point& p) { return p.commit >= std::ssize(history.commits); });
    std::vector<Point> kept;
    std::set<int> commits;
    size_t tried = 0;
    for (size_t i = series.points.size(); i-- > 0 && tried < points_per_series;) {
      const bool was_tried = series.points[i].status != RecordStatus::kSkipped;
      if (!was_tried && !kept.empty()) continue;
      tried += was_tried;
      kept.push_back(series.points[i]);
      commits.insert(kept.back().commit);
    }
    series.points.assign(kept.rbegin(), kept.rend());
    std::erase_if(series.other_cards, [&](const Point& p) { return !commits.contains(p.commit); });
  }
  std::erase_if(history.series, [](const Series& one) { return one.points.empty(); });
  return history;
}

absl::StatusOr<std::vector<Record>> HistoryDb::RecordsAt(
    const std::string& commit, const std::filesystem::path& repository) const {
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, Load(repository, warnings));
  auto found = std::ranges::find(history.commits, commit, &Commit::name);
  const auto starts = [&](const Commit& one) { return one.name.starts_with(commit); };
  if (found == history.commits.end() && std::ranges::count_if(history.commits, starts) == 1) {
    found = std::ranges::find_if(history.commits, starts);
  }
  if (found == history.commits.end()) return BadInput(label_, " has no commit '", commit, "'");
  std::vector<Record> records;
  for (const Series& series : history.series) {
    const auto at =
        std::ranges::find(series.points, found - history.commits.begin(), &Point::commit);
    if (at == series.points.end()) continue;
    const Point* point = &*at;
    for (auto earlier = series.points.begin(); at->unchanged && earlier != at; ++earlier) {
      if (earlier->value > 0 && earlier->code == at->code) point = &*earlier;
    }
    GM_ASSIGN_OR_RETURN(records.emplace_back(), RecordOf(*point));
  }
  return records;
}

absl::StatusOr<Record> HistoryDb::RecordOf(const Point& point) const {
  return Guarded(label_, [&]() -> absl::StatusOr<Record> {
    SQLite::Statement select(*database_, "SELECT json FROM records WHERE key = ?");
    const absl::StatusOr<Json> json =
        ParseJson(Execute(select, point.record) ? select.getColumn(0).getString() : "");
    absl::StatusOr<Record> record = json.ok() ? FromJson<Record>(*json) : json.status();
    if (record.ok()) return record;
    return WithContext(absl::StrCat(label_, ": record ", point.record), record.status());
  });
}

}  // namespace gridmark
