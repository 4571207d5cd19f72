#include "runners/thread_pool.h"

#include <algorithm>
#include <chrono>

namespace gridmark {
namespace {

constexpr std::chrono::microseconds kSpinTime(100);
// Many small items are taken several at a time, in about this many turns per thread.
constexpr int64_t kTurnsPerThread = 32;

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int thread = 1; thread < threads; ++thread) {
    helpers_.emplace_back([this, thread] { Serve(thread); });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::ForEach(int64_t count, Body body) {
  body_ = &body;
  count_ = count;
  next_ = 0;
  if (count <= 1) return TakeItems(0);
  ++epoch_;
  epoch_.notify_all();
  TakeItems(0);
  ++epoch_;
  while (inside_ > 0) std::this_thread::yield();
}

void ThreadPool::Serve(int thread) {
  for (uint32_t seen = 0; !stopping_;) {
    const auto bedtime = std::chrono::steady_clock::now() + kSpinTime;
    while (epoch_ == seen && std::chrono::steady_clock::now() < bedtime) {
    }
    epoch_.wait(seen);
    ++inside_;
    seen = epoch_;
    if (seen % 2 == 1) TakeItems(thread);
    --inside_;
  }
}

void ThreadPool::TakeItems(int thread) {
  const int64_t turn = std::max<int64_t>(count_ / (size() * kTurnsPerThread), 1);
  for (int64_t first = next_.fetch_add(turn); first < count_; first = next_.fetch_add(turn)) {
    for (int64_t item = first; item < std::min(first + turn, count_); ++item)
      (*body_)(item, thread);
  }
}

}  // namespace gridmark
