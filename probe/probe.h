// A short measurement of one device, before a job: its rates, and which libraries are fastest on
// it.
#pragma once

#include <map>

#include "device_specs/detection.h"

namespace gridmark {

struct ProbeSettings {
  int gpu = 0;
  double budget_s = 60;
  std::string python = "python3";
  std::string name;  // Of the device in the findings. By default it follows from the product's.
};

struct ProbeTiming {
  std::string label;
  std::string backend;
  double median_ms = 0;
  int iterations = 0;
};

struct Findings {
  DetectedDevice hardware;
  DetectedFile device;
  int gpu_count = 0;
  std::string rocm_version;
  double copy_bytes_per_second = 0;
  std::map<std::string, double>
      flops;  // The best of Gridmark and the vendor's library, by precision.
  std::vector<ProbeTiming> attention;
  std::vector<ProbeTiming> gemm;
  std::vector<std::string> notes;  // What was not measured, and why.
};

// Takes the processors if there is no GPU. It forks.
absl::StatusOr<Findings> Probe(const ProbeSettings& settings);

// A device file with the measured rates for peaks, and the other findings in its table `probe`.
std::string FindingsFile(const Findings& findings);

}  // namespace gridmark
