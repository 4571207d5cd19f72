// How a launch's arguments make up its kernel's parameters.
#pragma once

#include <algorithm>
#include <vector>

#include "definitions/program.h"

namespace gridmark {

inline constexpr int kPointerBytes = 8;
inline constexpr int kTensorMapBytes = 128;

inline int BytesOf(const KernelArgument& argument) {
  if (argument.scalar) return argument.scalar->bytes;
  return argument.tensor_map ? kTensorMapBytes : kPointerBytes;
}

// One argument, or the members of a struct, which is aligned and padded as in C.
struct ParameterLayout {
  size_t first = 0;  // Its arguments, as indices into Launch::arguments.
  size_t end = 0;
  int bytes = 0;
  int alignment = 1;
  int offset = 0;  // Where it lies if all parameters are packed into one buffer.
};

inline std::vector<ParameterLayout> LayOutParameters(const Launch& launch) {
  const auto round_up = [](int bytes, int unit) { return (bytes + unit - 1) / unit * unit; };
  std::vector<ParameterLayout> parameters;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const KernelArgument& argument = launch.arguments[i];
    const int member_offset = argument.member_offset.value_or(0);
    if (member_offset == 0 || parameters.empty()) parameters.push_back({.first = i});
    ParameterLayout& parameter = parameters.back();
    parameter.end = i + 1;
    parameter.alignment = std::max(parameter.alignment, BytesOf(argument));
    parameter.bytes =
        round_up(std::max(parameter.bytes, member_offset + BytesOf(argument)), parameter.alignment);
  }
  int end = 0;
  for (ParameterLayout& parameter : parameters) {
    parameter.offset = round_up(end, parameter.alignment);
    end = parameter.offset + parameter.bytes;
  }
  return parameters;
}

}  // namespace gridmark
