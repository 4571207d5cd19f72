#include "codegen/bundle/input_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "definitions/manifest.h"
#include "llvm/Support/xxhash.h"
#include "support/file.h"
#include "support/hash.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// A file system's clock may tick only every 2 s, and two writes in one tick leave the same stamp.
constexpr std::chrono::seconds kCoarsestTick(2);
constexpr size_t kDigestLength = 32;

// Python lists the folder of a script, which is where records, reports and logs tend to land too.
constexpr std::array kResultExtensions = {".jsonl", ".html", ".log", ".db", ".diff", ".swp"};

bool IsUnder(absl::string_view path, absl::string_view folder) {
  return absl::ConsumePrefix(&path, folder) && (path.empty() || path[0] == '/');
}

// Python writes it as it goes, so compilers that run side by side see it come and change.
bool IsBytecode(const std::string& path) { return absl::StrContains(path, "/__pycache__"); }

// Such as a temporary folder, a device's lock or the draft of a file.
bool IsScratchName(const std::string& name) {
  return name.starts_with("gridmark-") || name.starts_with(".draft-");
}

bool IsBundleFolder(const fs::path& folder) {
  std::string start(64, '\0');
  std::ifstream(folder / kManifestFileName).read(start.data(), std::ssize(start));
  return absl::StrContains(start, "\"generations\"");
}

std::set<std::string> NamesIn(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::path& path : PathsIn(folder)) names.insert(path.filename());
  return names;
}

std::string StampText(const FileStamp& stamp) {
  return absl::StrCat(stamp.mode, " ", stamp.inode, " ", stamp.size, " ", stamp.modified_ns, " ",
                      stamp.changed_ns);
}

// As written, and with links resolved.
std::vector<std::string> Spellings(const std::vector<fs::path>& paths) {
  std::vector<std::string> spellings;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    const fs::path absolute = fs::absolute(path, ignored);
    for (const fs::path& one :
         {absolute.lexically_normal(), fs::weakly_canonical(absolute, ignored)}) {
      if (!path.empty() && !one.empty())
        spellings.emplace_back(absl::StripSuffix(one.c_str(), "/"));
    }
  }
  return spellings;
}

}  // namespace

absl::StatusOr<std::string> FileDigest(const fs::path& path) {
  // Not mapped: a compiler that is being linked anew would end this process with SIGBUS.
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 17> block;
  std::string digests;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
        {reinterpret_cast<const uint8_t*>(block.data()), static_cast<size_t>(file.gcount())});
    digests.append(reinterpret_cast<const char*>(&hash), sizeof hash);
  }
  if (!file.eof()) return BadInput(path.string(), ": cannot be read");
  return Sha256Hex(digests).substr(0, kDigestLength);
}

InputFiles::InputFiles(const std::vector<fs::path>& own_folders,
                       const std::vector<fs::path>& outputs)
    : own_folders_(Spellings(own_folders)), outputs_(Spellings(outputs)) {
  outputs_.insert(outputs_.end(), own_folders_.begin(), own_folders_.end());
}

absl::StatusOr<Json> InputFiles::Describe(const FileTrace& trace) {
  Json description = {
      {"missing", Json::array()}, {"found", Json::array()}, {"listed", Json::array()}};
  for (const auto& [path, seen] : trace.inputs) {
    if (IsOwn(path) || (IsBytecode(path) && !S_ISREG(seen.mode))) continue;
    if (!seen.exists()) {
      description["missing"].push_back(path);
      continue;
    }
    Known& known = LookAt(path);
    const std::string& content = ContentOf(path, known);
    // After the hashing, so that a write during it shows too.
    const FileStamp now = FileStamp::Of(path);
    const bool is_same = (S_ISREG(seen.mode) ? now == seen : now.inode == seen.inode) &&
                         described_.try_emplace(path, content).first->second == content;
    if (!is_same && IsBytecode(path)) continue;
    if (!is_same) return absl::AbortedError(path);
    description["found"].push_back(
        Json::array({path, known.target, content, known.is_settled ? StampText(now) : ""}));
  }
  for (const auto& [folder, names] : trace.listings) {
    if (IsOwn(folder) || IsBytecode(folder)) continue;
    std::set<std::string> written;
    for (const fs::path path : trace.written) {
      if (path.parent_path() == folder) written.insert(path.filename());
    }
    description["listed"].push_back(
        Json::array({folder, DigestOfNames(folder, names, written), written}));
  }
  return description;
}

