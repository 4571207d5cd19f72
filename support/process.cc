#include "support/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "support/exec.h"
#include "support/internal/file_tracer.h"
#include "support/internal/keeper.h"
#include "support/interrupt.h"

namespace gridmark {
namespace {

using Cause = ProcessEnd::Cause;

constexpr double kSecondsBetweenWeighings = 0.2;
// A GPU driver may take this long to release a killed process's memory.
constexpr double kLongestExitSeconds = 30;
// Above the descriptors that the child is given, so that placing one never closes another.
constexpr int kLowestPipeDescriptor = 10;

absl::Status OpenPipe(int& reading, int& writing) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  reading = fcntl(ends[0], F_DUPFD_CLOEXEC, kLowestPipeDescriptor);
  writing = fcntl(ends[1], F_DUPFD_CLOEXEC, kLowestPipeDescriptor);
  for (const int end : ends) close(end);
  if (reading < 0 || writing < 0) return absl::ErrnoToStatus(EMFILE, "cannot make a pipe");
  fcntl(reading, F_SETFL, O_NONBLOCK);
  return absl::OkStatus();
}

std::vector<std::string> EnvironmentOf(const ProcessSpec& spec, const std::string& temp_dir) {
  std::vector<std::string> merged = spec.environment;
  const auto add_unless_set = [&](absl::string_view text) {
    const absl::string_view name = text.substr(0, text.find('=') + 1);
    const auto sets_name = [&](const std::string& other) { return absl::StartsWith(other, name); };
    if (std::ranges::none_of(merged, sets_name)) merged.emplace_back(text);
  };
  if (!temp_dir.empty()) add_unless_set("TMPDIR=" + temp_dir);
  for (char** entry = environ; spec.inherits && *entry != nullptr; ++entry) add_unless_set(*entry);
  return merged;
}

}  // namespace

ProcessSpec AsFromShell(std::vector<std::string> command) {
  return {.command = std::move(command),
          .private_temp_dir = false,
          .shares_terminal = true,
          .may_leave_daemons = true};
}

struct Process::Pipe {
  // Returns whether there was anything.
  bool ReadSome() {
    std::array<char, 1 << 16> block;
    const ssize_t count = fd < 0 ? -1 : read(fd, block.data(), block.size());
    if (count == 0) Close();
    if (count <= 0) return false;
    const absl::string_view text(block.data(), count);
    const size_t room = std::min(limit.head_bytes - head.size(), text.size());
    head.append(text.data(), room);
    tail.append(text.data() + room, text.size() - room);
    if (tail.size() > limit.tail_bytes) {
      tail.erase(0, tail.size() - limit.tail_bytes);
      overflowed = true;
    }
    return true;
  }

  std::string Take() {
    if (overflowed && !head.empty() && !tail.empty()) head += "\n[...]\n";
    return std::move(head) + tail;
  }

  void Close() {
    if (fd >= 0) close(std::exchange(fd, -1));
  }

  OutputLimit limit;
  int fd = -1;
  std::string head;
  std::string tail;
  bool overflowed = false;
};

Process::Process(ProcessSpec spec) : spec_(std::move(spec)) {
  for (const OutputLimit& limit : spec_.outputs) pipes_.push_back({.limit = limit});
  pipes_.push_back({.limit = kWholeOutput});
  if (!spec_.private_temp_dir) return;
  if (absl::StatusOr<TempDir> made = TempDir::Create(); made.ok()) temp_dir_ = *std::move(made);
}

