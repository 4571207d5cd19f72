#include "runners/bundle/bundle.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "definitions/python_case.h"
#include "runners/bundle/given_values.h"
#include "runners/bundle/validate_program.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

absl::Status ValidatePath(const std::string& text) {
  const fs::path path(text);
  if (text.empty() || path.is_absolute() || absl::StrContains(text, '\0') ||
      std::ranges::any_of(path, [](const fs::path& part) { return part == ".."; })) {
    return BadInput("the path '", text, "' does not stay inside the bundle");
  }
  return absl::OkStatus();
}

absl::Status ValidatePython(const BundleGeneration& generation) {
  GM_ASSIGN_OR_RETURN(const auto program,
                      ParsePythonText<PythonProgram>(generation.program->python));
  if (generation.program->repeat_count < 1) return BadInput("repeat_count must be at least 1");
  if (generation.files.contains(program.file)) return absl::OkStatus();
  return BadInput("'", program.file, "' is not among its files");
}

absl::Status ValidateGeneration(const BundleGeneration& generation) {
  if (!generation.program) return absl::OkStatus();
  const CompileTarget* target = FindCompileTarget(generation.target);
  if (target == nullptr) return BadInput("this release knows no target '", generation.target, "'");
  GM_RETURN_IF_ERROR(ValidatePath(generation.directory));
  for (const auto& [file, hash] : generation.files) GM_RETURN_IF_ERROR(ValidatePath(file));

  const Program& program = *generation.program;
  if (!program.python.empty()) return ValidatePython(generation);
  std::vector<const Executable*> executables = {&program.executable, &program.reference.executable};
  for (const Program& dispatch : program.dispatches) {
    executables.insert(executables.end(), {&dispatch.executable, &dispatch.reference.executable});
  }
  for (const Executable* executable : executables) {
    std::vector<std::string> used;
    if (!program.compile_only || !executable->binary.empty()) used.push_back(executable->binary);
    if (!executable->ptx.empty()) used.push_back(executable->ptx);
    if (const std::optional<IreeModule>& iree = executable->iree) {
      used.push_back(iree->checked);
      used.insert(used.end(), iree->dispatch_modules.begin(), iree->dispatch_modules.end());
      // Those too large for a bundle are named where they lie.
      for (const ParameterFile& file : iree->parameter_files) {
        if (!fs::path(file.path).is_absolute()) used.push_back(file.path);
      }
    }
    for (const Launch& launch : executable->launches) {
      if (!launch.binary.empty()) used.push_back(launch.binary);
      if (!launch.ptx.empty()) used.push_back(launch.ptx);
    }
    for (const Buffer& buffer : executable->buffers) {
      if (!buffer.file.empty()) used.push_back(buffer.file);
    }
    for (const std::string& file : used) {
      GM_RETURN_IF_ERROR(ValidatePath(file));
      if (!generation.files.contains(file)) return BadInput("'", file, "' is not among its files");
    }
  }
  return program.compile_only ? absl::OkStatus() : ValidateProgram(program, target->backend);
}

absl::Status ValidateRun(const BundleRun& run) {
  const ExecutionConfig& e = run.execution;
  if (std::min({e.target_error, e.min_time_s, e.max_time_s, e.timeout_s}) < 0 ||
      std::min(e.min_samples, e.max_samples) < 0) {
    return BadInput("a limit on sampling is negative");
  }
  for (const std::string& file : run.input.files) GM_RETURN_IF_ERROR(ValidatePath(file));
  for (const std::string& file : run.input.expected) GM_RETURN_IF_ERROR(ValidatePath(file));
  return absl::OkStatus();
}

