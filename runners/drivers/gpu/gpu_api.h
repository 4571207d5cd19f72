// The calls that CUDA's driver API and HIP have in common, under neutral names. Each vendor's
// folder binds them from one table, which the compiler holds against the vendor's header.
#pragma once

#include <cstddef>

#include "runners/drivers/driver.h"
#include "runners/drivers/shared_library.h"

namespace gridmark {

// A stream, event, module, function or graph.
using GpuHandle = void*;

struct GpuApi {
  ApiCall<unsigned> init;
  ApiCall<int*> device_count;
  ApiCall<char*, int, int> device_name;
  ApiCall<char*, int, int> device_bus_id;
  ApiCall<size_t*, int> device_memory;
  ApiCall<int*, int, int> device_attribute;

  ApiCall<size_t*, size_t*> memory_info;
  ApiCall<DeviceAddress*, size_t> allocate;
  ApiCall<DeviceAddress> free;
  ApiCall<std::byte**, size_t, unsigned> host_allocate;
  ApiCall<std::byte*> host_free;
  ApiCall<DeviceAddress, const void*, size_t, GpuHandle> upload;
  ApiCall<void*, DeviceAddress, size_t, GpuHandle> download;
  ApiCall<DeviceAddress, DeviceAddress, size_t, GpuHandle> copy;
  ApiCall<DeviceAddress, unsigned char, size_t, GpuHandle> fill;

  ApiCall<GpuHandle*, unsigned> stream_create;
  ApiCall<GpuHandle> stream_synchronize;
  ApiCall<GpuHandle> stream_destroy;
  ApiCall<> device_synchronize;

  ApiCall<GpuHandle*, const void*> module_load;
  ApiCall<GpuHandle*, GpuHandle, const char*> module_function;
  ApiCall<GpuHandle> module_unload;
  // Function, grid, block, shared bytes, stream, and the two ways to give arguments.
  ApiCall<GpuHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
          GpuHandle, void**, void**>
      launch;

  ApiCall<GpuHandle*, unsigned> event_create;
  ApiCall<GpuHandle, GpuHandle> event_record;
  ApiCall<float*, GpuHandle, GpuHandle> event_milliseconds;
  ApiCall<GpuHandle> event_destroy;

  ApiCall<GpuHandle, int> capture_begin;
  ApiCall<GpuHandle, GpuHandle*> capture_end;
  ApiCall<GpuHandle, GpuHandle*, size_t*> graph_nodes;
  ApiCall<GpuHandle*, GpuHandle, unsigned long long> graph_instantiate;
  ApiCall<GpuHandle, GpuHandle> graph_launch;
  ApiCall<GpuHandle> graph_destroy;
  ApiCall<GpuHandle> graph_instance_destroy;
};

// Values that the vendors share too.
inline constexpr int kGpuOutOfMemory = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr int kRelaxedCapture = 2;

}  // namespace gridmark
