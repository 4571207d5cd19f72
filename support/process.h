// The one way to start a process, be it a program or a forked copy of this one.
//
// Ownership. Between the caller and each child stands a keeper: a small process that adopts the
// child's orphans. It kills the whole tree, even what has left the process group, when the child
// ends, when it is stopped or passes a limit, and when the caller dies in any way.
//
// Signals. A child leads a process group of its own, so Ctrl-C reaches only the caller, which
// decides (see support/interrupt.h). Stopping is SIGTERM to the tree and, after a grace, SIGKILL.
//
// Output. It is read from pipes as it comes, and only so much of its start and its end is kept. So
// it neither blocks the child nor fills the memory or a disk.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/file.h"
#include "support/file_trace.h"
#include "support/status.h"

namespace gridmark {

// What is kept of a stream. If both ends are, a line "[...]" stands for the rest.
struct OutputLimit {
  size_t head_bytes = 64 << 10;
  size_t tail_bytes = 64 << 10;
  bool stops_child = false;  // When it writes more.
};

// For a stream that is a result, and so of no use in part.
inline constexpr OutputLimit kWholeOutput = {size_t{1} << 30, 0, true};

struct ProcessSpec {
  // A program and its arguments. No shell is involved, and its standard input is empty.
  std::vector<std::string> command;
  // Or else a function that returns the exit code. The caller must then have no other threads.
  std::function<int()> function;

  // For a program.
  std::filesystem::path directory;
  std::vector<std::string> environment;  // NAME=VALUE
  bool inherits = true;                  // The caller's other variables and open descriptors.

  // A pipe for each of the descriptors 1, 2 and so on. A single one takes both standard output and
  // standard error. With none, the child writes where the caller does.
  std::vector<OutputLimit> outputs = std::vector<OutputLimit>(2);

  double timeout_s = std::numeric_limits<double>::infinity();
  std::optional<int64_t> memory_bytes;  // Resident, in the whole tree.
  double grace_s = 1;                   // From SIGTERM to SIGKILL. With zero there is no SIGTERM.

  // TMPDIR is a new folder, which goes with the child. Not so if none can be made.
  bool private_temp_dir = true;
  // It stays in the caller's process group, where it can ask for a password, and gets Ctrl-Z.
  bool shares_terminal = false;
  // What it has started lives on if it ends by itself, as a build tool's server should.
  bool may_leave_daemons = false;
  // Fills in ProcessEnd::trace. The caller must have no other threads.
  bool traces_files = false;
  // The program reads the caller's standard input.
  bool keeps_input = false;
  // Asked at least once a second, and after each signal. If it says yes, the child is stopped.
  std::function<bool()> should_stop = {};
};

// For a tool of the user's that Gridmark only calls, such as git or a build system: it has the
// terminal and the TMPDIR of the caller, and may leave daemons.
ProcessSpec AsFromShell(std::vector<std::string> command);

struct ProcessEnd {
  // kStuck: it could not be killed, as happens inside a GPU driver, and was left behind.
  enum class Cause { kItself, kStopped, kTimeLimit, kMemoryLimit, kOutputLimit, kStuck };

  bool Succeeded() const { return cause == Cause::kItself && signal == 0 && exit_code == 0; }
  // As a shell reports it: 128 plus the signal's number if one ended the process.
  int ShellCode() const { return signal == 0 ? exit_code : 128 + signal; }

  Cause cause = Cause::kItself;
  int signal = 0;  // Not zero if one ended it.
  int exit_code = 0;
  double seconds = 0;
  int64_t peak_memory_bytes = 0;     // Of the largest process that was waited for.
  std::vector<std::string> outputs;  // One for each of ProcessSpec::outputs.
  FileTrace trace;
};

// A child that runs beside the caller. Destruction stops it.
class Process {
 public:
  static absl::StatusOr<std::unique_ptr<Process>> Start(ProcessSpec spec);

  // Reads output and enforces limits until one of `processes` has ended, and returns its index.
  static size_t WaitForAny(const std::vector<Process*>& processes);

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Asks the keeper to kill the tree, and does not wait.
  void Stop(ProcessEnd::Cause cause = ProcessEnd::Cause::kStopped);

  // Waits until the tree is gone. It is an error only if the program could not be started. Call it
  // at most once.
  absl::StatusOr<ProcessEnd> Wait();

 private:
  struct Pipe;

  explicit Process(ProcessSpec spec);

  double Seconds() const;
  double SecondsToNextCheck() const;
  void Step(const pollfd* polled);
  void EnforceLimits();
  void Finish();

  const ProcessSpec spec_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::optional<TempDir> temp_dir_;
  std::vector<Pipe> pipes_;  // The outputs, and then the keeper's report.
  pid_t keeper_ = -1;        // Negative once it has ended.
  double stopped_at_ = 0;
  double weighed_at_ = 0;
  ProcessEnd end_;
};

// Starts a child and waits for it.
absl::StatusOr<ProcessEnd> RunToEnd(ProcessSpec spec);

// Runs `count` children, `parallelism` at a time. `finish` is called as each ends, and an error of
// its own stops the others.
absl::Status RunInParallel(size_t count, int parallelism,
                           const std::function<ProcessSpec(size_t)>& spec_of,
                           const std::function<absl::Status(size_t, ProcessEnd)>& finish);

// "exited with code 3", "was killed by signal 11 (Segmentation fault)"
std::string DescribeEnd(const ProcessEnd& end);

}  // namespace gridmark
