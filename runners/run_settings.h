#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gridmark {

inline constexpr double kDefaultRunTimeoutSeconds = 180;
inline constexpr int kDefaultRetries = 2;  // Of the commands that report on a suite.

// How a bundle is run, beyond what its manifest says.
struct RunSettings {
  bool baseline = false;    // Also time the vendor library, interleaved.
  bool check_only = false;  // Verify, and time nothing.
  // For debuggers, profilers and memory checkers: no worker, no timeout, no CUPTI, no guard zones.
  bool in_process = false;
  bool cupti = true;

  bool challenge = false;  // Look for ways in which a kernel games its timing.
  uint32_t seed = 1;
  // Chooses the rows where the reference computes only a sample. Without it, each run has others.
  std::optional<uint32_t> sample_seed;
  // As InputData's `files` and `expected`, for the check of every case. It is timed on its own.
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::string save_outputs;  // A folder that gets the inputs and outputs of each case.
  double timeout_s = 0;      // Replaces that of each execution config, unless it is zero.
  std::string commit;
  // The GPUs to spread the cases over, by their place among those present. If there are none and
  // `all_gpus` is not set, each case runs on the first GPU that fits it.
  std::vector<int> gpus;
  bool all_gpus = false;
  std::vector<std::string> baseline_libraries;  // Preferred over the usual ones, in this order.
  // How often a case that crashed is tried again. One that hung or was wrong gets one such try.
  int retries = 0;
  bool counters = false;  // Read the hardware's counters. Check nothing, and time nothing.

  // The limit of a case whose suite gives it `own_s`, which is zero if it gives none.
  double TimeoutFor(double own_s) const {
    return timeout_s > 0 ? timeout_s : own_s > 0 ? own_s : kDefaultRunTimeoutSeconds;
  }
};

}  // namespace gridmark
