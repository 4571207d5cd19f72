// Turns the Triton kernels that a program launches into a suite. docs/capture.md explains it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/process.h"

namespace gridmark {

struct CaptureSettings {
  std::vector<std::string> command;
  // It must be new, empty, or an earlier capture, which is replaced if a kernel is captured.
  std::filesystem::path folder;
  int variants = 8;  // The most launches of one kernel that become models.
  // The program's standard output goes to standard error.
  bool output_aside = false;
};

struct CapturedModel {
  std::string name;
  std::string kernel;
  std::string target;
};

struct Capture {
  ProcessEnd end;
  std::filesystem::path suite;        // Not written if there is no model.
  std::vector<CapturedModel> models;  // In the order of their first launch.
  std::vector<std::string> notes;     // What was left out, and why.
};

// Runs the program to its end. One that fails or is interrupted still gives what it had launched.
absl::StatusOr<Capture> CaptureKernels(const CaptureSettings& settings);

}  // namespace gridmark
