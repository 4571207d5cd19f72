// What code is generated for: a row of the table of targets, and for the CPU one of its levels.
#pragma once

#include "definitions/device_limits.h"
#include "definitions/target_table.h"

namespace gridmark::codegen {

// The widest load or store of a GPU thread, and the alignment that asynchronous copies need.
inline constexpr int kChunkBytes = 16;

struct Hardware : GpuFeatures {
  // For a GPU, `level` stays empty.
  explicit Hardware(const TargetSpec& row, const CpuLevel& level = {});

  bool IsCpu() const { return backend == Backend::kCpu; }
  // Whether it has mma.sync in Ampere's shapes, for operands of 16 bits such as `type`.
  bool HasMmaSync(ElementType type) const {
    return matrix_generation == MatrixGeneration::kAmpere && ByteWidth(type) == 2;
  }
  // Both came with compute capability 9.0 (PTX ISA, "barrier.cluster" and "griddepcontrol").
  bool HasClusters() const { return compute_capability >= 90; }
  bool OverlapsLaunches() const { return compute_capability >= 90; }

  std::string target;
  Backend backend;
  std::string processor;  // This and the next as LLVM spells them.
  std::string features;
  int vector_bytes;  // This and the next are zero for a GPU.
  int vector_registers;
  int compute_capability;  // Zero unless it is NVIDIA's.
};

// `cpu_level` picks among the levels of the target "cpu", and `limits` replace a GPU's figures.
// Null if there is no such target or level.
const Hardware* FindHardware(absl::string_view target, absl::string_view cpu_level,
                             const DeviceLimits& limits = {});

// The best CPU level that this machine runs.
absl::string_view HostCpuLevel();

}  // namespace gridmark::codegen
