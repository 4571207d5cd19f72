// The operations that a suite can generate, and the values that describe each. Every value is coded
// as an integer, so that any can be an axis.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "definitions/model.h"
#include "support/document.h"

namespace gridmark::internal {

inline constexpr int64_t kMaxDimension = INT32_MAX;

// One value per axis.
using Point = std::vector<int64_t>;
using Axes = std::vector<std::vector<int64_t>>;

// The product of the axes. The last one varies fastest.
double PointCount(const Axes& axes);
absl::Status ForEachPoint(const Axes& axes, const std::function<absl::Status(Point&)>& visit);

struct Field {
  enum class Kind { kSize, kPadding, kFlag, kType, kFloatType, kOutType, kLayout, kWeights };

  // Defaults that are no values.
  static constexpr int64_t kRequired = -2;
  static constexpr int64_t kDerived = -1;

  std::string key;
  Kind kind = Kind::kSize;
  int64_t fallback = kRequired;
  std::string follows;              // The earlier field that a kDerived default comes from.
  std::vector<std::string> titles;  // Other titles of its column, as lower-case letters and digits.

  absl::StatusOr<int64_t> Parse(const Node& node) const;
};

struct GeneratedModel {
  ModelSource source;
  std::string label;  // "1024x4096x4096_f16". IDs derive from it.
  std::shared_ptr<const ServingOperation> serving = nullptr;
};

struct Operation {
  std::string name;
  std::vector<Field> fields;           // In the order of a point.
  std::vector<std::string> landmarks;  // A header that names two of these fields may be its list's.
  // Refuses values that do not go together, and more than 2^60 operations.
  absl::StatusOr<GeneratedModel> (*generate)(const Point& point);

  // Replaces each kDerived by the value that follows from the others.
  void Resolve(Point& point) const;
};

// Matmul is first.
const std::vector<Operation>& Operations();
std::vector<std::string> OperationNames();

// The result's type where none is given.
inline ElementType DefaultOutDtype(ElementType dtype) {
  if (dtype == ElementType::kFp8) return ElementType::kF16;
  return IsFloat(dtype) ? dtype : ElementType::kI32;
}

}  // namespace gridmark::internal
