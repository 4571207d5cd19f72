#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "support/status.h"

namespace gridmark {

class Process;

// One end of a connection that carries lines of text.
class LineChannel {
 public:
  explicit LineChannel(int fd) : fd_(fd) {}
  LineChannel(const LineChannel&) = delete;
  LineChannel& operator=(const LineChannel&) = delete;
  ~LineChannel();

  int fd() const { return fd_; }

  // `line` must hold no line feed. Returns false if the other end is gone.
  bool Send(absl::string_view line) const;

  // The next line, waiting up to `timeout_ms` for each part of it, or forever if that is negative.
  // Empty if there is none by then, or if the other end is gone.
  std::optional<std::string> Receive(int timeout_ms);

  bool closed() const { return closed_; }

 private:
  int fd_;
  std::string received_;
  bool closed_ = false;
};

// A Process that runs one function, and talks to its parent in lines. It leaves SIGINT and SIGTERM
// to the parent, and prints only to standard error. The caller must have no other threads.
class ChildProcess {
 public:
  // Failure is an Unavailable error.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      const std::function<void(LineChannel& parent)>& main);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  LineChannel& channel() { return channel_; }

  // Kills it, waits until its devices are released, and says how it ended: "exited with code 3".
  std::string Stop();

 private:
  explicit ChildProcess(int fd);

  LineChannel channel_;
  std::unique_ptr<Process> process_;
};

}  // namespace gridmark
