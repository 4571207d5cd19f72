#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "definitions/model.h"

namespace gridmark {

struct Work {
  int64_t flops = 0;
  int64_t bytes = 0;  // Of the inputs and outputs, each moved once.
  std::string precision;
};

// The least work of a generated operation, with `precision` in place of f32 if it is given. Nothing
// for any other source. Both records and estimates take their counts from here.
std::optional<Work> ShapeWork(const ModelSource& source, std::optional<ElementType> precision);
// Likewise, for the operations in serving.h too.
std::optional<Work> OperationWork(const Model& model, std::optional<ElementType> precision);

}  // namespace gridmark
