#include "support/tools.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "support/build_paths.h"
#include "support/file.h"
#include "support/resources.h"
#include "support/units.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// Compilers put the cause first, and Python last.
constexpr size_t kKeptBytesAtEachEnd = 1500;
constexpr int kSignalled = 128;

std::string SearchPath() {
  const char* inherited = std::getenv("PATH");
  const fs::path checkout = ProgramPath().parent_path().parent_path().parent_path();
  return absl::StrCat(inherited == nullptr ? "/usr/bin:/bin" : inherited, ":",
                      (checkout / ".deps/venv/bin").string(),
                      ":" GRIDMARK_LLVM_ROOT "/bin:", kBuildCudaRoot,
                      "/bin:", (InstalledCudaDir() / "bin").string());
}

bool IsProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::string Shortened(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() <= 2 * kKeptBytesAtEachEnd) return std::string(text);
  return absl::StrCat(text.substr(0, kKeptBytesAtEachEnd), "\n[...]\n",
                      text.substr(text.size() - kKeptBytesAtEachEnd));
}

}  // namespace

absl::StatusOr<fs::path> FindTool(const std::string& name, const fs::path& directory) {
  std::error_code ignored;
  if (absl::StrContains(name, '/')) {
    fs::path path = fs::absolute(directory / name, ignored);
    if (IsProgram(path)) return path;
    return absl::NotFoundError(absl::StrCat(
        path.lexically_normal().string(),
        fs::exists(path, ignored) ? " is not an executable file" : ": there is no such program"));
  }
  const std::vector<std::string> folders = absl::StrSplit(SearchPath(), ':', absl::SkipEmpty());
  for (const fs::path folder : folders) {
    if (IsProgram(folder / name)) return fs::absolute(folder / name, ignored);
  }
  return absl::NotFoundError(absl::StrCat(
      "there is no program '", name, "' in PATH",
      absl::StrContains(name, ' ') ? "; a command is a list of words, not shell text" : ""));
}

fs::path BehindPythonLauncher(const fs::path& tool, const std::string& package_folder) {
  if (std::ifstream file(tool); file.get() != '#') return tool;
  std::error_code error;
  const fs::path libraries = fs::canonical(tool, error).parent_path().parent_path() / "lib";
  for (const fs::path& python : PathsIn(libraries)) {
    for (const char* packages : {"site-packages", "dist-packages"}) {
      fs::path program = python / packages / package_folder / tool.filename();
      if (IsProgram(program)) return program;
    }
  }
  return tool;
}

absl::StatusOr<std::string> RunTool(std::vector<std::string> command, const fs::path& directory) {
  ProcessSpec spec = AsFromShell(std::move(command));
  spec.directory = directory;
  spec.outputs[0] = kWholeOutput;
  return RunLimitedTool(std::move(spec));
}

absl::StatusOr<std::string> RunLimitedTool(ProcessSpec spec) {
  if (spec.command.empty()) return BadInput("the command is empty");
  GM_ASSIGN_OR_RETURN(const fs::path program, FindTool(spec.command[0], spec.directory));
  spec.command[0] = program;
  spec.environment.push_back("PATH=" + SearchPath());
  GM_ASSIGN_OR_RETURN(ProcessEnd end, RunToEnd(spec));
  if (end.Succeeded()) return std::move(end.outputs.front());
  const std::string name = program.filename();
  if (end.cause == ProcessEnd::Cause::kTimeLimit)
    return absl::DeadlineExceededError(
        absl::StrCat(name, " took more than ", spec.timeout_s, " s"));
  if (end.cause == ProcessEnd::Cause::kOutputLimit)
    return BadInput(name, " printed more than ", FormatBytes(spec.outputs.front().head_bytes));
  const std::string said =
      Shortened(end.outputs.back().empty() ? end.outputs.front() : end.outputs.back());
  // A shell passes on the death of the program that it ran as such an exit code.
  const int code = end.ShellCode();
  const std::string how = code > kSignalled && code < kSignalled + NSIG
                              ? absl::StrCat("crashed (", strsignal(code - kSignalled), ")")
                              : absl::StrCat("ended with status ", code);
  return BadInput(name, " ", how, said.empty() ? "" : ": ", said);
}

}  // namespace gridmark
