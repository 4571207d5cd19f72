// Lists of shapes: a CSV file, a log, or a list of tables in the suite.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "definitions/weights.h"
#include "suites/internal/operation.h"

namespace gridmark::internal {

inline constexpr int64_t kMaxShapeFileBytes = 128 << 20;

struct ShapeRow {
  std::string where;                           // "FILE:LINE"
  std::string name;                            // May be empty.
  std::vector<std::optional<int64_t>> values;  // One per field.
  CaseWeights weights;                         // Those of rows with one shape add up.
};

struct ShapeList {
  const Operation* operation = nullptr;
  std::vector<ShapeRow> rows;
};

// `shapes` is the value of a model's key of that name, and `declared` its `op`, or null. Then a
// file's header tells the operation, a list in the suite holds matmuls, and a log gives a list for
// each of its operations.
absl::StatusOr<std::vector<ShapeList>> ReadShapeLists(const Node& shapes, const Operation* declared,
                                                      std::vector<std::string>& warnings);

// The same for shapes of one operation. Programs outside Gridmark call it.
inline absl::StatusOr<ShapeList> ReadShapeList(const Node& shapes, const Operation* declared,
                                               std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(std::vector<ShapeList> lists, ReadShapeLists(shapes, declared, warnings));
  if (lists.size() != 1) return BadInput("the shapes are of ", lists.size(), " operations");
  return std::move(lists.front());
}

}  // namespace gridmark::internal
