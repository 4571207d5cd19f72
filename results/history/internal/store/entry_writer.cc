#include "results/history/internal/store/entry_writer.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "definitions/time_summary.h"
#include "results/outcome.h"
#include "support/json.h"

namespace gridmark::store {
namespace {

Part PartOf(const HistoryEntry& entry) {
  if (entry.point.status == RecordStatus::kSkipped) return Part::kSkips;
  return entry.kind == RecordKind::kCompile ? Part::kCompilations : Part::kRuns;
}

// The entries in groups of equal `key`. Both the groups and their members keep their order.
template <typename Key>
std::vector<std::vector<const HistoryEntry*>> Grouped(const std::vector<const HistoryEntry*>& all,
                                                      Key key) {
  absl::flat_hash_map<std::string_view, size_t> places;
  std::vector<std::vector<const HistoryEntry*>> groups;
  for (const HistoryEntry* entry : all) {
    const auto [place, is_new] = places.try_emplace(key(*entry), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(entry);
  }
  return groups;
}

// Replaces the samples by their median, and keeps their summary.
void DropSamples(Record& record) {
  if (const std::optional<TimeSummary> time = TimeOf(record);
      time && record.samples_ns.size() > 1) {
    record.time_ns = time;
    record.samples_ns = {time->median};
  }
  if (record.baseline && record.baseline->samples_ns.size() > 1) {
    BaselineResult& baseline = *record.baseline;
    if (!baseline.time_ns) baseline.time_ns = Summarize(baseline.samples_ns);
    baseline.samples_ns = {baseline.time_ns->median};
  }
}

std::string WithoutSamples(const std::string& json) {
  Record record = ParseStoredRecord(0, json);
  DropSamples(record);
  return DumpJson(record);
}

}  // namespace

HistoryEntry StoredEntry(const Record& record, int64_t time) {
  absl::StatusOr<HistoryEntry> entry = ToHistoryEntry(record);
  if (!entry.ok()) throw std::runtime_error(std::string(entry.status().message()));
  entry->time = time;
  return *std::move(entry);
}

EntryWriter::EntryWriter(const SQLite::Database& database)
    : database_(database),
      records_(database),
      points_(database),
      select_series_(database,
                     "SELECT key, name, device, named_us, last_code FROM series "
                     "WHERE id = ? AND is_compile = ?"),
      insert_series_(database, "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, -1)") {}

EntryWriter::SeriesRow& EntryWriter::SeriesOf(const HistoryEntry& entry) {
  const int is_compile = entry.kind == RecordKind::kCompile ? 1 : 0;
  const auto [place, is_new] = series_[is_compile].try_emplace(entry.id);
  SeriesRow& row = place->second;
  if (!is_new) return row;
  if (Execute(select_series_, entry.id, is_compile)) {
    row = {select_series_.getColumn(0), select_series_.getColumn(1).getString(),
           select_series_.getColumn(2).getString(), select_series_.getColumn(3),
           select_series_.getColumn(4)};
    select_series_.reset();
  } else {
    Execute(insert_series_, entry.id, is_compile, entry.name, entry.device, entry.time);
    row = {database_.getLastInsertRowid(), entry.name, entry.device, entry.time, -1};
  }
  return row;
}

// The table has History::first_binaries. A file gets it when it first needs it, and an earlier
// release passes over it.
uint32_t EntryWriter::CodeOfEntry(const HistoryEntry& entry) {
  if (entry.code_key == 0) return entry.point.code;
  if (!insert_binary_) {
    ExecuteOnce(database_,
                "CREATE TABLE IF NOT EXISTS first_binaries (key INTEGER PRIMARY KEY, code INTEGER "
                "NOT NULL)");
    insert_binary_.emplace(database_,
                           "INSERT INTO first_binaries VALUES (?, ?) ON CONFLICT (key) DO UPDATE "
                           "SET code = code RETURNING code");
  }
  return IntegerFrom(*insert_binary_, entry.code_key, int64_t{entry.point.code});
}

int EntryWriter::LabelKey(const std::string& name) {
  const auto [place, is_new] = labels_.try_emplace(name);
  if (is_new) {
    SQLite::Statement insert(database_,
                             "INSERT INTO labels (name) VALUES (?) ON CONFLICT (name) DO UPDATE "
                             "SET name = name RETURNING key");
    place->second = static_cast<int>(IntegerFrom(insert, name));
  }
  return place->second;
}

void EntryWriter::Write(int64_t commit_key, int64_t run, Entries entries) {
  // A compilation and its runs share a fingerprint, which one block stores once. The records of a
  // series must keep their order, so they all go where its first does.
  absl::flat_hash_map<std::string_view, std::string_view> generations;
  const auto groups = Grouped(entries, [&](const HistoryEntry& entry) {
    const std::string& generation = entry.generation_id.empty() ? entry.id : entry.generation_id;
    return generations.try_emplace(entry.id, generation).first->second;
  });
  entries.clear();
  for (const Entries& group : groups) entries.insert(entries.end(), group.begin(), group.end());

  std::vector<NewRecord> records;
  for (const HistoryEntry* entry : entries) {
    SeriesRow& series = SeriesOf(*entry);
    if (entry->time >= series.named_us) {
      std::tie(series.name, series.device, series.named_us) =
          std::tie(entry->name, entry->device, entry->time);
    }
    const uint32_t code = CodeOfEntry(*entry);
    records.push_back(
        {entry->json, series.key, code, std::exchange(series.last_code, code) == code});
  }
  const std::vector<int64_t> keys = records_.Write(commit_key, records);
  std::map<Part, std::vector<PointRow>> parts;
  for (size_t i = 0; i < entries.size(); ++i) {
    const HistoryEntry& entry = *entries[i];
    PointRow row = {records[i].series, entry.time, entry.point};
    row.point.record = keys[i];
    row.point.code = records[i].code;
    row.point.setup = LabelKey(entry.setup);
    row.point.card = LabelKey(entry.card);
    row.point.driver = LabelKey(entry.driver);
    parts[PartOf(entry)].push_back(row);
  }
  points_.Write(commit_key, run, std::move(parts));
}

// A hash of each record would take a tenth of its room, so known ones are told by their text.
int64_t EntryWriter::InsertIntoCommit(Entries entries) {
  SQLite::Statement commit(
      database_,
      "INSERT INTO commits (name, time_us) VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
      "SET time_us = min(time_us, excluded.time_us) RETURNING key, samples_dropped");
  Execute(commit, entries[0]->commit, std::ranges::min(entries, {}, &HistoryEntry::time)->time);
  const int64_t commit_key = commit.getColumn(0);
  const bool samples_dropped = commit.getColumn(1).getInt() != 0;
  commit.executeStep();

  absl::flat_hash_set<int64_t> series;
  for (const HistoryEntry* entry : entries) series.insert(SeriesOf(*entry).key);
  absl::flat_hash_set<std::string> stored;
  int64_t last_run = 0;
  std::vector<PointRow> rows;
  for (const Slice& slice : points_.SlicesOf(commit_key)) {
    last_run = std::max(last_run, slice.run);
    rows.clear();
    points_.Read(slice, rows);
    for (const PointRow& row : rows) {
      if (series.contains(row.series)) stored.insert(records_.Text(row.point.record));
    }
  }
  absl::flat_hash_set<std::string_view> seen;
  std::erase_if(entries, [&](const HistoryEntry* entry) {
    return !seen.insert(entry->json).second || stored.contains(entry->json) ||
           (samples_dropped && stored.contains(WithoutSamples(entry->json)));
  });
  Write(commit_key, last_run + 1, entries);
  return std::ssize(entries);
}

int64_t EntryWriter::Insert(absl::Span<const HistoryEntry> entries) {
  Entries all;
  for (const HistoryEntry& entry : entries) all.push_back(&entry);
  int64_t added = 0;
  for (Entries& own :
       Grouped(all, [](const HistoryEntry& e) { return std::string_view(e.commit); })) {
    added += InsertIntoCommit(std::move(own));
  }
  return added;
}

void EntryWriter::Rewrite(int64_t commit_key, const Filter& keeps, bool drops_samples) {
  std::map<int64_t, std::map<int64_t, HistoryEntry>> runs;  // Each by its records' keys.
  int64_t earliest = INT64_MAX;
  for (const Slice& slice : points_.SlicesOf(commit_key)) {
    std::vector<PointRow> rows;
    points_.Read(slice, rows);
    for (const PointRow& row : rows) {
      if (!keeps(slice.run, row)) continue;
      Record record = records_.Parsed(row.point.record);
      if (drops_samples) DropSamples(record);
      runs[slice.run].emplace(row.point.record, StoredEntry(record, row.time));
      earliest = std::min(earliest, row.time);
    }
  }
  ExecuteOnce(database_, "DELETE FROM points WHERE commit_key = ?", commit_key);
  ExecuteOnce(database_, "DELETE FROM blocks WHERE commit_key = ?", commit_key);
  if (runs.empty()) return ExecuteOnce(database_, "DELETE FROM commits WHERE key = ?", commit_key);
  ExecuteOnce(
      database_,
      "UPDATE commits SET time_us = ?, samples_dropped = samples_dropped OR ? WHERE key = ?",
      earliest, int64_t{drops_samples}, commit_key);
  for (const auto& [run, kept] : runs) {
    Entries entries;
    for (const auto& [key, entry] : kept) entries.push_back(&entry);
    Write(commit_key, run, std::move(entries));
  }
}

int64_t EntryWriter::Move(int64_t commit_key, const std::string& name) {
  std::map<int64_t, std::vector<PointRow>> runs;
  for (const Slice& slice : points_.SlicesOf(commit_key)) points_.Read(slice, runs[slice.run]);
  int64_t known = 0;
  for (const auto& [run, rows] : runs) {
    std::vector<HistoryEntry> entries;
    for (const PointRow& row : rows)
      entries.emplace_back(StoredEntry(records_.Parsed(row.point.record), row.time)).commit = name;
    known += std::ssize(entries) - Insert(entries);
  }
  Rewrite(commit_key, [](int64_t, const PointRow&) { return false; }, /*drops_samples=*/false);
  return known;
}

void EntryWriter::Finish() {
  SQLite::Statement update(
      database_,
      "UPDATE series SET name = ?, device = ?, named_us = ?, last_code = ? WHERE key = ?");
  std::vector<const SeriesRow*> rows;
  for (const auto& of_kind : series_) {
    for (const auto& [id, row] : of_kind) rows.push_back(&row);
  }
  std::ranges::sort(rows, {}, &SeriesRow::key);
  for (const SeriesRow* row : rows) {
    Execute(update, row->name, row->device, row->named_us, row->last_code, row->key);
  }
}

}  // namespace gridmark::store
