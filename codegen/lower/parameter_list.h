#pragma once

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace gridmark::codegen {

// The parameters of a function in C++, LLVM IR or PTX, each with single spaces. `rest` is all that
// follows the opening bracket.
inline std::vector<std::string> SplitParameterList(absl::string_view rest) {
  std::vector<std::string> parameters(1);
  int depth = 0;
  for (const char c : rest) {
    depth += int{absl::StrContains("([{<", c)} - int{absl::StrContains(")]}>", c)};
    if (depth < 0) break;
    if (c == ',' && depth == 0) {
      parameters.emplace_back();
    } else {
      parameters.back() += absl::ascii_isspace(c) ? ' ' : c;
    }
  }
  for (std::string& parameter : parameters) absl::RemoveExtraAsciiWhitespace(&parameter);
  if (parameters.back().empty()) parameters.pop_back();
  return parameters;
}

}  // namespace gridmark::codegen
