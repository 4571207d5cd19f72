#include "results/history/history_db.h"

#include <sqlite3.h>

#include <fstream>

#include "results/history/internal/history_tables.h"
#include "results/history/internal/store/aliases.h"
#include "results/history/internal/store/follow_repository.h"
#include "results/history/internal/store/history_reader.h"
#include "results/history/internal/store/point_table.h"
#include "results/history/internal/store/record_table.h"
#include "results/history/internal/store/schema.h"
#include "results/outcome.h"
#include "results/timestamp.h"
#include "support/file.h"
#include "support/json.h"

namespace gridmark {
namespace {

// Returns false if the file or its folder cannot be written.
bool MigrateInPlace(SQLite::Database& database) {
  try {
    SQLite::Transaction transaction(database, kWrites);
    EnsureSchema(database, /*create=*/false);  // Another process may have done it meanwhile.
    transaction.commit();
    return true;
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() == SQLITE_READONLY || error.getErrorCode() == SQLITE_CANTOPEN)
      return false;
    throw std::runtime_error(absl::StrCat("cannot migrate it to schema ", kHistorySchema, ": ",
                                          error.what(), "; nothing is lost"));
  }
}

// Schema 1 kept each name of a commit apart. A file that cannot be written is read as it is.
void JoinAliasesIfPossible(SQLite::Database& database) {
  try {
    if (const SQLite::Transaction reading(database);
        !store::HasAliases(store::ReadLineage(database)))
      return;
    SQLite::Transaction transaction(database, kWrites);
    store::JoinAliases(database, store::ReadLineage(database));
    transaction.commit();
  } catch (const SQLite::Exception&) {
    return;
  }
}

std::shared_ptr<SQLite::Database> MigratedCopy(SQLite::Database& database) {
  // A database with no name is a temporary file.
  auto copy = std::make_shared<SQLite::Database>("", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  if (SQLite::Backup(*copy, database).executeStep() != SQLITE_DONE) {
    throw std::runtime_error("database is locked");
  }
  store::Configure(*copy);
  MigrateInPlace(*copy);
  JoinAliasesIfPossible(*copy);
  return copy;
}

// Without room for it the history is whole all the same, and the next command tries again.
void ShrinkIfPossible(SQLite::Database& database) {
  try {
    if (store::IsShrinkingDue(database)) store::Shrink(database);
  } catch (const SQLite::Exception&) {
    return;
  }
}

absl::Status CheckExists(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) return absl::OkStatus();
  return BadInput(path.string(), ": there is no such history; `gridmark history add` makes one");
}

// Puts the entries' commits on the branch that the user named.
absl::Status PutOnBranch(absl::Span<const HistoryEntry> entries, const Placement& placement,
                         const std::string& main, const std::string& label,
                         store::Lineage& lineage) {
  const std::string& branch = placement.on_branch;
  const bool is_main = main.empty() ? branch == "main" || branch == "master" : branch == main;
  std::string base = is_main ? "" : placement.merge_base;
  if (!base.empty()) {
    const auto found = store::FindStoredCommit(lineage, base, placement.repository, label);
    // A whole hash may be that of a commit with no records.
    if (!found.ok() && !store::LooksLikeHash(base, store::kWholeHashDigits)) return found.status();
    if (found.ok()) base = (*found)->name;
  }
  std::set<std::string> names;
  for (const HistoryEntry& entry : entries) names.insert(entry.commit);
  if (names.contains(base)) return BadInput("the commit ", base, " cannot be its own merge base");
  for (store::StoredCommit& commit : lineage.commits) {
    const auto is_its = [&](const std::string& name) { return store::GoesBy(commit, name); };
    if (std::ranges::none_of(names, is_its)) continue;
    commit.off_main = !is_main;
    commit.branch = is_main ? "" : branch;
    if (is_main || !base.empty()) commit.merge_base = base;
  }
  store::MatchCommitsToLine(lineage);
  return absl::OkStatus();
}

// What was stored as a branch's is main's, once that branch is said to be main.
void AdoptBranch(const std::string& branch, store::Lineage& lineage) {
  for (store::StoredCommit& commit : lineage.commits) {
    if (commit.branch != branch) continue;
    commit.off_main = false;
    commit.branch.clear();
    commit.merge_base.clear();
  }
}

// The commit that is to be judged, with the lineage brought up to date. If it has no records, it is
// added to the lineage with no key.
absl::StatusOr<store::StoredCommit> PlaceJudged(const std::string& name,
                                                const std::filesystem::path& repository,
                                                store::Lineage& lineage,
                                                std::vector<std::string>& warnings) {
  std::vector<store::StoredCommit>& commits = lineage.commits;
  auto found = std::ranges::find(commits, name, &store::StoredCommit::name);
  if (found == commits.end()) {
    found = std::ranges::find_if(
        commits, [&](const store::StoredCommit& commit) { return store::GoesBy(commit, name); });
  }
  const size_t index = found - commits.begin();
  if (found == commits.end()) commits.push_back({.name = name, .is_new = true});
  if (!repository.empty()) {
    GM_ASSIGN_OR_RETURN(const store::Git git, store::Git::Open(repository));
    if (commits[index].key == 0) commits[index].hash = git.Resolve(name);
    GM_RETURN_IF_ERROR(store::FollowRepository(git, /*branch=*/"", lineage, warnings));
  }
  store::MatchCommitsToLine(lineage);
  if (!repository.empty() && commits[index].key == 0 && commits[index].hash.empty()) {
    warnings.push_back(absl::StrCat(repository.string(), " lacks the commit ", name,
                                    ", so it is held against main's last commits"));
  }
  return commits[index];
}

}  // namespace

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
  point.too_large = record.status == RecordStatus::kSkipped && record.skip_reason == kSkipTooLarge;
  point.busy = OtherProcesses(record) > 0;
  if (record.compile && record.status == RecordStatus::kOk) {
    point.registers = 0;
    int64_t spills = 0;
    for (const KernelStatistics& kernel : record.compile->kernels) {
      point.registers = std::max(point.registers, kernel.registers);
      spills += std::clamp<int64_t>(kernel.spill_bytes, 0, INT32_MAX);
    }
    point.spill_bytes = static_cast<int>(std::min<int64_t>(spills, INT32_MAX));
    point.binary_bytes = record.compile->binary_bytes;
  }
  return HistoryEntry{record.kind,      record.id,          record.name,   record.device.name,
                      record.commit,    SetupOf(record),    *time,         point,
                      DumpJson(record), record.device.uuid, record.driver, record.generation_id,
                      CodeKeyOf(record)};
}

