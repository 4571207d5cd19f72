#include "results/history/internal/store/lineage.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "results/history/internal/store/git.h"

namespace gridmark::store {
namespace {

// People look through about this many commits for a cause, and bisect a longer range.
constexpr int kMostUnmeasuredNamed = 20;
// Every command reads the line, and one measured release can make it 500,000 commits long. So of a
// stretch this long with no records, only the last commits are stored.
constexpr size_t kShortestOmission = 4096;
constexpr size_t kKeptAfterOmission = 512;

// The line's commits come after those that only schema 1 has placed.
int64_t FirstLinePosition(const Lineage& lineage) {
  int64_t first = 0;
  for (const StoredCommit& commit : lineage.commits) first = std::max(first, commit.position + 1);
  return first;
}

// Negative if it is not there, or if the name is the start of several.
int PlaceOnLine(const Line& line, const LineIndex& index, const std::string& name) {
  if (!LooksLikeHash(name, kUsualAbbreviation)) return -1;
  const std::string start = absl::AsciiStrToLower(name);
  if (const auto found = index.find(start); found != index.end()) return found->second;
  if (name.size() >= kWholeHashDigits) return -1;
  const auto matches = [&](const LineCommit& commit) { return commit.hash.starts_with(start); };
  if (std::ranges::count_if(line, matches) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(line, matches) - line.begin());
}

// How many commits follow the one at `first`, up to and including the one at `last`.
int64_t DistanceOnLine(const Line& line, int64_t first, int64_t last) {
  int64_t distance = 0;
  for (int64_t i = first + 1; i <= last; ++i) distance += 1 + line[i].omitted;
  return distance;
}

// The commits that are to be stored, each with a place that counts the omitted ones too.
std::vector<std::pair<int64_t, const LineCommit*>> RowsOfLine(const Lineage& lineage) {
  const Line& line = lineage.line;
  absl::flat_hash_set<std::string_view> needed;
  for (const StoredCommit& commit : lineage.commits) {
    needed.insert(commit.hash);
    needed.insert(commit.merge_base);
  }
  std::vector<std::pair<int64_t, const LineCommit*>> rows;
  size_t stretch = 0;
  int64_t place = -1;
  for (size_t i = 0; i < line.size(); ++i, ++stretch) {
    place += 1 + line[i].omitted;
    rows.emplace_back(place, &line[i]);
    if (HasGapBefore(line, i)) stretch = 0;
    if (!needed.contains(line[i].hash) && i + 1 < line.size() && !HasGapBefore(line, i + 1))
      continue;
    // The stretch's first commit stays too: it shows that no branch off the one before is main's.
    if (stretch >= kShortestOmission) {
      rows.erase(rows.end() - static_cast<ptrdiff_t>(stretch - 1), rows.end() - kKeptAfterOmission);
    }
    stretch = 0;
  }
  return rows;
}

// Rewrites the table from the first commit that differs.
void WriteLine(const SQLite::Database& database, const Lineage& lineage) {
  const auto rows = RowsOfLine(lineage);
  size_t same = 0;
  for (SQLite::Statement row(database, "SELECT place, hash FROM main_line ORDER BY place");
       same < rows.size() && row.executeStep(); ++same) {
    if (row.getColumn(0).getInt64() != rows[same].first ||
        row.getColumn(1).getText() != rows[same].second->hash)
      break;
  }
  ExecuteOnce(database, "DELETE FROM main_line WHERE place > ?",
              same == 0 ? -1 : rows[same - 1].first);
  SQLite::Statement insert(database, "INSERT INTO main_line VALUES (?, ?, ?, ?, ?, ?)");
  for (const auto& [place, commit] : std::span(rows).subspan(same)) {
    Execute(insert, place, commit->hash, commit->parent, commit->time, commit->subject,
            commit->author);
  }
}

std::vector<StoredCommit> ReadStoredCommits(const SQLite::Database& database) {
  std::vector<StoredCommit> commits;
  for (SQLite::Statement row(database,
                             "SELECT key, name, time_us, position, hash, off_main, branch, "
                             "merge_base, subject, author FROM commits ORDER BY key");
       row.executeStep();) {
    const auto text = [&](int column) { return row.getColumn(column).getString(); };
    commits.push_back({row.getColumn(0), text(1), row.getColumn(2), row.getColumn(3), text(4),
                       row.getColumn(5).getInt() != 0, text(6), text(7), text(8), text(9)});
  }
  return commits;
}

// How many of `main` lie on the line before `place`, or have no place and come before the rest.
size_t CountBeforePlace(const Lineage& lineage, const std::vector<Commit>& main, int place) {
  const int64_t position = FirstLinePosition(lineage) + place;
  return std::ranges::find_if(main, [&](const Commit& c) { return c.position >= position; }) -
         main.begin();
}

// A shallow clone may have seen only as far as an earlier commit of the same branch, whose base
// then replaces `base`. Returns main's commit that it is in the end, if that has records.
const StoredCommit* FollowToMain(const Lineage& lineage, std::string& base) {
  for (size_t steps = 0; steps < lineage.commits.size() && !base.empty(); ++steps) {
    const auto stored = std::ranges::find_if(lineage.commits, [&](const StoredCommit& other) {
      return other.key != 0 && (NameOneCommit(other.name, base) || other.hash == base);
    });
    if (stored == lineage.commits.end()) break;
    if (!stored->off_main) return &*stored;
    base = stored->merge_base;
  }
  return nullptr;
}

size_t CountUpToMergeBase(const Lineage& lineage, const std::vector<Commit>& main,
                          const StoredCommit& commit, std::vector<std::string>& warnings) {
  const LineIndex index = IndexOfLine(lineage.line);
  std::string base = commit.merge_base;
  if (const StoredCommit* stored = FollowToMain(lineage, base))
    return std::ranges::find(main, stored->key, &Commit::key) - main.begin() + 1;
  const int place = PlaceOnLine(lineage.line, index, base);
  if (place < 0) {
    warnings.push_back(absl::StrCat("the merge base of ", ShortHash(commit.name),
                                    " is not known, so it is held against main's last commits"));
    return main.size();
  }
  const size_t count = CountBeforePlace(lineage, main, place);
  std::string warning = absl::StrCat("the merge base ", ShortHash(base), " has no records");
  if (count == 0) {
    warning += ", nor has any commit before it";
  } else {
    absl::StrAppend(&warning, ", so the base is ", ShortHash(main[count - 1].name));
    if (const int64_t last = main[count - 1].position - FirstLinePosition(lineage); last >= 0) {
      const int64_t between = DistanceOnLine(lineage.line, last, place);
      absl::StrAppend(&warning, "; ", between, " unmeasured commit",
                      between == 1 ? " lies" : "s lie",
                      " between that and the branch, and may have made a change");
    }
  }
  warnings.push_back(warning);
  return count;
}

}  // namespace

LineIndex IndexOfLine(const Line& line) {
  LineIndex index(line.size());
  for (const LineCommit& commit : line) index.emplace(commit.hash, &commit - line.data());
  return index;
}

bool IsBreakBefore(const Line& line, size_t index) {
  return index > 0 && index < line.size() && line[index].parent != line[index - 1].hash;
}

bool HasGapBefore(const Line& line, size_t index) {
  return IsBreakBefore(line, index) && line[index].omitted == 0;
}

Lineage ReadLineage(const SQLite::Database& database) {
  Lineage lineage = {.commits = ReadStoredCommits(database)};
  if (SQLite::Statement row(database, "SELECT branch, branch_source FROM state");
      row.executeStep()) {
    lineage.branch = row.getColumn(0).getString();
    lineage.source = static_cast<BranchSource>(row.getColumn(1).getInt());
    if (lineage.source == BranchSource::kCheckedOut) lineage.branch.clear();
  }
  int64_t next_place = 0;
  for (SQLite::Statement row(
           database,
           "SELECT hash, parent, time_s, subject, author, place FROM main_line ORDER BY place");
       row.executeStep();) {
    const auto text = [&](int column) { return row.getColumn(column).getString(); };
    const int64_t place = row.getColumn(5);
    lineage.line.push_back(
        {text(0), text(1), row.getColumn(2), text(3), text(4), place - next_place});
    next_place = place + 1;
  }
  MatchCommitsToLine(lineage);
  return lineage;
}

void WriteLineage(const SQLite::Database& database, const Lineage& lineage) {
  ExecuteOnce(database, "UPDATE state SET branch = ?, branch_source = ?", lineage.branch,
              static_cast<int>(lineage.source));
  WriteLine(database, lineage);
  const std::vector<StoredCommit> stored = ReadStoredCommits(database);
  SQLite::Statement update(database,
                           "UPDATE commits SET hash = ?, off_main = ?, branch = ?, merge_base = ?, "
                           "subject = ?, author = ? WHERE key = ?");
  for (size_t i = 0; i < lineage.commits.size(); ++i) {
    const StoredCommit& commit = lineage.commits[i];
    if (i < stored.size() && commit == stored[i]) continue;
    Execute(update, commit.hash, int64_t{commit.off_main}, commit.branch, commit.merge_base,
            commit.subject, commit.author, commit.key);
  }
}

bool NameOneCommit(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const auto& [start, whole] = a.size() < b.size() ? std::tie(a, b) : std::tie(b, a);
  return absl::StartsWithIgnoreCase(whole, start) && LooksLikeHash(whole, kWholeHashDigits) &&
         start.size() >= kUsualAbbreviation;
}

void MatchCommitsToLine(Lineage& lineage) {
  const LineIndex index = IndexOfLine(lineage.line);
  for (StoredCommit& commit : lineage.commits) {
    const int place =
        PlaceOnLine(lineage.line, index, commit.hash.empty() ? commit.name : commit.hash);
    if (place < 0) continue;
    const LineCommit& own = lineage.line[place];
    commit = {commit.key, commit.name, commit.time, commit.position, own.hash,     false,
              "",         "",          own.subject, own.author,      commit.is_new};
  }
}

std::vector<Commit> MainCommits(const Lineage& lineage) {
  const LineIndex index = IndexOfLine(lineage.line);
  const int64_t first_position = FirstLinePosition(lineage);
  History history;
  for (const StoredCommit& commit : lineage.commits) {
    if (commit.off_main || commit.key == 0) continue;
    const auto place = index.find(commit.hash);
    history.commits.push_back(
        {commit.name, commit.time,
         place == index.end() ? commit.position : first_position + place->second, commit.key,
         commit.subject, commit.author});
  }
  SortCommits(history);
  int last = -1;
  for (Commit& commit : history.commits) {
    if (commit.position < first_position) continue;
    const auto place = static_cast<int>(commit.position - first_position);
    if (last < 0) last = place;
    commit.unmeasured_count =
        static_cast<int>(std::max<int64_t>(0, DistanceOnLine(lineage.line, last, place) - 1));
    for (int i = std::max(last + 1, place - kMostUnmeasuredNamed); i < place; ++i) {
      const LineCommit& passed = lineage.line[i];
      commit.unmeasured.push_back({passed.hash, passed.subject, passed.author});
    }
    last = place;
  }
  return std::move(history.commits);
}

std::string KnownMergeBase(const Lineage& lineage, const LineIndex& index,
                           const StoredCommit& commit) {
  std::string base = commit.merge_base;
  // Where no repository has seen the commit, the user has named its base.
  if (commit.hash.empty() || index.contains(base)) return base;
  return FollowToMain(lineage, base) != nullptr || index.contains(base) ? base : "";
}

size_t CountBefore(const Lineage& lineage, const std::vector<Commit>& main,
                   const StoredCommit& commit, std::vector<std::string>& warnings) {
  if (commit.off_main) return CountUpToMergeBase(lineage, main, commit, warnings);
  const auto place = std::ranges::find(lineage.line, commit.hash, &LineCommit::hash);
  if (place != lineage.line.end()) {
    return CountBeforePlace(lineage, main, static_cast<int>(place - lineage.line.begin()));
  }
  return std::ranges::find(main, commit.key, &Commit::key) - main.begin();
}

}  // namespace gridmark::store
