// Reads text as editors and spreadsheets save it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "support/status.h"

namespace gridmark {

// The file as UTF-8 with "\n" line ends and no byte order mark. It may be in UTF-8, in UTF-16 or,
// if it is neither, in Windows-1252.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes);

// The file as it is, unless a byte order mark shows UTF-16: then as ReadTextFile gives it. So a
// character that a torn last line cuts in two does not change how the rest is read.
absl::StatusOr<std::string> ReadLogFile(const std::filesystem::path& path);

}  // namespace gridmark
