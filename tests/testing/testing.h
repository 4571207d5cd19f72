// What every test may use.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "support/file.h"
#include "support/status.h"

#define GM_ASSERT_OK(...) ASSERT_EQ(::gridmark::StatusOf(__VA_ARGS__), absl::OkStatus())

#define GM_ASSERT_OK_AND_ASSIGN(lhs, ...)                                         \
  auto GM_INTERNAL_CONCAT(gm_result_, __LINE__) = (__VA_ARGS__);                  \
  ASSERT_EQ(GM_INTERNAL_CONCAT(gm_result_, __LINE__).status(), absl::OkStatus()); \
  lhs = *std::move(GM_INTERNAL_CONCAT(gm_result_, __LINE__))

// Skips the test where the folder of public reference files is not beside the checkout.
#define GM_SKIP_WITHOUT_SHARED()                         \
  if (!std::filesystem::exists(::gridmark::SharedDir())) \
  GTEST_SKIP() << "needs the reference files in ../shared"

namespace gridmark {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The message of a Status or StatusOr, for matching with HasSubstr. Empty if it is OK.
template <typename T>
std::string ErrorOf(const T& result) {
  return std::string(StatusOf(result).message());
}

// As Windows saves it: little-endian, after a byte order mark.
std::string Utf16(absl::string_view ascii);

std::filesystem::path SourceDir();
std::filesystem::path SharedDir();

// A folder that lasts as long as the object.
class ScratchDir {
 public:
  ScratchDir();

  const std::filesystem::path& path() const { return dir_.path(); }

  // Writes a file in the folder and returns its path.
  std::filesystem::path Write(const std::string& name, absl::string_view content) const;

 private:
  TempDir dir_;
};

}  // namespace gridmark
