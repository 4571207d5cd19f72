#include "codegen/bundle/compile_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "support/hash.h"
#include "support/resources.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashLength = 64;
constexpr int64_t kDefaultLimitBytes = int64_t{10} << 30;
// No compile lasts this long, so what is older belongs to no living process.
constexpr auto kAbandonedAfter = std::chrono::hours(24);
constexpr char kFolders[] = "imported";
constexpr char kDrafts[] = "drafts";

// These differ between two shells of one user, or are Gridmark's own. Any other may steer a
// compiler: a miss costs seconds, and a wrong hit hides a regression.
constexpr std::array kPassingVariables = {"_=",
                                          "PWD=",
                                          "OLDPWD=",
                                          "SHLVL=",
                                          "TMPDIR=",
                                          "COLUMNS=",
                                          "LINES=",
                                          "TERM=",
                                          "TERM_",
                                          "COLORTERM=",
                                          "LS_COLORS=",
                                          "DISPLAY=",
                                          "WINDOWID=",
                                          "TMUX=",
                                          "TMUX_PANE=",
                                          "STY=",
                                          "SSH_",
                                          "XDG_SESSION_",
                                          "DBUS_SESSION_",
                                          "VSCODE_",
                                          "GRIDMARK_CACHE_",
                                          "GRIDMARK_COMMIT=",
                                          "GRIDMARK_LOCK_DIR="};

// The body of an entry is a line of JSON, and then the content of the files that it lists.
std::string Encode(const Compilation& compilation, const Json& inputs) {
  Json sizes = Json::object();
  for (const auto& [name, content] : compilation.files) sizes[name] = content.size();
  std::string body = DumpJson({{"program", compilation.program},
                               {"statistics", compilation.statistics},
                               {"files", sizes},
                               {"inputs", inputs}});
  body.push_back('\n');
  for (const auto& [name, content] : compilation.files) body.append(content);
  return body;
}

// It covers the name, so that an entry is of no use under another key.
std::string Checksum(const fs::path& path, absl::string_view body) {
  return Sha256Hex(path.filename().string() + Sha256Hex(body));
}

absl::Status WriteEntry(const fs::path& path, const std::string& body) {
  return WriteFileAtomically(path, Checksum(path, body) + body);
}

struct Entry {
  Json header;
  std::string files;
};

absl::StatusOr<Entry> ReadEntry(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  const absl::string_view body = absl::ClippedSubstr(text, kHashLength);
  if (text.substr(0, kHashLength) != Checksum(path, body))
    return absl::DataLossError(absl::StrCat(path.string(), ": damaged"));
  GM_ASSIGN_OR_RETURN(Json header, ParseJson(body.substr(0, body.find('\n'))));
  text.erase(0, text.find('\n') + 1);
  return Entry{std::move(header), std::move(text)};
}

absl::StatusOr<Compilation> Decode(Entry& entry) {
  Compilation compilation;
  GM_ASSIGN_OR_RETURN(compilation.program, FromJson<Program>(entry.header["program"]));
  GM_ASSIGN_OR_RETURN(compilation.statistics,
                      FromJson<CompileStatistics>(entry.header["statistics"]));
  absl::string_view rest = entry.files;
  for (const auto& [name, size] : entry.header["files"].items()) {
    compilation.files[name] = std::string(rest.substr(0, size.get<size_t>()));
    rest = absl::ClippedSubstr(rest, size.get<size_t>());
  }
  return compilation;
}

std::string DigestOfFolder(const fs::path& folder) {
  std::string text;
  for (const fs::path& file : PathsIn(folder))
    absl::StrAppend(&text, file.filename().string(), "/", FileDigest(file).value_or(""), "/");
  return Sha256Hex(text);
}

int64_t SizeOf(const fs::path& path) {
  const FileStamp stamp = FileStamp::Of(path);
  if (!S_ISDIR(stamp.mode)) return stamp.size;
  int64_t bytes = 0;
  for (const fs::path& file : PathsIn(path)) bytes += FileStamp::Of(file).size;
  return bytes;
}

