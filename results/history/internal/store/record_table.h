// The tables `blocks` and `templates`, which hold the records' JSON. All of this throws, and needs
// a transaction around it.
#pragma once

#include <memory>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "results/history/history.h"
#include "results/history/internal/sqlite.h"
#include "results/history/internal/store/record_block.h"

namespace gridmark::store {

struct NewRecord {
  std::string_view json;
  int64_t series = 0;
  uint32_t code = 0;
  bool code_repeats = false;  // The series' record before it had the same binary.
};

// It remembers what it has read. Rows never change and their keys are never used again, so that
// stays true, unless a transaction that wrote through it is rolled back.
class RecordTable {
 public:
  explicit RecordTable(const SQLite::Database& database);

  // Returns their keys, which grow. Neighbours share the strings that they have in common.
  std::vector<int64_t> Write(int64_t commit_key, absl::Span<const NewRecord> records);

  std::string Text(int64_t key);
  Record Parsed(int64_t key);

  // Reads every block to find them.
  void DropUnusedTemplates();

 private:
  struct Template {
    Template(int64_t own_key, std::string json)
        : key(own_key), text(std::move(json)), leaves(SplitIntoLeaves(text)) {}
    int64_t key;
    std::string text;
    std::vector<Leaf> leaves;
  };
  using SharedTemplate = std::shared_ptr<const Template>;
  using Purpose = std::tuple<int64_t, int64_t, int64_t>;  // A series, a shape and a code.

  SharedTemplate TemplateOfKey(int64_t key);
  SharedTemplate Find(const Purpose& purpose, const std::vector<Leaf>& leaves);
  SharedTemplate Insert(const Purpose& purpose, int64_t base, const std::string& data);
  SharedTemplate TemplateFor(const NewRecord& record, const std::vector<Leaf>& leaves);

  const SQLite::Database& database_;
  SQLite::Statement select_block_;
  SQLite::Statement select_template_;
  SQLite::Statement find_template_;
  SQLite::Statement insert_template_;
  absl::flat_hash_map<int64_t, std::unique_ptr<BlockReader>> blocks_;
  absl::flat_hash_map<int64_t, SharedTemplate> templates_;
  absl::flat_hash_map<Purpose, int64_t> template_keys_;
};

// `key` names it if it cannot be read.
Record ParseStoredRecord(int64_t key, const std::string& text);

}  // namespace gridmark::store
