#include "runners/child_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/process.h"

namespace gridmark {
namespace {

absl::Status StartError(absl::string_view why) {
  return absl::UnavailableError(absl::StrCat("cannot start a worker: ", why));
}

}  // namespace

LineChannel::~LineChannel() { close(fd_); }

bool LineChannel::Send(absl::string_view line) const {
  const std::string text = absl::StrCat(line, "\n");
  for (size_t sent = 0; sent < text.size();) {
    const ssize_t count = send(fd_, text.data() + sent, text.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) sent += count;
  }
  return true;
}

std::optional<std::string> LineChannel::Receive(int timeout_ms) {
  while (true) {
    if (const size_t end = received_.find('\n'); end != std::string::npos) {
      std::string line = received_.substr(0, end);
      received_.erase(0, end + 1);
      return line;
    }
    pollfd readable = {.fd = fd_, .events = POLLIN};
    const int ready = closed_ ? 0 : poll(&readable, 1, timeout_ms);
    if (ready < 0 && errno == EINTR && timeout_ms < 0) continue;
    if (ready <= 0) return std::nullopt;
    char chunk[1 << 16];
    const ssize_t count = read(fd_, chunk, sizeof chunk);
    if (count > 0) received_.append(chunk, count);
    closed_ = count == 0 || (count < 0 && errno != EINTR);
  }
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    const std::function<void(LineChannel&)>& main) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return StartError(std::strerror(errno));
  std::unique_ptr<ChildProcess> child(new ChildProcess(ends[0]));
  const auto serve = [&] {
    close(ends[0]);
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_IGN);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    LineChannel channel(ends[1]);
    main(channel);
    return 0;
  };
  // Ctrl-Z must suspend the measuring too.
  absl::StatusOr<std::unique_ptr<Process>> process =
      Process::Start({.function = serve, .outputs = {}, .grace_s = 0, .shares_terminal = true});
  close(ends[1]);
  if (!process.ok()) return StartError(process.status().message());
  child->process_ = *std::move(process);
  return child;
}

ChildProcess::ChildProcess(int fd) : channel_(fd) {}

ChildProcess::~ChildProcess() = default;

std::string ChildProcess::Stop() {
  const std::unique_ptr<Process> process = std::move(process_);
  if (process == nullptr) return "has ended";
  process->Stop();
  const absl::StatusOr<ProcessEnd> end = process->Wait();
  if (!end.ok()) return absl::StrCat("failed: ", end.status().message());
  if (end->cause == ProcessEnd::Cause::kStuck) return "is stuck in the driver";
  return DescribeEnd(*end);
}

}  // namespace gridmark
