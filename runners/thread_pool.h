#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace gridmark {

// Runs loops in parallel. Idle threads spin for about 0.1 ms, so that loops which follow each other
// start at once, and then sleep.
class ThreadPool {
 public:
  // The thread that calls ForEach counts as one of `threads`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls `body(item, thread)` for each item below `count`, where `thread` is below size(), and
  // returns when all are done. It does not wait for a sleeping thread that has taken no item.
  using Body = absl::FunctionRef<void(int64_t item, int thread)>;
  void ForEach(int64_t count, Body body);

 private:
  void Serve(int thread);
  void TakeItems(int thread);

  // Odd while a loop is open. The fields of the loop change only while it is even and no helper is
  // inside.
  std::atomic<uint32_t> epoch_ = 0;
  std::atomic<int> inside_ = 0;
  std::atomic<bool> stopping_ = false;
  const Body* body_ = nullptr;
  int64_t count_ = 0;
  alignas(64) std::atomic<int64_t> next_ = 0;
  std::vector<std::thread> helpers_;
};

}  // namespace gridmark
