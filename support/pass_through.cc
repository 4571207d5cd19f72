#include "support/pass_through.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "support/interrupt.h"

namespace gridmark {

ProcessSpec PassingThrough(std::vector<std::string> command) {
  // The terminal sends Ctrl-C to the program too, which may want to save its work.
  static constexpr std::chrono::seconds kTimeToEnd(3);
  using Clock = std::chrono::steady_clock;
  ProcessSpec spec = AsFromShell(std::move(command));
  spec.outputs.clear();
  spec.keeps_input = true;
  spec.grace_s = kTimeToEnd.count();
  spec.should_stop = [since = std::optional<Clock::time_point>()]() mutable {
    if (DeferredInterrupt::Signal() == 0) return false;
    if (!since) since = Clock::now();
    return DeferredInterrupt::Signal() == SIGTERM || Clock::now() - *since >= kTimeToEnd;
  };
  return spec;
}

absl::StatusOr<ProcessEnd> RunWithOutputAside(ProcessSpec spec) {
  const int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const absl::Cleanup restore = [&] {
    dup2(output, STDOUT_FILENO);
    close(output);
  };
  return RunToEnd(std::move(spec));
}

}  // namespace gridmark
