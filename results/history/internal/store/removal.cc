// The part of results/history/upkeep.h that writes.
#include <sqlite3.h>

#include <algorithm>
#include <set>

#include "results/history/history_changes.h"
#include "results/history/internal/store/entry_writer.h"
#include "results/history/internal/store/follow_repository.h"
#include "results/history/internal/store/history_reader.h"
#include "results/history/internal/store/schema.h"
#include "results/history/upkeep.h"
#include "support/file.h"
#include "support/spelling.h"

namespace gridmark {
namespace store {
namespace {

constexpr int64_t kMicrosecondsInDay = int64_t{24} * 60 * 60 * 1'000'000;
// Fewer values in a row would be taken for outliers, or for a flake.
constexpr int kKeptBesideChange = 3;

template <typename T>
bool Allows(const std::vector<T>& chosen, const T& value) {
  return chosen.empty() || std::ranges::find(chosen, value) != chosen.end();
}

// A mistyped name among several would otherwise go unnoticed.
absl::Status CheckNames(const RecordChoice& choice, const std::map<int64_t, Series>& series,
                        const std::map<int, std::string>& labels,
                        const std::vector<PointRow>& rows) {
  std::set<std::string> cases;
  std::set<std::string> ids;
  std::set<std::string> devices;
  std::set<std::string> cards;
  for (const PointRow& row : rows) {
    if (!series.contains(row.series) || !labels.contains(row.point.card)) ThrowDamaged();
    const Series& own = series.at(row.series);
    cases.insert(own.name);
    ids.insert(own.id);
    devices.insert(own.device);
    if (row.point.card != 0) cards.insert(labels.at(row.point.card));
  }
  for (const auto& [what, names, known] :
       {std::tuple("case", &choice.cases, &cases), std::tuple("device", &choice.devices, &devices),
        std::tuple("card", &choice.cards, &cards)}) {
    for (const std::string& name : *names) {
      if (known->contains(name) || (known == &cases && ids.contains(name))) continue;
      return BadInput(UnknownName(what, name, {known->begin(), known->end()}));
    }
  }
  return absl::OkStatus();
}

bool IsBefore(int64_t time, const std::optional<int64_t>& limit) { return limit && time < *limit; }

// Decides for one commit after another, main's from the newest to the oldest.
class Pruner {
 public:
  Pruner(const SQLite::Database& database, const PruneRules& rules, bool dry_run)
      : database_(database),
        rules_(rules),
        dry_run_(dry_run),
        points_(database),
        writer_(database) {}

  Removal Prune(const Lineage& lineage) {
    const std::vector<Commit> main = MainCommits(lineage);
    if (rules_.thin_before) SpareChanges(ReadWhole(database_, main));
    for (size_t i = main.size(); i-- > 0;) PruneOnMain(main[i], /*is_newest=*/i + 1 == main.size());
    for (const StoredCommit& commit : lineage.commits) {
      if (!commit.off_main) continue;
      const bool goes = IsBefore(commit.time, rules_.remove_before) ||
                        IsBefore(commit.time, rules_.remove_branches_before);
      Apply({.name = commit.name, .time = commit.time, .key = commit.key},
            [&](int64_t) { return !goes; });
    }
    if (!dry_run_) CleanUp();
    return removal_;
  }

 private:
  // What the later commits have kept of a series.
  struct Later {
    int64_t day = INT64_MIN;        // Of the last point.
    int64_t tried_day = INT64_MIN;  // Of the last point that was tried.
    bool needs_time = false;        // It is a skip, which stands for the time before it.
    bool is_kept = false;           // At the present commit.
    bool is_used = false;           // At any commit.
  };

  Later& LaterOf(int64_t key) {
    if (key >= std::ssize(series_)) series_.resize(key + 1);
    return series_[key];
  }

  // Thinning must neither move a change to another commit nor hide it.
  void SpareChanges(const History& history) {
    for (const Expectation& mark : history.expectations) spared_.insert(mark.commit);
    std::map<std::pair<RecordKind, std::string>, int64_t> keys;
    for (const auto& [key, series] : ReadSeries(database_)) keys[{series.kind, series.id}] = key;
    const HistoryChanges found =
        FindChanges(history, {.metrics = {std::begin(kChangeMetrics), std::end(kChangeMetrics)}});
    for (const SeriesChange& change : found.changes) {
      const Series& series = *change.series;
      for (const Point* point : {change.previous, change.first, change.last})
        spared_.insert(history.commits[point->commit].name);
      const int64_t key = keys.at({series.kind, series.id});
      // Keeps the series' points from `from` on, until enough of them lie beyond `edge`.
      const auto spare = [&](const Point& from, const Point& edge, int step) {
        int left = kKeptBesideChange;
        for (auto i = std::ranges::lower_bound(series.points, from.commit, {}, &Point::commit) -
                      series.points.begin();
             i >= 0 && i < std::ssize(series.points) && left > 0; i += step) {
          const Point& point = series.points[i];
          if (point.status == RecordStatus::kSkipped && !point.too_large) continue;
          spared_points_.emplace(history.commits[point.commit].key, key);
          if ((point.commit - edge.commit) * step >= 0) --left;
        }
      };
      spare(*change.previous, *change.previous, -1);
      spare(*change.first, *change.last, 1);
    }
  }

