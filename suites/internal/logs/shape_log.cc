#include "suites/internal/logs/shape_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "suites/internal/logs/line_formats.h"
#include "suites/internal/logs/log_file.h"
#include "suites/internal/logs/shape_tally.h"
#include "suites/internal/logs/torch_trace.h"
#include "suites/internal/shape_header.h"

namespace gridmark::internal {
namespace {

constexpr size_t kMaxCommandBytes = 1 << 20;
constexpr size_t kListHeadBytes = 64 << 10;
constexpr uintmax_t kRememberedFromBytes = 1 << 20;

// Faster than string_view::find where the first letter is common.
size_t FindInLine(absl::string_view line, absl::string_view part) {
  const void* found = memmem(line.data(), line.size(), part.data(), part.size());
  return found == nullptr ? absl::string_view::npos : static_cast<const char*>(found) - line.data();
}

// The count that `sort | uniq -c` puts first, or 0. A number that is neither aligned as uniq aligns
// it nor right before the program may be a date or a rank.
int64_t UniqCount(absl::string_view prefix) {
  if (prefix.empty() || (prefix[0] != ' ' && !absl::ascii_isdigit(prefix[0]))) return 0;
  static const RE2 counted(R"(( *)([1-9]\d{0,7}) (\S*$)?)");
  std::string indent;
  std::string digits;
  re2::StringPiece rest(prefix.data(), prefix.size());
  if (!RE2::Consume(&rest, counted, &indent, &digits)) return 0;
  const size_t width = indent.size() + digits.size();
  const bool is_aligned = !indent.empty() && (width == 7 || width == 4);  // GNU's and BSD's.
  int64_t count = 0;
  return (is_aligned || rest.empty()) && absl::SimpleAtoi(digits, &count) ? count : 0;
}

// Finds the calls among a file's lines, in whichever formats they are.
class LogLineReader {
 public:
  explicit LogLineReader(ShapeTally& tally) : tally_(tally) {}

  // A line that ends in a backslash is read with the next.
  absl::Status Read(absl::string_view text, int64_t line) {
    if (continued_.empty()) line_ = line;
    text = absl::StripTrailingAsciiWhitespace(text);
    if (absl::ConsumeSuffix(&text, "\\") && continued_.size() < kMaxCommandBytes) {
      absl::StrAppend(&continued_, text, " ");
      return absl::OkStatus();
    }
    std::string whole;
    if (!continued_.empty() || absl::StrContains(text, '\x1B') || absl::StrContains(text, '\xA0')) {
      static const RE2 colour("\x1B\\[[0-9;]*[A-Za-z]", RE2::Latin1);
      whole = absl::StrCat(std::exchange(continued_, {}), text);
      RE2::GlobalReplace(&whole, colour, "");
      absl::StrReplaceAll({{"\u00A0", " "}}, &whole);  // From a web page.
      text = whole;
    }
    // A progress bar returns to the start of its line.
    while (!text.empty()) {
      const absl::string_view part = text.substr(0, text.find('\r'));
      GM_RETURN_IF_ERROR(ReadPart(part));
      text.remove_prefix(std::min(part.size() + 1, text.size()));
    }
    return absl::OkStatus();
  }

  bool has_found_any() const { return has_found_any_; }

 private:
  enum class Source { kHipblaslt, kRocblas, kMiopen, kCublaslt, kHipblasltTrace };
  struct Marker {
    absl::string_view text;
    Source source;
  };

  absl::Status ReadPart(absl::string_view text) {
    const absl::string_view trimmed = absl::StripLeadingAsciiWhitespace(text);
    // The second is a line of JSON, such as a record of a traced command.
    if (trimmed.empty() || trimmed[0] == '#' || absl::StartsWith(trimmed, "{\""))
      return absl::OkStatus();
    for (Marker& marker : markers_) {
      if (FindInLine(text, marker.text) == absl::string_view::npos) continue;
      std::swap(marker, markers_[0]);  // The next line is likely to have it too.
      return ReadMarked(text, markers_[0]);
    }
    if (std::optional<CutlassTable> table = CutlassTable::FromHeader(text)) {
      table_ = std::move(table);
      has_found_any_ = true;
    } else if (LoggedCall call; ReadRocmlirConfig(trimmed, call)) {
      return Count(std::move(call), 1);
    } else if (LoggedCall row; table_ && table_->ReadRow(text, row)) {
      return Count(std::move(row), 1);
    }
    return absl::OkStatus();
  }

  // Processes that share a file may leave several calls on one line.
  absl::Status ReadMarked(absl::string_view text, const Marker& marker) {
    size_t at = FindInLine(text, marker.text);
    int64_t count = UniqCount(text.substr(0, at));
    while (at != absl::string_view::npos) {
      const absl::string_view before = text.substr(0, at);
      text.remove_prefix(at + marker.text.size());
      at = FindInLine(text, marker.text);
      LoggedCall call;
      if (!ReadAfterMarker(marker.source, before, text.substr(0, at), call)) continue;
      if (count > 0)
        call.Approximate("the first number is taken as a count, as `uniq -c` writes it");
      // MIOpen logs its search for a kernel, and then each run.
      const bool is_search =
          marker.source == Source::kMiopen && absl::StrContains(before, "[LogCmdFind");
      GM_RETURN_IF_ERROR(Count(std::move(call), is_search ? 0 : std::max<int64_t>(count, 1)));
      count = 0;
    }
    return absl::OkStatus();
  }

