#include "runners/drivers/cuda/cuda_api.h"

#include "support/build_paths.h"
#include "support/resources.h"

namespace gridmark {
namespace {

constexpr int kOldestToolkit = 12;

static_assert(kGpuOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);

DescribeError ErrorText(const SharedLibrary& library) {
  auto* get_name = library.Find<decltype(cuGetErrorName)>("cuGetErrorName");
  auto* get_text = library.Find<decltype(cuGetErrorString)>("cuGetErrorString");
  return [=](int code) {
    const char* name = nullptr;
    const char* text = nullptr;
    if (get_name != nullptr) get_name(static_cast<CUresult>(code), &name);
    if (get_text != nullptr) get_text(static_cast<CUresult>(code), &text);
    if (name == nullptr || text == nullptr) return absl::StrCat("error ", code);
    return absl::StrCat(text, " (", name, ")");
  };
}

std::vector<std::string> FoldersOfToolkits(const std::vector<std::string>& other_roots) {
  // The last two are those of Arm servers and of Jetsons.
  return LibraryFolders({"CUDA_HOME", "CUDA_PATH"}, other_roots,
                        {"lib64", "lib", "extras/CUPTI/lib64", "targets/sbsa-linux/lib",
                         "targets/aarch64-linux/lib"});
}

// Each suffix is the version of the call that every driver since 12.0 has.
absl::StatusOr<CudaApi> Open() {
  GM_ASSIGN_OR_RETURN(
      SharedLibrary library,
      SharedLibrary::Open(
          "GRIDMARK_CUDA_LIBRARY", {"libcuda.so.1"},
          // Where a Jetson has it, which a container may not tell its loader.
          {"/usr/lib/aarch64-linux-gnu/nvidia", "/usr/lib/aarch64-linux-gnu/tegra"}));
  library.SetErrorText(ErrorText(library));
  CudaApi api;
  GM_BIND(library, api.init, cuInit, "");
  GM_BIND(library, api.device_count, cuDeviceGetCount, "");
  GM_BIND(library, api.device_name, cuDeviceGetName, "");
  GM_BIND(library, api.device_bus_id, cuDeviceGetPCIBusId, "");
  GM_BIND(library, api.device_memory, cuDeviceTotalMem, "_v2");
  GM_BIND(library, api.device_attribute, cuDeviceGetAttribute, "");
  GM_BIND(library, api.memory_info, cuMemGetInfo, "_v2");
  GM_BIND(library, api.allocate, cuMemAlloc, "_v2");
  GM_BIND(library, api.free, cuMemFree, "_v2");
  GM_BIND(library, api.host_allocate, cuMemHostAlloc, "");
  GM_BIND(library, api.host_free, cuMemFreeHost, "");
  GM_BIND(library, api.upload, cuMemcpyHtoDAsync, "_v2");
  GM_BIND(library, api.download, cuMemcpyDtoHAsync, "_v2");
  GM_BIND(library, api.copy, cuMemcpyDtoDAsync, "_v2");
  GM_BIND(library, api.fill, cuMemsetD8Async, "");
  GM_BIND(library, api.stream_create, cuStreamCreate, "");
  GM_BIND(library, api.stream_synchronize, cuStreamSynchronize, "");
  GM_BIND(library, api.stream_destroy, cuStreamDestroy, "_v2");
  library.Bind(api.device_synchronize, "cuCtxSynchronize");
  GM_BIND(library, api.module_load, cuModuleLoadData, "");
  GM_BIND(library, api.module_function, cuModuleGetFunction, "");
  GM_BIND(library, api.module_unload, cuModuleUnload, "");
  GM_BIND(library, api.launch, cuLaunchKernel, "");
  GM_BIND(library, api.event_create, cuEventCreate, "");
  GM_BIND(library, api.event_record, cuEventRecord, "");
  GM_BIND(library, api.event_milliseconds, cuEventElapsedTime, "");
  GM_BIND(library, api.event_destroy, cuEventDestroy, "_v2");
  GM_BIND(library, api.capture_begin, cuStreamBeginCapture, "_v2");
  GM_BIND(library, api.capture_end, cuStreamEndCapture, "");
  GM_BIND(library, api.graph_nodes, cuGraphGetNodes, "");
  GM_BIND(library, api.graph_instantiate, cuGraphInstantiateWithFlags, "");
  GM_BIND(library, api.graph_launch, cuGraphLaunch, "");
  GM_BIND(library, api.graph_destroy, cuGraphDestroy, "");
  GM_BIND(library, api.graph_instance_destroy, cuGraphExecDestroy, "");
  GM_BIND(library, api.driver_version, cuDriverGetVersion, "");
  GM_BIND(library, api.device_uuid, cuDeviceGetUuid, "_v2");
  GM_BIND(library, api.context_retain, cuDevicePrimaryCtxRetain, "");
  GM_BIND(library, api.context_set, cuCtxSetCurrent, "");
  GM_BIND(library, api.function_set_attribute, cuFuncSetAttribute, "");
  GM_BIND(library, api.launch_with_attributes, cuLaunchKernelEx, "");
  GM_BIND(library, api.encode_tensor_map, cuTensorMapEncodeTiled, "");
  GM_BIND(library, api.encode_im2col_map, cuTensorMapEncodeIm2col, "");
  library.Bind(api.profiler_start, "cuProfilerStart");
  library.Bind(api.profiler_stop, "cuProfilerStop");
  GM_RETURN_IF_ERROR(library.AllBound());
  return api;
}

}  // namespace

absl::StatusOr<const CudaApi*> GetCudaApi() {
  static const auto* const api = new absl::StatusOr<CudaApi>(Open());
  GM_RETURN_IF_ERROR(api->status());
  return &**api;
}

std::vector<std::string> ToolkitLibraryFolders() {
  return FoldersOfToolkits({"/usr/local/cuda", "/opt/cuda", kBuildCudaRoot, InstalledCudaDir()});
}

absl::StatusOr<SharedLibrary> OpenToolkitLibrary(const char* variable, absl::string_view stem,
                                                 int driver_version) {
  std::vector<std::string> names;
  for (int major = driver_version / 1000; major >= kOldestToolkit; --major) {
    names.push_back(absl::StrCat(stem, ".so.", major));
  }
  names.push_back(absl::StrCat(stem, ".so"));
  return SharedLibrary::Open(variable, names, ToolkitLibraryFolders(), FoldersOfToolkits({}));
}

}  // namespace gridmark
