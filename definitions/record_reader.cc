#include "definitions/record_reader.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "support/file.h"
#include "support/json.h"
#include "support/text_file.h"

namespace gridmark {
namespace {

// Files that were joined with `cat` have a byte order mark at the start of each part.
absl::string_view Trim(absl::string_view line) {
  return absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
}

// Removes the first line and its ending from `text`.
absl::string_view TakeLine(absl::string_view& text, bool& ended) {
  const auto is_ending = [](char c) { return c == '\n' || c == '\r'; };
  const absl::string_view line =
      text.substr(0, std::ranges::find_if(text, is_ending) - text.begin());
  text.remove_prefix(line.size());
  ended = absl::ConsumePrefix(&text, "\r\n") || absl::ConsumePrefix(&text, "\n") ||
          absl::ConsumePrefix(&text, "\r");
  return line;
}

bool IsUtf16(absl::string_view text) {
  return absl::StartsWith(text, "\xFF\xFE") || absl::StartsWith(text, "\xFE\xFF");
}

// Another tool may use the name of a detail for something else. Such a key is dropped, and
// `dropped` gets the reason. The keys that identify and time a case must be right.
absl::StatusOr<Record> RecordFromJson(Json json, std::vector<std::string>& dropped) {
  constexpr std::array kEssential = {"schema", "kind",       "id",     "name",     "status",
                                     "device", "samples_ns", "commit", "timestamp"};
  while (true) {
    absl::StatusOr<Record> record = FromJson<Record>(json);
    const absl::string_view problem = record.status().message();
    const std::string key(problem.substr(0, problem.find(':')));
    if (record.ok() || !json.contains(key) || std::ranges::count(kEssential, key) > 0)
      return record;
    dropped.push_back(absl::StrCat("ignored ", problem));
    json.erase(key);
  }
}

// Empty for a record of an unknown kind. `notes` gets what was passed over.
absl::StatusOr<std::optional<Record>> ParseLine(absl::string_view line,
                                                std::vector<std::string>& notes) {
  if (std::ssize(line) > kMaxRecordLineBytes) {
    return BadInput("the line is longer than the limit of ", kMaxRecordLineBytes, " bytes");
  }
  if (line == "{" || line.front() == '[') {
    return BadInput("expected one whole record on each line; `jq -c` writes JSON that way");
  }
  const absl::StatusOr<Json> json = ParseJson(line);
  if (!json.ok()) {
    return BadInput(absl::StrReplaceAll(json.status().message(), {{"at line 1, ", "at "}}));
  }
  if (const auto schema = json->find("schema");
      schema != json->end() && schema->is_number() && *schema != kRecordSchema) {
    return BadInput("the record has schema ", DumpJson(*schema), ", and this release reads ",
                    kRecordSchema);
  }
  if (const auto kind = json->find("kind"); kind != json->end() && kind->is_string()) {
    if (!FromJson<RecordKind>(absl::AsciiStrToLower(Trim(kind->get<std::string>()))).ok()) {
      notes.push_back("ignored a record of kind " + DumpJson(*kind));
      return std::nullopt;
    }
  }
  GM_ASSIGN_OR_RETURN(Record record, RecordFromJson(*json, notes));
  if (record.id.empty()) return BadInput("'id' is empty");
  if (std::ranges::any_of(record.samples_ns, [](double sample) { return sample < 0; })) {
    return BadInput("samples_ns: a time is negative");
  }
  return record;
}

}  // namespace

bool IsTornRecord(absl::string_view line) {
  line = Trim(line);
  if (line.empty()) return false;
  // After a power cut, a file system may show the unwritten end of a file as zeros.
  line = line.substr(0, line.find_last_not_of('\0') + 1);
  if (line.empty()) return true;
  // The start of a record has no fault before its end, so the parser runs past it.
  return line.front() == '{' &&
         absl::StartsWith(ParseJson(line).status().message(),
                          absl::StrCat("parse error at line 1, column ", line.size() + 1, ":"));
}

absl::StatusOr<RecordFile> ParseRecords(absl::string_view text, absl::string_view origin) {
  if (IsUtf16(text)) return BadInput(origin, ":1: the file is UTF-16; save it as UTF-8");
  RecordFile file;
  std::set<std::string> noted;
  for (int64_t number = 1; !text.empty(); ++number) {
    bool ended = false;
    const absl::string_view line = Trim(TakeLine(text, ended));
    if (line.empty()) continue;
    const std::string place = absl::StrCat(origin, ":", number);
    std::vector<std::string> notes;
    absl::StatusOr<std::optional<Record>> record = ParseLine(line, notes);
    if (!record.ok()) {
      if (ended || !IsTornRecord(line)) return WithContext(place, record.status());
      notes = {"ignored an unfinished last line"};
    } else if (record->has_value()) {
      file.records.push_back(**std::move(record));
    }
    for (const std::string& note : notes) {
      if (noted.insert(note).second) file.warnings.push_back(absl::StrCat(place, ": ", note));
    }
  }
  return file;
}

absl::StatusOr<RecordFile> ReadRecords(const std::filesystem::path& path) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadLogFile(path));
  return ParseRecords(text, path.string());
}

}  // namespace gridmark