// The time of the last use is that of the last change, as many disks record no reads.
void MarkUsed(const fs::path& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

fs::path FromEnvironment(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? fs::path() : fs::path(value) / below;
}

// Empty if there is to be no cache.
fs::path FolderOf(const CompileSettings& settings) {
  fs::path dir = settings.cache_dir;
  if (dir.empty()) dir = FromEnvironment("GRIDMARK_CACHE_DIR", "");
  if (dir.empty()) dir = FromEnvironment("XDG_CACHE_HOME", "gridmark");
  if (dir.empty()) dir = FromEnvironment("HOME", ".cache/gridmark");
  std::error_code ignored;
  return dir.empty() || !settings.use_cache ? fs::path() : fs::absolute(dir / "compiled", ignored);
}

absl::StatusOr<int64_t> LimitBytes() {
  const char* given = std::getenv("GRIDMARK_CACHE_SIZE");
  if (given == nullptr || *given == '\0') return kDefaultLimitBytes;
  const std::string lower = absl::AsciiStrToLower(given);
  absl::string_view text = lower;
  if (!absl::ConsumeSuffix(&text, "ib")) absl::ConsumeSuffix(&text, "b");
  const size_t unit = text.empty() ? text.npos : absl::string_view("kmgt").find(text.back());
  if (unit != text.npos) text.remove_suffix(1);
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !(number > 0) || std::isinf(number)) {
    return BadInput("GRIDMARK_CACHE_SIZE must be a size above zero, such as 500M or 20G, not '",
                    given, "'");
  }
  const double bytes = unit == text.npos ? number : number * std::pow(1024, unit + 1);
  return static_cast<int64_t>(std::min(bytes, 0x1p62));
}

}  // namespace

std::string SurroundingsOf(const fs::path& directory) {
  std::set<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto is_it = [&](const char* start) { return absl::StartsWith(*entry, start); };
    if (std::ranges::none_of(kPassingVariables, is_it)) variables.emplace(*entry);
  }
  std::error_code ignored;
  // Where Gridmark lies decides where it looks for tools.
  return Sha256Hex(absl::StrCat(fs::canonical(directory / ".", ignored).string(), "\n",
                                ProgramPath().string(), "\n",
                                absl::StrJoin(variables, absl::string_view("\0", 1))));
}

absl::Status WriteCompilation(const fs::path& path, const Compilation& compilation) {
  return WriteEntry(path, Encode(compilation, nullptr));
}

absl::StatusOr<Compilation> ReadCompilation(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(Entry entry, ReadEntry(path));
  return Decode(entry);
}

absl::StatusOr<std::unique_ptr<CompileCache>> CompileCache::Open(
    const CompileSettings& settings, const fs::path& bundle,
    std::function<void(const std::string&)> print) {
  GM_ASSIGN_OR_RETURN(const int64_t limit_bytes, LimitBytes());
  GM_ASSIGN_OR_RETURN(TempDir scratch, TempDir::Create());
  return std::unique_ptr<CompileCache>(new CompileCache(
      FolderOf(settings), limit_bytes, std::move(scratch), bundle, std::move(print)));
}

CompileCache::CompileCache(const fs::path& dir, int64_t limit_bytes, TempDir scratch,
                           const fs::path& bundle, std::function<void(const std::string&)> print)
    : dir_(dir),
      limit_bytes_(limit_bytes),
      scratch_(std::move(scratch)),
      print_(std::move(print)),
      inputs_({dir, scratch_.path()}, {bundle}) {}

CompileCache::~CompileCache() {
  using_folders_.reset();
  if (enabled()) Trim();
}

std::optional<Json> CompileCache::InputsOf(const std::string& maker, const FileTrace& trace,
                                           bool are_declared) {
  if (!enabled()) return std::nullopt;
  if (!trace.gap.empty() && !are_declared) {
    Warn(absl::StrCat("the results of ", maker, " are not cached. Gridmark cannot see all that it ",
                      "reads, since ", trace.gap,
                      ". A compiler's table can list those files under `depends`"));
    return std::nullopt;
  }
  absl::StatusOr<Json> inputs = inputs_.Describe(trace);
  if (inputs.ok()) return *std::move(inputs);
  WarnOfChange(std::string(inputs.status().message()));
  return std::nullopt;
}

void CompileCache::WarnOfChange(const std::string& file) {
  Warn(file + " changed while compiling, so what was made with it may be of either version, and " +
       "is not cached. Compile again");
}

std::optional<Compilation> CompileCache::Find(const std::string& key) {
  if (!enabled()) return std::nullopt;
  absl::StatusOr<Entry> entry = ReadEntry(dir_ / key);
  if (!entry.ok() || !inputs_.AreAsDescribed(entry->header["inputs"])) return std::nullopt;
  absl::StatusOr<Compilation> compilation = Decode(*entry);
  if (!compilation.ok()) return std::nullopt;
  MarkUsed(dir_ / key);
  return *std::move(compilation);
}

void CompileCache::Store(const std::string& key, const Compilation& compilation,
                         const Json& inputs) {
  if (enabled()) Write(key, Encode(compilation, inputs));
}

