// What every caller of exec and wait needs.
#pragma once

#include <sys/wait.h>

#include <string>
#include <vector>

namespace gridmark {

// Pointers into `strings`, and then a null one: an argv or an envp.
inline std::vector<char*> NullTerminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// A status of waitpid as a shell reports it: 128 plus the signal's number if one ended the process.
inline int ShellExitCode(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace gridmark