  // False if the text only mentions the marker.
  static bool ReadAfterMarker(Source source, absl::string_view before, absl::string_view after,
                              LoggedCall& call) {
    if (source == Source::kHipblasltTrace) {
      // A log may have the same call's command too, which would then count twice.
      call.LeaveOut(
          "hipBLASLt's [Trace] of a product; only the commands that HIPBLASLT_LOG_MASK=32 logs are "
          "read");
      return true;
    }
    if (source == Source::kCublaslt) {
      // The calls of cuBLAS have names such as cublasLtHSHMatmul.
      const absl::string_view function = after.substr(0, after.find(']'));
      if (!absl::EndsWith(function, "Matmul")) return false;
      ReadCublasltTrace(after, call);
      return true;
    }
    absl::ConsumePrefix(&after, ".exe");
    absl::ConsumePrefix(&after, "\"");
    absl::string_view options = absl::StripLeadingAsciiWhitespace(after);
    if (options.size() == after.size()) return false;
    if (source == Source::kMiopen) {
      options.remove_prefix(std::min(options.find_first_of(" \t"), options.size()));
      options = absl::StripLeadingAsciiWhitespace(options);
    }
    if (options.size() < 2 || options[0] != '-' || options[1] == ' ') return false;
    if (source == Source::kHipblaslt) ReadHipblasltBench(after, call);
    if (source == Source::kRocblas) ReadRocblasBench(after, call);
    if (source == Source::kMiopen)
      ReadMiopenDriver(after, absl::StrContains(before, "[LogCmd"), call);
    return true;
  }

  absl::Status Count(LoggedCall call, int64_t times) {
    has_found_any_ = true;
    return tally_.Add(std::move(call), line_, times);
  }

  ShapeTally& tally_;
  Marker markers_[5] = {{"hipblaslt-bench", Source::kHipblaslt},
                        {"rocblas-bench", Source::kRocblas},
                        {"MIOpenDriver", Source::kMiopen},
                        {"[Trace][cublasLt", Source::kCublaslt},
                        {"[Trace][rocblaslt_matmul]", Source::kHipblasltTrace}};
  std::optional<CutlassTable> table_;
  std::string continued_;
  int64_t line_ = 0;
  bool has_found_any_ = false;
};

bool HasExtension(const std::filesystem::path& path,
                  std::initializer_list<absl::string_view> extensions) {
  return std::ranges::count(extensions, absl::AsciiStrToLower(path.extension().string())) > 0;
}

bool BeginsSuite(absl::string_view line) {
  static const RE2 schema(R"(\s*["']?schema["']?\s*=\s*\S+\s*(#.*)?)", RE2::Latin1);
  return absl::StrContains(line.substr(0, 32), "schema") &&
         RE2::FullMatch(re2::StringPiece(line.data(), line.size()), schema);
}

ShapeFileKind KindOfContent(const std::filesystem::path& path) {
  const bool is_named_list = HasListExtension(path);
  const ShapeFileKind by_name = is_named_list ? ShapeFileKind::kList : ShapeFileKind::kNone;
  LogFile file(path);
  if (IsTraceHead(file.head())) return ShapeFileKind::kLog;
  const std::string head(file.head().substr(0, kListHeadBytes));
  const bool is_binary = absl::StrContains(head.substr(0, 16), '\0');
  if (is_binary || (head.starts_with('{') && HasExtension(path, {".json", ".jsonl"})))
    return by_name;

  // Below a list's header, a command is only the note of a row.
  std::optional<CsvHeader> header = is_named_list ? FindShapeHeader(head) : std::nullopt;
  ShapeTally unused("", "");
  LogLineReader reader(unused);
  absl::string_view text;
  while (!(header && file.line() > header->rows.line()) && file.NextLine(text)) {
    if (BeginsSuite(text)) return by_name;
    reader.Read(text, 0).IgnoreError();
    if (reader.has_found_any()) return ShapeFileKind::kLog;
  }
  if (is_named_list || HasExtension(path, {".toml"})) return by_name;
  if (HasExtension(path, {".gz"})) return ShapeFileKind::kEmptyLog;
  const bool is_named_text = HasExtension(path, {".log", ".txt", ".out"});
  header = FindShapeHeader(head);
  if (header && (is_named_text || header->separator != ' ')) return ShapeFileKind::kList;
  return is_named_text ? ShapeFileKind::kEmptyLog : ShapeFileKind::kNone;
}

}  // namespace

bool HasListExtension(const std::filesystem::path& path) {
  return HasExtension(path, {".csv", ".tsv"});
}

ShapeFileKind KindOfShapeFile(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return HasListExtension(path) ? ShapeFileKind::kList : ShapeFileKind::kNone;
  if (size < kRememberedFromBytes) return KindOfContent(path);

  // A command asks several times, and a log's first call may be far down.
  auto version = std::tuple(path, size, std::filesystem::last_write_time(path, error));
  static std::mutex mutex;
  static std::pair<decltype(version), ShapeFileKind> last;
  const std::scoped_lock lock(mutex);
  if (last.first != version) last = {std::move(version), KindOfContent(path)};
  return last.second;
}

absl::StatusOr<std::vector<ShapeList>> ReadShapeLog(const std::filesystem::path& path,
                                                    std::vector<std::string>& warnings) {
  LogFile file(path);
  const bool is_trace = IsTraceHead(file.head());
  ShapeTally tally(path.string(), is_trace ? "event" : "line");
  if (is_trace) {
    GM_RETURN_IF_ERROR(ReadTorchTrace(file, path.string(), tally));
    return std::move(tally).Finish(warnings);
  }
  LogLineReader reader(tally);
  absl::string_view text;
  for (int64_t line = 1; file.NextLine(text) && file.status().ok(); ++line)
    GM_RETURN_IF_ERROR(reader.Read(text, line));
  GM_RETURN_IF_ERROR(file.status());
  GM_RETURN_IF_ERROR(reader.Read("", file.line()));  // Ends a line that is still continued.
  return std::move(tally).Finish(warnings);
}

}  // namespace gridmark::internal
