#include "codegen/binary/cuda_tools.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "support/build_paths.h"
#include "support/resources.h"
#include "support/tools.h"

namespace gridmark::codegen {

absl::StatusOr<std::filesystem::path> FindCudaTool(CudaTool tool) {
  const std::string name = tool == CudaTool::kNvdisasm ? "nvdisasm" : "cuobjdump";
  const std::string variable = "GRIDMARK_" + absl::AsciiStrToUpper(name);
  if (const char* chosen = std::getenv(variable.c_str()); chosen != nullptr && *chosen != '\0') {
    absl::StatusOr<std::filesystem::path> found = FindTool(chosen);
    GM_RETURN_IF_ERROR(WithContext(variable, found.status()));
    return found;
  }
  for (const std::filesystem::path& folder :
       {InstalledCudaDir() / "bin", std::filesystem::path(kBuildCudaTools), {}}) {
    if (auto found = FindTool(folder / name); found.ok()) return found;
  }
  return absl::NotFoundError(
      absl::StrCat(name, " was not found: run scripts/setup, or get it from the wheel nvidia-cuda-",
                   name, " and put it in PATH or name it in ", variable));
}

}  // namespace gridmark::codegen
