// The header of a CSV file of shapes, which also tells the operation that the file lists.
#pragma once

#include <string>
#include <vector>

#include "suites/internal/operation.h"
#include "support/csv_header.h"

namespace gridmark::internal {

// What a column holds, if not one of the operation's fields.
inline constexpr int kNameColumn = -1;
inline constexpr int kIgnoredColumn = -2;

struct ShapeHeader : CsvHeader {
  const Operation* operation;
  std::vector<int> columns;
};

// Finds the header in `text`, which must outlive it. `file` is a node in that file, and `declared`
// the suite's `op`, or null.
absl::StatusOr<ShapeHeader> ReadShapeHeader(absl::string_view text, Node file,
                                            const Operation* declared,
                                            std::vector<std::string>& warnings);

}  // namespace gridmark::internal
