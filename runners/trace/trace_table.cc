#include "runners/trace/trace_table.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "definitions/trace_details.h"
#include "support/table.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr size_t kMostRows = 20;

double StepNsOf(const Record* kernel) { return kernel->trace->launches * kernel->time_ns->median; }

std::string KernelRows(std::vector<const Record*> kernels) {
  constexpr auto kRight = Table::Align::kRight;
  Table table({{"kernel"},
               {"launches", kRight},
               {"each", kRight},
               {"share", kRight},
               {"grid"},
               {"registers", kRight},
               {"spills", kRight}});
  std::ranges::sort(kernels, {}, [](const Record* kernel) {
    return std::pair(-StepNsOf(kernel), kernel->trace->position);
  });
  double total_ns = 0;
  for (const Record* kernel : kernels) total_ns += StepNsOf(kernel);
  const size_t more = kernels.size() - std::min(kernels.size(), kMostRows);
  kernels.resize(kernels.size() - more);
  for (const Record* kernel : kernels) {
    const TraceDetails& details = *kernel->trace;
    const bool is_in_step = details.launches > 0 && total_ns > 0;
    table.AddRow({KernelNameOf(*kernel), is_in_step ? absl::StrCat(details.launches) : "",
                  FormatNanoseconds(kernel->time_ns->median),
                  is_in_step ? absl::StrFormat("%.1f%%", 100 * StepNsOf(kernel) / total_ns) : "",
                  details.grid.empty() ? "varies" : absl::StrJoin(details.grid, "x"),
                  details.registers ? absl::StrCat(*details.registers) : "",
                  details.spill_bytes > 0 ? FormatBytes(*details.spill_bytes) : ""});
  }
  return table.ToString() + (more > 0 ? absl::StrCat("and ", more, " more kernels\n") : "");
}

std::string StepLines(const Record& whole) {
  const TraceDetails& details = *whole.trace;
  std::string text =
      absl::StrCat(whole.name,
                   details.steps > 1 ? absl::StrCat(", each of ", details.steps, " steps: ")
                                     : ", with no loop: ",
                   FormatNanoseconds(whole.time_ns->median), " on the GPU and ",
                   FormatNanoseconds(*details.idle_ns), " idle; ", details.launches,
                   details.launches == 1 ? " launch" : " launches");
  if (details.copies > 0)
    absl::StrAppend(&text, ", ", *details.copies, details.copies == 1 ? " copy" : " copies");
  if (details.copy_bytes > 0) absl::StrAppend(&text, " of ", FormatBytes(*details.copy_bytes));
  if (details.peak_memory_bytes)
    absl::StrAppend(&text, "; peak memory ", FormatBytes(*details.peak_memory_bytes));
  text += "\n";
  if (details.warmup_launches > 0) {
    absl::StrAppend(&text, "Left out as set-up, warm-up or autotuning: ", details.warmup_launches,
                    " of ", details.total_launches,
                    " launches. --range and --all choose otherwise.\n");
  }
  return text;
}

}  // namespace

std::string TraceTable(const std::vector<Record>& records) {
  std::string text;
  std::vector<const Record*> kernels;
  for (const Record& record : records) {
    if (record.trace->IsKernel()) {
      kernels.push_back(&record);
    } else if (record.time_ns) {
      text += KernelRows(std::exchange(kernels, {})) + "\n" + StepLines(record);
    }
  }
  return text;
}

}  // namespace gridmark
