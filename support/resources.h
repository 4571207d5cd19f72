// What the running program knows about itself.
#pragma once

#include <filesystem>

#include "absl/strings/string_view.h"

namespace gridmark {

// The release, such as "0.1.0".
absl::string_view Version();

// The running program's own file.
std::filesystem::path ProgramPath();

// The folder of shipped files of one kind, such as "suites": ../share/gridmark/KIND from the
// program's folder, both in the build tree and when installed.
std::filesystem::path ResourceDir(absl::string_view kind);

// The folder with the `bin` and `lib` of the CUDA that was installed with the program: its own
// copy, or else NVIDIA's wheels in the same prefix. It need not exist.
std::filesystem::path InstalledCudaDir();

}  // namespace gridmark
