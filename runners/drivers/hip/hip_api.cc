#include "runners/drivers/hip/hip_api.h"

namespace gridmark {
namespace {

static_assert(kGpuOutOfMemory == hipErrorOutOfMemory);
static_assert(kNonBlockingStream == hipStreamNonBlocking);
static_assert(kRelaxedCapture == hipStreamCaptureModeRelaxed);

absl::StatusOr<HipApi> Open() {
  GM_ASSIGN_OR_RETURN(
      SharedLibrary library,
      OpenRocmLibrary("GRIDMARK_HIP_LIBRARY", {"libamdhip64.so.7", "libamdhip64.so.6",
                                               "libamdhip64.so.5", "libamdhip64.so"}));
  library.SetErrorTextFrom("hipGetErrorName");
  HipApi api;
  GM_BIND(library, api.init, hipInit, "");
  GM_BIND(library, api.device_count, hipGetDeviceCount, "");
  GM_BIND(library, api.device_name, hipDeviceGetName, "");
  GM_BIND(library, api.device_bus_id, hipDeviceGetPCIBusId, "");
  GM_BIND(library, api.device_memory, hipDeviceTotalMem, "");
  GM_BIND(library, api.device_attribute, hipDeviceGetAttribute, "");
  GM_BIND(library, api.memory_info, hipMemGetInfo, "");
  library.Bind(api.allocate, "hipMalloc");  // The header overloads this and the next.
  library.Bind(api.host_allocate, "hipHostMalloc");
  GM_BIND(library, api.free, hipFree, "");
  GM_BIND(library, api.host_free, hipHostFree, "");
  GM_BIND(library, api.upload, hipMemcpyHtoDAsync, "");
  GM_BIND(library, api.download, hipMemcpyDtoHAsync, "");
  GM_BIND(library, api.copy, hipMemcpyDtoDAsync, "");
  GM_BIND(library, api.fill, hipMemsetD8Async, "");
  GM_BIND(library, api.stream_create, hipStreamCreateWithFlags, "");
  GM_BIND(library, api.stream_synchronize, hipStreamSynchronize, "");
  GM_BIND(library, api.device_synchronize, hipDeviceSynchronize, "");
  GM_BIND(library, api.stream_destroy, hipStreamDestroy, "");
  GM_BIND(library, api.module_load, hipModuleLoadData, "");
  GM_BIND(library, api.module_function, hipModuleGetFunction, "");
  GM_BIND(library, api.module_unload, hipModuleUnload, "");
  GM_BIND(library, api.launch, hipModuleLaunchKernel, "");
  GM_BIND(library, api.event_create, hipEventCreateWithFlags, "");
  GM_BIND(library, api.event_record, hipEventRecord, "");
  GM_BIND(library, api.event_milliseconds, hipEventElapsedTime, "");
  GM_BIND(library, api.event_destroy, hipEventDestroy, "");
  GM_BIND(library, api.capture_begin, hipStreamBeginCapture, "");
  GM_BIND(library, api.capture_end, hipStreamEndCapture, "");
  GM_BIND(library, api.graph_nodes, hipGraphGetNodes, "");
  GM_BIND(library, api.graph_instantiate, hipGraphInstantiateWithFlags, "");
  GM_BIND(library, api.graph_launch, hipGraphLaunch, "");
  GM_BIND(library, api.graph_destroy, hipGraphDestroy, "");
  GM_BIND(library, api.graph_instance_destroy, hipGraphExecDestroy, "");
  GM_BIND(library, api.runtime_version, hipRuntimeGetVersion, "");
  GM_BIND(library, api.set_device, hipSetDevice, "");
  GM_BIND(library, api.add_callback, hipStreamAddCallback, "");
  const char* properties = "hipGetDevicePropertiesR0600";
  if (library.Find<void()>(properties) == nullptr) properties = "hipGetDeviceProperties";
  library.Bind(api.device_properties, properties);
  GM_RETURN_IF_ERROR(library.AllBound());
  return api;
}

}  // namespace

absl::StatusOr<const HipApi*> GetHipApi() {
  static const auto* const api = new absl::StatusOr<HipApi>(Open());
  GM_RETURN_IF_ERROR(api->status());
  return &**api;
}

absl::StatusOr<SharedLibrary> OpenRocmLibrary(const char* variable,
                                              const std::vector<std::string>& names) {
  return SharedLibrary::Open(variable, names, {"/opt/rocm/lib"},
                             LibraryFolders({"ROCM_PATH"}, {}, {"lib"}));
}

}  // namespace gridmark
