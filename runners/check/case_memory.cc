#include "runners/check/case_memory.h"

#include <algorithm>
#include <cstring>

#include "runners/bundle/given_values.h"
#include "runners/check/output_rows.h"
#include "runners/check/seeded_values.h"
#include "support/file.h"

namespace gridmark {
namespace {

constexpr int64_t kElementsPerTask = 1 << 14;

// A read past an input gets a NaN. The guards of what is written differ from that, so that a copy
// which runs past both its ends is seen too.
constexpr uint8_t kWrittenGuard = 0xA5;

}  // namespace

absl::StatusOr<DeviceAddress> CaseMemory::Allocate(const Buffer& buffer) {
  const int64_t bytes = buffer.ByteSize();
  GM_ASSIGN_OR_RETURN(DeviceMemory memory,
                      driver_.Allocate(std::max<int64_t>(bytes + 2 * guard_bytes_, 1)));
  const bool is_read = buffer.role == BufferRole::kInput || buffer.role == BufferRole::kConstant;
  allocations_.push_back(
      {std::move(memory), buffer.name, bytes, is_read ? kFloatPoison : kWrittenGuard});
  GM_RETURN_IF_ERROR(FillGuards(allocations_.back()));
  return allocations_.back().memory.get() + guard_bytes_;
}

absl::Status CaseMemory::FillFromSeed(DeviceAddress to, const Buffer& buffer, int index,
                                      uint64_t seed, bool whole) {
  const absl::Span<std::byte> staging = driver_.Staging();
  const int64_t width = ByteWidth(buffer.type);
  const int64_t chunk = std::ssize(staging) / width;
  const int64_t total = buffer.ElementCount();
  for (int64_t first = 0; first < total; first += chunk) {
    const int64_t count = std::min(chunk, total - first);
    pool_.ForEach((count + kElementsPerTask - 1) / kElementsPerTask, [&](int64_t task, int) {
      const int64_t at = task * kElementsPerTask;
      FillSeeded(buffer, index, seed, first + at, std::min(kElementsPerTask, count - at),
                 staging.data() + at * width, whole);
    });
    GM_RETURN_IF_ERROR(driver_.Upload(to + first * width, staging.data(), count * width));
  }
  return absl::OkStatus();
}

absl::Status CaseMemory::FillFromFile(DeviceAddress to, const Buffer& buffer,
                                      const std::filesystem::path& file) {
  const int64_t total = buffer.ByteSize();
  if (total == 0) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const std::string content,
                      IsNpy(file) ? ReadNpyFor(file, buffer) : ReadFile(file, total));
  if (content.empty()) return BadInput(file.string(), " is empty");
  GM_RETURN_IF_ERROR(driver_.Upload(to, content.data(), std::ssize(content)));
  for (int64_t filled = std::ssize(content); filled < total; filled *= 2) {
    GM_RETURN_IF_ERROR(driver_.Copy(to + filled, to, std::min(filled, total - filled)));
  }
  return absl::OkStatus();
}

absl::StatusOr<CheckResult> CaseMemory::CheckGuards() {
  if (guard_bytes_ == 0) return CheckResult();
  std::byte* guard = driver_.Staging().data();
  for (const Allocation& allocation : allocations_) {
    for (const bool after : {true, false}) {
      const int64_t offset = after ? guard_bytes_ + allocation.bytes : 0;
      GM_RETURN_IF_ERROR(driver_.Download(guard, allocation.memory.get() + offset, guard_bytes_));
      const std::byte intact{allocation.guard_value};
      if (guard[0] == intact && std::memcmp(guard, guard + 1, guard_bytes_ - 1) == 0) continue;
      const int64_t at =
          std::find_if(guard, guard + guard_bytes_, [&](std::byte b) { return b != intact; }) -
          guard;
      return CheckResult::Wrong(absl::StrCat(
          "a write ", after ? "past the end" : "before the start", " of '", allocation.name,
          "', at byte ", offset + at - guard_bytes_, " of ", allocation.bytes));
    }
  }
  return CheckResult();
}

absl::Status CaseMemory::FillGuards(const Allocation& allocation) {
  if (guard_bytes_ == 0) return absl::OkStatus();
  DeviceAddress base = allocation.memory.get();
  GM_RETURN_IF_ERROR(driver_.Fill(base, allocation.guard_value, guard_bytes_));
  return driver_.Fill(base + guard_bytes_ + allocation.bytes, allocation.guard_value, guard_bytes_);
}

}  // namespace gridmark
