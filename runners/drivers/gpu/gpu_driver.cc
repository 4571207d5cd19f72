#include "runners/drivers/gpu/gpu_driver.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "runners/drivers/code_needs.h"
#include "runners/drivers/gpu/event_timer.h"
#include "support/file.h"

namespace gridmark {
namespace {

constexpr size_t kStagingBytes = 32 << 20;

}  // namespace

GpuDriver::~GpuDriver() {
  foreign_timer.reset();
  timer.reset();
  flush_memory.reset();
  if (!staging_.empty()) stream.api.host_free(staging_.data()).IgnoreError();
  if (stream.handle != nullptr) stream.api.stream_destroy(stream.handle).IgnoreError();
}

absl::Status GpuDriver::Start(int64_t flush_bytes) {
  GM_RETURN_IF_ERROR(stream.api.stream_create(&stream.handle, kNonBlockingStream));
  std::byte* staging = nullptr;
  GM_RETURN_IF_ERROR(stream.api.host_allocate(&staging, kStagingBytes, 0));
  staging_ = {staging, kStagingBytes};
  timer = MakeEventTimer(stream);
  GM_ASSIGN_OR_RETURN(flush_memory, Allocate(flush_bytes));
  return Fill(flush_memory.get(), 0, flush_bytes);
}

absl::StatusOr<int64_t> GpuDriver::FreeBytes() {
  size_t free = 0;
  size_t total = 0;
  GM_RETURN_IF_ERROR(stream.api.memory_info(&free, &total));
  return free;
}

absl::StatusOr<DeviceMemory> GpuDriver::Allocate(int64_t bytes) {
  const GpuApi& api = stream.api;
  DeviceAddress address = nullptr;
  if (const int code = api.allocate.function(&address, bytes); code != 0) {
    return absl::Status(
        code == kGpuOutOfMemory ? absl::StatusCode::kResourceExhausted
                                : absl::StatusCode::kInternal,
        absl::StrCat("cannot allocate ", bytes, " bytes: ", api.allocate.describe(code)));
  }
  return DeviceMemory(address, [&api](DeviceAddress memory) { api.free(memory).IgnoreError(); });
}

absl::Status GpuDriver::Upload(DeviceAddress to, const void* from, int64_t bytes) {
  if (bytes > 0) GM_RETURN_IF_ERROR(stream.api.upload(to, from, bytes, stream.handle));
  return Synchronize();
}

absl::Status GpuDriver::Download(void* to, DeviceAddress from, int64_t bytes) {
  if (bytes > 0) GM_RETURN_IF_ERROR(stream.api.download(to, from, bytes, stream.handle));
  return Synchronize();
}

absl::Status GpuDriver::Copy(DeviceAddress to, DeviceAddress from, int64_t bytes) {
  return bytes > 0 ? stream.api.copy(to, from, bytes, stream.handle) : absl::OkStatus();
}

absl::Status GpuDriver::Fill(DeviceAddress to, uint8_t value, int64_t bytes) {
  return bytes > 0 ? stream.api.fill(to, value, bytes, stream.handle) : absl::OkStatus();
}

absl::Status GpuDriver::Synchronize() { return stream.api.stream_synchronize(stream.handle); }

absl::StatusOr<Timer*> GpuDriver::GetForeignTimer() {
  if (foreign_timer == nullptr) foreign_timer = MakeWaitingTimer(stream);
  return foreign_timer.get();
}

absl::StatusOr<GpuDriver::Module> GpuDriver::LoadImage(const std::string& image) {
  const GpuApi& api = stream.api;
  // A driver that loads lazily may read the image for as long as the module lasts.
  const auto kept = std::make_shared<std::string>(image);
  GpuHandle module = nullptr;
  GM_RETURN_IF_ERROR(api.module_load(&module, kept->c_str()));
  return Module(module,
                [&api, kept](GpuHandle loaded) { api.module_unload(loaded).IgnoreError(); });
}

absl::StatusOr<GpuDriver::LoadedModule> GpuDriver::LoadImageFile(
    const std::filesystem::path& file) {
  GM_ASSIGN_OR_RETURN(const std::string image, ReadFile(file));
  absl::StatusOr<Module> module = LoadImage(image);
  GM_RETURN_IF_ERROR(WithContext(file.filename().string(), module.status()));
  return LoadedModule{*std::move(module), NeedsOfCode(image).format == CodeFormat::kPtx};
}

absl::StatusOr<Work> GpuDriver::Load(const Executable& executable,
                                     const std::filesystem::path& folder,
                                     absl::Span<const DeviceAddress> buffers) {
  GM_ASSIGN_OR_RETURN(const LoadedModule loaded, LoadModule(executable, folder));
  const Module& module = loaded.module;
  Work work;
  for (const Launch& launch : executable.launches) {
    GpuHandle function = nullptr;
    GM_RETURN_IF_ERROR(WithContext(
        launch.kernel, stream.api.module_function(&function, module.get(), launch.kernel.c_str())));
    absl::StatusOr<PackedArguments> packed = PrepareLaunch(function, launch, executable, buffers);
    GM_RETURN_IF_ERROR(WithContext(launch.kernel, packed.status()));
    std::array<int64_t, 3> grid = launch.grid;
    if (launch.persistent) {
      const int clusters = std::max(device.hardware.multiprocessors / launch.cluster, 1);
      grid[0] = std::min<int64_t>(grid[0], clusters * launch.cluster);
    }
    const PreparedLaunch prepared{
        function, grid, launch.block, launch.shared_bytes, *std::move(packed), launch.starts_early};
    work.push_back({launch.kernel, [this, module, prepared] { return EnqueueLaunch(prepared); }});
    work.back().is_kernel = true;
    work.back().from_ptx = loaded.from_ptx;
  }
  return work;
}

absl::Status GpuDriver::EnqueueLaunch(const PreparedLaunch& launch) {
  const auto& [function, grid, block, shared_bytes, arguments, starts_early] = launch;
  return stream.api.launch(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                           shared_bytes, stream.handle, arguments.parameters, arguments.extra);
}

absl::StatusOr<Work> GpuDriver::Fuse(const Work& work) {
  const GpuApi& api = stream.api;
  GM_RETURN_IF_ERROR(api.capture_begin(stream.handle, kRelaxedCapture));
  absl::Status status = Enqueue(work);
  GpuHandle graph = nullptr;
  status.Update(api.capture_end(stream.handle, &graph));
  absl::Cleanup destroy = [&] {
    if (graph != nullptr) api.graph_destroy(graph).IgnoreError();
  };
  GM_RETURN_IF_ERROR(status);

  // Between events, a lone kernel is timed more closely without a graph's launch around it.
  size_t nodes = 0;
  GM_RETURN_IF_ERROR(api.graph_nodes(graph, nullptr, &nodes));
  if (nodes == 1 && !timer_sees_kernels) return work;

  GpuHandle instance = nullptr;
  GM_RETURN_IF_ERROR(api.graph_instantiate(&instance, graph, 0));
  const std::shared_ptr<void> owner(
      instance, [&api](GpuHandle old) { api.graph_instance_destroy(old).IgnoreError(); });
  const Step replay = {work.front().name, [this, owner] {
                         return stream.api.graph_launch(owner.get(), stream.handle);
                       }};
  // The first launch uploads the graph, which may wait for the stream, so it is not left to a gate.
  GM_RETURN_IF_ERROR(replay.enqueue());
  GM_RETURN_IF_ERROR(Synchronize());
  return Work{replay};
}

}  // namespace gridmark
