// Looking into a history, taking records out of it, and copying it.
#pragma once

#include <functional>
#include <optional>

#include "results/history/history_db.h"

namespace gridmark {

// Some of a history's commits. What is empty does not narrow them.
struct CommitChoice {
  std::filesystem::path repository;
  std::string commit;  // As for HistoryDb::RecordsAt.
  std::string branch;  // Main's name, or another branch's.
};

enum class Listing { kCommits, kCases, kBranches, kRuns };

// Some of a commit's records. What is empty does not narrow them.
struct RecordChoice {
  std::vector<int64_t> runs;  // As the list of runs numbers them.
  std::vector<std::string> devices;
  std::vector<std::string> cards;  // UUIDs.
  std::vector<std::string> cases;  // Names or IDs.
  // In microseconds since 1970.
  std::optional<int64_t> since;
  std::optional<int64_t> before;
};

// Each applies to the commits that were first measured before that time, in microseconds since
// 1970. Main's newest commit keeps its records, and so does a time that a later skip stands for.
struct PruneRules {
  std::optional<int64_t> remove_before;
  std::optional<int64_t> remove_branches_before;
  // Each case keeps its last records of each day, and those around its changes. A commit with a
  // mark, or next to a change, keeps all.
  std::optional<int64_t> thin_before;
  // A record keeps its median and that one's interval.
  std::optional<int64_t> drop_samples_before;
};

struct Removal {
  int64_t records = 0;
  int64_t commits = 0;                  // That have no records left.
  int64_t commits_without_samples = 0;  // That lose theirs now.
};

class HistoryUpkeep {
 public:
  explicit HistoryUpkeep(HistoryDb db) : db_(std::move(db)) {}

  // An array of objects, the oldest first. docs/history.md has their keys.
  absl::StatusOr<Json> List(Listing listing, const CommitChoice& choice,
                            std::vector<std::string>& warnings) const;

  // Passes each commit's records to `write` as JSON Lines, and returns their number. No writer has
  // to wait for `write`.
  absl::StatusOr<int64_t> Export(const CommitChoice& choice,
                                 const std::function<absl::Status(const std::string&)>& write,
                                 std::vector<std::string>& warnings) const;

  // Both change all or nothing, and nothing in a `dry_run`. It is an error if Remove finds no
  // record.
  absl::StatusOr<Removal> Remove(const std::string& commit, const std::filesystem::path& repository,
                                 const RecordChoice& choice, bool dry_run);
  // It also gives the free room back to the file system.
  absl::StatusOr<Removal> Prune(const PruneRules& rules, const std::filesystem::path& repository,
                                bool dry_run, std::vector<std::string>& warnings);

 private:
  HistoryDb db_;
};

// What List returned, for a terminal.
std::string ListingTable(Listing listing, const Json& rows);

// Copies a history of any schema as it is at one moment, while others may write to it. A `copy`
// that exists is refused, unless it is a history and `replaces` is set.
absl::Status BackUpHistory(const std::filesystem::path& history, const std::filesystem::path& copy,
                           bool replaces);

}  // namespace gridmark
