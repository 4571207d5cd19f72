#include "results/history/internal/store/record_block.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "results/history/internal/store/numbers.h"
#include "results/history/internal/store/packing.h"

// A block has three parts. Its head is compressed with zstd, and has all that repeats: each
// record's template, how each of its values is coded, and the strings. The hashes and the numbers'
// bits follow as they are, since they are noise.

namespace gridmark::store {
namespace {

enum Coding : char { kAsTemplate, kText, kNumber, kList };

constexpr std::string_view kMedianKey = "\"median\":";
constexpr std::array<std::string_view, 11> kKeysOfBinary = {
    "\"binary_hash\":", "\"binary_bytes\":", "\"name\":",         "\"schedule\":",
    "\"registers\":",   "\"spill_bytes\":",  "\"shared_bytes\":", "\"max_absolute\":",
    "\"relative_l2\":", "\"tolerance\":",    "\"used\":"};

bool IsPunctuation(char c) {
  return c == ',' || c == ':' || c == '{' || c == '}' || c == '[' || c == ']';
}

// Where the value or key that starts at `start` ends. That is `start` if none starts there.
size_t EndOfToken(std::string_view json, size_t start) {
  size_t end = start + 1;
  if (json[start] == '"') {
    while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
    return std::min(end + 1, json.size());
  }
  if (json[start] == '[') {
    const auto is_numeric = [](char c) { return (c >= '+' && c <= '9') || c == 'e'; };
    while (end < json.size() && is_numeric(json[end])) ++end;
    return end < json.size() && json[end] == ']' ? end + 1 : start;
  }
  if (IsPunctuation(json[start])) return start;
  while (end < json.size() && !IsPunctuation(json[end])) ++end;
  return end;
}

bool IsQuotedHash(std::string_view text) {
  constexpr size_t kShortestHash = 16;
  return text.size() >= kShortestHash + 2 && text.size() % 2 == 0 && text.front() == '"' &&
         text.back() == '"' && std::ranges::all_of(text.substr(1, text.size() - 2), [](char c) {
           return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
         });
}

void PutText(std::string_view text, std::string& texts, std::string& hashes) {
  if (IsQuotedHash(text)) {
    const std::string bytes = absl::HexStringToBytes({text.data() + 1, text.size() - 2});
    PutVarint(texts, 2 * bytes.size() + 1);
    hashes += bytes;
  } else {
    PutVarint(texts, 2 * text.size());
    texts += text;
  }
}

BlockReader::PackedText GetText(ByteReader& texts, ByteReader& hashes) {
  const uint64_t size = texts.Varint();
  const bool is_hash = size % 2 == 1;
  return {(is_hash ? hashes : texts).Bytes(size / 2), is_hash};
}

void AppendText(const BlockReader::PackedText& text, std::string& out) {
  if (text.is_hash) {
    out.append("\"")
        .append(absl::BytesToHexString({text.bytes.data(), text.bytes.size()}))
        .append("\"");
  } else {
    out += text.bytes;
  }
}

Decimal DecimalOrZero(std::string_view text) { return ParseDecimal(text).value_or(Decimal()); }

// A median predicts the values that follow it.
void NoteMedian(const Leaf& base, std::string_view value, Prediction& prediction) {
  if (!base.before.ends_with(kMedianKey)) return;
  prediction.earlier_median = DecimalOrZero(base.value);
  prediction.median = DecimalOrZero(value);
}

}  // namespace

std::vector<Leaf> SplitIntoLeaves(std::string_view json) {
  constexpr size_t kUsualLeaves = 64;
  std::vector<Leaf> leaves;
  leaves.reserve(kUsualLeaves);
  size_t done = 0;
  for (size_t at = 0; at < json.size();) {
    const size_t end = EndOfToken(json, at);
    if (end > at && (end == json.size() || json[end] != ':')) {
      leaves.push_back({json.substr(done, at - done), json.substr(at, end - at)});
      done = end;
    }
    at = std::max(end, at + 1);
  }
  leaves.push_back({json.substr(done), {}});
  return leaves;
}

bool HaveOneShape(const std::vector<Leaf>& a, const std::vector<Leaf>& b) {
  return std::ranges::equal(a, b, {}, &Leaf::before, &Leaf::before);
}

// FNV-1a, since it is stored and so must be the same in every release.
int64_t ShapeHash(const std::vector<Leaf>& leaves) {
  constexpr uint32_t kOffsetBasis = 2166136261;
  constexpr uint32_t kPrime = 16777619;
  uint32_t hash = kOffsetBasis;
  for (const Leaf& leaf : leaves) {
    for (const char c : leaf.before) hash = (hash ^ static_cast<uint8_t>(c)) * kPrime;
  }
  return static_cast<int32_t>(hash);
}

std::string TemplateText(const std::vector<Leaf>& leaves) {
  std::string text;
  for (const Leaf& leaf : leaves) {
    text.append(leaf.before).append(leaf.value.starts_with('[') ? "[]" : leaf.value);
  }
  return text;
}

std::string MakePatch(const std::vector<Leaf>& base, const std::vector<Leaf>& record) {
  std::string patch;
  for (size_t i = 0; i < base.size(); ++i) {
    const auto is_key = [&](std::string_view key) { return base[i].before.ends_with(key); };
    if (base[i].value == record[i].value || std::ranges::none_of(kKeysOfBinary, is_key)) continue;
    PutVarint(patch, i);
    PutText(record[i].value, patch, patch);
  }
  return patch;
}

std::string ApplyPatch(const std::vector<Leaf>& base, std::string_view patch) {
  std::string text;
  ByteReader reader(patch);
  const auto next_index = [&] { return reader.rest().empty() ? base.size() : reader.Varint(); };
  for (size_t i = 0, patched = next_index(); i < base.size(); ++i) {
    text += base[i].before;
    if (i == patched) {
      AppendText(GetText(reader, reader), text);
      patched = next_index();
    } else {
      text += base[i].value;
    }
  }
  return text;
}

size_t BlockWriter::IndexOfText(std::string_view text) {
  const auto [place, is_new] = text_indexes_.try_emplace(text, text_indexes_.size());
  if (is_new) PutText(text, texts_, hashes_);
  return place->second;
}

void BlockWriter::Add(const std::vector<Leaf>& record, int64_t template_key,
                      const std::vector<Leaf>& base) {
  const size_t first_byte = bits_.size();
  BitWriter bits(bits_);
  Prediction prediction;
  for (size_t i = 0; i < record.size(); ++i) {
    const std::string_view value = record[i].value;
    if (value == base[i].value) {
      codings_.push_back(kAsTemplate);
    } else if (const std::optional<Decimal> number = ParseDecimal(value)) {
      codings_.push_back(kNumber);
      prediction.earlier = DecimalOrZero(base[i].value);
      PutNumber(bits, *number, prediction);
    } else if (PutList(bits, value, prediction.median)) {
      codings_.push_back(kList);
    } else {
      codings_.push_back(kText);
      bits.PutSmall(IndexOfText(value));
    }
    NoteMedian(base[i], value, prediction);
  }
  bits.Finish();
  ++count_;
  PutVarint(template_keys_, template_key);
  PutVarint(sizes_, record.size());
  PutVarint(sizes_, bits_.size() - first_byte);
}

std::string BlockWriter::Finish() const {
  std::string head;
  PutVarint(head, count_);
  head.append(template_keys_).append(sizes_).append(codings_).append(texts_);
  std::string block;
  PutSized(block, Compress(head));
  PutSized(block, hashes_);
  return block + bits_;
}

BlockReader::BlockReader(std::string data) : data_(std::move(data)) {
  ByteReader block(data_);
  head_ = Decompress(block.Sized());
  ByteReader hashes(block.Sized());
  ByteReader head(head_);
  const uint64_t count = head.Varint();
  if (count > head_.size()) ThrowDamaged();
  records_.resize(count);
  for (Stored& record : records_) record.template_key = static_cast<int64_t>(head.Varint());
  std::vector<size_t> leaf_counts(count);
  for (size_t i = 0; i < count; ++i) {
    leaf_counts[i] = head.Varint();
    records_[i].bits = block.Bytes(head.Varint());
  }
  for (size_t i = 0; i < count; ++i) records_[i].codings = head.Bytes(leaf_counts[i]);
  while (!head.rest().empty()) texts_.push_back(GetText(head, hashes));
}

std::string BlockReader::Text(size_t index, const std::vector<Leaf>& base) const {
  const Stored& record = records_[index];
  if (record.codings.size() != base.size()) ThrowDamaged();
  BitReader bits(record.bits);
  Prediction prediction;
  std::string text;
  for (size_t i = 0; i < base.size(); ++i) {
    text += base[i].before;
    const size_t start = text.size();
    if (record.codings[i] == kAsTemplate) {
      text += base[i].value;
    } else if (record.codings[i] == kNumber) {
      prediction.earlier = DecimalOrZero(base[i].value);
      AppendNumber(bits, prediction, text);
    } else if (record.codings[i] == kList) {
      AppendList(bits, prediction.median, text);
    } else {
      const uint64_t which = bits.Small();
      if (which >= texts_.size()) ThrowDamaged();
      AppendText(texts_[which], text);
    }
    NoteMedian(base[i], std::string_view(text).substr(start), prediction);
  }
  return text;
}

}  // namespace gridmark::store
