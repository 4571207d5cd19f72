// Stands in for NVIDIA's driver, as the runner sees it. Each call takes effect at once, and a
// kernel is its twin for the CPU. With STAND_IN_REFUSES_CUBINS=1, it loads only PTX.
#include <cuda.h>
#include <elf.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "tests/runners/stand_in_settings.h"

namespace {

using stand_in::Figure;
using Clock = std::chrono::steady_clock;
using Graph = std::vector<std::function<void()>>;

Graph* capture = nullptr;

int Submit(const std::function<void()>& operation) {
  capture == nullptr ? operation() : capture->push_back(operation);
  return CUDA_SUCCESS;
}

template <typename T, typename Value>
int Give(T* place, Value value) {
  *place = static_cast<T>(value);
  return CUDA_SUCCESS;
}

int Allocate(void** address, size_t bytes) {
  return Give(address, std::aligned_alloc(256, (bytes + 255) / 256 * 256));
}

int Copy(void* to, const void* from, size_t bytes) {
  return Submit([=] { std::memcpy(to, from, bytes); });
}

void CountMegahertz(void* const* arguments, int64_t, void*) {
  *static_cast<int*>(arguments[0]) = 1234;
}

}  // namespace

// The header would rename these to the newest version of each call.
#define EXPORT(name, ...)                    \
  int StandIn##name(__VA_ARGS__) asm(#name); \
  int StandIn##name(__VA_ARGS__)
#define EXPORT_NOTHING(name)      \
  int StandIn##name() asm(#name); \
  int StandIn##name() { return CUDA_SUCCESS; }

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
// clang-format off
EXPORT_NOTHING(cuInit)
EXPORT_NOTHING(cuStreamCreate)
EXPORT_NOTHING(cuStreamSynchronize)
EXPORT_NOTHING(cuStreamDestroy_v2)
EXPORT_NOTHING(cuCtxSynchronize)
EXPORT_NOTHING(cuModuleUnload)
EXPORT_NOTHING(cuGraphDestroy)
EXPORT_NOTHING(cuGraphExecDestroy)
EXPORT_NOTHING(cuEventDestroy_v2)
EXPORT_NOTHING(cuDeviceGetUuid_v2)
EXPORT_NOTHING(cuDevicePrimaryCtxRetain)
EXPORT_NOTHING(cuCtxSetCurrent)
EXPORT_NOTHING(cuFuncSetAttribute)
EXPORT_NOTHING(cuTensorMapEncodeTiled)
EXPORT_NOTHING(cuTensorMapEncodeIm2col)
EXPORT_NOTHING(cuProfilerStart)
EXPORT_NOTHING(cuProfilerStop)
EXPORT_NOTHING(cuDeviceGetPCIBusId)
// clang-format on

EXPORT(cuDeviceGetCount, int* count) { return Give(count, 1); }
EXPORT(cuDriverGetVersion, int* version) { return Give(version, Figure("VERSION", 13000)); }

EXPORT(cuDeviceGetName, char* name, int size, int) {
  std::snprintf(name, size, "%s", stand_in::Setting("STAND_IN_NAME", "NVIDIA H100 80GB HBM3"));
  return CUDA_SUCCESS;
}

EXPORT(cuDeviceTotalMem_v2, size_t* bytes, int) {
  return Give(bytes, int64_t{Figure("MEMORY_MIB", 81559)} << 20);
}

EXPORT(cuDeviceGetAttribute, int* value, CUdevice_attribute which, int) {
  std::map<int, int> figures = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, Figure("CAPABILITY", 90) / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, Figure("CAPABILITY", 90) % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, Figure("MULTIPROCESSORS", 132)},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 32 << 10},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1000 * Figure("MEMORY_MHZ", 2619)},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, Figure("BUS_BITS", 5120)},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, Figure("SHARED_KIB", 227) << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, Figure("INTEGRATED", 0)}};
  return Give(value, figures[which]);
}

