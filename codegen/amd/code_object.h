#pragma once

#include <map>
#include <string>
#include <vector>

#include "definitions/manifest.h"
#include "support/status.h"

namespace gridmark::codegen {

// Each kernel's registers, spills and static shared memory, from the metadata note of an AMD code
// object. `parameter_bytes` gets the sizes of the arguments that a launch must give.
absl::StatusOr<std::map<std::string, KernelStatistics>> ReadCodeObjectStatistics(
    const std::string& code_object,
    std::map<std::string, std::vector<int>>* parameter_bytes = nullptr);

// What a launch of one kernel must respect.
struct KernelAbi {
  int max_threads = 0;       // In a workgroup.
  std::vector<int> offsets;  // Of its arguments, the hidden ones last.
};

absl::StatusOr<KernelAbi> ReadKernelAbi(const std::string& code_object, const std::string& kernel);

}  // namespace gridmark::codegen
