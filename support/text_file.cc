#include "support/text_file.h"

#include <iconv.h>

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "support/file.h"

namespace gridmark {
namespace {

// Nothing if `bytes` is not valid in `encoding`.
std::optional<std::string> ToUtf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

std::optional<std::string> Decode(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0')) {
    return ToUtf8(bytes, "UTF-16LE");
  }
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return ToUtf8(bytes, "UTF-16BE");
  if (auto text = ToUtf8(bytes, "UTF-8")) return text;
  return ToUtf8(bytes, "WINDOWS-1252");
}

absl::StatusOr<std::string> Normalize(const std::filesystem::path& path, std::string bytes) {
  const std::optional<std::string> text = Decode(std::move(bytes));
  if (!text.has_value() || absl::StrContains(*text, '\0')) {
    return BadInput(path.string(), ": not a text file");
  }
  return absl::StrReplaceAll(absl::StripPrefix(*text, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes) {
  GM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, max_bytes));
  return Normalize(path, std::move(bytes));
}

absl::StatusOr<std::string> ReadLogFile(const std::filesystem::path& path) {
  GM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  return Normalize(path, std::move(bytes));
}

}  // namespace gridmark
