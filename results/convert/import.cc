#include "results/convert/import.h"

#include <re2/re2.h>

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "definitions/record_reader.h"
#include "results/convert/formats.h"
#include "results/history/history_db.h"
#include "support/file.h"
#include "support/json.h"
#include "support/text_file.h"

namespace gridmark {
namespace {

// Google Benchmark and Python write NaN and Infinity bare, which JSON does not allow.
std::string WithNullForNonNumbers(absl::string_view text) {
  static const RE2 non_number("(?i)-?(?:nan|inf(?:inity)?)");
  std::string strict;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!in_string && absl::string_view("-nNiI").find(text[i]) != absl::string_view::npos) {
      if (re2::StringPiece rest(&text[i], text.size() - i); RE2::Consume(&rest, non_number)) {
        strict += "null";
        i = text.size() - rest.size() - 1;
        continue;
      }
    }
    strict += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (in_string && text[i] == '\\' && i + 1 < text.size()) strict += text[++i];
  }
  return strict;
}

absl::string_view FirstLine(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return text.substr(0, text.find_first_of("\r\n"));
}

// By its keys, in any order, so that a damaged file still gets the error of its own format.
bool IsForeign(absl::string_view text) {
  static const RE2 foreign_key(R"re("(?:context|benchmarks|meta|devices|metric)"\s*:)re",
                               RE2::Latin1);
  static const RE2 record_key(R"re("schema"\s*:)re", RE2::Latin1);
  static const RE2 empty_list(R"(\s*\[\s*\]\s*)");
  const auto piece = [](absl::string_view s) { return re2::StringPiece(s.data(), s.size()); };
  if (const absl::string_view line = FirstLine(text); RE2::PartialMatch(piece(line), record_key)) {
    const absl::StatusOr<Json> json = ParseJson(WithNullForNonNumbers(line));
    if (!json.ok() || json->contains("schema")) return false;
  }
  return RE2::PartialMatch(piece(text), foreign_key) || RE2::FullMatch(piece(text), empty_list);
}

// The values of a file of JSON Lines, by line.
absl::StatusOr<std::map<int64_t, Json>> ParseJsonLines(absl::string_view text,
                                                       std::vector<std::string>& warnings) {
  const std::string unified = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  const std::vector<absl::string_view> lines = absl::StrSplit(unified, '\n');
  std::map<int64_t, Json> values;
  for (int64_t number = 1; number <= std::ssize(lines); ++number) {
    // Files that were joined with `cat` have a byte order mark at the start of each part.
    const absl::string_view line =
        absl::StripAsciiWhitespace(absl::StripPrefix(lines[number - 1], "\xEF\xBB\xBF"));
    if (line.empty()) continue;
    absl::StatusOr<Json> json = ParseJson(line);
    if (json.ok()) {
      values[number] = *std::move(json);
    } else if (number == std::ssize(lines) && IsTornRecord(line)) {
      warnings.push_back(absl::StrCat("ignored the unfinished last line, ", number));
    } else {
      return BadInput(absl::StrReplaceAll(
          json.status().message(), {{"at line 1, ", absl::StrCat("at line ", number, ", ")}}));
    }
  }
  return values;
}

template <typename Reader>
absl::StatusOr<std::vector<Record>> ReadAs(absl::string_view tool, Reader read) {
  try {
    return read();
  } catch (const std::exception& error) {
    return BadInput("as ", tool, " results: ", JsonErrorText(error));
  }
}

absl::StatusOr<std::vector<Record>> ParseForeign(absl::string_view raw,
                                                 std::vector<std::string>& warnings) {
  const std::string text = WithNullForNonNumbers(raw);
  const absl::StatusOr<Json> json = ParseJson(text);
  if (!json.ok()) {
    // Only PyTorch's format may have a value on each line.
    const absl::StatusOr<Json> first = ParseJson(FirstLine(text));
    if (!first.ok() || first->contains("benchmarks")) return json.status();
    GM_ASSIGN_OR_RETURN(const auto values, ParseJsonLines(text, warnings));
    std::vector<JsonLine> lines;
    lines.reserve(values.size());
    for (const auto& [number, value] : values) lines.push_back({number, &value});
    return ReadAs("PyTorch", [&] { return FromPytorch(lines, warnings); });
  }
  if (json->is_array() || json->contains("metric"))
    return ReadAs("PyTorch", [&] { return FromPytorch({{.json = &*json}}, warnings); });
  if (json->contains("devices")) return ReadAs("nvbench", [&] { return FromNvbench(*json); });
  if (json->contains("machine_info") || json->contains(Json::json_pointer("/benchmarks/0/stats")))
    return ReadAs("pytest-benchmark", [&] { return FromPytestBenchmark(*json, warnings); });
  return ReadAs("Google Benchmark", [&] { return FromGoogleBenchmark(*json); });
}

// Tools also write their results as tables, for which an error of JSON's syntax is no help.
absl::Status RefuseTable(const std::filesystem::path& path, const std::string& text) {
  static const RE2 google_titles(
      R"((?m)^(?:name,iterations,real_time,|Benchmark +Time +CPU +Iterations))", RE2::Latin1);
  if (RE2::PartialMatch(text, google_titles)) {
    return BadInput(path.string(),
                    ": this is a table of Google Benchmark, and its JSON is needed; write that "
                    "with --benchmark_out=FILE --benchmark_out_format=json");
  }
  if (path.extension() != ".csv" || absl::StartsWith(FirstLine(text), "{")) return absl::OkStatus();
  return BadInput(path.string(),
                  ": this is CSV, and records or a benchmark tool's JSON are needed; `gridmark "
                  "history changes` reads a series in CSV");
}

}  // namespace

absl::StatusOr<std::vector<Record>> ReadResults(const std::filesystem::path& path,
                                                std::vector<std::string>& warnings) {
  if (IsDatabase(path))
    return BadInput(path.string(), ": this is a database, and records are needed here");
  GM_ASSIGN_OR_RETURN(const std::string text, ReadLogFile(path));
  std::vector<Record> records;
  if (IsForeign(text)) {
    std::vector<std::string> notes;
    absl::StatusOr<std::vector<Record>> foreign = ParseForeign(text, notes);
    GM_RETURN_IF_ERROR(WithContext(path.string(), foreign.status()));
    records = *std::move(foreign);
    for (const std::string& note : notes) warnings.push_back(path.string() + ": " + note);
  } else {
    absl::StatusOr<RecordFile> file = ParseRecords(text, path.string());
    if (!file.ok()) GM_RETURN_IF_ERROR(RefuseTable(path, text));
    GM_RETURN_IF_ERROR(file.status());
    warnings.insert(warnings.end(), file->warnings.begin(), file->warnings.end());
    records = std::move(file->records);
  }
  if (records.empty()) warnings.push_back(path.string() + " holds no records");
  return records;
}

}  // namespace gridmark
