#include "runners/results_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "definitions/time_summary.h"
#include "runners/check/against_base.h"
#include "support/table.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr double kWideBaselineError = 0.05;

// The baseline's time over the case's.
std::optional<double> Speed(const Record& record) {
  if (!record.time_ns || !record.baseline || !record.baseline->time_ns) return std::nullopt;
  return record.baseline->time_ns->median / record.time_ns->median;
}

bool IsUnchecked(const Record& record) { return record.check && !record.check->unchecked.empty(); }

std::string StatusCell(const Record& record) {
  std::string text(RecordStatusName(record.status));
  if (IsUnchecked(record)) text += ", not verified";
  if (IsFlaky(record)) text += ", flaky";
  if (record.noisy) text += ", noisy";
  if (record.throttled) text += ", throttled";
  if (record.conditions && record.conditions->other_processes > 0) text += ", card shared";
  return text;
}

std::vector<std::string> Row(const Record& record) {
  std::vector<std::string> cells = {record.name, StatusCell(record), "", "", "", "", "", "", ""};
  if (!record.time_ns) return cells;
  cells[2] = FormatNanoseconds(record.time_ns->median);
  cells[3] = absl::StrFormat("%.1f%%", 100 * RelativeError(*record.time_ns));
  if (record.flops_per_second > 0) cells[4] = Significant(record.flops_per_second / 1e12, 3);
  if (record.bytes_per_second > 0) cells[5] = Significant(record.bytes_per_second / 1e9, 3);
  if (record.roofline) cells[6] = absl::StrFormat("%.0f%%", 100 * record.roofline->share);
  if (const std::optional<double> speed = Speed(record)) {
    cells[7] = record.baseline->name + " " + FormatNanoseconds(record.baseline->time_ns->median);
    // The column of errors is the case's alone.
    if (const double error = RelativeError(*record.baseline->time_ns); error > kWideBaselineError)
      absl::StrAppendFormat(&cells[7], " +/- %.0f%%", 100 * error);
    cells[8] = absl::StrFormat("%.2fx", *speed);
  }
  return cells;
}

// Leaves out the columns that are empty in every row.
std::string Render(const std::vector<std::vector<std::string>>& rows) {
  const char* const titles[] = {"case", "status",   "time",     "+/-",  "TFLOP/s",
                                "GB/s", "roofline", "baseline", "speed"};
  std::vector<size_t> used;
  std::vector<Table::Column> columns;
  for (size_t i = 0; i < std::size(titles); ++i) {
    if (std::ranges::all_of(rows, [i](const auto& row) { return row[i].empty(); })) continue;
    used.push_back(i);
    columns.push_back({titles[i], i < 2 ? Table::Align::kLeft : Table::Align::kRight});
  }
  Table table(columns);
  for (const std::vector<std::string>& row : rows) {
    std::vector<std::string> cells;
    cells.reserve(used.size());
    for (const size_t i : used) cells.push_back(row[i]);
    table.AddRow(std::move(cells));
  }
  return table.ToString();
}

std::string Paragraph(absl::string_view title, absl::string_view text) {
  std::string paragraph = absl::StrReplaceAll(
      absl::StrCat(title, ": ", absl::StripAsciiWhitespace(text)), {{"\n", "\n    "}});
  std::ranges::replace_if(
      paragraph, [](char c) { return c != '\n' && absl::ascii_iscntrl(c); }, ' ');
  return paragraph + "\n";
}

std::string Runs(int count) { return absl::StrCat(count, count == 1 ? " run" : " runs"); }

// Each failure once, and each reason for a missing time with the number of runs that share it.
std::string Remarks(const std::vector<Record>& records) {
  std::string text;
  std::set<std::string> failed_generations;
  std::map<std::pair<std::string, std::string>, int> gaps;
  for (const Record& record : records) {
    if (record.status == RecordStatus::kSkipped) {
      const bool of_one_case =
          record.skip_reason == kSkipTooLarge || record.skip_reason == kSkipNoKernels;
      if (record.skip_reason == kSkipNoLaunch) {
        ++gaps[{"skipped", record.error}];
        continue;
      }
      ++gaps[{of_one_case ? "skipped, " + record.name : "skipped on " + record.device.name,
              record.error}];
    } else if (record.status != RecordStatus::kOk) {
      if (!failed_generations.contains(record.generation_id))
        text += Paragraph(record.name, record.error);
      if (record.kind == RecordKind::kCompile) failed_generations.insert(record.id);
    } else if (IsUnchecked(record) && record.check->unchecked == kHasNoReference) {
      ++gaps[{"not verified", kHasNoReference}];
    } else if (IsUnchecked(record)) {
      // A Python case, which has no binary, makes its own inputs.
      const char* hint =
          record.binary_hash.empty() ? "" : ". --inputs checks it on values of your own";
      text += Paragraph(record.name, record.check->unchecked + hint);
    } else if (record.baseline && !record.baseline->error.empty()) {
      ++gaps[{"without " + record.baseline->name, record.baseline->error}];
    }
  }
  for (const auto& [gap, count] : gaps)
    text += Paragraph(Runs(count) + " " + gap.first, gap.second);
  return text;
}

}  // namespace

std::string ResultsTable(const std::vector<Record>& records) {
  std::vector<std::vector<std::string>> rows;
  std::map<RecordStatus, int> counts;
  double log_speeds = 0;
  int speeds = 0;
  for (const Record& record : records) {
    if (record.kind != RecordKind::kRun) continue;
    ++counts[record.status];
    if (record.status != RecordStatus::kSkipped) rows.push_back(Row(record));
    if (const std::optional<double> speed = Speed(record)) {
      log_speeds += std::log(*speed);
      ++speeds;
    }
  }
  std::string totals = absl::StrJoin(counts, ", ", [](std::string* out, const auto& count) {
    absl::StrAppend(out, count.second, " ", RecordStatusName(count.first));
  });
  if (rows.empty()) totals = counts.empty() ? "No runs" : "Nothing was measured: " + totals;
  if (speeds > 1) {
    absl::StrAppendFormat(&totals, "; geometric mean of speeds %.2fx",
                          std::exp(log_speeds / speeds));
  }
  return absl::StrCat(rows.empty() ? "" : Render(rows) + "\n", Remarks(records), totals, "\n");
}

}  // namespace gridmark
