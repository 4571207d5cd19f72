#include "codegen/hardware.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "definitions/device_plans.h"

namespace gridmark::codegen {

Hardware::Hardware(const TargetSpec& row, const CpuLevel& level)
    : GpuFeatures(row.gpu),
      target(row.name),
      backend(row.backend),
      processor(IsCpu() ? level.name : row.Processor()),
      features(row.llvm_features),
      vector_bytes(level.vector_bytes),
      vector_registers(level.vector_registers),
      compute_capability(row.compute_capability) {}

const Hardware* FindHardware(absl::string_view target, absl::string_view cpu_level,
                             const DeviceLimits& limits) {
  const TargetSpec* row = FindTarget(target);
  if (row == nullptr) return nullptr;
  const auto found = std::ranges::find(row->cpu_levels, cpu_level, &CpuLevel::name);
  const CpuLevel* level = found == row->cpu_levels.end() ? nullptr : &*found;
  if (row->backend == Backend::kCpu && level == nullptr) return nullptr;
  static std::mutex mutex;
  static std::map<std::tuple<const TargetSpec*, const CpuLevel*, DeviceLimits>, Hardware> known;
  const std::scoped_lock lock(mutex);
  return &known
              .try_emplace({row, level, limits}, WithLimits(*row, limits),
                           level == nullptr ? CpuLevel() : *level)
              .first->second;
}

absl::string_view HostCpuLevel() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "x86-64";
  // Every processor with AVX-512BW also has the level's other extensions.
  return __builtin_cpu_supports("avx512bw") ? "x86-64-v4" : "x86-64-v3";
#else
  return "generic";
#endif
}

}  // namespace gridmark::codegen
