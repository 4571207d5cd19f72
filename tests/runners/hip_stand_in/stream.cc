// The stream, its events and its graphs.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/runners/hip_stand_in/device.h"

namespace stand_in {
namespace {

using Graph = std::vector<Operation>;

struct Event {
  std::atomic<bool> reached = false;
  std::chrono::steady_clock::time_point time;
};

class Stream {
 public:
  ~Stream() {
    Add(nullptr);
    thread_.join();
  }

  void Add(Operation operation) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(operation));
    changed_.notify_all();
  }

  void Wait() {
    Require(capture == nullptr, "nothing waits for a stream that is capturing");
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return queue_.empty(); });
  }

  std::unique_ptr<Graph> capture;

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !queue_.empty(); });
      const Operation& operation = queue_.front();
      if (!operation) return;
      lock.unlock();
      operation();
      lock.lock();
      queue_.pop_front();
      if (queue_.empty()) changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Operation> queue_;
  std::thread thread_{[this] { Serve(); }};
};

Stream* the_stream = nullptr;

Stream& StreamOf(hipStream_t handle) {
  Require(handle != nullptr && reinterpret_cast<Stream*>(handle) == the_stream,
          "all work goes to the one stream that was created");
  return *the_stream;
}

}  // namespace

void Submit(hipStream_t handle, Operation operation) {
  Stream& stream = StreamOf(handle);
  stream.capture ? stream.capture->push_back(std::move(operation))
                 : stream.Add(std::move(operation));
}

void Drain() {
  if (the_stream != nullptr) the_stream->Wait();
}

}  // namespace stand_in

using stand_in::Event;
using stand_in::Graph;
using stand_in::Require;
using stand_in::StreamOf;

// NOLINTBEGIN(readability-identifier-naming)
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  Require(stand_in::the_stream == nullptr && flags == hipStreamNonBlocking,
          "one non-blocking stream");
  stand_in::the_stream = new stand_in::Stream;
  *stream = reinterpret_cast<hipStream_t>(stand_in::the_stream);
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  StreamOf(stream).Wait();
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() {
  stand_in::Drain();
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  delete &StreamOf(stream);
  stand_in::the_stream = nullptr;
  return hipSuccess;
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags) {
  Require(flags == 0 && !StreamOf(stream).capture, "a callback has no flags and is not captured");
  stand_in::Submit(stream, [=] { callback(stream, hipSuccess, data); });
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  Require((flags & hipEventDisableTiming) == 0, "events keep time");
  // hipEventDisableSystemFence, which came after HIP 5.4.
  const bool has_fence = (flags & 0x2000'0000) == 0;
  if (!has_fence && stand_in::Figure("VERSION", 60342134) < 50'500'000) return hipErrorInvalidValue;
  stand_in::NoteCall(has_fence ? "event with a fence" : "event");
  *event = reinterpret_cast<hipEvent_t>(new Event);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t handle, hipStream_t stream) {
  auto* event = reinterpret_cast<Event*>(handle);
  event->reached = false;
  stand_in::Submit(stream, [event] {
    event->time = std::chrono::steady_clock::now();
    event->reached = true;
  });
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  const auto* first = reinterpret_cast<Event*>(start);
  const auto* last = reinterpret_cast<Event*>(stop);
  Require(first->reached && last->reached, "events are read after they are reached");
  *milliseconds = std::chrono::duration<float, std::milli>(last->time - first->time).count();
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  delete reinterpret_cast<Event*>(event);
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  Require(!StreamOf(stream).capture, "captures do not nest");
  StreamOf(stream).capture = std::make_unique<Graph>();
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  Require(StreamOf(stream).capture != nullptr, "a capture ends after it begins");
  *graph = reinterpret_cast<hipGraph_t>(StreamOf(stream).capture.release());
  return hipSuccess;
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t*, size_t* count) {
  *count = reinterpret_cast<Graph*>(graph)->size();
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph,
                                        unsigned long long) {
  *instance = reinterpret_cast<hipGraphExec_t>(new Graph(*reinterpret_cast<Graph*>(graph)));
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
  stand_in::NoteCall("graph");
  stand_in::Submit(stream, [nodes = *reinterpret_cast<Graph*>(instance)] {
    for (const stand_in::Operation& node : nodes) node();
  });
  return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  delete reinterpret_cast<Graph*>(graph);
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t instance) {
  delete reinterpret_cast<Graph*>(instance);
  return hipSuccess;
}
// NOLINTEND(readability-identifier-naming)
