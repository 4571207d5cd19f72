#include "runners/drivers/cuda/cuda_driver.h"

#include <atomic>

#include "absl/strings/escaping.h"
#include "runners/drivers/cuda/cuda_api.h"
#include "runners/drivers/cuda/cuda_counters.h"
#include "runners/drivers/cuda/cupti_timer.h"
#include "runners/drivers/cuda/kernel_arguments.h"
#include "runners/drivers/cuda/nvml.h"
#include "runners/drivers/cuda/support_kernels.h"
#include "runners/drivers/gpu/gpu_driver.h"
#include "runners/drivers/gpu/gpu_probe.h"

namespace gridmark {
namespace {

// The cache does not evict strictly by age, so reading its size once might leave some lines.
constexpr int64_t kFlushPerCacheSize = 2;
constexpr int64_t kFlushBytesPerBlock = kFlushThreads * kFlushBytesPerThread;
// Graphs can hold programmatic dependencies since CUDA 12.3.
constexpr int kEarlyStartsInGraphs = 12030;

class CudaDriver : public GpuDriver {
 public:
  CudaDriver(const CudaApi& api, const HostDevice& device) : GpuDriver(api, device), api_(api) {}

  ~CudaDriver() override {
    for (std::byte* memory : {gate_flag_, megahertz_}) {
      if (memory != nullptr) api_.host_free(memory).IgnoreError();
    }
  }

  absl::Status Open(const DriverOptions& options) {
    CUcontext context = nullptr;
    GM_RETURN_IF_ERROR(api_.init(0));
    GM_RETURN_IF_ERROR(api_.driver_version(&version_));
    GM_RETURN_IF_ERROR(api_.context_retain(&context, device.ordinal));
    GM_RETURN_IF_ERROR(api_.context_set(context));
    flush_blocks_ =
        kFlushPerCacheSize * device.hardware.last_level_cache_bytes / kFlushBytesPerBlock + 1;
    GM_RETURN_IF_ERROR(Start(flush_blocks_ * kFlushBytesPerBlock));
    GM_RETURN_IF_ERROR(LoadSupportKernels());
    if (options.cupti) {
      absl::StatusOr<std::unique_ptr<Timer>> cupti = MakeCuptiTimer(stream, version_);
      timer_sees_kernels = cupti.ok();
      cupti_status_ = cupti.status();
      if (cupti.ok()) timer = *std::move(cupti);
    }
    char bus_id[64] = {};
    GM_RETURN_IF_ERROR(api_.device_bus_id(bus_id, sizeof bus_id - 1, device.ordinal));
    nvml_ = Nvml::Open(bus_id);
    return absl::OkStatus();
  }

  std::string Description() const override {
    return absl::StrCat("CUDA ", version_ / 1000, ".", version_ % 1000 / 10,
                        nvml_.ok() ? ", driver " + nvml_->driver_release() : "");
  }

  std::string Warning() const override {
    if (cupti_status_.ok()) return "";
    return absl::StrCat(
        "timing by events, which add a few microseconds, because CUPTI is not usable: ",
        cupti_status_.message());
  }

  absl::Status FlushCache() override {
    DeviceAddress zeros = flush_memory.get();
    void* parameters[] = {&zeros};
    return api_.launch(flush_, flush_blocks_, 1, 1, kFlushThreads, 1, 1, 0, stream.handle,
                       parameters, nullptr);
  }

  absl::StatusOr<Timer*> GetForeignTimer() override {
    if (timer_sees_kernels && foreign_timer == nullptr) {
      GM_ASSIGN_OR_RETURN(foreign_timer, MakeBusyTimer(stream));
    }
    return GpuDriver::GetForeignTimer();
  }

  std::optional<Conditions> ReadConditions() override {
    // A Jetson has no NVML, or one that lacks these calls.
    Conditions conditions = nvml_.ok() ? nvml_->Read() : Conditions();
    // NVML gives the clock that the card aims for, and the true one can be a percent or two away.
    if (const absl::StatusOr<int> counted = CountMegahertz(); counted.ok()) {
      conditions.sm_clock_mhz = *counted;
    }
    return conditions;
  }