Process::~Process() {
  Stop();
  if (keeper_ > 0) WaitForAny({this});
  for (Pipe& pipe : pipes_) pipe.Close();
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(ProcessSpec spec_to_keep) {
  if (spec_to_keep.command.empty() && !spec_to_keep.function)
    return BadInput("the command is empty");
  std::unique_ptr<Process> process(new Process(std::move(spec_to_keep)));
  const ProcessSpec& spec = process->spec_;
  internal::KeeperPlan plan{.spec = spec, .caller = getpid()};
  const absl::Cleanup close_writing_ends = [&] {
    for (const int fd : plan.pipes) close(fd);
  };
  for (Pipe& pipe : process->pipes_) {
    GM_RETURN_IF_ERROR(OpenPipe(pipe.fd, plan.pipes.emplace_back(-1)));
  }
  if (std::error_code ignored; process->temp_dir_)
    plan.temp_dir = std::filesystem::absolute(process->temp_dir_->path(), ignored);
  const std::vector<std::string> environment = EnvironmentOf(spec, plan.temp_dir);
  plan.arguments = NullTerminated(spec.command);
  plan.environment = NullTerminated(environment);

  if (spec.function) std::fflush(nullptr);  // Or else the copy would print it again.
  const BlockedSignals blocked;
  const pid_t keeper = fork();
  if (keeper < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (keeper == 0) {
    for (Pipe& pipe : process->pipes_) pipe.Close();
    internal::Keep(plan);
  }
  process->keeper_ = keeper;
  StopOnInterrupt(keeper, internal::StopSignal());
  return process;
}

size_t Process::WaitForAny(const std::vector<Process*>& processes) {
  while (true) {
    std::vector<pollfd> polled;
    double seconds = 1;
    for (size_t i = 0; i < processes.size(); ++i) {
      if (processes[i]->keeper_ < 0) return i;
      for (const Pipe& pipe : processes[i]->pipes_) polled.push_back({pipe.fd, POLLIN, 0});
      seconds = std::min(seconds, processes[i]->SecondsToNextCheck());
    }
    poll(polled.data(), polled.size(), static_cast<int>(std::ceil(std::max(seconds, 0.) * 1000)));
    const pollfd* next = polled.data();
    for (Process* process : processes) {
      process->Step(next);
      next += process->pipes_.size();
    }
  }
}

void Process::Stop(Cause cause) {
  if (keeper_ < 0 || end_.cause != Cause::kItself) return;
  end_.cause = cause;
  stopped_at_ = Seconds();
  kill(keeper_, internal::StopSignal());
  kill(keeper_, SIGCONT);
}

absl::StatusOr<ProcessEnd> Process::Wait() {
  WaitForAny({this});
  // Without a report, the keeper itself was killed, and the child with it.
  internal::KeeperReport report{.wait_status = SIGKILL};
  const std::string said = pipes_.back().Take();
  if (said.size() >= sizeof report) std::memcpy(&report, said.data(), sizeof report);
  if (report.start_error != 0) {
    return absl::ErrnoToStatus(report.start_error,
                               "cannot start " + (spec_.function ? "a process" : spec_.command[0]));
  }
  end_.signal = WIFSIGNALED(report.wait_status) ? WTERMSIG(report.wait_status) : 0;
  end_.exit_code = WIFEXITED(report.wait_status) ? WEXITSTATUS(report.wait_status) : 0;
  end_.peak_memory_bytes = report.peak_memory_bytes;
  if (spec_.traces_files)
    end_.trace = internal::FileTracer::Decode(absl::ClippedSubstr(said, sizeof report));
  for (size_t i = 0; i < spec_.outputs.size(); ++i) end_.outputs.push_back(pipes_[i].Take());
  return std::move(end_);
}

double Process::Seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
}

double Process::SecondsToNextCheck() const {
  if (end_.cause != Cause::kItself) return kLongestExitSeconds;
  const double left = spec_.timeout_s - Seconds();
  return spec_.memory_bytes ? std::min(left, weighed_at_ + kSecondsBetweenWeighings - Seconds())
                            : left;
}

void Process::Step(const pollfd* polled) {
  for (Pipe& pipe : pipes_) {
    if (polled++->revents != 0) pipe.ReadSome();
  }
  const Pipe& report = pipes_.back();
  if (report.fd < 0) return Finish();
  // A child whose report has begun is over, however late the caller comes to read it.
  if (report.head.empty()) EnforceLimits();
}

void Process::EnforceLimits() {
  const double now = Seconds();
  if (end_.cause != Cause::kItself) {
    if (now - stopped_at_ < spec_.grace_s + kLongestExitSeconds) return;
    end_.cause = Cause::kStuck;
    return Finish();
  }
  if (now >= spec_.timeout_s) return Stop(Cause::kTimeLimit);
  if (spec_.should_stop && spec_.should_stop()) return Stop();
  for (const Pipe& pipe : pipes_) {
    if (pipe.overflowed && pipe.limit.stops_child) return Stop(Cause::kOutputLimit);
  }
  if (!spec_.memory_bytes || now < weighed_at_ + kSecondsBetweenWeighings) return;
  weighed_at_ = now;
  int64_t bytes = 0;
  for (const internal::Descendant& one : internal::DescendantsOf(keeper_))
    bytes += one.resident_bytes;
  if (bytes > *spec_.memory_bytes) Stop(Cause::kMemoryLimit);
}

void Process::Finish() {
  end_.seconds = Seconds();
  for (Pipe& pipe : pipes_) {
    // A pipe holds at most 16 blocks, however long a daemon goes on writing to it.
    for (int block = 0; block < 32 && pipe.ReadSome(); ++block) {
    }
    pipe.Close();
    if (pipe.overflowed && pipe.limit.stops_child && end_.cause == Cause::kItself)
      end_.cause = Cause::kOutputLimit;
  }
  ForgetOnInterrupt(keeper_);
  while (end_.cause != Cause::kStuck && waitpid(keeper_, nullptr, 0) < 0 && errno == EINTR) {
  }
  keeper_ = -1;
  temp_dir_.reset();
}

absl::StatusOr<ProcessEnd> RunToEnd(ProcessSpec spec) {
  GM_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(std::move(spec)));
  return process->Wait();
}

absl::Status RunInParallel(size_t count, int parallelism,
                           const std::function<ProcessSpec(size_t)>& spec_of,
                           const std::function<absl::Status(size_t, ProcessEnd)>& finish) {
  std::vector<std::pair<size_t, std::unique_ptr<Process>>> running;
  // All at once, so that their graces do not add up.
  const absl::Cleanup stop_the_rest = [&] {
    for (const auto& [job, process] : running) process->Stop();
  };
  for (size_t next = 0; next < count || !running.empty();) {
    for (; next < count && std::ssize(running) < std::max(parallelism, 1); ++next) {
      GM_ASSIGN_OR_RETURN(std::unique_ptr<Process> process, Process::Start(spec_of(next)));
      running.emplace_back(next, std::move(process));
    }
    std::vector<Process*> processes;
    processes.reserve(running.size());
    for (const auto& [job, process] : running) processes.push_back(process.get());
    const auto ended = running.begin() + Process::WaitForAny(processes);
    const size_t job = ended->first;
    GM_ASSIGN_OR_RETURN(ProcessEnd end, ended->second->Wait());
    running.erase(ended);
    GM_RETURN_IF_ERROR(finish(job, std::move(end)));
  }
  return absl::OkStatus();
}

std::string DescribeEnd(const ProcessEnd& end) {
  if (end.cause == ProcessEnd::Cause::kTimeLimit) return "was stopped at its time limit";
  if (end.signal == 0) return absl::StrCat("exited with code ", end.exit_code);
  return absl::StrCat("was killed by signal ", end.signal, " (", strsignal(end.signal), ")");
}

}  // namespace gridmark
