#include "codegen/bundle/bundle_writer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "codegen/binary/code_hash.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameLength = 150;
constexpr size_t kSuffixLength = 8;
// Lists the files of earlier manifests that could not be removed yet.
constexpr char kOutdatedFileName[] = ".outdated.json";

// Removes a file of the bundle and the folders that this empties, but nothing outside the bundle.
void Remove(const fs::path& dir, const std::string& file) {
  std::error_code error;
  const fs::path root = fs::canonical(dir, error);
  const fs::path named = root / file;
  fs::path path = fs::canonical(named.parent_path(), error) / named.filename();
  if (error || std::ranges::mismatch(root, path).in1 != root.end() || named.filename() == "..")
    return;
  while (path != root && fs::remove(path, error)) path = path.parent_path();
}

// The files of the folder's present manifest, if it has one.
absl::StatusOr<std::set<std::string>> FilesOfBundle(const fs::path& dir) {
  std::set<std::string> files;
  const fs::path path = dir / kManifestFileName;
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status())) return files;
  GM_RETURN_IF_ERROR(text.status());
  const absl::StatusOr<Manifest> manifest = FromJson<Manifest>(ParseJson(*text).value_or(Json()));
  if (!manifest.ok()) {
    return BadInput(path.string(),
                    ": is not a bundle's manifest; remove it or choose another folder");
  }
  for (const BundleGeneration& generation : manifest->generations) {
    for (const auto& [file, hash] : generation.files)
      files.insert(absl::StrCat(generation.directory, "/", file));
  }
  for (const BundleRun& run : manifest->runs) {
    files.insert(run.input.files.begin(), run.input.files.end());
    files.insert(run.input.expected.begin(), run.input.expected.end());
  }
  return files;
}

}  // namespace

std::string FolderName(absl::string_view name) {
  std::string folder;
  for (const char c : name.substr(0, kMaxNameLength)) {
    const bool keep = absl::ascii_isalnum(c) || ((c == '-' || c == '.') && !folder.empty());
    if (keep || (!folder.empty() && folder.back() != '_')) folder.push_back(keep ? c : '_');
  }
  while (!folder.empty() && folder.back() == '_') folder.pop_back();
  return folder.empty() ? "unnamed" : folder;
}

absl::StatusOr<BundleWriter> BundleWriter::Open(const fs::path& dir) {
  GM_RETURN_IF_ERROR(CreateDirectories(dir));
  GM_RETURN_IF_ERROR(FilesOfBundle(dir).status());
  return BundleWriter(dir);
}

absl::Status BundleWriter::AddGeneration(const Compilation& compilation,
                                         BundleGeneration& generation) {
  for (const auto& [file, content] : compilation.files) generation.files[file] = Sha256Hex(content);
  const Executable& executable = compilation.program.executable;
  generation.program = compilation.program;
  generation.statistics = compilation.statistics;
  // The launches count as code: a new grid or tensor map can change the time with the same binary.
  // The names of the model's operations cannot.
  std::vector<Launch> launches = executable.launches;
  for (Launch& launch : launches) launch.sources.clear();
  // A Python function's code is made only when it runs.
  if (compilation.program.python.empty()) {
    // A file that defines no kernel has no binary, and an empty name must not join the files.
    const auto hash_of = [&](const std::string& file) {
      return file.empty() ? "" : generation.files[file];
    };
    generation.binary_hash = Sha256Hex(
        absl::StrCat(hash_of(executable.binary), hash_of(executable.ptx), DumpJson(launches)));
    generation.code_hash = codegen::HashOfCode(executable, compilation.files);
  }
  generation.directory =
      absl::StrCat(FolderName(generation.name), "-",
                   Sha256Hex(generation.id + DumpJson(generation.files)).substr(0, kSuffixLength));
  for (const auto& [file, content] : compilation.files) {
    GM_RETURN_IF_ERROR(Write(absl::StrCat(generation.directory, "/", file), content));
  }
  return absl::OkStatus();
}

absl::StatusOr<BundleRun> BundleWriter::AddRun(const RunConfig& run) {
  BundleRun added{.id = run.id,
                  .name = run.name,
                  .generation_id = run.generation->id,
                  .device = *run.device,
                  .execution = *run.execution,
                  .input = *run.input,
                  .tags = run.tags,
                  .presets = run.presets};
  for (std::vector<std::string>* files : {&added.input.files, &added.input.expected}) {
    for (std::string& file : *files) {
      std::string& copy = copied_inputs_[file];
      if (copy.empty()) {
        GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(file));
        // The extension tells the format, so a long name must not lose it.
        const fs::path path(file);
        copy = absl::StrCat("inputs/", Sha256Hex(content).substr(0, 2 * kSuffixLength), "-",
                            FolderName(path.stem().string()), path.has_extension() ? "." : "",
                            path.has_extension() ? FolderName(path.extension().string()) : "");
        GM_RETURN_IF_ERROR(Write(copy, content));
      }
      file = copy;
    }
  }
  return added;
}

absl::Status BundleWriter::Finish(const Manifest& manifest) {
  GM_ASSIGN_OR_RETURN(std::set<std::string> outdated, FilesOfBundle(dir_));
  const Json listed = ParseJson(ReadFile(dir_ / kOutdatedFileName).value_or("")).value_or(Json());
  outdated.merge(FromJson<std::set<std::string>>(listed).value_or(std::set<std::string>()));
  for (const std::string& file : written_) outdated.erase(file);

  const std::string text = DumpJson(manifest, 1) + "\n";
  GM_RETURN_IF_ERROR(WriteFileAtomically(dir_ / kManifestFileName, text));
  // Another writer may have come and gone since.
  if (!lock_->TryExclusive() || ReadFile(dir_ / kManifestFileName).value_or("") != text) {
    return outdated.empty() ? absl::OkStatus()
                            : WriteFileAtomically(dir_ / kOutdatedFileName, DumpJson(outdated));
  }
  outdated.insert(kOutdatedFileName);
  for (const std::string& file : outdated) Remove(dir_, file);
  return absl::OkStatus();
}

absl::Status BundleWriter::Write(const std::string& path, const std::string& content) {
  written_.insert(path);
  const absl::StatusOr<std::string> present = ReadFile(dir_ / path);
  return present.ok() && *present == content ? absl::OkStatus()
                                             : WriteFileAtomically(dir_ / path, content);
}

}  // namespace gridmark
