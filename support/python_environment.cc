#include "support/python_environment.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "support/file.h"
#include "support/tools.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr char kPythonVariable[] = "GRIDMARK_PYTHON";

bool IsThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Empty if the folder has none. A link that leads nowhere counts, so that the error names it.
fs::path InterpreterIn(const fs::path& folder) {
  for (const char* name : {"bin/python3", "bin/python", "python3", "python"}) {
    std::error_code ignored;
    if (IsThere(folder / name) && !fs::is_directory(folder / name, ignored)) return folder / name;
  }
  return {};
}

bool HoldsPackages(const fs::path& folder) {
  return std::ranges::any_of(PathsIn(folder), [](const fs::path& entry) {
    return entry.extension() == ".dist-info" || entry.extension() == ".py" ||
           IsThere(entry / "__init__.py");
  });
}

absl::StatusOr<PythonEnvironment> PythonInPath() {
  for (const char* name : {"python3", "python"}) {
    if (const absl::StatusOr<fs::path> found = FindTool(name); found.ok())
      return PythonEnvironment{*found};
  }
  return absl::NotFoundError(absl::StrCat("there is no python3 in PATH; install Python, or name ",
                                          "an environment in ", kPythonVariable));
}

absl::StatusOr<PythonEnvironment> Resolve(const std::string& name, const fs::path& directory,
                                          absl::StatusOr<PythonEnvironment> (*for_packages)()) {
  std::error_code ignored;
  const fs::path path = fs::absolute(directory / name, ignored);
  // A folder that happens to be called "python" does not hide the program.
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder || (name.starts_with("python") && !absl::StrContains(name, '/') &&
                     InterpreterIn(path).empty() && FindTool(name).ok())) {
    absl::StatusOr<fs::path> program = FindTool(name, directory);
    if (!program.ok() && IsThere(path)) program = FindTool(path);
    GM_RETURN_IF_ERROR(WithContext("'" + name + "' is no Python environment", program.status()));
    return PythonEnvironment{program->lexically_normal()};
  }
  if (const fs::path interpreter = InterpreterIn(path); !interpreter.empty()) {
    GM_ASSIGN_OR_RETURN(const fs::path program, FindTool(interpreter));
    return PythonEnvironment{program.lexically_normal()};
  }
  if (!HoldsPackages(path))
    return BadInput(name, " is no Python environment: it has neither bin/python nor packages");
  GM_ASSIGN_OR_RETURN(PythonEnvironment environment, for_packages());
  environment.packages = path.lexically_normal();
  return environment;
}

}  // namespace

std::string InFrontOf(const char* variable, const std::string& folders) {
  const char* inherited = std::getenv(variable);
  const bool is_set = inherited != nullptr && *inherited != '\0';
  return absl::StrCat(variable, "=", folders, is_set ? ":" : "", is_set ? inherited : "");
}

std::vector<std::string> PythonEnvironment::Variables() const {
  std::string programs = interpreter.parent_path();
  std::vector<std::string> variables;
  if (!packages.empty()) {
    variables.push_back(InFrontOf("PYTHONPATH", packages));
    programs = absl::StrCat((packages / "bin").string(), ":", programs);
  }
  variables.push_back(InFrontOf("PATH", programs));
  const fs::path root = interpreter.parent_path().parent_path();
  if (IsThere(root / "pyvenv.cfg")) variables.push_back("VIRTUAL_ENV=" + root.string());
  if (IsThere(root / "conda-meta")) variables.push_back("CONDA_PREFIX=" + root.string());
  return variables;
}

absl::StatusOr<PythonEnvironment> FindPythonEnvironment(const std::string& name,
                                                        const fs::path& directory) {
  return Resolve(name, directory, DefaultPythonEnvironment);
}

absl::StatusOr<PythonEnvironment> DefaultPythonEnvironment() {
  const char* named = std::getenv(kPythonVariable);
  if (named == nullptr || *named == '\0') return PythonInPath();
  absl::StatusOr<PythonEnvironment> environment = Resolve(named, {}, PythonInPath);
  GM_RETURN_IF_ERROR(WithContext(kPythonVariable, environment.status()));
  return environment;
}

bool LooksLikePythonEnvironment(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored))
    return !InterpreterIn(path).empty() || HoldsPackages(path);
  const std::string name = path.filename();
  return (name.starts_with("python") || name.starts_with("pypy")) && IsThere(path);
}

}  // namespace gridmark
