// The tables of a history file, for programs that open it themselves. store/ has the details. These
// functions throw, and need a transaction around them.
#pragma once

#include "results/history/history_db.h"
#include "results/history/internal/sqlite.h"

namespace gridmark {

// Creates the tables in an empty database if `create` is set, migrates those of an earlier schema,
// and refuses any other.
void EnsureSchema(SQLite::Database& database, bool create);

// Returns how many of the entries were new.
int64_t InsertEntries(const SQLite::Database& database, absl::Span<const HistoryEntry> entries);

// Both have main's commits, in the order in which they were added.
std::vector<Commit> ReadCommits(const SQLite::Database& database);
History ReadHistory(const SQLite::Database& database);

}  // namespace gridmark
