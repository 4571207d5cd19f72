#include "definitions/element_type.h"

#include <array>

#include "definitions/json_fields.h"

namespace gridmark {
namespace {

// All three are in the order of ElementType.
constexpr std::array kNames = {"f16", "bf16", "f32", "f64", "i1",     "i8",
                               "i16", "i32",  "i64", "fp8", "fp8e5m2"};
constexpr std::array kByteWidths = {2, 2, 4, 8, 1, 1, 2, 4, 8, 1, 1};
constexpr std::array kUnitRoundoffs = {0x1p-11, 0x1p-8, 0x1p-24, 0x1p-53, 0.,    0.,
                                       0.,      0.,     0.,      0x1p-4,  0x1p-3};

}  // namespace

GM_DEFINE_ENUM_JSON(ElementType, kNames)

absl::string_view ElementTypeName(ElementType type) { return kNames[static_cast<size_t>(type)]; }

std::optional<ElementType> ParseElementType(absl::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

int ByteWidth(ElementType type) { return kByteWidths[static_cast<size_t>(type)]; }
bool IsFloat(ElementType type) { return UnitRoundoff(type) > 0; }
double UnitRoundoff(ElementType type) { return kUnitRoundoffs[static_cast<size_t>(type)]; }

}  // namespace gridmark
