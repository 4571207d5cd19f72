#include "runners/workers/scheduler.h"

#include <poll.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "runners/workers/device_lock.h"
#include "runners/workers/retries.h"
#include "runners/workers/worker.h"

namespace gridmark {
namespace {

// How often deadlines, locks and requests to stop are looked at.
constexpr int kTickMs = 20;

struct Lane {
  const HostDevice* device;
  std::deque<size_t> queue;      // The cases that it may run. Another lane may have taken some.
  std::vector<Record> attempts;  // Of the first in the queue.
  bool told_of_waiting = false;
  // In this order, so that the worker is gone before the lock is released.
  std::unique_ptr<DeviceLock> lock;
  std::unique_ptr<Worker> worker;

  void Release() {
    worker.reset();
    lock.reset();
  }
};

class Scheduler {
 public:
  Scheduler(const std::vector<Case>& cases, const std::vector<std::vector<size_t>>& placements,
            const std::vector<HostDevice>& devices, const RunSettings& settings,
            const ScheduleEvents& events)
      : cases_(cases),
        placements_(placements),
        settings_(settings),
        events_(events),
        lanes_(devices.size()) {
    for (size_t i = 0; i < devices.size(); ++i) lanes_[i].device = &devices[i];
  }

  absl::Status Run(const std::vector<size_t>& batch) {
    taken_.assign(cases_.size(), false);
    for (const size_t index : batch) {
      for (const size_t device : placements_[index]) lanes_[device].queue.push_back(index);
    }
    GM_RETURN_IF_ERROR(Drain(/*processors=*/false));
    return Drain(/*processors=*/true);
  }

 private:
  absl::Status Drain(bool processors) {
    while (true) {
      std::vector<pollfd> workers;
      std::vector<Lane*> finished;
      bool waits_for_lock = false;
      for (Lane& lane : lanes_) {
        if ((lane.device->backend == Backend::kCpu) != processors) continue;
        GM_ASSIGN_OR_RETURN(const bool is_finished, Advance(lane));
        if (is_finished) {
          finished.push_back(&lane);
        } else if (lane.worker != nullptr) {
          workers.push_back({.fd = lane.worker->fd(), .events = POLLIN});
        } else {
          waits_for_lock = true;
        }
      }
      // Two processes that each kept a lock while they waited for the other's would never end.
      if (!events_.next_batch || waits_for_lock) std::ranges::for_each(finished, &Lane::Release);
      if (workers.empty() && !waits_for_lock) return absl::OkStatus();
      poll(workers.data(), workers.size(), kTickMs);
    }
  }

  absl::Status Finish(Lane& lane, Record record) {
    const size_t index = lane.queue.front();
    lane.attempts.push_back(std::move(record));
    if (cases_[index].rival == nullptr && ShouldRetry(lane.attempts, settings_))
      return lane.worker->Begin(index);
    return events_.on_record(MergeAttempts(std::exchange(lane.attempts, {})));
  }

  // Does all that the lane can do without waiting. Returns whether it is finished.
  absl::StatusOr<bool> Advance(Lane& lane) {
    while (!events_.should_stop()) {
      if (lane.worker != nullptr && lane.worker->busy()) {
        std::optional<Record> record = lane.worker->Poll();
        if (!record) return false;
        GM_RETURN_IF_ERROR(Finish(lane, *std::move(record)));
        continue;
      }
      while (!lane.queue.empty() && taken_[lane.queue.front()]) lane.queue.pop_front();
      if (lane.queue.empty()) return true;
      if (lane.worker == nullptr) GM_RETURN_IF_ERROR(TryToClaim(lane));
      if (lane.worker == nullptr) return false;
      taken_[lane.queue.front()] = true;
      GM_RETURN_IF_ERROR(lane.worker->Begin(lane.queue.front()));
    }
    return absl::CancelledError("interrupted");
  }

  absl::Status TryToClaim(Lane& lane) {
    GM_ASSIGN_OR_RETURN(lane.lock, DeviceLock::TryAcquire(lane.device->uuid));
    if (lane.lock != nullptr) {
      lane.worker = std::make_unique<Worker>(cases_, *lane.device, settings_, events_.on_note);
    } else if (!std::exchange(lane.told_of_waiting, true)) {
      events_.on_note(absl::StrCat("waiting for another Gridmark process to finish with ",
                                   lane.device->hardware.product_name, " (", lane.device->uuid,
                                   ")"));
    }
    return absl::OkStatus();
  }

  const std::vector<Case>& cases_;
  const std::vector<std::vector<size_t>>& placements_;
  const RunSettings& settings_;
  const ScheduleEvents& events_;
  std::vector<Lane> lanes_;
  std::vector<bool> taken_;
};

}  // namespace

absl::Status RunOnDevices(const std::vector<Case>& cases,
                          const std::vector<std::vector<size_t>>& placements,
                          const std::vector<HostDevice>& devices, const RunSettings& settings,
                          const ScheduleEvents& events) {
  Scheduler scheduler(cases, placements, devices, settings, events);
  std::vector<size_t> batch(cases.size());
  std::iota(batch.begin(), batch.end(), 0);
  if (!events.next_batch) return scheduler.Run(batch);
  while (true) {
    GM_ASSIGN_OR_RETURN(batch, events.next_batch());
    if (batch.empty()) return absl::OkStatus();
    GM_RETURN_IF_ERROR(scheduler.Run(batch));
  }
}

}  // namespace gridmark
