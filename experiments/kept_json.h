// The files in which the searches of `why` keep their plans and times.
#pragma once

#include <filesystem>
#include <string>

#include "support/file.h"
#include "support/json.h"

namespace gridmark {

// An empty T if there is no such file.
template <typename T>
absl::StatusOr<T> ReadKeptJson(const std::filesystem::path& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status())) return T();
  GM_RETURN_IF_ERROR(text.status());
  const absl::StatusOr<Json> json = ParseJson(*text);
  absl::StatusOr<T> value = json.ok() ? FromJson<T>(*json) : json.status();
  GM_RETURN_IF_ERROR(WithContext(path.string(), value.status()));
  return value;
}

}  // namespace gridmark