EXPORT(cuMemGetInfo_v2, size_t* free, size_t* total) {
  return Give(free, *total = size_t{2} << 30);
}
EXPORT(cuMemAlloc_v2, void** address, size_t bytes) { return Allocate(address, bytes); }
EXPORT(cuMemHostAlloc, void** address, size_t bytes, unsigned) { return Allocate(address, bytes); }
EXPORT(cuMemFree_v2, void* address) {
  return Submit([=] { std::free(address); });
}
EXPORT(cuMemFreeHost, void* address) {
  return Submit([=] { std::free(address); });
}
EXPORT(cuMemcpyHtoDAsync_v2, void* to, const void* from, size_t bytes, void*) {
  return Copy(to, from, bytes);
}
EXPORT(cuMemcpyDtoHAsync_v2, void* to, const void* from, size_t bytes, void*) {
  return Copy(to, from, bytes);
}
EXPORT(cuMemcpyDtoDAsync_v2, void* to, const void* from, size_t bytes, void*) {
  return Copy(to, from, bytes);
}
EXPORT(cuMemsetD8Async, void* to, unsigned char value, size_t bytes, void*) {
  return Submit([=] { std::memset(to, value, bytes); });
}

EXPORT(cuModuleLoadData, const void** module, const char* image) {
  const bool is_cubin = std::strncmp(image, ELFMAG, SELFMAG) == 0;
  return is_cubin && Figure("REFUSES_CUBINS", 0) != 0 ? CUDA_ERROR_INVALID_IMAGE
                                                      : Give(module, image);
}

EXPORT(cuModuleGetFunction, stand_in::CpuKernel* function, void*, const char* name) {
  return Give(function,
              std::strcmp(name, "gridmark_clock") == 0 ? CountMegahertz : stand_in::TwinOf(name));
}

// A twin takes three pointers.
static int LaunchTwin(stand_in::CpuKernel kernel, unsigned blocks, void*** parameters) {
  if (kernel == nullptr) return CUDA_SUCCESS;
  std::vector<void*> arguments(kernel == CountMegahertz ? 1 : 3);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = *parameters[i];
  return Submit([=] {
    for (unsigned block = 0; block < blocks; ++block) kernel(arguments.data(), block, nullptr);
  });
}

EXPORT(cuLaunchKernel, stand_in::CpuKernel kernel, unsigned blocks, unsigned, unsigned, unsigned,
       unsigned, unsigned, unsigned, void*, void*** parameters, void**) {
  return LaunchTwin(kernel, blocks, parameters);
}

EXPORT(cuLaunchKernelEx, const CUlaunchConfig* config, stand_in::CpuKernel kernel,
       void*** parameters, void**) {
  return LaunchTwin(kernel, config->gridDimX, parameters);
}

EXPORT(cuEventCreate, Clock::time_point** event, unsigned) {
  return Give(event, new Clock::time_point);
}
EXPORT(cuEventRecord, Clock::time_point* event, void*) { return Give(event, Clock::now()); }
EXPORT(cuEventElapsedTime, float* milliseconds, Clock::time_point* start, Clock::time_point* stop) {
  return Give(milliseconds, std::chrono::duration<float, std::milli>(*stop - *start).count());
}

EXPORT(cuStreamBeginCapture_v2, void*, int) { return Give(&capture, new Graph); }
EXPORT(cuStreamEndCapture, void*, Graph** graph) {
  return Give(graph, std::exchange(capture, nullptr));
}
EXPORT(cuGraphGetNodes, Graph* graph, void*, size_t* count) { return Give(count, graph->size()); }
EXPORT(cuGraphInstantiateWithFlags, Graph** instance, Graph* graph, uint64_t) {
  return Give(instance, graph);
}
EXPORT(cuGraphLaunch, Graph* graph, void*) {
  for (const auto& node : *graph) node();
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
