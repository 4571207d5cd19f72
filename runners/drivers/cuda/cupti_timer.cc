#include "runners/drivers/cuda/cupti_timer.h"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "runners/drivers/cuda/cuda_api.h"
#include "runners/drivers/cuda/kernel_trace.h"

namespace gridmark {
namespace {

// Each release of CUPTI may extend the kernel record, and delivers its own version of it. The
// fields read here have kept their places since version 4, so the header's version need not be the
// library's. Should one move, the trial in MakeCuptiTimer fails and events are used.
using KernelRecord = CUpti_ActivityKernel9;
static_assert(offsetof(KernelRecord, start) == offsetof(CUpti_ActivityKernel4, start));
static_assert(offsetof(KernelRecord, end) == offsetof(CUpti_ActivityKernel4, end));
static_assert(offsetof(KernelRecord, name) == offsetof(CUpti_ActivityKernel4, name));
static_assert(offsetof(KernelRecord, correlationId) ==
              offsetof(CUpti_ActivityKernel4, correlationId));

constexpr CUpti_ActivityKind kKind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
constexpr CUpti_ActivityKind kTransferKinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY,
                                                 CUPTI_ACTIVITY_KIND_MEMSET};
constexpr size_t kBufferBytes = 1 << 20;

struct CuptiApi {
  GM_API_CALL(cuptiActivityRegisterCallbacks) register_callbacks;
  GM_API_CALL(cuptiActivityEnable) enable;
  GM_API_CALL(cuptiActivityDisable) disable;
  GM_API_CALL(cuptiActivityFlushAll) flush;
  GM_API_CALL(cuptiActivityGetNextRecord) next_record;
};

// CUPTI's callbacks take no context, and may run on a thread of its own.
struct Inbox {
  CuptiApi api;
  std::mutex mutex;
  std::vector<TracedKernel> kernels;
};

Inbox& GetInbox() {
  static auto* const inbox = new Inbox;
  return *inbox;
}

void ProvideBuffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *max_records = 0;
}

void TakeBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
  Inbox& inbox = GetInbox();
  const std::scoped_lock lock(inbox.mutex);
  for (CUpti_Activity* record = nullptr;
       inbox.api.next_record.function(buffer, valid_bytes, &record) == CUPTI_SUCCESS;) {
    const auto add = [&](const char* name, const auto* activity) {
      inbox.kernels.push_back({name, activity->start, activity->end, activity->correlationId});
    };
    // The later versions of the records of copies and fills only add to the first.
    if (record->kind == kKind) {
      const auto* kernel = reinterpret_cast<const KernelRecord*>(record);
      add(kernel->name == nullptr ? "" : kernel->name, kernel);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      add("memcpy", reinterpret_cast<const CUpti_ActivityMemcpy*>(record));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add("memset", reinterpret_cast<const CUpti_ActivityMemset*>(record));
    }
  }
  std::free(buffer);
}

// All that has run since the last call.
absl::StatusOr<std::vector<TracedKernel>> TakeTrace() {
  Inbox& inbox = GetInbox();
  GM_RETURN_IF_ERROR(inbox.api.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::scoped_lock lock(inbox.mutex);
  return std::exchange(inbox.kernels, {});
}

class CuptiTimer : public Timer {
 public:
  explicit CuptiTimer(const GpuStream& stream) : stream_(stream) {}
  ~CuptiTimer() override { GetInbox().api.disable(kKind).IgnoreError(); }

  std::string Method() const override { return "cupti"; }

  absl::Status Time(Prepare prepare, const Work& work) override {
    ++pending_;
    return stream_.RunGated([&] {
      GM_RETURN_IF_ERROR(prepare());
      return Enqueue(work);
    });
  }

  absl::StatusOr<std::vector<Sample>> Collect() override {
    GM_ASSIGN_OR_RETURN(std::vector<TracedKernel> trace, TakeTrace());
    return SamplesFromTrace(std::move(trace), std::exchange(pending_, 0));
  }

 private:
  const GpuStream& stream_;
  int pending_ = 0;
};

class BusyTimer : public Timer {
 public:
  explicit BusyTimer(const GpuStream& stream) : stream_(stream) {}
  ~BusyTimer() override {
    for (const CUpti_ActivityKind kind : kTransferKinds) GetInbox().api.disable(kind).IgnoreError();
  }

  std::string Method() const override { return "cupti"; }

  absl::Status Time(Prepare prepare, const Work& work) override {
    const auto prepare_unseen = [&] {
      GM_RETURN_IF_ERROR(prepare());
      GM_RETURN_IF_ERROR(stream_.api.device_synchronize());
      return TakeTrace().status();
    };
    GM_RETURN_IF_ERROR(stream_.RunOnIdleDevice(prepare_unseen, work).status());
    GM_ASSIGN_OR_RETURN(std::vector<TracedKernel> trace, TakeTrace());
    GM_ASSIGN_OR_RETURN(samples_.emplace_back(), BusySample(std::move(trace)));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Sample>> Collect() override { return std::exchange(samples_, {}); }

 private:
  const GpuStream& stream_;
  std::vector<Sample> samples_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Timer>> MakeBusyTimer(const GpuStream& stream) {
  auto timer = std::make_unique<BusyTimer>(stream);
  for (const CUpti_ActivityKind kind : kTransferKinds)
    GM_RETURN_IF_ERROR(GetInbox().api.enable(kind));
  return timer;
}

absl::StatusOr<std::unique_ptr<Timer>> MakeCuptiTimer(const GpuStream& stream, int driver_version) {
  GM_ASSIGN_OR_RETURN(SharedLibrary library,
                      OpenToolkitLibrary("GRIDMARK_CUPTI_LIBRARY", "libcupti", driver_version));
  if (auto* get_text = library.Find<decltype(cuptiGetResultString)>("cuptiGetResultString")) {
    library.SetErrorText([get_text](int code) -> std::string {
      const char* text = nullptr;
      get_text(static_cast<CUptiResult>(code), &text);
      return text == nullptr ? absl::StrCat("error ", code) : text;
    });
  }
  CuptiApi& api = GetInbox().api;
  GM_BIND(library, api.register_callbacks, cuptiActivityRegisterCallbacks, "");
  GM_BIND(library, api.enable, cuptiActivityEnable, "");
  GM_BIND(library, api.disable, cuptiActivityDisable, "");
  GM_BIND(library, api.flush, cuptiActivityFlushAll, "");
  GM_BIND(library, api.next_record, cuptiActivityGetNextRecord, "");
  GM_RETURN_IF_ERROR(library.AllBound());
  GM_RETURN_IF_ERROR(api.register_callbacks(ProvideBuffer, TakeBuffer));
  GM_RETURN_IF_ERROR(api.enable(kKind));
  GM_RETURN_IF_ERROR(TakeTrace().status());  // What an earlier timer left.

  auto timer = std::make_unique<CuptiTimer>(stream);
  GM_RETURN_IF_ERROR(timer->Time(absl::OkStatus, {}));
  GM_RETURN_IF_ERROR(timer->Collect().status());
  return timer;
}

}  // namespace gridmark
