#include "suites/internal/operation.h"

#include <algorithm>

#include "support/table_reader.h"

namespace gridmark::internal {
namespace {

absl::StatusOr<int64_t> ParseType(const Node& node, const std::vector<std::string>& choices) {
  GM_ASSIGN_OR_RETURN(const size_t choice, AsChoice(node, choices));
  return static_cast<int64_t>(*ParseElementType(choices[choice]));
}

}  // namespace

absl::StatusOr<int64_t> Field::Parse(const Node& node) const {
  switch (kind) {
    case Kind::kSize:
    case Kind::kPadding:
      return AsInteger(node, kind == Kind::kSize ? 1 : 0, kMaxDimension);
    case Kind::kFlag:
      return AsBool(node);
    case Kind::kType:
      return ParseType(node, {"f16", "bf16", "f32", "i8", "fp8"});
    case Kind::kFloatType:
      return ParseType(node, {"f16", "bf16", "f32"});
    case Kind::kOutType:
      return ParseType(node, {"f16", "bf16", "f32", "i32"});
    case Kind::kLayout:
      return AsChoice(node, {"nchw", "nhwc"});
    case Kind::kWeights:
      break;
  }
  return AsChoice(node, {"int4", "int8", "fp8"});
}

void Operation::Resolve(Point& point) const {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (point[i] != Field::kDerived) continue;
    point[i] = point[std::ranges::find(fields, fields[i].follows, &Field::key) - fields.begin()];
    if (fields[i].kind == Field::Kind::kOutType) {
      point[i] = static_cast<int64_t>(DefaultOutDtype(static_cast<ElementType>(point[i])));
    }
  }
}

std::vector<std::string> OperationNames() {
  std::vector<std::string> names;
  for (const Operation& operation : Operations()) names.push_back(operation.name);
  return names;
}

double PointCount(const Axes& axes) {
  double count = 1;
  for (const auto& values : axes) count *= static_cast<double>(values.size());
  return count;
}

absl::Status ForEachPoint(const Axes& axes, const std::function<absl::Status(Point&)>& visit) {
  Point point(axes.size());
  for (size_t index = 0, count = static_cast<size_t>(PointCount(axes)); index < count; ++index) {
    for (size_t axis = axes.size(), rest = index; axis-- > 0; rest /= axes[axis].size()) {
      point[axis] = axes[axis][rest % axes[axis].size()];
    }
    GM_RETURN_IF_ERROR(visit(point));
  }
  return absl::OkStatus();
}

}  // namespace gridmark::internal
