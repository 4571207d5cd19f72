#pragma once

#include "codegen/compilers/compiler.h"

namespace gridmark {

// Sets Program::operation where a framework could do the model's work as its baseline. A small ONNX
// file joins the compilation's files. Of a large one, whose weights the bundle has already in
// another form, only the path and the hash are kept.
absl::Status DescribeOperation(const GenerationConfig& generation, Compilation& compilation);

}  // namespace gridmark
