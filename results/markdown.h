// Markdown for GitHub, in which users' text stays text.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gridmark {

// The first line of `text`, cut to about `max_bytes` at the end of a character.
std::string Shorten(absl::string_view text, size_t max_bytes);

// A code span, in which GitHub makes nothing of HTML, links, mentions or emphasis. It holds the
// first line of `raw`, or the start of a long one.
std::string MarkdownCode(absl::string_view raw, bool in_table = true);

// A table under a title. The header and each row end with a line break.
struct MarkdownSection {
  std::string title;
  bool folded = false;
  std::string header;
  std::vector<std::string> rows;
};

// Adds the section's title, and as many of its rows as keep `text` within `limit`. Returns how many
// those are.
size_t AppendSection(const MarkdownSection& section, size_t limit, std::string& text);

}  // namespace gridmark
