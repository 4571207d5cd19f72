// The tables of a history file, and the way there from an earlier schema. All of this throws.
#pragma once

#include "results/history/internal/sqlite.h"

namespace gridmark::store {

// The schema of a history that this release can open. Anything else is refused.
int SchemaOf(SQLite::Database& database);

// Gives a database that has no tables those of the present schema. It needs a transaction.
void CreateTablesIfEmpty(SQLite::Database& database);

// Changes the tables of schema 1 into the present ones. It needs a transaction, and so happens
// wholly or not at all.
void Migrate(SQLite::Database& database);

// Sets what is not stored in the file, or only takes effect with its first table.
void Configure(SQLite::Database& database);

// Gives the room that a migration or pruning has freed back to the file system. It is a transaction
// of its own, and stays due until it has succeeded.
bool IsShrinkingDue(SQLite::Database& database);
void Shrink(SQLite::Database& database);

}  // namespace gridmark::store
