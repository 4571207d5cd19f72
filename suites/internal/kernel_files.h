// Finds files of kernels in a folder, and reads what target a file is written for.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "definitions/compile_target.h"
#include "support/status.h"

namespace gridmark::internal {

// The paths from `folder` of the files of kernels under it, sorted. Hidden folders, bundles and
// Python environments are passed over, and so is Python that defines no Triton kernel. It is an
// error if there are none.
absl::StatusOr<std::vector<std::filesystem::path>> FindKernelFiles(
    const std::filesystem::path& folder);

// Whether that would find one.
bool HoldsKernelFiles(const std::filesystem::path& folder);

struct KernelFileTargets {
  std::optional<Backend> only;     // The one vendor that it can be compiled for, if it is tied.
  std::vector<std::string> usual;  // Its own target, or else those that are usual for its kind.
  bool is_own = false;             // The file names that target.
  std::string unknown;             // A target that it names, and that Gridmark does not know.
};

absl::StatusOr<KernelFileTargets> TargetsOfKernelFile(const std::filesystem::path& path);

}  // namespace gridmark::internal
