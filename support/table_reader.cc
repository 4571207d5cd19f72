#include "support/table_reader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

constexpr size_t kMaxNameLength = 200;
constexpr size_t kMaxListedKeys = 96;

absl::Status Expected(const Node& node, absl::string_view what) {
  return node.Error("'", node.key, "' must be ", what, ", not ", node.Describe());
}

}  // namespace

absl::StatusOr<bool> AsBool(const Node& node) {
  if (node.kind != Node::Kind::kBool) return Expected(node, "true or false");
  return node.boolean;
}

absl::StatusOr<std::string> AsString(const Node& node) {
  if (node.kind != Node::Kind::kString) return Expected(node, "a string");
  return node.text;
}

absl::StatusOr<int64_t> AsInteger(const Node& node, int64_t min, int64_t max) {
  if (node.kind != Node::Kind::kInteger || node.integer < min || node.integer > max) {
    return Expected(node, absl::StrCat("an integer from ", min, " to ", max));
  }
  return node.integer;
}

absl::StatusOr<size_t> AsChoice(const Node& node, const std::vector<std::string>& choices) {
  GM_ASSIGN_OR_RETURN(const std::string text, AsString(node));
  for (size_t i = 0; i < choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, choices[i])) return i;
  }
  return node.Error(UnknownName(absl::StrCat("value of ", node.key), text, choices));
}

absl::Status CheckName(const Node& where, absl::string_view name) {
  if (absl::StripAsciiWhitespace(name).empty()) return where.Error("a name must not be blank");
  if (name.size() > kMaxNameLength) {
    return where.Error("a name must not be longer than ", kMaxNameLength, " bytes");
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return where.Error("the name ", TomlString(name), " has a control character");
  }
  return absl::OkStatus();
}

TableReader::TableReader(const Node& table, std::string title)
    : table_(table), title_(std::move(title)) {
  if (table.kind != Node::Kind::kTable) {
    Keep(table.Error(title_, " must be a table, not ", table.Describe()));
  }
}

const Node* TableReader::Find(const std::string& key) {
  if (std::ranges::find(known_, key) == known_.end()) known_.push_back(key);
  const Node* node = table_.Find(key);
  return node != nullptr && node->kind == Node::Kind::kNull ? nullptr : node;
}

const Node* TableReader::Require(const std::string& key) {
  const Node* node = Find(key);
  if (node == nullptr) Keep(table_.Error(title_, " needs '", key, "'"));
  return node;
}

absl::Span<const Node> TableReader::Items(const std::string& key) {
  const Node* node = Find(key);
  return node == nullptr ? absl::Span<const Node>() : node->Items();
}

absl::Span<const Node> TableReader::Entries(const std::string& key) {
  const Node* node = Find(key);
  if (node == nullptr) return {};
  if (node->kind == Node::Kind::kTable) return node->children;
  Keep(Expected(*node, "a table"));
  return {};
}

void TableReader::Bool(const std::string& key, bool& value) {
  if (const Node* node = Find(key)) Assign(value, AsBool(*node));
}

void TableReader::String(const std::string& key, std::string& value) {
  if (const Node* node = Find(key)) Assign(value, AsString(*node));
}

void TableReader::Name(const std::string& key, std::string& value) {
  String(key, value);
  if (const Node* node = Find(key)) Keep(CheckName(*node, value));
}

void TableReader::Strings(const std::string& key, std::vector<std::string>& values) {
  if (Find(key) != nullptr) values.clear();
  for (const Node& item : Items(key)) Assign(values.emplace_back(), AsString(item));
}

void TableReader::Names(const std::string& key, std::vector<std::string>& values) {
  Strings(key, values);
  for (const Node& item : Items(key)) Keep(CheckName(item, item.text));
}

void TableReader::Positive(const std::string& key, double& value, double max) {
  const Node* node = Find(key);
  if (node == nullptr) return;
  if (node->is_number() && node->number > 0 && node->number <= max) {
    value = node->number;
  } else {
    Keep(Expected(*node, absl::StrCat("a number above 0 and at most ", max)));
  }
}

absl::Status TableReader::Finish() const {
  if (table_.kind != Node::Kind::kTable) return status_;
  for (const Node& entry : table_.children) {
    if (std::ranges::find(known_, entry.key) == known_.end()) {
      return entry.Error("in ", title_, ": ",
                         UnknownName("key", entry.key, known_, kMaxListedKeys));
    }
  }
  return status_;
}

}  // namespace gridmark
