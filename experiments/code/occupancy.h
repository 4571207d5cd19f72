// How many warps of a kernel a multiprocessor holds at once.
#pragma once

#include <optional>
#include <string>

#include "codegen/binary/machine_kernel.h"

namespace gridmark {

struct Occupancy {
  int64_t warps = 0;       // Or wavefronts, on one SM, CU or, on RDNA, workgroup processor.
  int64_t most_warps = 0;  // That the hardware holds.
  // "registers", "scalar_registers", "shared_memory", "blocks" or "warps". With "grid", the launch
  // has too few blocks to reach any of those.
  std::string limit;
  bool assumes_block = false;  // The limit is shared memory, and the block is not known.
  // How many times the device must be filled to run the grid. Zero if that is not known.
  int64_t waves = 0;
};

inline constexpr int kAssumedBlockThreads = 256;

struct OccupancyQuery {
  std::string processor;  // As in MachineKernel, of the device.
  int lanes = 0;
  int64_t registers = 0;
  int64_t scalar_registers = 0;
  int64_t shared_bytes = 0;  // Static and dynamic.
  // Each is zero if it is not known. Without the first, shared memory is taken to serve
  // kAssumedBlockThreads.
  int64_t block_threads = 0;
  int64_t blocks = 0;
  int multiprocessors = 0;
};

// Nothing for an unknown processor.
std::optional<Occupancy> OccupancyOf(const OccupancyQuery& query);

}  // namespace gridmark
