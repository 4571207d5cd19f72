#include "results/history/internal/store/schema.h"

#include "results/history/internal/store/entry_writer.h"

namespace gridmark::store {
namespace {

constexpr int kApplicationId = 0x47726964;  // "Grid"

// The tables that schema 1 had too.
constexpr char kFirstTables[] = R"(
CREATE TABLE commits (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, time_us INTEGER NOT NULL,
                      position INTEGER NOT NULL DEFAULT -1);
CREATE TABLE series (key INTEGER PRIMARY KEY, id TEXT NOT NULL, is_compile INTEGER NOT NULL,
                     name TEXT NOT NULL, device TEXT NOT NULL, named_us INTEGER NOT NULL,
                     UNIQUE (id, is_compile));
CREATE TABLE expected (commit_name TEXT NOT NULL, id TEXT NOT NULL, note TEXT NOT NULL,
                       PRIMARY KEY (commit_name, id));
CREATE TABLE boards (task TEXT PRIMARY KEY, ranking TEXT NOT NULL, secret_seed INTEGER NOT NULL);
CREATE TABLE submissions (key INTEGER PRIMARY KEY, task TEXT NOT NULL, gpu TEXT NOT NULL,
                          user TEXT NOT NULL, file TEXT NOT NULL, time_us INTEGER NOT NULL,
                          seconds TEXT NOT NULL, passed INTEGER NOT NULL,
                          hacked INTEGER NOT NULL DEFAULT 0);
)";

// What schema 2 adds. lineage.h, point_table.h and record_table.h describe the new tables.
constexpr char kSecondTables[] = R"(
ALTER TABLE commits ADD hash TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD off_main INTEGER NOT NULL DEFAULT 0;
ALTER TABLE commits ADD branch TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD merge_base TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD subject TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD author TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD samples_dropped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE series ADD last_code INTEGER NOT NULL DEFAULT -1;
ALTER TABLE expected ADD state INTEGER NOT NULL DEFAULT 1;
ALTER TABLE expected ADD link TEXT NOT NULL DEFAULT '';
CREATE TABLE state (branch TEXT NOT NULL, branch_source INTEGER NOT NULL,
                    shrinking_due INTEGER NOT NULL);
INSERT INTO state VALUES ('', 0, 0);
CREATE TABLE main_line (place INTEGER PRIMARY KEY, hash TEXT NOT NULL, parent TEXT NOT NULL,
                        time_s INTEGER NOT NULL, subject TEXT NOT NULL, author TEXT NOT NULL);
CREATE TABLE announced (channel TEXT NOT NULL, key TEXT NOT NULL,
                        PRIMARY KEY (channel, key)) WITHOUT ROWID;
CREATE TABLE labels (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE points (key INTEGER PRIMARY KEY, commit_key INTEGER NOT NULL, run INTEGER NOT NULL,
                     part INTEGER NOT NULL, records INTEGER NOT NULL, failures INTEGER NOT NULL,
                     series BLOB NOT NULL, data BLOB NOT NULL);
CREATE INDEX points_by_commit ON points (commit_key);
CREATE TABLE blocks (key INTEGER PRIMARY KEY AUTOINCREMENT, commit_key INTEGER NOT NULL,
                     data BLOB NOT NULL);
CREATE INDEX blocks_by_commit ON blocks (commit_key);
CREATE TABLE templates (key INTEGER PRIMARY KEY AUTOINCREMENT, series_key INTEGER NOT NULL,
                        shape INTEGER NOT NULL, code INTEGER NOT NULL, base INTEGER NOT NULL,
                        data BLOB NOT NULL);
CREATE INDEX templates_by_purpose ON templates (series_key, shape, code);
PRAGMA user_version = 2;
)";

void MoveOldRecords(const SQLite::Database& database) {
  std::vector<std::pair<int64_t, std::string>> commits;
  for (SQLite::Statement row(database, "SELECT key, name FROM commits ORDER BY key");
       row.executeStep();) {
    commits.emplace_back(row.getColumn(0).getInt64(), row.getColumn(1).getString());
  }
  SQLite::Statement row(database,
                        "SELECT record_key, time_us, json FROM old_points LEFT JOIN records ON "
                        "key = record_key WHERE commit_key = ? ORDER BY record_key");
  EntryWriter writer(database);
  for (const auto& [key, name] : commits) {
    std::vector<HistoryEntry> entries;
    for (bool more = Execute(row, key); more; more = row.executeStep()) {
      Record record = ParseStoredRecord(row.getColumn(0), row.getColumn(2).getString());
      if (record.commit.empty()) record.commit = name;
      // The JSON has no bytes that are not UTF-8, and the name may.
      entries.emplace_back(StoredEntry(record, row.getColumn(1))).commit = name;
    }
    writer.Insert(entries);
  }
  writer.Finish();
}

}  // namespace

int SchemaOf(SQLite::Database& database) {
  if (database.execAndGet("PRAGMA application_id").getInt64() != kApplicationId) {
    throw std::runtime_error("not a Gridmark history; `gridmark history add` makes one");
  }
  const int schema = database.execAndGet("PRAGMA user_version").getInt();
  if (schema < 1 || schema > kHistorySchema) {
    throw std::runtime_error(absl::StrCat("the history has schema ", schema,
                                          ", and this release reads up to ", kHistorySchema));
  }
  return schema;
}

void CreateTablesIfEmpty(SQLite::Database& database) {
  if (database.execAndGet("SELECT count(*) FROM sqlite_master").getInt64() != 0) return;
  database.exec(
      absl::StrCat(kFirstTables, kSecondTables, "PRAGMA application_id = ", kApplicationId));
}

void Migrate(SQLite::Database& database) {
  database.exec(absl::StrCat("ALTER TABLE points RENAME TO old_points;", kSecondTables));
  MoveOldRecords(database);
  database.exec(
      "DROP TABLE old_points; DROP TABLE records; DROP TABLE setups; "
      "UPDATE state SET shrinking_due = 1");
}

// A block wastes a part of its last page: with SQLite's usual 4 kB, a tenth of the file. Debian's
// SQLite overwrites what is deleted, for which a migration would copy the whole file to its
// journal.
void Configure(SQLite::Database& database) {
  database.exec("PRAGMA page_size = 1024; PRAGMA secure_delete = OFF; PRAGMA cache_size = -32768");
}

bool IsShrinkingDue(SQLite::Database& database) {
  return database.execAndGet("SELECT shrinking_due FROM state").getInt() != 0;
}

void Shrink(SQLite::Database& database) {
  Configure(database);
  database.exec("VACUUM; UPDATE state SET shrinking_due = 0");
}

}  // namespace gridmark::store
