#include "suites/internal/shape_header.h"

#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "support/spelling.h"

namespace gridmark::internal {
namespace {

constexpr size_t kMaxColumns = 1000;

// Only a title's letters and digits count.
std::string Simplify(std::string title) {
  std::erase_if(title, [](char c) { return !absl::ascii_isalnum(c); });
  return absl::AsciiStrToLower(title);
}

int ColumnOf(const Operation& operation, const std::string& title) {
  const std::string simple = Simplify(title);
  for (int i = 0; i < std::ssize(operation.fields); ++i) {
    const Field& field = operation.fields[i];
    if (simple == Simplify(field.key) || std::ranges::count(field.titles, simple) > 0) return i;
  }
  if (simple == "weight" || simple == "count" || simple == "calls") return kWeightColumn;
  for (const char* comment : {"", "source", "comment", "note", "notes"}) {
    if (simple == comment) return kCommentColumn;
  }
  return simple == "name" ? kNameColumn : kIgnoredColumn;
}

// The type of the sums is no choice here, so it changes no shape.
bool IsTitleOfSums(const std::string& title) {
  const std::string simple = Simplify(title);
  return simple.starts_with("acc") || simple.starts_with("compute");
}

bool IsTitleOfTypeOrLayout(const std::string& title) {
  static const RE2 pattern(
      ".*(dtype|datatype|elem(ent)?type|precision|layout|transpos).*|"
      "([a-d]|ab|in|input|out|output|result|weights?|filter|lhs|rhs)(type|format|order|major)s?|"
      "(type|trans|op|order)([a-d]|in|out)|types|prec|trans|(mem|memory|tensor)format");
  return RE2::FullMatch(Simplify(title), pattern);
}

// How many titles name the operation's fields, or 0 if too few name its landmarks.
int Fit(const Operation& operation, const std::vector<std::string>& titles) {
  if (titles.size() > kMaxColumns) return 0;
  int fields = 0;
  int landmarks = 0;
  std::vector<bool> seen(operation.fields.size());
  for (const std::string& title : titles) {
    const int column = ColumnOf(operation, title);
    if (column < 0 || seen[column]) continue;
    seen[column] = true;
    ++fields;
    landmarks += std::ranges::count(operation.landmarks, operation.fields[column].key);
  }
  return landmarks >= 2 ? fields : 0;
}

// The operations that the titles fit best. Convolutions have N and K too, with other meanings.
std::vector<const Operation*> BestFits(const std::vector<std::string>& titles) {
  std::vector<const Operation*> best;
  int best_fit = 1;
  for (const Operation& operation : Operations()) {
    const int fit = Fit(operation, titles);
    if (fit > best_fit) best.clear();
    best_fit = std::max(best_fit, fit);
    if (fit == best_fit) best.push_back(&operation);
  }
  return best;
}

// Spaces do not separate the columns of "Filter Height, Filter Width, Channels".
bool SplitsTitles(const CsvHeader& row) {
  static const RE2 separated("^[,;|].|.[,;|]$");
  const auto is_separated = [](const std::string& word) {
    return RE2::PartialMatch(word, separated);
  };
  return row.separator == ' ' && std::ranges::count_if(row.titles, is_separated) >= 2;
}

// Without landmarks, no header tells of an operation.
bool NeedsDeclaring(const Operation* operation) {
  return operation != nullptr && operation->landmarks.empty();
}

std::optional<CsvHeader> FindHeaderOf(const Operation& operation, absl::string_view text) {
  const auto is_field = [&](const std::string& title) { return ColumnOf(operation, title) >= 0; };
  return FindCsvHeader(text, [&](const CsvHeader& row) {
    return row.titles.size() <= kMaxColumns && !SplitsTitles(row) &&
                   std::ranges::count_if(row.titles, is_field) >= 2
               ? 1
               : 0;
  });
}

absl::StatusOr<const Operation*> ChooseOperation(const ShapeHeader& header, const Node& where,
                                                 const Operation* declared) {
  if (NeedsDeclaring(declared)) return declared;
  const std::vector<const Operation*> fits = BestFits(header.titles);
  if (std::ranges::count(fits, declared) > 0) return declared;
  if (declared != nullptr) {
    return where.Error("these are the columns of ", fits.front()->name, ", but 'op' is ",
                       declared->name);
  }
  if (fits.size() == 1) return fits.front();
  return where.Error("these columns fit both ", fits[0]->name, " and ", fits[1]->name,
                     "; name the file in a suite, with 'shapes' and 'op'");
}

std::string KnownColumns(const Operation& operation) {
  std::vector<std::string> known = {"name", "weight"};
  for (const Field& field : operation.fields) known.push_back(field.key);
  return absl::StrCat("(known: ", ListSome(known), ")");
}

absl::Status CheckColumns(ShapeHeader& header, const Node& where,
                          std::vector<std::string>& warnings) {
  if (std::ranges::count(header.columns, kWeightColumn) > 1)
    std::ranges::replace(header.columns, kWeightColumn, kIgnoredColumn);
  std::vector<std::string> unknown;
  for (size_t i = 0; i < header.columns.size(); ++i) {
    if (header.columns[i] == kIgnoredColumn) {
      unknown.push_back(header.titles[i]);
      if (IsTitleOfSums(header.titles[i])) {
        header.columns[i] = kCommentColumn;
      } else if (IsTitleOfTypeOrLayout(header.titles[i])) {
        return UnknownTypeColumn(header, where, header.titles[i]);
      }
    } else if (header.columns[i] != kCommentColumn &&
               std::ranges::count(header.columns, header.columns[i]) > 1) {
      return where.Error("more than one column gives '", header.titles[i], "'");
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  warnings.push_back(absl::StrCat(where.Where(), ": ignoring the columns ", ListSome(unknown), " ",
                                  KnownColumns(*header.operation)));
  return absl::OkStatus();
}

}  // namespace

std::optional<CsvHeader> FindShapeHeader(absl::string_view text) {
  return FindCsvHeader(text, [](const CsvHeader& row) {
    return BestFits(row.titles).empty() || SplitsTitles(row) ? 0 : 1;
  });
}

absl::Status UnknownTypeColumn(const ShapeHeader& header, const Node& where,
                               const std::string& title) {
  return where.Error("the column '", title, "' seems to give a type or a layout, but is not ",
                     "understood; rename it, or call it 'notes' to ignore it ",
                     KnownColumns(*header.operation));
}

absl::StatusOr<ShapeHeader> ReadShapeHeader(absl::string_view text, Node file,
                                            const Operation* declared,
                                            std::vector<std::string>& warnings) {
  const std::optional<CsvHeader> found =
      NeedsDeclaring(declared) ? FindHeaderOf(*declared, text) : FindShapeHeader(text);
  file.line = found.has_value() ? found->rows.line() : 1;
  if (!found.has_value() && NeedsDeclaring(declared))
    return file.Error("found no header with two columns of ", declared->name, " ",
                      KnownColumns(*declared));
  if (!found.has_value()) {
    return file.Error("found no header with the columns of matmuls (M, N, K), convolutions (N, C, ",
                      "H, W, K, R, S) or attention (heads_q, seq_q, head_dim_qk)");
  }
  ShapeHeader header = {*found, nullptr, {}};
  GM_ASSIGN_OR_RETURN(header.operation, ChooseOperation(header, file, declared));
  for (const std::string& title : header.titles) {
    header.columns.push_back(ColumnOf(*header.operation, title));
  }
  GM_RETURN_IF_ERROR(CheckColumns(header, file, warnings));
  return header;
}

}  // namespace gridmark::internal