  absl::StatusOr<std::shared_ptr<CaseCounters>> Count(Timer::Prepare prepare,
                                                      const Work& work) override {
    CUcontext context = nullptr;
    GM_RETURN_IF_ERROR(api_.context_retain(&context, device.ordinal));
    return CountWithCupti(*this, context, version_, prepare, work);
  }

  void SetProfiled(bool profiled) override {
    (profiled ? api_.profiler_start : api_.profiler_stop)().IgnoreError();
  }

 private:
  absl::StatusOr<int> CountMegahertz() {
    void* parameters[] = {&megahertz_};
    GM_RETURN_IF_ERROR(
        api_.launch(clock_, 1, 1, 1, 1, 1, 1, 0, stream.handle, parameters, nullptr));
    GM_RETURN_IF_ERROR(Synchronize());
    return *reinterpret_cast<const int*>(megahertz_);
  }

  absl::Status LoadSupportKernels() {
    GM_ASSIGN_OR_RETURN(support_, LoadImage(kSupportKernelsPtx));
    GM_RETURN_IF_ERROR(api_.module_function(&gate_, support_.get(), kGateKernel));
    GM_RETURN_IF_ERROR(api_.module_function(&flush_, support_.get(), kFlushKernel));
    GM_RETURN_IF_ERROR(api_.module_function(&clock_, support_.get(), kClockKernel));
    // With unified addressing, the device reads this memory at the host's address.
    GM_RETURN_IF_ERROR(api_.host_allocate(&gate_flag_, sizeof ticket_, CU_MEMHOSTALLOC_DEVICEMAP));
    GM_RETURN_IF_ERROR(api_.host_allocate(&megahertz_, sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP));
    stream.open_gate = [this] {
      std::atomic_ref(*reinterpret_cast<uint32_t*>(gate_flag_)).store(ticket_);
    };
    stream.close_gate = [this] {
      ++ticket_;
      uint64_t limit_ns = kGateLimitMs * uint64_t{1'000'000};
      void* parameters[] = {&gate_flag_, &ticket_, &limit_ns};
      return api_.launch(gate_, 1, 1, 1, 1, 1, 1, 0, stream.handle, parameters, nullptr);
    };
    stream.open_gate();
    // A first launch may wait for the stream, so it must not be one behind the gate.
    GM_RETURN_IF_ERROR(FlushCache());
    return Synchronize();
  }

  // A cubin runs only on its own generation of GPUs, and under a driver of its ptxas's major
  // release or later. Otherwise the driver compiles the PTX.
  absl::StatusOr<LoadedModule> LoadModule(const Executable& executable,
                                          const std::filesystem::path& folder) override {
    absl::StatusOr<LoadedModule> module = LoadImageFile(folder / executable.binary);
    if (module.ok() || executable.ptx.empty()) return module;
    absl::StatusOr<LoadedModule> compiled = LoadImageFile(folder / executable.ptx);
    GM_RETURN_IF_ERROR(WithContext(module.status().message(), compiled.status()));
    return compiled;
  }

  absl::StatusOr<PackedArguments> PrepareLaunch(GpuHandle function, const Launch& launch,
                                                const Executable& executable,
                                                absl::Span<const DeviceAddress> buffers) override {
    // The limit belongs to the kernel, which other launches may give more.
    int64_t shared_bytes = 0;
    for (const Launch& other : executable.launches) {
      if (other.kernel == launch.kernel) shared_bytes = std::max(shared_bytes, other.shared_bytes);
    }
    if (shared_bytes > 0) {
      GM_RETURN_IF_ERROR(WithContext(
          absl::StrCat(shared_bytes, " bytes of shared memory"),
          api_.function_set_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      static_cast<int>(shared_bytes))));
    }
    return PackCudaArguments(api_, launch, executable, buffers);
  }

