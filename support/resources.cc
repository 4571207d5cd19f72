#include "support/resources.h"

#include <glob.h>

#include <string>

#include "absl/strings/str_replace.h"

// Defined for programs that use the installed libraries, which lie elsewhere than the resources.
extern "C" [[gnu::weak]] const char* const gridmark_resource_root;

namespace gridmark {

absl::string_view Version() { return GRIDMARK_VERSION; }

std::filesystem::path ProgramPath() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::filesystem::path ResourceDir(absl::string_view kind) {
  if (&gridmark_resource_root != nullptr)
    return std::filesystem::path(gridmark_resource_root) / std::string(kind);
  return ProgramPath().parent_path().parent_path() / "share" / "gridmark" / std::string(kind);
}

std::filesystem::path InstalledCudaDir() {
  std::filesystem::path found = ResourceDir("cuda");
  if (std::error_code ignored; exists(found, ignored)) return found;
  // As pip lays out an environment, and a folder that --target names.
  const std::string prefix =
      absl::StrReplaceAll(ProgramPath().parent_path().parent_path().string(),
                          {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  for (const char* packages : {"/lib*/python3*/*-packages", ""}) {
    glob_t matches{};
    const bool has_any =
        glob((prefix + packages + "/nvidia/cu13").c_str(), 0, nullptr, &matches) == 0;
    if (has_any) found = matches.gl_pathv[0];
    globfree(&matches);
    if (has_any) break;
  }
  return found;
}

}  // namespace gridmark
