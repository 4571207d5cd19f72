// Records of many commits in one SQLite file. Several processes may read and write it at once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "results/history/history.h"
#include "support/status.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace gridmark {
namespace store {
class RecordTable;
}

inline constexpr int kHistorySchema = 2;

// A record in the form that is stored, which is far smaller than a Record.
struct HistoryEntry {
  RecordKind kind = RecordKind::kRun;
  std::string id;
  std::string name;
  std::string device;
  std::string commit;
  std::string setup;
  int64_t time = 0;
  Point point;
  std::string json;
  std::string card = {};
  std::string driver = {};
  std::string generation_id = {};
  int64_t code_key = 0;  // As CodeKeyOf.
};

// It is an error if the record names no commit, or its timestamp cannot be read. One without a
// timestamp gets the present time.
absl::StatusOr<HistoryEntry> ToHistoryEntry(const Record& record);

// Whether `path` is an SQLite file.
bool IsDatabase(const std::filesystem::path& path);

// Where the commits of new records belong.
struct Placement {
  // It tells which commits are main's, and their order, subjects and authors. Optional.
  std::filesystem::path repository;
  // Main's branch, which the history remembers. Empty for the remembered or the default one.
  std::string main_branch;
  // The branch that the commits are on, and main's commit that it started from. Both are optional,
  // and what a repository knows comes first.
  std::string on_branch;
  std::string merge_base;
};

class HistoryDb {
 public:
  // Any other file, or one of a later schema, is refused and left as it is. One of an earlier
  // schema is migrated, wholly or not at all. If it cannot be written, a temporary copy is.
  static absl::StatusOr<HistoryDb> Open(const std::filesystem::path& path);
  static absl::StatusOr<HistoryDb> OpenOrCreate(const std::filesystem::path& path);
  static absl::StatusOr<HistoryDb> InMemory();
  // Leaves even a file of an earlier schema as it is. Writing is an error.
  static absl::StatusOr<HistoryDb> OpenToRead(const std::filesystem::path& path);

  // Stores all of the entries or none, and returns how many were not there yet. With a
  // `repository`, it also stores what that says of every commit.
  absl::StatusOr<int64_t> Add(absl::Span<const HistoryEntry> entries,
                              const std::filesystem::path& repository,
                              std::vector<std::string>& warnings);

  absl::StatusOr<int64_t> AddAt(absl::Span<const HistoryEntry> entries, const Placement& placement,
                                std::vector<std::string>& warnings);

  // Replaces the note, state and link of a mark that is there already.
  absl::Status Expect(const std::vector<Expectation>& marks);
  absl::Status Forget(const std::vector<Expectation>& marks);

  // The keys of what has been announced on `channel`. Both are opaque here.
  absl::StatusOr<std::set<std::string>> Announced(const std::string& channel) const;
  absl::Status Announce(const std::string& channel, const std::vector<std::string>& keys);

  // Main's commits. With a `repository`, as that has them now rather than as they were stored.
  absl::StatusOr<History> Load(const std::filesystem::path& repository,
                               std::vector<std::string>& warnings) const;

  // The base for judging `commit`: those of main's commits that precede it. For a commit off main,
  // that is main up to and including its merge base. For an unknown or empty one, it is all of
  // main. A run series has its last `points_per_series` points that were tried, however old, with
  // their other cards, and its very last point. A compile series has its last few.
  absl::StatusOr<History> LoadBefore(const std::string& commit,
                                     const std::filesystem::path& repository,
                                     size_t points_per_series,
                                     std::vector<std::string>& warnings) const;

  // All records of one commit, on main or off it. `commit` is its name, an unambiguous start of
  // that, or anything that a `repository` resolves. A run that was skipped as unchanged is replaced
  // by the last timed record of the same binary, if there is one.
  absl::StatusOr<std::vector<Record>> RecordsAt(const std::string& commit,
                                                const std::filesystem::path& repository) const;

  absl::StatusOr<Record> RecordOf(const Point& point) const;

 private:
  friend class Leaderboards;
  friend class HistoryUpkeep;
  enum class Access { kRead, kWrite, kCreate };
  static absl::StatusOr<HistoryDb> Connect(const std::string& file, const std::string& label,
                                           Access access);

  std::shared_ptr<SQLite::Database> database_;
  std::shared_ptr<store::RecordTable> records_;
  std::string label_;
};

}  // namespace gridmark
