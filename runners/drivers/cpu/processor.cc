#include "runners/drivers/cpu/processor.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/match.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace gridmark {
namespace {

constexpr int64_t kLineBytes = 64;

// What follows `key` and its colon or space in a file of the kernel's. Empty if it is absent.
std::string ReadField(const char* path, absl::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!absl::StartsWith(line, key)) continue;
    const size_t start = line.find_first_not_of(" \t:", key.size());
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

int64_t ReadNumber(const char* path, absl::string_view key) {
  return std::strtoll(ReadField(path, key).c_str(), nullptr, 10);
}

}  // namespace

std::string ProcessorName() {
  std::string name = ReadField("/proc/cpuinfo", "model name");
  if (!name.empty()) return name;
  // Linux gives an Arm processor no name, only the numbers of its maker and its design.
  const std::string part = ReadField("/proc/cpuinfo", "CPU part");
  if (part.empty()) return "CPU";
  return "Arm CPU " + ReadField("/proc/cpuinfo", "CPU implementer") + ":" + part;
}

bool SupportsCpuLevel(absl::string_view level) {
#if defined(__x86_64__)
  if (level == "x86-64") return true;
  if (level == "x86-64-v2") return __builtin_cpu_supports("x86-64-v2");
  if (level == "x86-64-v3") return __builtin_cpu_supports("x86-64-v3");
  if (level == "x86-64-v4") return __builtin_cpu_supports("x86-64-v4");
#else
  if (level == "generic") return true;
#endif
  return level.empty();
}

int64_t AvailableMemoryBytes() {
  int64_t bytes = ReadNumber("/proc/meminfo", "MemAvailable") * 1024;
  if (bytes == 0) bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (const int64_t limit = ReadNumber("/sys/fs/cgroup/memory.max", ""); limit > 0) {
    bytes = std::min(bytes, limit - ReadNumber("/sys/fs/cgroup/memory.stat", "anon "));
  }
  return bytes;
}

void EvictFromCaches(const std::byte* begin, int64_t bytes) {
#if defined(__x86_64__)
  static const bool has_unordered_flush = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_CLFLUSHOPT) != 0;
  }();
  for (const std::byte* line = begin; line < begin + bytes; line += kLineBytes) {
    if (has_unordered_flush) {  // NOLINT(bugprone-branch-clone): it cannot read assembly.
      asm volatile("clflushopt (%0)" : : "r"(line) : "memory");
    } else {
      asm volatile("clflush (%0)" : : "r"(line) : "memory");
    }
  }
  asm volatile("mfence" : : : "memory");
#else
  for (const std::byte* line = begin; line < begin + bytes; line += kLineBytes) {
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
#endif
}

}  // namespace gridmark