bool InputFiles::AreAsDescribed(const Json& description) {
  if (description.is_null()) return true;
  const auto is_missing = [](const Json& path) {
    return !FileStamp::Of(path.get<std::string>()).exists();
  };
  const auto is_same_file = [&](const Json& file) {
    const std::string path = file.at(0);
    Known& known = LookAt(path);
    // With another stamp the content may still be the same, as after a fresh checkout.
    return known.stamp.exists() && file.at(1) == known.target &&
           (file.at(3) == StampText(known.stamp) || file.at(2) == ContentOf(path, known));
  };
  const auto has_same_names = [&](const Json& listing) {
    const std::string folder = listing.at(0);
    return listing.at(1) == DigestOfNames(folder, NamesIn(folder), listing.at(2));
  };
  return std::ranges::all_of(description.at("missing"), is_missing) &&
         std::ranges::all_of(description.at("found"), is_same_file) &&
         std::ranges::all_of(description.at("listed"), has_same_names);
}

InputFiles::Known& InputFiles::LookAt(const std::string& path) {
  const FileStamp stamp = FileStamp::Of(path);
  Known& known = known_[path];
  if (known.is_settled && known.stamp == stamp) return known;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::nanoseconds(stamp.changed_ns);
  std::error_code ignored;
  const std::string target = fs::canonical(path, ignored);
  return known = {stamp, age > kCoarsestTick, target == path ? "" : target, std::nullopt};
}

const std::string& InputFiles::ContentOf(const std::string& path, Known& known) {
  if (known.content) return *known.content;
  const int64_t mode = known.stamp.mode;
  if (!S_ISREG(mode)) return known.content.emplace(absl::StrCat("type ", mode & S_IFMT));
  return known.content.emplace(FileDigest(path).value_or(StampText(known.stamp)) +
                               ((mode & S_IXUSR) != 0 ? " executable" : ""));
}

std::string InputFiles::DigestOfNames(const fs::path& folder, const std::set<std::string>& names,
                                      const std::set<std::string>& written) {
  std::string text;
  for (const std::string& name : names) {
    if (!written.contains(name) && !IsOutput(folder / name)) absl::StrAppend(&text, name, "/");
  }
  return Sha256Hex(text).substr(0, kDigestLength);
}

// Whether a name that comes or goes is Gridmark's doing, and no change to the compiler.
bool InputFiles::IsOutput(const fs::path& path) {
  const auto [known, is_new] = is_output_.try_emplace(path, true);
  if (!is_new) return known->second;
  const auto leads_to = [&](const std::string& output) { return IsUnder(output, path.c_str()); };
  if (IsBytecode(path) || IsScratchName(path.filename()) || std::ranges::any_of(outputs_, leads_to))
    return true;
  if (!S_ISDIR(FileStamp::Of(path).mode))
    return known->second = std::ranges::count(kResultExtensions, path.extension()) > 0;
  if (IsBundleFolder(path) || IsBundleFolder(path / "base")) return true;
  std::error_code error;
  fs::directory_iterator it(path, error);
  while (!error && it != end(it) && IsScratchName(it->path().filename())) it.increment(error);
  return known->second = !error && it == end(it);
}

bool InputFiles::IsOwn(const std::string& path) const {
  return std::ranges::any_of(own_folders_,
                             [&](const std::string& folder) { return IsUnder(path, folder); });
}

}  // namespace gridmark