bool IsDatabase(const std::filesystem::path& path) {
  // Reading from a pipe would take its start away.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(15, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == "SQLite format 3";
}

absl::StatusOr<HistoryDb> HistoryDb::Connect(const std::string& file, const std::string& label,
                                             Access access) {
  return Guarded(label, [&]() -> absl::StatusOr<HistoryDb> {
    HistoryDb db;
    db.label_ = label;
    // Even a reader may have to undo the work of a writer that was killed.
    const int flags = SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX |
                      (access == Access::kCreate ? SQLite::OPEN_CREATE : 0);
    db.database_ = std::make_shared<SQLite::Database>(file, flags, kLongestWaitMs);
    store::Configure(*db.database_);
    if (access == Access::kCreate) {
      SQLite::Transaction transaction(*db.database_, kWrites);
      store::CreateTablesIfEmpty(*db.database_);
      transaction.commit();
    }
    bool is_writable = access != Access::kRead;
    if (store::SchemaOf(*db.database_) < kHistorySchema &&
        !(is_writable && MigrateInPlace(*db.database_))) {
      db.database_ = MigratedCopy(*db.database_);
      is_writable = false;
    }
    if (is_writable) {
      JoinAliasesIfPossible(*db.database_);
      ShrinkIfPossible(*db.database_);
    } else {
      db.database_->exec("PRAGMA query_only = ON");
    }
    // The table's statements must end before the database does.
    db.records_ = {new store::RecordTable(*db.database_),
                   [database = db.database_](store::RecordTable* table) { delete table; }};
    return db;
  });
}

absl::StatusOr<HistoryDb> HistoryDb::Open(const std::filesystem::path& path) {
  GM_RETURN_IF_ERROR(CheckExists(path));
  // SQLite gives a meaning of their own to names such as "file:x" and ":memory:".
  return Connect(("." / path).string(), path.string(), Access::kWrite);
}

absl::StatusOr<HistoryDb> HistoryDb::OpenToRead(const std::filesystem::path& path) {
  GM_RETURN_IF_ERROR(CheckExists(path));
  return Connect(("." / path).string(), path.string(), Access::kRead);
}

absl::StatusOr<HistoryDb> HistoryDb::OpenOrCreate(const std::filesystem::path& path) {
  // SQLite takes a file of one byte for an empty one.
  if (std::error_code ignored; std::filesystem::file_size(path, ignored) == 1) {
    return BadInput(path.string(), ": file is not a database");
  }
  if (path.has_parent_path()) GM_RETURN_IF_ERROR(CreateDirectories(path.parent_path()));
  return Connect(("." / path).string(), path.string(), Access::kCreate);
}

absl::StatusOr<HistoryDb> HistoryDb::InMemory() {
  return Connect(":memory:", "the history", Access::kCreate);
}

absl::StatusOr<int64_t> HistoryDb::Add(absl::Span<const HistoryEntry> entries,
                                       const std::filesystem::path& repository,
                                       std::vector<std::string>& warnings) {
  return AddAt(entries, {.repository = repository}, warnings);
}

