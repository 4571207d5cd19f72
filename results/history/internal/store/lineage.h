// Which of a history's commits are main's, in what order, and where the others branched off.
//
// The history keeps its own copy of main's first-parent line. So it needs no repository to answer,
// and a clone that sees only a piece of the line adds that piece.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "results/history/history.h"
#include "results/history/internal/sqlite.h"

namespace gridmark::store {

// Git abbreviates to no fewer digits unless it is asked to. Shorter names may be a build's number.
inline constexpr size_t kUsualAbbreviation = 7;

// A commit of main's line, measured or not.
struct LineCommit {
  std::string hash;
  std::string parent;  // The first.
  int64_t time = 0;    // When it was committed, in seconds since 1970.
  std::string subject;
  std::string author;
  // How many commits just before it are left out, since they are far from any that has records.
  int64_t omitted = 0;
};
using Line = std::vector<LineCommit>;  // The oldest first.

// The place of each hash. It points into the line.
using LineIndex = absl::flat_hash_map<std::string_view, int>;
LineIndex IndexOfLine(const Line& line);

// Whether the commit at `index` is not the child of the one before it in the line.
bool IsBreakBefore(const Line& line, size_t index);
// Whether that is because no clone has yet seen the commits between them.
bool HasGapBefore(const Line& line, size_t index);

// A commit that has records. It is main's unless it is known not to be.
struct StoredCommit {
  int64_t key = 0;
  std::string name;
  int64_t time = 0;
  int64_t position = -1;  // In the order that schema 1 stored.
  std::string hash;       // Empty until a repository has told it.
  bool off_main = false;
  std::string branch;  // Empty if its name is not known.
  // The newest of main's commits that it descends from or, failing that, the first ancestor that a
  // shallow clone lacked. KnownMergeBase tells them apart.
  std::string merge_base;
  std::string subject;
  std::string author;
  bool is_new = false;  // It is being added or judged now. This is not stored.

  bool operator==(const StoredCommit&) const = default;
};

// How the name of main's branch was found. A surer way replaces a less sure one. With kCheckedOut
// there is no name, and the line is only that of some clone's HEAD.
enum class BranchSource { kNone, kCheckedOut, kDefault, kTold };

struct Lineage {
  std::string branch;
  BranchSource source = BranchSource::kNone;
  Line line;
  std::vector<StoredCommit> commits;  // In the order in which they were added.
};

// These throw, and need a transaction around them.
Lineage ReadLineage(const SQLite::Database& database);
void WriteLineage(const SQLite::Database& database, const Lineage& lineage);

// Whether the names are equal, or one is a whole hash and the other its start.
bool NameOneCommit(const std::string& a, const std::string& b);

// The same, for the commit's name or its hash.
inline bool GoesBy(const StoredCommit& commit, const std::string& name) {
  return NameOneCommit(commit.name, name) || NameOneCommit(commit.hash, name);
}

// Gives each commit whose name is a hash on the line that hash, and makes those on it main's.
void MatchCommitsToLine(Lineage& lineage);

// Main's commits that have records, the oldest first.
std::vector<Commit> MainCommits(const Lineage& lineage);

// The merge base of a commit off main, or nothing if no clone has reached it yet.
std::string KnownMergeBase(const Lineage& lineage, const LineIndex& index,
                           const StoredCommit& commit);

// How many of `main`, which MainCommits gave, precede `commit`. `warnings` says if its own base has
// no records or is not known.
size_t CountBefore(const Lineage& lineage, const std::vector<Commit>& main,
                   const StoredCommit& commit, std::vector<std::string>& warnings);

}  // namespace gridmark::store
