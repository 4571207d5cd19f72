// Stores entries in all the tables that they touch. It throws, and needs a transaction around it.
#pragma once

#include <functional>

#include "absl/container/node_hash_map.h"
#include "results/history/history_db.h"
#include "results/history/internal/store/point_table.h"
#include "results/history/internal/store/record_table.h"

namespace gridmark::store {

// The entry of a record that has been stored, with the time that it got then.
HistoryEntry StoredEntry(const Record& record, int64_t time);

class EntryWriter {
 public:
  explicit EntryWriter(const SQLite::Database& database);

  // Returns how many were new. Those of each commit become its next run.
  int64_t Insert(absl::Span<const HistoryEntry> entries);

  // Keeps only those of a commit's records that `keeps` accepts, with no samples if
  // `drops_samples`. A commit with none left is deleted.
  using Filter = std::function<bool(int64_t run, const PointRow&)>;
  void Rewrite(int64_t commit_key, const Filter& keeps, bool drops_samples);

  // Gives a commit's runs to the commit `name`, and deletes it. Returns how many of its records
  // that had already.
  int64_t Move(int64_t commit_key, const std::string& name);

  // Call it before the transaction is committed.
  void Finish();

 private:
  struct SeriesRow {
    int64_t key = 0;
    std::string name;
    std::string device;
    int64_t named_us = 0;
    int64_t last_code = 0;
  };
  using Entries = std::vector<const HistoryEntry*>;

  SeriesRow& SeriesOf(const HistoryEntry& entry);
  uint32_t CodeOfEntry(const HistoryEntry& entry);
  int LabelKey(const std::string& name);
  int64_t InsertIntoCommit(Entries entries);
  void Write(int64_t commit_key, int64_t run, Entries entries);

  const SQLite::Database& database_;
  RecordTable records_;
  PointTable points_;
  SQLite::Statement select_series_;
  SQLite::Statement insert_series_;
  std::optional<SQLite::Statement> insert_binary_;
  // By ID, for runs and for compilations.
  std::array<absl::node_hash_map<std::string, SeriesRow>, 2> series_;
  absl::flat_hash_map<std::string, int> labels_ = {{"", 0}};
};

}  // namespace gridmark::store
