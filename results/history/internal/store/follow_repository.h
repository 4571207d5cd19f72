// Brings a history's lineage up to date with a Git repository, be it a whole clone or a CI job's.
#pragma once

#include "results/history/internal/store/git.h"
#include "results/history/internal/store/lineage.h"

namespace gridmark::store {

// Extends the line, takes off it what was force-pushed away, and places the commits. `branch` names
// main's branch, unless it is empty. The repository is read only as far back as the oldest commit
// that has no place yet. It is an error if it has nothing in common with the history.
absl::Status FollowRepository(const Git& git, const std::string& branch, Lineage& lineage,
                              std::vector<std::string>& warnings);

// The lineage as it is stored or, if `repository` is not empty, as that has it now.
absl::StatusOr<Lineage> CurrentLineage(const SQLite::Database& database,
                                       const std::filesystem::path& repository,
                                       std::vector<std::string>& warnings);

// The commit that a user means by its name, by an unambiguous start of that, or by a revision of
// `repository` if that is not empty. `label` names the history in errors.
absl::StatusOr<const StoredCommit*> FindStoredCommit(const Lineage& lineage,
                                                     const std::string& name,
                                                     const std::filesystem::path& repository,
                                                     const std::string& label);

}  // namespace gridmark::store
