// Finds the table in a file of separated values, as a spreadsheet or a script saved it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "support/csv.h"

namespace gridmark {

struct CsvHeader {
  CsvReader rows;  // Those below it.
  char separator;
  std::vector<std::string> titles;
};

// The first row with the highest score above zero, with whichever separator gives it. It may lie
// below up to 100 other rows, or be a leading comment. `text` must outlive the result.
std::optional<CsvHeader> FindCsvHeader(absl::string_view text,
                                       absl::FunctionRef<int(const CsvHeader&)> score);

// Whether a row that is not blank begins with a word such as "Total".
bool IsTotalRow(const std::vector<std::string>& cells);

}  // namespace gridmark