  absl::Status EnqueueLaunch(const PreparedLaunch& launch) override {
    if (!launch.starts_early || version_ < kEarlyStartsInGraphs)
      return GpuDriver::EnqueueLaunch(launch);
    CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    early.value.programmaticStreamSerializationAllowed = 1;
    const auto size = [](int64_t count) { return static_cast<unsigned>(count); };
    const CUlaunchConfig config = {.gridDimX = size(launch.grid[0]),
                                   .gridDimY = size(launch.grid[1]),
                                   .gridDimZ = size(launch.grid[2]),
                                   .blockDimX = size(launch.block[0]),
                                   .blockDimY = size(launch.block[1]),
                                   .blockDimZ = size(launch.block[2]),
                                   .sharedMemBytes = size(launch.shared_bytes),
                                   .hStream = static_cast<CUstream>(stream.handle),
                                   .attrs = &early,
                                   .numAttrs = 1};
    return api_.launch_with_attributes(&config, launch.function, launch.arguments.parameters,
                                       launch.arguments.extra);
  }

  const CudaApi& api_;
  int version_ = 0;
  Module support_;
  GpuHandle gate_ = nullptr;
  GpuHandle flush_ = nullptr;
  GpuHandle clock_ = nullptr;
  int64_t flush_blocks_ = 0;
  std::byte* gate_flag_ = nullptr;
  std::byte* megahertz_ = nullptr;
  uint32_t ticket_ = 0;
  absl::Status cupti_status_;
  absl::StatusOr<Nvml> nvml_;
};

}  // namespace

std::string CudaTargetFor(int capability) {
  return absl::StrCat("sm_", capability, capability == 90 ? "a" : "");
}

std::string CudaUuidText(absl::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const int at : {20, 16, 12, 8}) text.insert(at, "-");
  return "GPU-" + text;
}

absl::StatusOr<std::vector<HostDevice>> ProbeCuda() {
  GM_ASSIGN_OR_RETURN(const CudaApi* api, GetCudaApi());
  constexpr GpuAttributes kAttributes = {
      .multiprocessors = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
      .l2_bytes = CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
      .clock_khz = CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
      .memory_clock_khz = CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
      .memory_bus_bits = CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
      .shared_bytes_per_block = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
      .registers_per_block = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK,
      .lanes = CU_DEVICE_ATTRIBUTE_WARP_SIZE};
  GM_ASSIGN_OR_RETURN(std::vector<HostDevice> devices,
                      ProbeGpus(*api, Backend::kCuda, kAttributes));
  for (HostDevice& device : devices) {
    int major = 0;
    int minor = 0;
    CUuuid uuid{};
    const int ordinal = device.ordinal;
    GM_RETURN_IF_ERROR(
        api->device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal));
    GM_RETURN_IF_ERROR(
        api->device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal));
    GM_RETURN_IF_ERROR(api->device_uuid(&uuid, ordinal));
    device.hardware.target = CudaTargetFor(10 * major + minor);
    device.uuid = CudaUuidText({uuid.bytes, sizeof uuid.bytes});
    GM_RETURN_IF_ERROR(api->driver_version(&device.driver_version));
    device.compute_capability = 10 * major + minor;
    device.steady_counter_hz = 1e9;  // %globaltimer counts nanoseconds.
    // A Jetson's GPU shares the host's memory, whose rate the driver's figures do not give.
    const bool is_integrated = ReadAttribute(*api, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal) != 0;
    SetBandwidth(is_integrated ? 0 : 2, device.hardware);
  }
  return devices;
}

absl::StatusOr<std::unique_ptr<Driver>> OpenCudaDriver(const HostDevice& device,
                                                       const DriverOptions& options) {
  GM_ASSIGN_OR_RETURN(const CudaApi* api, GetCudaApi());
  auto driver = std::make_unique<CudaDriver>(*api, device);
  GM_RETURN_IF_ERROR(driver->Open(options));
  return driver;
}

}  // namespace gridmark
