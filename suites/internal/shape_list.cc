#include "suites/internal/shape_list.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "suites/internal/logs/shape_log.h"
#include "suites/internal/logs/type_names.h"
#include "suites/internal/shape_header.h"
#include "suites/internal/weight_key.h"
#include "suites/suite.h"
#include "support/table_reader.h"
#include "support/text_file.h"

namespace gridmark::internal {
namespace {

// Takes "4096.0" and "4,096" as a spreadsheet writes them, but not what may mean two numbers.
absl::Status ParseSize(Node& cell, char separator) {
  static const RE2 with_decimals(R"((\d+)[.,]0+)");
  static const RE2 grouped(R"([1-9]\d{0,2}(?:[.,' _’]\d{3})+(?:[.,]00?)?)");
  static const RE2 ambiguous(R"(\d{1,3}([.,])000)");
  std::string digits = cell.text;
  if (!std::ranges::all_of(digits, absl::ascii_isdigit)) {
    if (std::string mark; RE2::FullMatch(digits, ambiguous, &mark) && mark[0] != separator) {
      return cell.Error(cell.key, " is ", cell.Describe(), ", which may be thousands or decimals; ",
                        "write it in digits alone");
    }
    static const RE2 scientific(R"((\d)[.,]?(\d*)[eE]\+?(\d\d?))");
    std::string fraction;
    if (size_t power = 0; RE2::FullMatch(cell.text, scientific, &digits, &fraction, &power)) {
      if (fraction.size() < power) {
        return cell.Error(cell.key, " is ", cell.Describe(), ", which may have been rounded; ",
                          "write it in digits alone");
      }
      if (fraction.find_first_not_of('0', power) != std::string::npos) return absl::OkStatus();
      digits += fraction.substr(0, power);
    } else if (RE2::FullMatch(digits, grouped)) {
      static const RE2 not_digits(R"([.,]00?$|\D)");
      RE2::GlobalReplace(&digits, not_digits, "");
    } else {
      RE2::FullMatch(cell.text, with_decimals, &digits);
    }
  }
  if (absl::SimpleAtoi(digits, &cell.integer)) cell.kind = Node::Kind::kInteger;
  return absl::OkStatus();
}

// Gives a cell's text the type that the same value has in a suite file.
absl::StatusOr<int64_t> ParseCell(const Field& field, Node cell, char separator) {
  static const std::map<std::string, bool> truths = {
      {"t", true},  {"true", true},   {"1", true},  {"yes", true}, {"y", true},
      {"n", false}, {"false", false}, {"0", false}, {"no", false}, {"f", false}};
  const std::string lower = absl::AsciiStrToLower(cell.text);
  if (field.kind == Field::Kind::kFlag) {
    const auto truth = truths.find(lower);
    if (truth != truths.end()) return truth->second;
    return cell.Error("'", cell.key, "' must be ",
                      field.key.starts_with("transpose") ? "N or T" : "true or false", ", not ",
                      cell.Describe());
  }
  if (field.kind == Field::Kind::kSize || field.kind == Field::Kind::kPadding) {
    GM_RETURN_IF_ERROR(ParseSize(cell, separator));
  } else if (field.kind == Field::Kind::kLayout) {
    if (lower.ends_with("channels_last")) cell.text = "nhwc";
    if (lower == "channels_first" || lower.ends_with("contiguous_format")) cell.text = "nchw";
  } else if (field.kind == Field::Kind::kWeights) {
    cell.text = lower;
  } else if (const auto type = FindForeignType(lower); type && type->other.empty()) {
    cell.text = std::string(ElementTypeName(*type->type));
  }
  return field.Parse(cell);
}

// 0 for a row that never runs.
absl::StatusOr<double> ParseWeight(const Node& cell, char separator) {
  static const RE2 ambiguous(R"([1-9]\d{0,2}[.,]\d{3})");
  static const RE2 grouped(R"([1-9]\d{0,2}(?:[,' _’]\d{3})+(?:\.\d+)?)");
  static const RE2 marks("[,' _’]");
  std::string number = cell.text;
  if (separator != ',' && RE2::FullMatch(number, ambiguous)) {
    return cell.Error(cell.key, " is ", cell.Describe(), ", which may be thousands or decimals; ",
                      "write it without the mark, or with another number of decimals");
  }
  if (RE2::FullMatch(number, grouped)) RE2::GlobalReplace(&number, marks, "");
  std::ranges::replace(number, ',', '.');
  if (double weight = 0;
      absl::SimpleAtod(number, &weight) && weight >= 0 && weight <= kMaxCaseWeight)
    return weight;
  return cell.Error("'", cell.key, "' must be a number from 0 to ", kMaxCaseWeight, ", not ",
                    cell.Describe());
}

// Such as "bf16", "NHWC", "TN" and "f32:column".
bool IsTypeOrLayout(const std::string& text) {
  static const RE2 layout(
      "(?i)nchw|nhwc|[nt][nt]|(row|col|column)[-_ ]?major|.*channels_(last|first)|.*:(row|column)");
  if (absl::ascii_isdigit(text[0])) return false;
  // Some names of integers, such as "long" and "b1", are as likely to be labels.
  const std::optional<ForeignType> type = FindForeignType(text);
  return (type && !absl::StartsWith(type->other, "integers")) || RE2::FullMatch(text, layout);
}

// A weight that is no number is kept in `bad_weight`, as such a column may mean something else.
absl::StatusOr<ShapeRow> ParseRow(const ShapeHeader& header, const std::vector<std::string>& cells,
                                  Node cell, absl::Status& bad_weight) {
  const std::vector<Field>& fields = header.operation->fields;
  ShapeRow row{.where = cell.Where()};
  row.values.resize(fields.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (i >= header.columns.size()) {
      return cell.Error("the row has ", cells.size(), " cells, but the header has ",
                        header.columns.size());
    }
    const int column = header.columns[i];
    cell.key = header.titles[i];
    cell.text = cells[i];
    if (column == kNameColumn) {
      GM_RETURN_IF_ERROR(CheckName(cell, cell.text));
      row.name = cell.text;
    } else if (column == kWeightColumn) {
      if (IsTypeOrLayout(cell.text)) return UnknownTypeColumn(header, cell, cell.key);
      const absl::StatusOr<double> weight = ParseWeight(cell, header.separator);
      bad_weight.Update(weight.status());
      if (weight.value_or(0) > 0) row.weights[kOwnWorkload] = *weight;
    } else if (column == kIgnoredColumn) {
      if (IsTypeOrLayout(cell.text)) return UnknownTypeColumn(header, cell, cell.key);
    } else if (column != kCommentColumn) {
      GM_ASSIGN_OR_RETURN(row.values[column], ParseCell(fields[column], cell, header.separator));
    }
  }
  return row;
}

absl::StatusOr<ShapeList> ReadCsv(const Node& name, const Operation* declared,
                                  std::vector<std::string>& warnings) {
  const auto file = std::make_shared<const std::string>(name.Resolve(name.text).string());
  const absl::StatusOr<std::string> text = ReadTextFile(*file, kMaxShapeFileBytes, warnings);
  if (!text.ok()) return name.file == nullptr ? text.status() : name.Error(text.status().message());
  Node cell{.kind = Node::Kind::kString, .file = file};
  GM_ASSIGN_OR_RETURN(ShapeHeader header, ReadShapeHeader(*text, cell, declared, warnings));

  std::vector<ShapeRow> rows;
  absl::Status bad_weight;
  for (std::vector<std::string> cells;;) {
    const absl::StatusOr<bool> has_row = header.rows.Next(cells);
    cell.line = header.rows.line();
    if (!has_row.ok()) return cell.Error(has_row.status().message());
    if (!*has_row) break;
    if (cells == header.titles) continue;  // Lists that were joined end to end repeat it.
    if (IsTotalRow(cells)) {
      warnings.push_back(cell.Where() + ": ignoring a row of totals");
      continue;
    }
    if (std::ssize(rows) == kMaxCases)
      return cell.Error("more than the limit of ", kMaxCases, " rows");
    GM_ASSIGN_OR_RETURN(rows.emplace_back(), ParseRow(header, cells, cell, bad_weight));
  }
  if (!bad_weight.ok()) {
    warnings.push_back(absl::StrCat(bad_weight.message(), "; ignoring that column"));
    for (ShapeRow& row : rows) row.weights.clear();
  }
  if (rows.empty()) return cell.Error("there are no shapes below the header");
  return ShapeList{header.operation, std::move(rows)};
}

// `declared` chooses one of the log's operations.
absl::StatusOr<std::vector<ShapeList>> ReadLog(const Node& name, const Operation* declared,
                                               std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(std::vector<ShapeList> lists,
                      ReadShapeLog(name.Resolve(name.text), warnings));
  if (declared == nullptr) return lists;
  std::erase_if(lists, [&](const ShapeList& list) { return list.operation != declared; });
  if (lists.empty())
    return name.Error("'op' is ", declared->name, ", but ", name.text, " has none");
  return lists;
}

absl::StatusOr<ShapeList> ReadInline(const Node& shapes, const Operation* declared) {
  const Operation& operation = declared != nullptr ? *declared : Operations().front();
  std::vector<ShapeRow> rows;
  for (const Node& table : shapes.Items()) {
    ShapeRow& row = rows.emplace_back(ShapeRow{.where = table.Where()});
    TableReader reader(table, "a shape");
    reader.Name("name", row.name);
    row.weights = ReadWeight(reader);
    for (const Field& field : operation.fields) {
      std::optional<int64_t>& value = row.values.emplace_back();
      if (const Node* node = reader.Find(field.key)) reader.Assign(value, field.Parse(*node));
    }
    GM_RETURN_IF_ERROR(reader.Finish());
  }
  if (rows.empty()) return shapes.Error("'shapes' must not be empty");
  return ShapeList{&operation, std::move(rows)};
}

}  // namespace

absl::StatusOr<std::vector<ShapeList>> ReadShapeLists(const Node& shapes, const Operation* declared,
                                                      std::vector<std::string>& warnings) {
  const bool is_file = shapes.kind == Node::Kind::kString;
  const ShapeFileKind kind =
      is_file ? KindOfShapeFile(shapes.Resolve(shapes.text)) : ShapeFileKind::kNone;
  if (kind == ShapeFileKind::kLog || kind == ShapeFileKind::kEmptyLog)
    return ReadLog(shapes, declared, warnings);
  std::vector<ShapeList> lists(1);
  GM_ASSIGN_OR_RETURN(lists.front(),
                      is_file ? ReadCsv(shapes, declared, warnings) : ReadInline(shapes, declared));
  return lists;
}

}  // namespace gridmark::internal
