// One commit may come under several names: its hash, the start of that, or a tag. The history keeps
// it once, under the first. All of this throws, and needs a transaction around it.
#pragma once

#include "results/history/internal/store/lineage.h"

namespace gridmark::store {

bool HasAliases(const Lineage& lineage);

// Moves the records and marks of each later name to the first, and stores the lineage without those
// names. Returns how many records of new commits were there already.
int64_t JoinAliases(const SQLite::Database& database, Lineage lineage);

}  // namespace gridmark::store
