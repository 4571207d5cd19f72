#include "support/internal/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "support/internal/file_tracer.h"
#include "support/interrupt.h"

namespace gridmark::internal {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// A process that is forked while the tree is being killed is found by the next sweep.
constexpr timespec kBetweenSweeps = {.tv_nsec = 20'000'000};

void Send(int fd, const KeeperReport& report) {
  WriteAll(fd, {reinterpret_cast<const char*>(&report), sizeof report}).IgnoreError();
}

[[noreturn]] void FailToStart(int report) {
  Send(report, {.start_error = errno});
  _exit(127);
}

[[noreturn]] void BecomeProgram(const KeeperPlan& plan) {
  const ProcessSpec& spec = plan.spec;
  int report = plan.pipes.back();
  if (const int empty = spec.keeps_input ? -1 : open("/dev/null", O_RDONLY); empty > STDIN_FILENO) {
    dup2(empty, STDIN_FILENO);
    close(empty);
  }
  if (!spec.inherits) {
    report = dup3(report, std::max<int>(spec.outputs.size(), STDERR_FILENO) + 1, O_CLOEXEC);
    closefrom(report + 1);
  }
  // An ignored signal stays ignored across exec, and Gridmark ignores these for reasons of its own.
  for (const int signal : {SIGTERM, SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_DFL);
  if (spec.directory.empty() || chdir(spec.directory.c_str()) == 0) {
    const char* program = plan.arguments[0];
    // execvpe would hand a file of unknown format to the shell.
    (std::strchr(program, '/') != nullptr ? execve : execvpe)(program, plan.arguments.data(),
                                                              plan.environment.data());
  }
  FailToStart(report);
}

[[noreturn]] void BecomeChild(const KeeperPlan& plan, pid_t keeper) {
  const ProcessSpec& spec = plan.spec;
  if (!spec.shares_terminal) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) _exit(1);
  for (int i = 0; i < std::ssize(spec.outputs); ++i) dup2(plan.pipes[i], STDOUT_FILENO + i);
  if (spec.outputs.size() == 1) dup2(STDOUT_FILENO, STDERR_FILENO);
  ResetInterruptsInChild();
  if (!spec.function) BecomeProgram(plan);
  for (const int fd : plan.pipes) close(fd);
  if (!plan.temp_dir.empty()) setenv("TMPDIR", plan.temp_dir.c_str(), 1);
  _exit(spec.function());
}

class Keeper {
 public:
  explicit Keeper(const KeeperPlan& plan) : plan_(plan) {}

  void Run() {
    std::signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, StopSignal());
    if (getppid() == plan_.caller) {
      StartChild();
      const bool ended_by_itself = WaitForChild();
      if (!ended_by_itself || !plan_.spec.may_leave_daemons) KillTree();
      Send(kReport, report_);
      if (tracer_) WriteAll(kReport, tracer_->Encode()).IgnoreError();
    }
    if (std::error_code ignored; getppid() != plan_.caller && !plan_.temp_dir.empty())
      fs::remove_all(plan_.temp_dir, ignored);
  }

 private:
  static constexpr int kReport = 0;  // The only descriptor that the keeper holds on to.

  void StartChild() {
    if (plan_.spec.traces_files) tracer_.emplace(plan_.temp_dir);
    const pid_t keeper = getpid();
    child_ = fork();
    if (child_ < 0) FailToStart(plan_.pipes.back());
    if (child_ == 0) {
      if (tracer_) tracer_->AwaitAttach();
      BecomeChild(plan_, keeper);
    }
    if (tracer_) tracer_->Attach(child_);
    // Out of the caller's group, the keeper survives a SIGKILL to all of it.
    setpgid(0, 0);
    // A copy of a lock or a socket would keep it held or open.
    dup2(plan_.pipes.back(), kReport);
    closefrom(kReport + 1);
  }