absl::StatusOr<int64_t> HistoryDb::AddAt(absl::Span<const HistoryEntry> entries,
                                         const Placement& placement,
                                         std::vector<std::string>& warnings) {
  return Guarded(label_, [&]() -> absl::StatusOr<int64_t> {
    SQLite::Transaction transaction(*database_, kWrites);
    const int64_t last_key = database_->execAndGet("SELECT max(key) FROM commits").getInt64();
    const int64_t added = InsertEntries(*database_, entries);
    store::Lineage lineage = store::ReadLineage(*database_);
    for (store::StoredCommit& commit : lineage.commits) commit.is_new = commit.key > last_key;
    if (!placement.main_branch.empty() && placement.main_branch != lineage.branch)
      AdoptBranch(placement.main_branch, lineage);
    if (!placement.main_branch.empty() && placement.repository.empty()) {
      lineage.branch = placement.main_branch;
      lineage.source = store::BranchSource::kTold;
    }
    if (!placement.on_branch.empty()) {
      const std::string& main =
          placement.main_branch.empty() ? lineage.branch : placement.main_branch;
      GM_RETURN_IF_ERROR(PutOnBranch(entries, placement, main, label_, lineage));
    }
    if (!placement.repository.empty()) {
      GM_ASSIGN_OR_RETURN(const store::Git git, store::Git::Open(placement.repository));
      GM_RETURN_IF_ERROR(store::FollowRepository(git, placement.main_branch, lineage, warnings));
    }
    const int64_t known = store::JoinAliases(*database_, std::move(lineage));
    transaction.commit();
    return added - known;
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

absl::StatusOr<History> HistoryDb::Load(const std::filesystem::path& repository,
                                        std::vector<std::string>& warnings) const {
  return Guarded(label_, [&]() -> absl::StatusOr<History> {
    const SQLite::Transaction transaction(*database_);
    GM_ASSIGN_OR_RETURN(const store::Lineage lineage,
                        store::CurrentLineage(*database_, repository, warnings));
    return store::ReadWhole(*database_, store::MainCommits(lineage));
  });
}

absl::StatusOr<History> HistoryDb::LoadBefore(const std::string& commit,
                                              const std::filesystem::path& repository,
                                              size_t points_per_series,
                                              std::vector<std::string>& warnings) const {
  return Guarded(label_, [&]() -> absl::StatusOr<History> {
    const SQLite::Transaction transaction(*database_);
    if (commit.empty()) {
      GM_ASSIGN_OR_RETURN(const store::Lineage lineage,
                          store::CurrentLineage(*database_, repository, warnings));
      return store::ReadLast(*database_, store::MainCommits(lineage), points_per_series);
    }
    store::Lineage lineage = store::ReadLineage(*database_);
    GM_ASSIGN_OR_RETURN(const store::StoredCommit judged,
                        PlaceJudged(commit, repository, lineage, warnings));
    std::vector<Commit> main = store::MainCommits(lineage);
    main.resize(store::CountBefore(lineage, main, judged, warnings));
    return store::ReadLast(*database_, std::move(main), points_per_series);
  });
}

absl::StatusOr<std::vector<Record>> HistoryDb::RecordsAt(
    const std::string& commit, const std::filesystem::path& repository) const {
  return Guarded(label_, [&]() -> absl::StatusOr<std::vector<Record>> {
    const SQLite::Transaction transaction(*database_);
    std::vector<std::string> ignored;
    GM_ASSIGN_OR_RETURN(const store::Lineage lineage,
                        store::CurrentLineage(*database_, repository, ignored));
    GM_ASSIGN_OR_RETURN(const store::StoredCommit* found,
                        store::FindStoredCommit(lineage, commit, repository, label_));
    const std::vector<Commit> main = store::MainCommits(lineage);
    std::vector<int64_t> earlier;
    for (size_t i = store::CountBefore(lineage, main, *found, ignored); i-- > 0;) {
      earlier.push_back(main[i].key);
    }
    const std::set<int64_t> searched(earlier.begin(), earlier.end());
    std::vector<int64_t> others;
    for (size_t i = lineage.commits.size(); i-- > 0;) {
      if (!searched.contains(lineage.commits[i].key)) others.push_back(lineage.commits[i].key);
    }
    std::set<int64_t> own;
    std::map<std::string, std::vector<std::string>> tags_of_skips;  // By ID.
    for (const store::PointRow& row : store::PointTable(*database_).RowsOf(found->key)) {
      own.insert(row.point.record);
      if (!row.point.unchanged) continue;
      Record skip = records_->Parsed(row.point.record);
      tags_of_skips[skip.id] = std::move(skip.tags);
    }
    std::vector<Record> records;
    for (const int64_t key : store::RecordKeysAt(*database_, found->key, earlier, others)) {
      records.push_back(records_->Parsed(key));
      // Under two names, they would not count as repeats.
      if (own.contains(key)) records.back().commit = found->name;
      // A weight may have changed since the case was timed.
      if (const auto tags = tags_of_skips.find(records.back().id); tags != tags_of_skips.end())
        records.back().tags = tags->second;
    }
    return records;
  });
}

absl::StatusOr<Record> HistoryDb::RecordOf(const Point& point) const {
  return Guarded(label_,
                 [&]() -> absl::StatusOr<Record> { return records_->Parsed(point.record); });
}

}  // namespace gridmark