  void PruneOnMain(const Commit& commit, bool is_newest) {
    const bool is_old = !is_newest && IsBefore(commit.time, rules_.remove_before);
    const bool is_thinned =
        IsBefore(commit.time, rules_.thin_before) && !spared_.contains(commit.name);
    const int64_t day = commit.time / kMicrosecondsInDay;
    absl::flat_hash_map<int64_t, bool> was_tried;
    for (const Slice& slice : points_.SlicesOf(commit.key)) {
      slice.ForEachSeries([&](int64_t key) { was_tried[key] |= slice.part != Part::kSkips; });
    }
    for (const auto& [key, tried] : was_tried) {
      Later& later = LaterOf(key);
      const bool is_days_last = day != (tried ? later.tried_day : later.day);
      const bool stays = !is_thinned || is_days_last || spared_points_.contains({commit.key, key});
      later.is_kept = (tried && later.needs_time) || (!is_old && stays);
      if (!later.is_kept) continue;
      later.day = day;
      later.needs_time = !tried;
      if (tried) later.tried_day = day;
    }
    Apply(commit, [&](int64_t key) { return series_[key].is_kept; });
  }

  void Apply(const Commit& commit, const std::function<bool(int64_t series)>& keeps) {
    int64_t kept = 0;
    int64_t removed = 0;
    for (const Slice& slice : points_.SlicesOf(commit.key)) {
      slice.ForEachSeries([&](int64_t key) {
        const bool is_kept = keeps(key);
        LaterOf(key).is_used |= is_kept;
        ++(is_kept ? kept : removed);
      });
    }
    SQLite::Statement has_samples(database_,
                                  "SELECT NOT samples_dropped FROM commits WHERE key = ?");
    const bool drops_samples = kept > 0 && IsBefore(commit.time, rules_.drop_samples_before) &&
                               IntegerFrom(has_samples, commit.key) != 0;
    removal_.records += removed;
    removal_.commits += kept == 0 ? 1 : 0;
    removal_.commits_without_samples += drops_samples ? 1 : 0;
    if (dry_run_ || (removed == 0 && !drops_samples)) return;
    writer_.Rewrite(
        commit.key, [&](int64_t, const PointRow& row) { return keeps(row.series); }, drops_samples);
    if (kept == 0)
      ExecuteOnce(database_, "DELETE FROM expected WHERE commit_name = ?", commit.name);
  }

  void CleanUp() {
    writer_.Finish();
    RecordTable(database_).DropUnusedTemplates();
    SQLite::Statement remove(database_, "DELETE FROM series WHERE key = ?");
    for (const auto& [key, series] : ReadSeries(database_)) {
      if (!LaterOf(key).is_used) Execute(remove, key);
    }
    ExecuteOnce(database_, "UPDATE state SET shrinking_due = 1");
  }