  // Returns false if the keeper is told to stop first.
  bool WaitForChild() {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, StopSignal());
    while (!child_ended_) {
      if (sigwaitinfo(&awaited, nullptr) == StopSignal()) return false;
      Reap();
    }
    return true;
  }

  // Attends to the processes that have ended or are stopped for the tracer. Returns whether any is
  // left.
  bool Reap() {
    // A busy tracee always has another stop to report, and must not keep a request to stop waiting.
    for (int i = 0; i < 1000; ++i) {
      int status = 0;
      rusage usage{};
      const pid_t pid = wait4(-1, &status, WNOHANG | __WALL, &usage);
      if (pid <= 0) return pid == 0;
      if (WIFSTOPPED(status)) {
        if (tracer_) tracer_->Resume(pid, status);
      } else if (pid == child_) {
        child_ended_ = true;
        report_ = {.wait_status = status, .peak_memory_bytes = int64_t{usage.ru_maxrss} * 1024};
      }
    }
    kill(getpid(), SIGCHLD);
    return true;
  }

  // Returns whether any process could be sent it.
  bool SignalTree(int signal) const {
    const std::vector<Descendant> tree = DescendantsOf(getpid());
    // The group is signalled at one stroke, which no fork can outrun. It also serves without /proc.
    bool any = !plan_.spec.shares_terminal && kill(-child_, signal) == 0;
    const bool group_has_it = any;
    for (const Descendant& one : tree) {
      if (!group_has_it || getpgid(one.pid) != child_) any |= kill(one.pid, signal) == 0;
    }
    if (tree.empty() && !child_ended_) any |= kill(child_, signal) == 0;
    return any;
  }

  // Returns whether any process is left after `duration`.
  bool ReapFor(std::chrono::duration<double> duration) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (const auto deadline = Clock::now() + duration; Reap();) {
      if (Clock::now() >= deadline) return true;
      sigtimedwait(&awaited, nullptr, &kBetweenSweeps);
    }
    return false;
  }

  void KillTree() {
    if (!Reap()) return;
    if (const std::chrono::duration<double> grace(plan_.spec.grace_s); grace.count() > 0) {
      if (SignalTree(SIGTERM) && !ReapFor(grace)) return;
    }
    // What cannot be signalled, such as a program that sudo runs, is not waited for.
    while (SignalTree(SIGKILL) && ReapFor(std::chrono::nanoseconds(kBetweenSweeps.tv_nsec))) {
    }
  }

  const KeeperPlan& plan_;
  std::optional<FileTracer> tracer_;
  pid_t child_ = -1;
  bool child_ended_ = false;
  KeeperReport report_{.wait_status = SIGKILL};
};

}  // namespace

void Keep(const KeeperPlan& plan) noexcept {
  Keeper(plan).Run();
  _exit(0);
}

std::vector<Descendant> DescendantsOf(pid_t root) {
  std::error_code error;
  // The /proc of another PID namespace has other numbers.
  if (fs::read_symlink("/proc/self", error) != absl::StrCat(getpid())) return {};
  std::multimap<pid_t, Descendant> children;
  for (fs::directory_iterator it("/proc", error); !error && it != end(it); it.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(it->path().filename().string(), &pid)) continue;
    const std::string stat = ReadFile(it->path() / "stat").value_or("");
    // proc_pid_stat(5): after the name, which may hold anything, come the state, the parent, and in
    // place 21 the resident pages.
    const std::vector<std::string> fields =
        absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    pid_t parent = 0;
    int64_t pages = 0;
    if (fields.size() > 21 && absl::SimpleAtoi(fields[1], &parent) &&
        absl::SimpleAtoi(fields[21], &pages))
      children.emplace(parent, Descendant{pid, pages * getpagesize()});
  }
  std::vector<Descendant> found;
  for (size_t next = 0; next <= found.size(); ++next) {
    const pid_t parent = next == 0 ? root : found[next - 1].pid;
    while (const auto child = children.extract(parent)) found.push_back(child.mapped());
  }
  return found;
}

}  // namespace gridmark::internal
