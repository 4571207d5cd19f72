// Lowers a program's kernels, in another process if the caller has work of its own meanwhile.
#pragma once

#include "codegen/lower/kernel_library.h"
#include "support/process.h"
#include "support/stopwatch.h"

namespace gridmark::codegen {

struct BuiltKernels {
  Binary binary;
  CompileStatistics statistics;  // All but the peak memory.
};

class KernelBuild {
 public:
  // The times count from the start of `stopwatch`, and leave out what the caller does from now on.
  // With `in_background` it forks, so the caller must have no other threads.
  static absl::StatusOr<KernelBuild> Start(KernelLibrary& kernels, StageDump& dump,
                                           const Stopwatch& stopwatch, bool in_background);

  absl::StatusOr<BuiltKernels> Finish() &&;

 private:
  std::unique_ptr<Process> process_;
  BuiltKernels built_;  // If there is no process.
};

}  // namespace gridmark::codegen
