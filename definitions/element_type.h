#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "definitions/json_fwd.h"

namespace gridmark {

// The type of a buffer's elements. Integers are signed; kI1 takes a byte that holds 0 or 1.
// kFp8 is MLIR's f8E4M3FN. Only the arguments of a kernel file can be of kFp8E5M2.
enum class ElementType { kF16, kBF16, kF32, kF64, kI1, kI8, kI16, kI32, kI64, kFp8, kFp8E5M2 };
GM_DECLARE_JSON(ElementType);

// MLIR's spelling, such as "bf16", but "fp8".
absl::string_view ElementTypeName(ElementType type);
std::optional<ElementType> ParseElementType(absl::string_view name);

int ByteWidth(ElementType type);
bool IsFloat(ElementType type);

// The largest relative error of rounding a number to the type: 2^-11 for f16, 0 for integers.
double UnitRoundoff(ElementType type);

}  // namespace gridmark
