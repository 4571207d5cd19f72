#include "runners/drivers/hip/hip_driver.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "definitions/target_table.h"
#include "runners/drivers/gpu/gpu_driver.h"
#include "runners/drivers/gpu/gpu_probe.h"
#include "runners/drivers/gpu/store_argument.h"
#include "runners/drivers/hip/hip_api.h"

namespace gridmark {
namespace {

// A flush copies this many slices, together twice the cache, onto one more. So nearly all that it
// leaves in the cache was only read.
constexpr int64_t kFlushSlices = 64;

// "gfx942". Only the properties have it, and their layout changed in 6.0. In all versions they
// begin with a name of 256 bytes, and the next text that starts with "gfx" is the instruction set.
absl::StatusOr<std::string> InstructionSet(const HipApi& api, int ordinal) {
  std::string properties(16 << 10, '\0');
  GM_RETURN_IF_ERROR(api.device_properties(properties.data(), ordinal));
  const size_t start = properties.find("gfx", 256);
  if (start == std::string::npos) return "unknown";
  return properties.substr(start, properties.find_first_of({":\0", 2}, start) - start);
}

class HipDriver : public GpuDriver {
 public:
  HipDriver(const HipApi& api, const HostDevice& device) : GpuDriver(api, device), api_(api) {}

  absl::Status Open() {
    GM_RETURN_IF_ERROR(api_.init(0));
    GM_RETURN_IF_ERROR(api_.runtime_version(&version_));
    GM_RETURN_IF_ERROR(api_.set_device(device.ordinal));
    slice_bytes_ =
        std::max<int64_t>(2 * device.hardware.last_level_cache_bytes / kFlushSlices, 256);
    // A callback holds back all later work in its stream until it returns.
    stream.close_gate = [this] {
      gate_is_open_ = false;
      return api_.add_callback(stream.handle, WaitAtGate, &gate_is_open_, 0);
    };
    stream.open_gate = [this] { gate_is_open_ = true; };
    GM_RETURN_IF_ERROR(Start((kFlushSlices + 1) * slice_bytes_));
    GM_RETURN_IF_ERROR(FlushCache());
    return Synchronize();
  }

  std::string Description() const override {
    return absl::StrCat("HIP ", version_ / 10'000'000, ".", version_ / 100'000 % 100, ".",
                        version_ % 100'000);
  }

  absl::Status FlushCache() override {
    DeviceAddress sink = flush_memory.get();
    for (int64_t slice = 1; slice <= kFlushSlices; ++slice) {
      GM_RETURN_IF_ERROR(Copy(sink, sink + slice * slice_bytes_, slice_bytes_));
    }
    return absl::OkStatus();
  }

 private:
  static void WaitAtGate(hipStream_t, hipError_t, void* is_open) {
    using std::chrono::steady_clock;
    const auto deadline = steady_clock::now() + std::chrono::milliseconds(kGateLimitMs);
    while (!*static_cast<std::atomic<bool>*>(is_open) && steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
  }

  // The arguments go as one packed buffer, which every version of HIP accepts.
  absl::StatusOr<PackedArguments> PrepareLaunch(GpuHandle, const Launch& launch, const Executable&,
                                                absl::Span<const DeviceAddress> buffers) override {
    struct Storage {
      std::vector<std::byte> packed;
      size_t bytes = 0;
      std::array<void*, 5> extra{};
    };
    const auto storage = std::make_shared<Storage>();
    for (const ParameterLayout& parameter : LayOutParameters(launch)) {
      storage->bytes = parameter.offset + parameter.bytes;
      storage->packed.resize(storage->bytes);
      for (size_t i = parameter.first; i < parameter.end; ++i)
        StoreArgument(launch.arguments[i], buffers, &storage->packed[parameter.offset]);
    }
    storage->extra = {HIP_LAUNCH_PARAM_BUFFER_POINTER, storage->packed.data(),
                      HIP_LAUNCH_PARAM_BUFFER_SIZE, &storage->bytes, HIP_LAUNCH_PARAM_END};
    return PackedArguments{.storage = storage, .extra = storage->extra.data()};
  }

  const HipApi& api_;
  int version_ = 0;
  int64_t slice_bytes_ = 0;
  std::atomic<bool> gate_is_open_ = true;
};

}  // namespace

absl::StatusOr<std::vector<HostDevice>> ProbeHip() {
  GM_ASSIGN_OR_RETURN(const HipApi* api, GetHipApi());
  constexpr GpuAttributes kAttributes = {hipDeviceAttributeMultiprocessorCount,
                                         hipDeviceAttributeL2CacheSize, hipDeviceAttributeClockRate,
                                         hipDeviceAttributeMemoryClockRate,
                                         hipDeviceAttributeMemoryBusWidth};
  GM_ASSIGN_OR_RETURN(std::vector<HostDevice> devices, ProbeGpus(*api, Backend::kHip, kAttributes));
  for (HostDevice& device : devices) {
    DetectedDevice& hardware = device.hardware;
    GM_ASSIGN_OR_RETURN(hardware.target, InstructionSet(*api, device.ordinal));
    // HIP reports only L2.
    if (const TargetSpec* target = FindTarget(hardware.target)) {
      hardware.last_level_cache_bytes =
          std::max(hardware.last_level_cache_bytes, target->gpu.infinity_cache_bytes);
    }
  }
  return devices;
}

absl::StatusOr<std::unique_ptr<Driver>> OpenHipDriver(const HostDevice& device,
                                                      const DriverOptions& /*options*/) {
  GM_ASSIGN_OR_RETURN(const HipApi* api, GetHipApi());
  auto driver = std::make_unique<HipDriver>(*api, device);
  GM_RETURN_IF_ERROR(driver->Open());
  return driver;
}

}  // namespace gridmark
