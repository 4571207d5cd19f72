#include "support/processors.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

namespace gridmark {

int UsableProcessors() {
  cpu_set_t set;
  int64_t count = sched_getaffinity(0, sizeof set, &set) == 0
                      ? CPU_COUNT(&set)
                      : static_cast<int>(std::thread::hardware_concurrency());
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    count = std::min(count, quota / period);
  }
  return std::max<int>(count, 1);
}

}  // namespace gridmark
