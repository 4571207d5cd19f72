#include "results/markdown.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace gridmark {

std::string Shorten(absl::string_view text, size_t max_bytes) {
  size_t end = std::min({text.find('\n'), text.size(), max_bytes});
  if (end == text.size()) return std::string(text);
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return absl::StrCat(text.substr(0, end), "...");
}

std::string MarkdownCode(absl::string_view raw, bool in_table) {
  if (raw.empty()) return "";
  std::string text = Shorten(raw, 400);
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  // A backslash before an escaped bar would undo the escape in some parsers.
  if (in_table) absl::StrReplaceAll({{"\\|", "\\ \\|"}, {"|", "\\|"}}, &text);
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  const char* const padding = fence.size() > 1 ? " " : "";
  return absl::StrCat(fence, padding, text, padding, fence);
}

size_t AppendSection(const MarkdownSection& section, size_t limit, std::string& text) {
  if (section.rows.empty()) return 0;
  const std::string title = absl::StrCat(section.title, " (", section.rows.size(), ")");
  absl::StrAppend(&text, section.folded ? "\n<details><summary>" : "\n### ", title,
                  section.folded ? "</summary>\n\n" : "\n\n");
  size_t shown = 0;
  for (const std::string& row : section.rows) {
    if (text.size() + section.header.size() + row.size() > limit) break;
    absl::StrAppend(&text, shown++ == 0 ? section.header : "", row);
  }
  if (shown < section.rows.size()) {
    absl::StrAppend(&text, "\n", section.rows.size() - shown, " more did not fit.\n");
  }
  if (section.folded) text += "\n</details>\n";
  return shown;
}

}  // namespace gridmark
