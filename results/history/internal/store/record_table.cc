#include "results/history/internal/store/record_table.h"

#include "absl/container/flat_hash_set.h"
#include "results/history/internal/store/packing.h"
#include "support/json.h"

namespace gridmark::store {
namespace {

// A record's key is its block's times this, plus its place there. A block of this many takes about
// 12 kB: its fixed costs are then 2% of it, and reading it for one record takes 30 us.
constexpr int64_t kBlockRecords = 128;
// The `code` of a whole template, which serves any binary. The others are patches of one.
constexpr int64_t kAnyCode = -1;
// These bound what is remembered to about 20 MB and 100 MB.
constexpr size_t kMostBlocksKept = 512;
constexpr size_t kMostTemplatesKept = 32768;

template <typename Map>
void ClearIfFull(Map& map, size_t limit) {
  if (map.size() >= limit) map.clear();
}

}  // namespace

RecordTable::RecordTable(const SQLite::Database& database)
    : database_(database),
      select_block_(database, "SELECT data FROM blocks WHERE key = ?"),
      select_template_(database, "SELECT base, data FROM templates WHERE key = ?"),
      find_template_(
          database,
          "SELECT max(key) FROM templates WHERE series_key = ? AND shape = ? AND code = ?"),
      insert_template_(database, "INSERT INTO templates VALUES (NULL, ?, ?, ?, ?, ?)") {}

RecordTable::SharedTemplate RecordTable::TemplateOfKey(int64_t key) {
  if (const auto known = templates_.find(key); known != templates_.end()) return known->second;
  if (!Execute(select_template_, key)) ThrowDamaged();
  const int64_t base = select_template_.getColumn(0);
  std::string text = select_template_.getColumn(1).getString();
  select_template_.reset();
  if (base >= key) ThrowDamaged();
  if (base != 0) text = ApplyPatch(TemplateOfKey(base)->leaves, text);
  ClearIfFull(templates_, kMostTemplatesKept);
  return templates_[key] = std::make_shared<Template>(key, std::move(text));
}

RecordTable::SharedTemplate RecordTable::Find(const Purpose& purpose,
                                              const std::vector<Leaf>& leaves) {
  ClearIfFull(template_keys_, kMostTemplatesKept);
  const auto [place, is_new] = template_keys_.try_emplace(purpose);
  const auto& [series, shape, code] = purpose;
  if (is_new) place->second = IntegerFrom(find_template_, series, shape, code);
  if (place->second == 0) return nullptr;
  SharedTemplate found = TemplateOfKey(place->second);
  return HaveOneShape(found->leaves, leaves) ? found : nullptr;
}

RecordTable::SharedTemplate RecordTable::Insert(const Purpose& purpose, int64_t base,
                                                const std::string& data) {
  const auto& [series, shape, code] = purpose;
  ExecuteWithBlobs(insert_template_, {data}, series, shape, code, base);
  return TemplateOfKey(template_keys_[purpose] = database_.getLastInsertRowid());
}

RecordTable::SharedTemplate RecordTable::TemplateFor(const NewRecord& record,
                                                     const std::vector<Leaf>& leaves) {
  const int64_t shape = ShapeHash(leaves);
  const Purpose own = {record.series, shape, record.code};
  if (SharedTemplate patched = Find(own, leaves)) return patched;
  const Purpose any = {record.series, shape, kAnyCode};
  SharedTemplate whole = Find(any, leaves);
  if (whole == nullptr) return Insert(any, 0, TemplateText(leaves));
  // A patch pays only if its binary lasts. One that is seen twice in a row probably does.
  const std::string patch = record.code_repeats ? MakePatch(whole->leaves, leaves) : "";
  return patch.empty() ? whole : Insert(own, whole->key, patch);
}

std::vector<int64_t> RecordTable::Write(int64_t commit_key, absl::Span<const NewRecord> records) {
  SQLite::Statement insert(database_, "INSERT INTO blocks VALUES (NULL, ?, ?)");
  std::vector<int64_t> keys;
  while (!records.empty()) {
    const absl::Span<const NewRecord> some = records.subspan(0, kBlockRecords);
    BlockWriter block;
    for (const NewRecord& record : some) {
      const std::vector<Leaf> leaves = SplitIntoLeaves(record.json);
      const SharedTemplate base = TemplateFor(record, leaves);
      if (!HaveOneShape(base->leaves, leaves)) throw std::runtime_error("a record is not JSON");
      block.Add(leaves, base->key, base->leaves);
    }
    ExecuteWithBlobs(insert, {block.Finish()}, commit_key);
    const int64_t first_key = database_.getLastInsertRowid() * kBlockRecords;
    for (int64_t i = 0; i < std::ssize(some); ++i) keys.push_back(first_key + i);
    records.remove_prefix(some.size());
  }
  return keys;
}

std::string RecordTable::Text(int64_t key) {
  const int64_t block_key = key / kBlockRecords;
  if (!blocks_.contains(block_key)) {
    if (!Execute(select_block_, block_key)) {
      throw std::runtime_error(absl::StrCat("record ", key, " is gone; was it removed just now?"));
    }
    std::string data = select_block_.getColumn(0).getString();
    select_block_.reset();
    ClearIfFull(blocks_, kMostBlocksKept);
    blocks_.emplace(block_key, std::make_unique<BlockReader>(std::move(data)));
  }
  const BlockReader& block = *blocks_[block_key];
  const auto index = static_cast<size_t>(key % kBlockRecords);
  if (index >= block.size()) ThrowDamaged();
  return block.Text(index, TemplateOfKey(block.TemplateKey(index))->leaves);
}

Record RecordTable::Parsed(int64_t key) { return ParseStoredRecord(key, Text(key)); }

void RecordTable::DropUnusedTemplates() {
  absl::flat_hash_set<int64_t> used;
  for (SQLite::Statement rows(database_, "SELECT data FROM blocks"); rows.executeStep();) {
    const BlockReader block(rows.getColumn(0).getString());
    for (size_t i = 0; i < block.size(); ++i) used.insert(block.TemplateKey(i));
  }
  std::vector<int64_t> unused;
  // A patch comes after its base.
  for (SQLite::Statement rows(database_, "SELECT key, base FROM templates ORDER BY key DESC");
       rows.executeStep();) {
    if (const int64_t key = rows.getColumn(0); used.contains(key)) {
      used.insert(rows.getColumn(1).getInt64());
    } else {
      unused.push_back(key);
    }
  }
  SQLite::Statement remove(database_, "DELETE FROM templates WHERE key = ?");
  for (const int64_t key : unused) Execute(remove, key);
  template_keys_.clear();
}

Record ParseStoredRecord(int64_t key, const std::string& text) {
  const absl::StatusOr<Json> json = ParseJson(text);
  absl::StatusOr<Record> record = json.ok() ? FromJson<Record>(*json) : json.status();
  if (record.ok()) return *std::move(record);
  throw std::runtime_error(absl::StrCat("record ", key, ": ", record.status().message()));
}

}  // namespace gridmark::store
