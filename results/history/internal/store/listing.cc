// The part of results/history/upkeep.h that only reads.
#include <algorithm>
#include <set>

#include "results/history/internal/store/follow_repository.h"
#include "results/history/internal/store/history_reader.h"
#include "results/history/internal/store/point_table.h"
#include "results/history/internal/store/record_table.h"
#include "results/history/upkeep.h"
#include "results/outcome.h"
#include "results/timestamp.h"
#include "support/json.h"
#include "support/spelling.h"
#include "support/table.h"

namespace gridmark {
namespace store {
namespace {

struct ListedCommit {
  Commit commit;
  bool on_main = true;
  std::string branch;
  std::string merge_base;
};

// Main's commits in their order, and the others among them by time.
std::vector<ListedCommit> AllCommits(const Lineage& lineage) {
  std::vector<StoredCommit> others;
  std::ranges::copy_if(lineage.commits, std::back_inserter(others), &StoredCommit::off_main);
  std::ranges::sort(others, {}, [](const StoredCommit& c) { return std::pair(c.time, c.key); });
  const LineIndex index = IndexOfLine(lineage.line);
  std::vector<ListedCommit> all;
  auto other = others.begin();
  const auto add_others_before = [&](int64_t time) {
    for (; other != others.end() && other->time < time; ++other) {
      all.push_back({{other->name, other->time, -1, other->key, other->subject, other->author},
                     false,
                     other->branch,
                     KnownMergeBase(lineage, index, *other)});
    }
  };
  for (Commit& commit : MainCommits(lineage)) {
    add_others_before(commit.time);
    all.push_back({std::move(commit), true, lineage.branch.empty() ? "main" : lineage.branch, ""});
  }
  add_others_before(INT64_MAX);
  return all;
}

absl::StatusOr<std::vector<ListedCommit>> ChosenCommits(const SQLite::Database& database,
                                                        const CommitChoice& choice,
                                                        const std::string& label,
                                                        std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(const Lineage lineage, CurrentLineage(database, choice.repository, warnings));
  std::vector<ListedCommit> commits = AllCommits(lineage);
  if (!choice.branch.empty()) {
    std::set<std::string> known;
    for (const ListedCommit& listed : commits) known.insert(listed.branch);
    known.erase("");
    if (!known.contains(choice.branch)) {
      return BadInput(label, ": ",
                      UnknownName("branch", choice.branch, {known.begin(), known.end()}));
    }
    std::erase_if(commits, [&](const ListedCommit& one) { return one.branch != choice.branch; });
  }
  if (!choice.commit.empty()) {
    GM_ASSIGN_OR_RETURN(const StoredCommit* found,
                        FindStoredCommit(lineage, choice.commit, choice.repository, label));
    std::erase_if(commits, [&](const ListedCommit& one) { return one.commit.key != found->key; });
  }
  return commits;
}

Json CommitRows(const SQLite::Database& database, const std::vector<ListedCommit>& commits) {
  PointTable points(database);
  Json rows = Json::array();
  for (const auto& [commit, on_main, branch, merge_base] : commits) {
    int64_t records = 0;
    int64_t failures = 0;
    int64_t skipped = 0;
    std::set<int64_t> runs;
    for (const Slice& slice : points.SlicesOf(commit.key)) {
      records += slice.records;
      failures += slice.failures;
      if (slice.part == Part::kSkips) skipped += slice.records;
      runs.insert(slice.run);
    }
    Json unmeasured = Json::array();
    for (const auto& [name, subject, author] : commit.unmeasured) {
      unmeasured.push_back({{"commit", name}, {"subject", subject}, {"author", author}});
    }
    rows.push_back({{"commit", commit.name},
                    {"timestamp", FormatTimestamp(commit.time)},
                    {"main", on_main},
                    {"branch", branch},
                    {"merge_base", merge_base},
                    {"subject", commit.subject},
                    {"author", commit.author},
                    {"runs", runs.size()},
                    {"records", records},
                    {"failures", failures},
                    {"skipped", skipped},
                    {"unmeasured_count", commit.unmeasured_count},
                    {"unmeasured", unmeasured}});
  }
  return rows;
}

Json CaseRows(const SQLite::Database& database, const std::vector<ListedCommit>& commits) {
  struct Use {
    const Commit* first = nullptr;
    const Commit* last = nullptr;
    int64_t commits = 0;
    int64_t records = 0;
  };
  const std::map<int64_t, Series> all = ReadSeries(database);
  std::vector<Use> uses(all.empty() ? 0 : all.rbegin()->first + 1);
  PointTable points(database);
  for (const ListedCommit& listed : commits) {
    for (const Slice& slice : points.SlicesOf(listed.commit.key)) {
      slice.ForEachSeries([&](int64_t key) {
        if (key >= std::ssize(uses)) ThrowDamaged();
        Use& use = uses[key];
        if (use.records++ == 0) use.first = &listed.commit;
        if (std::exchange(use.last, &listed.commit) != &listed.commit) ++use.commits;
      });
    }
  }
  Json rows = Json::array();
  for (const auto& [key, series] : all) {
    const Use& use = uses[key];
    if (use.records == 0) continue;
    rows.push_back({{"name", series.name},
                    {"id", series.id},
                    {"kind", series.kind},
                    {"device", series.device},
                    {"commits", use.commits},
                    {"records", use.records},
                    {"first_commit", use.first->name},
                    {"last_commit", use.last->name}});
  }
  return rows;
}

Json BranchRows(const std::vector<ListedCommit>& commits) {
  // Commits whose branch has no known name are told apart by where they started.
  std::map<std::tuple<bool, std::string, std::string>, size_t> places;
  Json rows = Json::array();
  for (const auto& [commit, on_main, branch, merge_base] : commits) {
    const auto [place, is_new] =
        places.try_emplace({on_main, branch, branch.empty() ? merge_base : ""}, rows.size());
    if (is_new) rows.push_back({{"branch", branch}, {"main", on_main}, {"commits", 0}});
    Json& row = rows[place->second];
    row["commits"] = row["commits"].get<int>() + 1;
    row["last_commit"] = commit.name;
    row["timestamp"] = FormatTimestamp(commit.time);
    row["merge_base"] = merge_base;
  }
  return rows;
}

// One for each run, device and card.
Json RunRows(const SQLite::Database& database, const std::vector<ListedCommit>& commits) {
  struct Tally {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    int64_t records = 0;
    int64_t failures = 0;
    int driver = 0;
  };
  std::map<int64_t, Series> series = ReadSeries(database);
  std::map<int, std::string> labels = ReadLabels(database);
  PointTable points(database);
  Json rows = Json::array();
  for (const ListedCommit& listed : commits) {
    std::map<std::tuple<int64_t, std::string_view, int>, Tally> tallies;
    for (const Slice& slice : points.SlicesOf(listed.commit.key)) {
      std::vector<PointRow> own;
      points.Read(slice, own);
      for (const auto& [key, time, point] : own) {
        Tally& tally = tallies[{slice.run, series[key].device, point.card}];
        tally = {std::min(tally.first, time), std::max(tally.last, time), tally.records + 1,
                 tally.failures + (IsFailure(point.status) ? 1 : 0),
                 std::max(tally.driver, point.driver)};
      }
    }
    for (const auto& [which, tally] : tallies) {
      const auto& [run, device, card] = which;
      rows.push_back({{"commit", listed.commit.name},
                      {"run", run},
                      {"device", device},
                      {"card", labels[card]},
                      {"driver", labels[tally.driver]},
                      {"start", FormatTimestamp(tally.first)},
                      {"end", FormatTimestamp(tally.last)},
                      {"records", tally.records},
                      {"failures", tally.failures}});
    }
  }
  return rows;
}

std::vector<std::string> ColumnsOf(Listing listing) {
  switch (listing) {
    case Listing::kCommits:
      return {"commit",   "branch",           "timestamp", "records",
              "failures", "unmeasured_count", "author",    "subject"};
    case Listing::kCases:
      return {"name", "kind", "device", "commits", "first_commit", "last_commit"};
    case Listing::kBranches:
      return {"branch", "commits", "last_commit", "timestamp", "merge_base"};
    case Listing::kRuns:
      return {"commit", "run", "device", "card", "start", "end", "records", "failures", "driver"};
  }
  return {};
}

}  // namespace
}  // namespace store

absl::StatusOr<Json> HistoryUpkeep::List(Listing listing, const CommitChoice& choice,
                                         std::vector<std::string>& warnings) const {
  return Guarded(db_.label_, [&]() -> absl::StatusOr<Json> {
    SQLite::Database& database = *db_.database_;
    const SQLite::Transaction transaction(database);
    GM_ASSIGN_OR_RETURN(const auto commits,
                        store::ChosenCommits(database, choice, db_.label_, warnings));
    if (listing == Listing::kCommits) return store::CommitRows(database, commits);
    if (listing == Listing::kCases) return store::CaseRows(database, commits);
    return listing == Listing::kRuns ? store::RunRows(database, commits)
                                     : store::BranchRows(commits);
  });
}

absl::StatusOr<int64_t> HistoryUpkeep::Export(
    const CommitChoice& choice, const std::function<absl::Status(const std::string&)>& write,
    std::vector<std::string>& warnings) const {
  return Guarded(db_.label_, [&]() -> absl::StatusOr<int64_t> {
    SQLite::Database& database = *db_.database_;
    std::optional<SQLite::Transaction> transaction(std::in_place, database);
    GM_ASSIGN_OR_RETURN(const auto commits,
                        store::ChosenCommits(database, choice, db_.label_, warnings));
    const auto on_main = std::ranges::count_if(commits, &store::ListedCommit::on_main);
    if (on_main > 0 && on_main < std::ssize(commits)) {
      warnings.emplace_back(
          "records do not name their branch, so add these with --repo, or export each branch with "
          "--on-branch");
    }
    store::PointTable points(database);
    int64_t count = 0;
    for (const store::ListedCommit& listed : commits) {
      if (!transaction) transaction.emplace(database);
      const std::vector<store::PointRow> rows = points.RowsOf(listed.commit.key);
      std::string text;
      for (const store::PointRow& row : rows)
        text.append(db_.records_->Text(row.point.record)) += '\n';
      transaction.reset();
      GM_RETURN_IF_ERROR(write(text));
      count += std::ssize(rows);
    }
    return count;
  });
}

std::string ListingTable(Listing listing, const Json& rows) {
  if (rows.empty()) return "The history has no such records.\n";
  const std::vector<std::string> keys = store::ColumnsOf(listing);
  std::vector<Table::Column> columns;
  for (const std::string& key : keys) {
    std::string title = key == "unmeasured_count" ? "unmeasured" : key;
    std::ranges::replace(title, '_', ' ');
    columns.push_back(
        {title, rows[0][key].is_number() ? Table::Align::kRight : Table::Align::kLeft});
  }
  Table table(std::move(columns));
  for (const Json& row : rows) {
    std::vector<std::string> cells;
    for (const std::string& key : keys) {
      const std::string cell = row[key].is_string() ? row[key].get<std::string>() : row[key].dump();
      cells.push_back(key == "branch" && cell.empty() ? "(unnamed)" : store::ShortHash(cell));
    }
    table.AddRow(std::move(cells));
  }
  return table.ToString();
}

}  // namespace gridmark
