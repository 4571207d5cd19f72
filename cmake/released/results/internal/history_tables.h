// This header has moved.
#pragma once

#include "results/history/internal/history_tables.h"
#include "results/internal/sqlite.h"

namespace gridmark {

inline void EnsureSchema(const Database& database, bool create) {
  SQLite::Database& writable = const_cast<Database&>(database);
  EnsureSchema(writable, create);
}

}  // namespace gridmark