  const SQLite::Database& database_;
  const PruneRules& rules_;
  const bool dry_run_;
  PointTable points_;
  EntryWriter writer_;
  // What is not thinned: whole commits by name, and the keys of a commit and a series.
  std::set<std::string> spared_;
  std::set<std::pair<int64_t, int64_t>> spared_points_;
  std::vector<Later> series_;  // By key.
  Removal removal_;
};

void CopyDatabase(SQLite::Database& from, const std::filesystem::path& to) {
  SQLite::Database copy(("." / to).string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                        kLongestWaitMs);
  if (std::filesystem::file_size(to) > 0) SchemaOf(copy);
  // All pages in one step, so that no write comes between them.
  if (SQLite::Backup(copy, from).executeStep() != SQLITE_DONE)
    throw std::runtime_error("database is locked");
}

}  // namespace
}  // namespace store

absl::StatusOr<Removal> HistoryUpkeep::Remove(const std::string& commit,
                                              const std::filesystem::path& repository,
                                              const RecordChoice& choice, bool dry_run) {
  return Guarded(db_.label_, [&]() -> absl::StatusOr<Removal> {
    SQLite::Database& database = *db_.database_;
    SQLite::Transaction transaction(database,
                                    dry_run ? SQLite::TransactionBehavior::DEFERRED : kWrites);
    const store::Lineage lineage = store::ReadLineage(database);
    GM_ASSIGN_OR_RETURN(const store::StoredCommit* found,
                        store::FindStoredCommit(lineage, commit, repository, db_.label_));
    const std::map<int64_t, Series> series = store::ReadSeries(database);
    const std::map<int, std::string> labels = store::ReadLabels(database);
    store::PointTable points(database);
    const std::vector<store::PointRow> all = points.RowsOf(found->key);
    GM_RETURN_IF_ERROR(WithContext(found->name, store::CheckNames(choice, series, labels, all)));
    const auto is_chosen = [&](int64_t run, const store::PointRow& row) {
      const Series& own = series.at(row.series);
      return store::Allows(choice.runs, run) && store::Allows(choice.devices, own.device) &&
             store::Allows(choice.cards, labels.at(row.point.card)) &&
             (store::Allows(choice.cases, own.name) || store::Allows(choice.cases, own.id)) &&
             !store::IsBefore(row.time, choice.since) &&
             (!choice.before || row.time < *choice.before);
    };
    Removal removal;
    for (const store::Slice& slice : points.SlicesOf(found->key)) {
      std::vector<store::PointRow> rows;
      points.Read(slice, rows);
      for (const store::PointRow& row : rows) removal.records += is_chosen(slice.run, row) ? 1 : 0;
    }
    if (removal.records == 0) {
      return BadInput("no record of ", found->name,
                      " matches; `gridmark history list --runs` shows its runs");
    }
    removal.commits = removal.records == std::ssize(all) ? 1 : 0;
    if (dry_run) return removal;
    store::EntryWriter writer(database);
    writer.Rewrite(found->key, std::not_fn(is_chosen), /*drops_samples=*/false);
    writer.Finish();
    transaction.commit();
    return removal;
  });
}

absl::StatusOr<Removal> HistoryUpkeep::Prune(const PruneRules& rules,
                                             const std::filesystem::path& repository, bool dry_run,
                                             std::vector<std::string>& warnings) {
  return Guarded(db_.label_, [&]() -> absl::StatusOr<Removal> {
    SQLite::Database& database = *db_.database_;
    SQLite::Transaction transaction(database,
                                    dry_run ? SQLite::TransactionBehavior::DEFERRED : kWrites);
    GM_ASSIGN_OR_RETURN(const store::Lineage lineage,
                        store::CurrentLineage(database, repository, warnings));
    if (!dry_run) store::WriteLineage(database, lineage);
    const Removal removal = store::Pruner(database, rules, dry_run).Prune(lineage);
    transaction.commit();
    try {
      if (!dry_run) store::Shrink(database);
    } catch (const SQLite::Exception& error) {
      warnings.push_back(
          absl::StrCat(db_.label_, " is pruned, but not yet smaller: ", error.what()));
    }
    return removal;
  });
}

absl::Status BackUpHistory(const std::filesystem::path& history, const std::filesystem::path& copy,
                           bool replaces) {
  std::error_code error;
  if (!std::filesystem::exists(history, error)) return HistoryDb::Open(history).status();
  if (std::filesystem::equivalent(history, copy, error)) {
    return BadInput(copy.string(), " is the history itself");
  }
  const bool exists = std::filesystem::exists(copy, error);
  if (exists && !IsDatabase(copy)) return BadInput(copy.string(), " exists, and is not a history");
  if (exists && !replaces) return BadInput(copy.string(), " exists; --force replaces it");
  return Guarded(history.string(), [&]() -> absl::Status {
    SQLite::Database database(("." / history).string(), SQLite::OPEN_READWRITE, kLongestWaitMs);
    store::SchemaOf(database);
    return Guarded(copy.string(), [&]() -> absl::Status {
      // SQLite replaces a database wholly or not at all. A new one gets its name when it is whole.
      if (exists) {
        store::CopyDatabase(database, copy);
        return absl::OkStatus();
      }
      const std::filesystem::path folder = ("." / copy).parent_path();
      GM_RETURN_IF_ERROR(CreateDirectories(folder));
      GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create(folder));
      store::CopyDatabase(database, scratch.path() / "copy");
      std::filesystem::rename(scratch.path() / "copy", copy);
      return absl::OkStatus();
    });
  });
}

}  // namespace gridmark
