// What the CUDA and HIP drivers share: memory, one stream, modules, launches and graphs.
#pragma once

#include <memory>
#include <string>

#include "runners/drivers/driver.h"
#include "runners/drivers/gpu/gpu_stream.h"
#include "runners/drivers/host_device.h"

namespace gridmark {

// A kernel's arguments in the form that one vendor takes. The other pointer is null.
struct PackedArguments {
  std::shared_ptr<void> storage;
  void** parameters = nullptr;
  void** extra = nullptr;
};

struct PreparedLaunch {
  GpuHandle function;
  std::array<int64_t, 3> grid;
  std::array<int, 3> block;
  int64_t shared_bytes;
  PackedArguments arguments;
  bool starts_early;  // As in Launch.
};

class GpuDriver : public Driver {
 public:
  GpuDriver(const GpuDriver&) = delete;
  GpuDriver& operator=(const GpuDriver&) = delete;
  ~GpuDriver() override;

  const HostDevice* Card() const override { return &device; }
  absl::StatusOr<int64_t> FreeBytes() override;
  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override;
  absl::Span<std::byte> Staging() override { return staging_; }
  absl::Status Upload(DeviceAddress to, const void* from, int64_t bytes) override;
  absl::Status Download(void* to, DeviceAddress from, int64_t bytes) override;
  absl::Status Copy(DeviceAddress to, DeviceAddress from, int64_t bytes) override;
  absl::Status Fill(DeviceAddress to, uint8_t value, int64_t bytes) override;
  absl::Status Synchronize() override;
  absl::StatusOr<Work> Load(const Executable& executable, const std::filesystem::path& folder,
                            absl::Span<const DeviceAddress> buffers) override;
  void* Stream() const override { return stream.handle; }
  absl::StatusOr<Work> Fuse(const Work& work) override;
  Timer& GetTimer() override { return *timer; }
  absl::StatusOr<Timer*> GetForeignTimer() override;

 protected:
  using Module = std::shared_ptr<void>;

  struct LoadedModule {
    Module module;
    bool from_ptx = false;
  };

  // `api` must outlive the driver.
  GpuDriver(const GpuApi& api, HostDevice device) : device(std::move(device)), stream{.api = api} {}

  // Makes the stream, the staging memory, the timer by events, and zeroed memory to flush the cache
  // with. Call it once the device is current.
  absl::Status Start(int64_t flush_bytes);

  absl::StatusOr<Module> LoadImage(const std::string& image);
  absl::StatusOr<LoadedModule> LoadImageFile(const std::filesystem::path& file);

  virtual absl::StatusOr<LoadedModule> LoadModule(const Executable& executable,
                                                  const std::filesystem::path& folder) {
    return LoadImageFile(folder / executable.binary);
  }

  // Packs a launch's arguments, and does what else `function` needs before it is launched.
  virtual absl::StatusOr<PackedArguments> PrepareLaunch(
      GpuHandle function, const Launch& launch, const Executable& executable,
      absl::Span<const DeviceAddress> buffers) = 0;

  virtual absl::Status EnqueueLaunch(const PreparedLaunch& launch);

  const HostDevice device;
  GpuStream stream;
  std::unique_ptr<Timer> timer;
  std::unique_ptr<Timer> foreign_timer;  // Made at its first use.
  // Whether the timer reads the kernels' own timestamps, to which a graph's launch adds nothing.
  bool timer_sees_kernels = false;
  DeviceMemory flush_memory;

 private:
  absl::Span<std::byte> staging_;
};

}  // namespace gridmark