absl::StatusOr<Manifest> ParseManifest(absl::string_view text) {
  GM_ASSIGN_OR_RETURN(const Json json, ParseJson(text));
  if (json.contains("schema") && json["schema"] != kManifestSchema &&
      json["schema"] != kExtendedManifestSchema) {
    return BadInput("it has schema ", DumpJson(json["schema"]), ", and this release reads ",
                    kManifestSchema, " and ", kExtendedManifestSchema);
  }
  GM_ASSIGN_OR_RETURN(Manifest manifest, FromJson<Manifest>(json));
  std::set<absl::string_view> generations;
  for (const BundleGeneration& generation : manifest.generations) {
    GM_RETURN_IF_ERROR(WithContext(generation.name, ValidateGeneration(generation)));
    if (generation.id.empty() || !generations.insert(generation.id).second) {
      return BadInput(generation.name, ": its ID is empty or that of another generation");
    }
  }
  std::set<absl::string_view> runs;
  for (const BundleRun& run : manifest.runs) {
    GM_RETURN_IF_ERROR(WithContext(run.name, ValidateRun(run)));
    if (run.id.empty() || !runs.insert(run.id).second) {
      return BadInput(run.name, ": its ID is empty or that of another run");
    }
    if (!generations.contains(run.generation_id)) {
      return BadInput(run.name, ": there is no generation ", run.generation_id);
    }
  }
  return manifest;
}

// `root` is canonical.
absl::Status VerifyInside(const fs::path& root, const fs::path& relative) {
  std::error_code error;
  const fs::path real = fs::canonical(root / relative, error);
  if (error) return BadInput(relative.string(), ": ", error.message());
  if (std::ranges::mismatch(root, real).in1 != root.end()) {
    return BadInput(relative.string(), " is a link that leads outside the bundle");
  }
  if (!fs::is_regular_file(real, error)) return BadInput(relative.string(), " is not a file");
  return absl::OkStatus();
}

absl::Status VerifyInputFiles(const fs::path& root, const Case& subject, bool is_first_run) {
  const InputData& input = subject.run->input;
  if (input.kind == InputKind::kFiles && input.files.empty()) {
    return BadInput("'", input.name, "' has no files");
  }
  for (const std::string& file : input.files) GM_RETURN_IF_ERROR(VerifyInside(root, file));
  for (const std::string& file : input.expected) GM_RETURN_IF_ERROR(VerifyInside(root, file));
  if (IsPythonCase(subject)) return absl::OkStatus();
  for (const Buffer& buffer : subject.generation->program->executable.buffers) {
    if (!is_first_run || !IsNpy(buffer.file)) continue;
    GM_RETURN_IF_ERROR(
        ReadNpyFor(root / subject.generation->directory / buffer.file, buffer).status());
  }
  return ReadGivenValues(subject, {}).status();
}

absl::Status VerifyFiles(const Bundle& bundle) {
  std::error_code error;
  const fs::path root = fs::canonical(bundle.folder, error);
  if (error) return BadInput(error.message());
  for (const BundleGeneration& generation : bundle.manifest.generations) {
    if (!generation.program) continue;
    for (const auto& [file, hash] : generation.files) {
      const fs::path path = fs::path(generation.directory) / file;
      GM_RETURN_IF_ERROR(VerifyInside(root, path));
      GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(root / path));
      if (Sha256Hex(content) != hash) {
        return BadInput(path.string(), " is damaged: its hash is not the manifest's");
      }
    }
  }
  std::set<const BundleGeneration*> seen;  // The runs of a generation share its arrays.
  for (const Case& subject : CasesOf(bundle)) {
    if (!subject.generation->program || subject.generation->program->compile_only) continue;
    const bool is_first_run = seen.insert(subject.generation).second;
    GM_RETURN_IF_ERROR(
        WithContext(subject.run->name, VerifyInputFiles(root, subject, is_first_run)));
  }
  return absl::OkStatus();
}

fs::path FolderOf(const fs::path& path) {
  if (path.filename() != kManifestFileName) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

bool IsBundle(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(FolderOf(path) / kManifestFileName, ignored);
}

absl::StatusOr<Bundle> ReadBundle(const fs::path& path) {
  if (!IsBundle(path)) {
    return BadInput(path.string(), " is not a bundle: a folder with a ", kManifestFileName,
                    ", which `gridmark compile` writes");
  }
  auto lock = std::make_shared<const FolderLock>(FolderOf(path));
  const fs::path file = FolderOf(path) / kManifestFileName;
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxManifestBytes));
  absl::StatusOr<Manifest> manifest = ParseManifest(text);
  GM_RETURN_IF_ERROR(WithContext(file.string(), manifest.status()));
  return Bundle{FolderOf(path), *std::move(manifest), std::move(lock)};
}

absl::Status VerifyBundleFiles(const Bundle& bundle) {
  return WithContext(bundle.folder.string(), VerifyFiles(bundle));
}

}  // namespace gridmark
