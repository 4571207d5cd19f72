// Finds the header and the columns of a table of values.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark {

struct SeriesTable {
  enum Role { kValue, kCommit, kId, kName, kIndex, kTime, kUnit, kRoleCount };

  char separator = ',';
  std::vector<int> lines;  // Of the rows.
  // Each role's cells, one for each row. Empty if no column has the role.
  std::array<std::vector<std::string>, kRoleCount> cells;

  struct Column {
    std::string title;
    std::vector<std::string> cells;
  };
  std::string value_title = {};
  std::vector<Column> others = {};  // Those with no role.
};

// A title's letters and digits, in lower case. Nothing else of it counts.
std::string TitleKey(std::string title);

// Whether a title, such as "device" or "dtype", always tells series apart.
bool IsDimensionTitle(const std::string& title);

// `origin` stands for the file in messages. `column` is as for ReadCsvSeries.
absl::StatusOr<SeriesTable> ReadSeriesTable(absl::string_view text, const std::string& origin,
                                            const std::string& column);

}  // namespace gridmark
