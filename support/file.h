// Whole-file reads, atomic writes and temporary folders. Every error names the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark {

// Reads a file. One larger than `max_bytes` is refused.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes = int64_t{4} << 30);

// What lies directly in a folder, sorted. Empty if it cannot be read.
std::vector<std::filesystem::path> PathsIn(const std::filesystem::path& folder);

// Replaces `path` so that a reader, or a crash, sees either the old content or all of the new.
// Creates missing parent folders.
absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::string_view content);

// Writes all of `content` to a descriptor, continuing after interruptions and short writes.
absl::Status WriteAll(int fd, absl::string_view content);

// Creates a folder and its missing parents.
absl::Status CreateDirectories(const std::filesystem::path& path);

// A new, empty folder that is removed with its content on destruction.
class TempDir {
 public:
  // Creates it under `parent`, or under the system's temporary folder if that is empty.
  static absl::StatusOr<TempDir> Create(const std::filesystem::path& parent = {});

  TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TempDir& operator=(TempDir&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TempDir(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace gridmark
