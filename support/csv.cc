#include "support/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gridmark {
namespace {

// A spreadsheet's error in the first cell must not hide its row.
bool BeginsComment(absl::string_view text) {
  for (const char* error : {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (absl::StartsWith(text, error)) return false;
  }
  return absl::StartsWith(text, "#");
}

}  // namespace

absl::StatusOr<std::string> CsvReader::NextCell() {
  while (absl::ConsumePrefix(&rest_, " ")) {
  }
  std::string cell;
  // A doubled quote reads as two quoted parts in a row.
  for (bool first = true; absl::ConsumePrefix(&rest_, "\""); first = false) {
    const size_t end = rest_.find('"');
    if (end == absl::string_view::npos) return BadInput("a quote is never closed");
    absl::StrAppend(&cell, first ? "" : "\"", rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
  }
  next_line_ += static_cast<int>(std::ranges::count(cell, '\n'));
  const char ends[] = {separator_, '\n', '\0'};
  const absl::string_view plain = rest_.substr(0, rest_.find_first_of(ends));
  rest_.remove_prefix(plain.size());
  absl::StrAppend(&cell, plain);
  absl::StrReplaceAll({{"\u00A0", " "}, {"\u202F", " "}}, &cell);  // Spaces that do not break.
  absl::StripAsciiWhitespace(&cell);
  return cell;
}

absl::StatusOr<bool> CsvReader::Next(std::vector<std::string>& cells) {
  while (!rest_.empty()) {
    line_ = next_line_;
    cells.clear();
    if (BeginsComment(rest_)) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else {
      do {
        GM_ASSIGN_OR_RETURN(cells.emplace_back(), NextCell());
      } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
    }
    absl::ConsumePrefix(&rest_, "\n");
    ++next_line_;
    if (!std::ranges::all_of(cells, &std::string::empty)) return true;
  }
  return false;
}

}  // namespace gridmark
