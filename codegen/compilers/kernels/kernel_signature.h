// What a kernel takes, as far as its symbol or its source tells, and whether a launch gives that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "definitions/kernel_model.h"
#include "support/status.h"

namespace gridmark::codegen {

struct KernelParameter {
  enum class Kind { kUnknown, kPointer, kInteger, kFloat };

  std::string spelling;  // As it is declared.
  Kind kind = Kind::kUnknown;
  // Of a float, or of what a pointer points to, where that is a plain number.
  std::optional<ElementType> type = std::nullopt;
  bool is_read_only = false;  // A pointer to const.
};

// From the symbol if it is mangled, and otherwise from the declaration in `source`. Empty if that
// cannot be told, as when a macro declares the kernel.
std::vector<KernelParameter> ReadKernelParameters(const std::string& symbol,
                                                  KernelLanguage language,
                                                  const std::string& source);

// `launch` is `declared` as it will run, and `parameter_bytes` comes from the binary. The sizes
// must be equal, and so must the types where `parameters` knows them.
absl::Status CheckSignature(const DeclaredLaunch& declared, const Launch& launch,
                            const std::vector<int>& parameter_bytes,
                            std::vector<KernelParameter> parameters);

}  // namespace gridmark::codegen
