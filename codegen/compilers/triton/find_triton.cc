#include "codegen/compilers/triton/find_triton.h"

#include <re2/re2.h>

#include <cstdlib>
#include <set>

#include "absl/strings/str_split.h"
#include "definitions/compiler_kinds.h"
#include "support/python_environment.h"
#include "support/resources.h"
#include "support/tools.h"

namespace gridmark::codegen {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<TritonInstallation> AskForTriton(const PythonEnvironment& environment,
                                                const CompilerSpec& spec, double timeout_s) {
  TritonInstallation triton;
  triton.command = {environment.interpreter};
  triton.command.insert(triton.command.end(), spec.command.begin() + 1, spec.command.end());
  triton.command.push_back(ResourceDir("triton") / "gridmark_compile.py");
  if (!environment.packages.empty()) triton.command.push_back(environment.packages);

  ProcessSpec question = {
      .command = triton.command, .directory = spec.directory, .timeout_s = timeout_s};
  question.command.emplace_back("--where");
  GM_ASSIGN_OR_RETURN(const std::string answer, RunLimitedTool(std::move(question)));
  // A wrapper may print something first.
  const std::vector<std::string> lines = absl::StrSplit(answer, '\n', absl::SkipEmpty());
  const std::string name =
      environment.packages.empty() ? environment.interpreter : environment.packages;
  if (lines.size() < 2 || !lines[lines.size() - 2].starts_with("Triton ")) {
    return BadInput(name, lines.empty() ? " is not a Python" : ": " + lines.back());
  }
  triton.version = lines[lines.size() - 2];
  triton.package = lines.back();
  // Or else a mistyped side would be the default Triton, and compare equal to it.
  if (std::error_code ignored;
      !environment.packages.empty() &&
      !fs::equivalent(triton.package, environment.packages / "triton", ignored))
    return BadInput(name, " has no folder 'triton'");
  return triton;
}

}  // namespace

absl::StatusOr<TritonInstallation> FindTriton(const CompilerSpec& spec, double timeout_s) {
  const bool is_named = spec.command[0] != InfoOf(CompilerKind::kTriton).program;
  GM_ASSIGN_OR_RETURN(const PythonEnvironment environment,
                      is_named ? FindPythonEnvironment(spec.command[0], spec.directory)
                               : DefaultPythonEnvironment());
  absl::StatusOr<TritonInstallation> triton = AskForTriton(environment, spec, timeout_s);
  if (triton.ok() || is_named || std::getenv("GRIDMARK_PYTHON") != nullptr) return triton;
  // The system's Python comes first in PATH. Triton's profiler shows which other one has Triton.
  const absl::StatusOr<fs::path> profiler = FindTool("proton");
  if (!profiler.ok()) return triton;
  absl::StatusOr<TritonInstallation> other =
      AskForTriton({.interpreter = profiler->parent_path() / "python3"}, spec, timeout_s);
  return other.ok() ? other : triton;
}

absl::Status AddTritonFiles(const TritonInstallation& triton, BuildHash& hash) {
  static const RE2 kDecidesCode(R"(.*\.(py|bc)|libtriton.*\.so|ptxas.*)");
  std::set<fs::path> files;
  std::error_code error;
  // In a developer's tree, the back ends are links.
  for (fs::recursive_directory_iterator it(triton.package,
                                           fs::directory_options::follow_directory_symlink, error);
       !error && it != end(it); it.increment(error)) {
    if (std::error_code ignored; it->is_regular_file(ignored) &&
                                 RE2::FullMatch(it->path().filename().string(), kDecidesCode))
      files.insert(it->path());
  }
  if (error) return BadInput(triton.package.string(), ": ", error.message());
  for (const fs::path& file : files) GM_RETURN_IF_ERROR(hash.AddPath(file));
  return absl::OkStatus();
}

}  // namespace gridmark::codegen
