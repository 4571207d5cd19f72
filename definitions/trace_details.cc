#include "definitions/trace_details.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "definitions/json_fields.h"

namespace gridmark {

bool TraceDetails::HasTried(const std::string& hash) const {
  return std::ranges::any_of(
      tried, [&](const std::string& start) { return !start.empty() && hash.starts_with(start); });
}

std::string KernelNameOf(const Record& record) {
  return std::string(absl::StripSuffix(absl::StripPrefix(record.name, record.trace->program + ": "),
                                       " @ " + record.device.name));
}

template <typename F>
static void Fields(F& f, TraceDetails& v) {
  f("program", v.program);
  f("program_id", v.program_id);
  f.Optional("steps", v.steps);
  f.Optional("launches", v.launches);
  f.Optional("symbol", v.symbol);
  f.Optional("family", v.family);
  f.Optional("code", v.code);
  f.Optional("code_hash", v.code_hash);
  f.Optional("position", v.position);
  f.Optional("grid", v.grid);
  f.Optional("block", v.block);
  f.Optional("cluster", v.cluster);
  f.Optional("shared_bytes", v.shared_bytes);
  f.Optional("registers", v.registers);
  f.Optional("spill_bytes", v.spill_bytes);
  f.Optional("step_ns", v.step_ns);
  f.Optional("idle_ns", v.idle_ns);
  f.Optional("idle_gaps", v.idle_gaps);
  f.Optional("longest_gap_ns", v.longest_gap_ns);
  f.Optional("copies", v.copies);
  f.Optional("copy_bytes", v.copy_bytes);
  f.Optional("copy_ns", v.copy_ns);
  f.Optional("peak_memory_bytes", v.peak_memory_bytes);
  f.Optional("total_launches", v.total_launches);
  f.Optional("warmup_launches", v.warmup_launches);
  f.Optional("processes", v.processes);
  f.Optional("tried", v.tried);
}
GM_DEFINE_JSON(TraceDetails)

}  // namespace gridmark
