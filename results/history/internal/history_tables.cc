#include "results/history/internal/history_tables.h"

#include <algorithm>

#include "results/history/internal/store/entry_writer.h"
#include "results/history/internal/store/history_reader.h"
#include "results/history/internal/store/lineage.h"
#include "results/history/internal/store/schema.h"

namespace gridmark {

void EnsureSchema(SQLite::Database& database, bool create) {
  if (create) store::CreateTablesIfEmpty(database);
  if (store::SchemaOf(database) < kHistorySchema) store::Migrate(database);
}

int64_t InsertEntries(const SQLite::Database& database, absl::Span<const HistoryEntry> entries) {
  store::EntryWriter writer(database);
  const int64_t added = writer.Insert(entries);
  writer.Finish();
  return added;
}

std::vector<Commit> ReadCommits(const SQLite::Database& database) {
  std::vector<Commit> commits = store::MainCommits(store::ReadLineage(database));
  std::ranges::sort(commits, {}, &Commit::key);
  return commits;
}

History ReadHistory(const SQLite::Database& database) {
  return store::ReadWhole(database, ReadCommits(database));
}

}  // namespace gridmark
