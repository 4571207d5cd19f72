// Many records' JSON in few bytes, with nothing lost.
//
// The records of a series have the same keys and mostly the same values. So one of them is kept as
// a template, and the others keep only the values that differ from it. This works on the text, and
// so needs no change when records gain a field.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace gridmark::store {

// A string, a number, a word or a whole list of numbers, with the keys and punctuation before it.
struct Leaf {
  std::string_view before;
  std::string_view value;
};

// Joined again, they give `json`, even if it is not valid. The last has no value.
std::vector<Leaf> SplitIntoLeaves(std::string_view json);

// Whether two records differ only in their values, and a hash that is equal if so.
bool HaveOneShape(const std::vector<Leaf>& a, const std::vector<Leaf>& b);
int64_t ShapeHash(const std::vector<Leaf>& leaves);

// The text of a template for records like this one.
std::string TemplateText(const std::vector<Leaf>& leaves);

// A patch gives a template those values of a record that last as long as the binary does: its hash,
// its errors, its registers and so on. It is empty if none differs.
std::string MakePatch(const std::vector<Leaf>& base, const std::vector<Leaf>& record);
std::string ApplyPatch(const std::vector<Leaf>& base, std::string_view patch);

class BlockWriter {
 public:
  // Both have one shape. The record's text must outlive this.
  void Add(const std::vector<Leaf>& record, int64_t template_key, const std::vector<Leaf>& base);
  std::string Finish() const;

 private:
  size_t IndexOfText(std::string_view text);

  size_t count_ = 0;
  std::string template_keys_;
  std::string sizes_;  // Of each record's part of the next two.
  std::string codings_;
  std::string bits_;
  absl::flat_hash_map<std::string_view, size_t> text_indexes_;
  std::string texts_;
  std::string hashes_;
};

// Reads any one record of a block without decoding the others.
class BlockReader {
 public:
  explicit BlockReader(std::string data);
  BlockReader(const BlockReader&) = delete;
  BlockReader& operator=(const BlockReader&) = delete;

  size_t size() const { return records_.size(); }
  int64_t TemplateKey(size_t index) const { return records_[index].template_key; }
  std::string Text(size_t index, const std::vector<Leaf>& base) const;

  // A string as it is stored. A hash in quotes takes one byte for two digits.
  struct PackedText {
    std::string_view bytes;
    bool is_hash = false;
  };

 private:
  struct Stored {
    int64_t template_key = 0;
    std::string_view codings;
    std::string_view bits;
  };

  std::string data_;
  std::string head_;
  std::vector<Stored> records_;
  std::vector<PackedText> texts_;
};

}  // namespace gridmark::store
