// What a record of `gridmark trace` has beyond an ordinary one. docs/tracing.md explains it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "definitions/record.h"

namespace gridmark {

// The TimingDetails::method of traced records.
inline constexpr char kTraceMethod[] = "trace";

// Launches, copies and times are for one step of the program's steady work. A program with several
// loops has a step of each in its own.
struct TraceDetails {
  std::string program;     // The name that the records' names start with.
  std::string program_id;  // The ID of the record of the whole program.
  int64_t steps = 0;       // How many were measured.
  double launches = 0;

  // Of a kernel.
  std::string symbol;     // As the driver knows it.
  std::string family;     // Its name in the record, without the number that tells namesakes apart.
  std::string code;       // The file that holds it, from the folder of the records file.
  std::string code_hash;  // Of its instructions alone.
  int position = 0;       // From 1, in the order of a step.
  // Empty if they vary between its launches.
  std::vector<int64_t> grid;
  std::vector<int64_t> block;
  std::vector<int64_t> cluster;
  std::optional<int64_t> shared_bytes;  // Static and dynamic.
  std::optional<int> registers;
  std::optional<int64_t> spill_bytes;  // Its stack frame.

  // Of the whole program, whose record's time is that in which the GPU was busy.
  std::optional<TimeSummary> step_ns;  // From the start of one step to that of the next.
  std::optional<double> idle_ns;
  std::optional<double> idle_gaps;  // Those of 10 us or more.
  std::optional<double> longest_gap_ns;
  std::optional<double> copies;  // With the fills of memory.
  std::optional<double> copy_bytes;
  std::optional<double> copy_ns;
  // Of the whole run.
  std::optional<int64_t> peak_memory_bytes;
  int64_t total_launches = 0;
  int64_t warmup_launches = 0;  // Those outside the steady work.
  int processes = 0;
  // The start of the code_hash of each kernel that ran only outside the steady work, as the
  // candidates do that an autotuner rejects.
  std::vector<std::string> tried;

  bool IsKernel() const { return position > 0; }
  bool HasTried(const std::string& hash) const;
};
GM_DECLARE_JSON(TraceDetails);

// The name of a traced kernel's record, without its program and its device.
std::string KernelNameOf(const Record& record);

}  // namespace gridmark