std::optional<fs::path> CompileCache::FindFolder(const std::string& key) {
  if (!enabled()) return std::nullopt;
  absl::StatusOr<Entry> entry = ReadEntry(dir_ / key);
  if (!entry.ok() || !inputs_.AreAsDescribed(entry->header["inputs"])) return std::nullopt;
  fs::path folder = dir_ / kFolders / entry->header.value("folder", "");
  if (!FileStamp::Of(folder).exists()) return std::nullopt;
  if (!using_folders_) using_folders_.emplace(dir_ / kFolders);
  if (DigestOfFolder(folder) != folder.filename()) return std::nullopt;
  MarkUsed(dir_ / key);
  MarkUsed(folder);
  return folder;
}

fs::path CompileCache::StoreFolder(const std::string& key, const fs::path& folder,
                                   const Json& inputs) {
  if (!enabled() || SizeOf(folder) > limit_bytes_) return folder;
  const absl::StatusOr<fs::path> copy = CopyIn(folder);
  WarnOfDisk(copy.status());
  if (!copy.ok()) return folder;
  MarkUsed(*copy);
  Added(SizeOf(*copy));
  Write(key, DumpJson({{"folder", copy->filename().string()}, {"inputs", inputs}}) + "\n");
  return *copy;
}

absl::StatusOr<fs::path> CompileCache::CopyIn(const fs::path& folder) {
  GM_RETURN_IF_ERROR(CreateDirectories(dir_ / kFolders));
  if (!using_folders_) using_folders_.emplace(dir_ / kFolders);
  fs::path copy = dir_ / kFolders / DigestOfFolder(folder);
  const auto is_there = [&] { return DigestOfFolder(copy) == copy.filename(); };
  if (is_there()) return copy;
  GM_ASSIGN_OR_RETURN(const TempDir draft, TempDir::Create(dir_ / kDrafts));
  // fs::copy would call a full disk an I/O error.
  for (const fs::path& file : PathsIn(folder)) {
    GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(file));
    GM_RETURN_IF_ERROR(WriteFileAtomically(draft.path() / "new" / file.filename(), content));
  }
  std::error_code error;
  if (std::error_code ignored; !is_there()) {
    fs::rename(copy, draft.path() / "damaged", ignored);
    fs::rename(draft.path() / "new", copy, error);
  }
  // Another process may have been first.
  if (error && !is_there()) return absl::ErrnoToStatus(error.value(), copy.string());
  return copy;
}

void CompileCache::Write(const std::string& key, const std::string& body) {
  if (std::ssize(body) > limit_bytes_) return;  // It would push out all else, and then itself.
  WarnOfDisk(WriteEntry(dir_ / key, body));
  Added(std::ssize(body));
}

void CompileCache::Added(int64_t bytes) {
  // A long compile must not overshoot by much, and a trim looks at every entry.
  bytes_since_trim_ += bytes;
  if (bytes_since_trim_ < limit_bytes_ / 10) return;
  bytes_since_trim_ = 0;
  Trim();
}

// A reader has an entry whole or misses it, so entries need no lock. Folders are read later, by
// path, so one goes only if no process is using any, or if it has lain unused for long.
void CompileCache::Trim() const {
  const FolderLock lock(dir_ / kFolders);
  const bool folders_are_free = lock.TryExclusive();
  const auto long_ago = fs::file_time_type::clock::now() - kAbandonedAfter;
  std::error_code ignored;
  std::vector<std::tuple<fs::file_time_type, fs::path, int64_t>> removable;
  int64_t total = 0;
  for (const fs::path& folder : {dir_, dir_ / kFolders, dir_ / kDrafts}) {
    for (const fs::path& path : PathsIn(folder)) {
      const std::string name = path.filename();
      const fs::file_time_type used = fs::last_write_time(path, ignored);
      if (ignored) continue;
      if (name.starts_with(".draft-") || folder.filename() == kDrafts) {
        if (used < long_ago) fs::remove_all(path, ignored);
      } else if (name.size() == kHashLength && std::ranges::all_of(name, absl::ascii_isxdigit)) {
        const int64_t bytes = SizeOf(path);
        total += bytes;
        if (folder == dir_ || folders_are_free || used < long_ago)
          removable.emplace_back(used, path, bytes);
      }
    }
  }
  std::ranges::sort(removable);
  for (const auto& [used, path, bytes] : removable) {
    if (total <= limit_bytes_) break;
    fs::remove_all(path, ignored);
    total -= bytes;
  }
}

void CompileCache::Warn(const std::string& warning) {
  if (warnings_.insert(warning).second) print_("warning: " + warning);
}

void CompileCache::WarnOfDisk(const absl::Status& status) {
  if (status.ok() || std::exchange(warned_of_disk_, true)) return;
  Warn(absl::StrCat("compiling without the cache, which cannot be written (see --cache-dir and ",
                    "--no-cache): ", status.message()));
}

}  // namespace gridmark
