#include "support/csv_header.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gridmark {
namespace {

constexpr int kMaxRowsAboveHeader = 100;

}  // namespace

std::optional<CsvHeader> FindCsvHeader(absl::string_view text,
                                       absl::FunctionRef<int(const CsvHeader&)> score) {
  std::optional<CsvHeader> best;
  int best_score = 0;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    // The words of a title would otherwise pass for columns.
    if (separator == ' ' && best) break;
    CsvHeader header{CsvReader(text, separator), separator, {}};
    for (int i = 0; i < kMaxRowsAboveHeader && header.rows.Next(header.titles).value_or(false);
         ++i) {
      if (const int points = score(header); points > best_score) {
        best = header;
        best_score = points;
      }
    }
  }
  // NumPy writes the header as a comment.
  if (!best && absl::ConsumePrefix(&text, "#") && !absl::StartsWith(text, "#")) {
    return FindCsvHeader(text, score);
  }
  return best;
}

bool IsTotalRow(const std::vector<std::string>& cells) {
  static constexpr absl::string_view kLabels[] = {"total",     "totals",      "subtotal",
                                                  "subtotals", "grand total", "grand totals",
                                                  "sum",       "average",     "mean"};
  const absl::string_view first =
      absl::StripSuffix(*std::ranges::find_if_not(cells, &std::string::empty), ":");
  return std::ranges::any_of(
      kLabels, [&](absl::string_view label) { return absl::EqualsIgnoreCase(first, label); });
}

}  // namespace gridmark
