// The device memory of one case: allocations between guard zones, and ways to fill them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "definitions/program.h"
#include "runners/check/check_result.h"
#include "runners/drivers/driver.h"
#include "runners/thread_pool.h"

namespace gridmark {

inline constexpr int64_t kGuardBytes = 64 << 10;

class CaseMemory {
 public:
  // Without `guarded`, allocations have their exact size, so that a memory checker sees their ends.
  CaseMemory(Driver& driver, ThreadPool& pool, bool guarded)
      : driver_(driver), pool_(pool), guard_bytes_(guarded ? kGuardBytes : 0) {}

  // The memory lasts as long as this object.
  absl::StatusOr<DeviceAddress> Allocate(const Buffer& buffer);

  absl::Status FillFromSeed(DeviceAddress to, const Buffer& buffer, int index, uint64_t seed,
                            bool whole = false);

  // A .npy file has the whole array. One of raw elements is repeated if the buffer is longer.
  absl::Status FillFromFile(DeviceAddress to, const Buffer& buffer,
                            const std::filesystem::path& file);

  size_t allocations() const { return allocations_.size(); }
  // Releases all but the first `count`.
  void KeepFirst(size_t count) {
    allocations_.erase(allocations_.begin() + count, allocations_.end());
  }

  // Wrong if a guard zone was written to.
  absl::StatusOr<CheckResult> CheckGuards();

 private:
  struct Allocation {
    DeviceMemory memory;
    std::string name;
    int64_t bytes;
    uint8_t guard_value;
  };

  absl::Status FillGuards(const Allocation& allocation);

  Driver& driver_;
  ThreadPool& pool_;
  int64_t guard_bytes_;
  std::vector<Allocation> allocations_;
};

}  // namespace gridmark
