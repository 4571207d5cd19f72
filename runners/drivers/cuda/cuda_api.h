// NVIDIA's driver, opened at run time.
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "runners/drivers/gpu/gpu_api.h"

namespace gridmark {

struct CudaApi : GpuApi {
  GM_API_CALL(cuDriverGetVersion) driver_version;
  GM_API_CALL(cuDeviceGetUuid) device_uuid;
  GM_API_CALL(cuDevicePrimaryCtxRetain) context_retain;
  GM_API_CALL(cuCtxSetCurrent) context_set;
  ApiCall<GpuHandle, CUfunction_attribute, int> function_set_attribute;
  GM_API_CALL(cuTensorMapEncodeTiled) encode_tensor_map;
  GM_API_CALL(cuTensorMapEncodeIm2col) encode_im2col_map;
  ApiCall<const CUlaunchConfig*, GpuHandle, void**, void**> launch_with_attributes;
  ApiCall<> profiler_start;
  ApiCall<> profiler_stop;
};

// The result lasts as long as the process.
absl::StatusOr<const CudaApi*> GetCudaApi();

// Where the CUDA Toolkit's libraries may be, besides the loader's path.
std::vector<std::string> ToolkitLibraryFolders();

// Opens one of the CUDA Toolkit's libraries, such as "libcupti", in the newest major version that a
// driver of `driver_version` (13000 for 13.0) supports. `variable` is as in SharedLibrary::Open.
absl::StatusOr<SharedLibrary> OpenToolkitLibrary(const char* variable, absl::string_view stem,
                                                 int driver_version);

}  // namespace gridmark
