#include "tests/testing/testing.h"

namespace gridmark {

std::string Utf16(absl::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

std::filesystem::path SourceDir() { return GRIDMARK_SOURCE_DIR; }
std::filesystem::path SharedDir() { return SourceDir().parent_path() / "shared"; }

ScratchDir::ScratchDir() : dir_(TempDir::Create().value()) {}

std::filesystem::path ScratchDir::Write(const std::string& name, absl::string_view content) const {
  std::filesystem::path file = path() / name;
  EXPECT_EQ(WriteFileAtomically(file, content), absl::OkStatus());
  return file;
}

}  // namespace gridmark
