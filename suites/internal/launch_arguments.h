// The `arguments` of a launch table. docs/kernels.md has the syntax.
#pragma once

#include "definitions/kernel_model.h"
#include "support/document.h"

namespace gridmark::internal {

// Fills in the launch's buffers and arguments from a list of strings, in which a nested list is a
// struct. It opens no file. Each error has the line and the text of the argument.
absl::Status ParseLaunchArguments(const Node& list, DeclaredLaunch& launch);

}  // namespace gridmark::internal
