#include "support/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "support/exec.h"
#include "support/file.h"

namespace gridmark {
namespace {

std::vector<std::string> EnvironmentWith(const std::vector<std::string>& overrides) {
  std::vector<std::string> merged = overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const absl::string_view text = *entry;
    const absl::string_view name = text.substr(0, text.find('=') + 1);
    const auto sets_name = [&](const std::string& other) { return absl::StartsWith(other, name); };
    if (std::ranges::none_of(overrides, sets_name)) merged.emplace_back(text);
  }
  return merged;
}

absl::StatusOr<std::string> ReadCaptured(int fd) {
  return ReadFile(absl::StrCat("/proc/self/fd/", fd));
}

}  // namespace

absl::StatusOr<ProcessResult> RunProcess(const std::vector<std::string>& command,
                                         const std::vector<std::string>& environment,
                                         const std::filesystem::path& directory) {
  if (command.empty()) return BadInput("the command is empty");
  // Files in memory, unlike pipes, never fill up and block the child.
  const int out = memfd_create("stdout", MFD_CLOEXEC);
  const int err = memfd_create("stderr", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  absl::Cleanup cleanup = [&] {
    posix_spawn_file_actions_destroy(&actions);
    close(out);
    close(err);
  };
  if (out < 0 || err < 0) return absl::ErrnoToStatus(errno, "cannot capture a program's output");
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  if (!directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());

  pid_t pid = 0;
  const std::vector<std::string> variables = EnvironmentWith(environment);
  if (const int error =
          posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, NullTerminated(command).data(),
                       NullTerminated(variables).data())) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, absl::StrCat("lost ", command[0]));
  }
  ProcessResult result;
  result.exit_code = ShellExitCode(status);
  GM_ASSIGN_OR_RETURN(result.out, ReadCaptured(out));
  GM_ASSIGN_OR_RETURN(result.err, ReadCaptured(err));
  return result;
}

std::optional<std::filesystem::path> FindProgram(const std::string& name) {
  const char* folders = std::getenv("PATH");
  if (folders == nullptr) return std::nullopt;
  for (absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::filesystem::path path = std::filesystem::path(std::string(folder)) / name;
    std::error_code ignored;
    if (is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace gridmark
