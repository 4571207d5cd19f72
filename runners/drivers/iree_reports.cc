#include "runners/drivers/iree_reports.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "definitions/time_summary.h"
#include "support/file.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct ReportRow {
  std::string name;  // Without "BM_".
  double ns = 0;
  bool is_dispatch = false;
};

// Without the aggregates.
absl::StatusOr<std::vector<ReportRow>> ReadReportRows(const std::filesystem::path& report) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(report));
  // Aggregates may be NaN, which JSON does not have.
  GM_ASSIGN_OR_RETURN(const Json json, ParseJson(absl::StrReplaceAll(text, {{"NaN", "null"}})));
  std::vector<ReportRow> rows;
  try {
    for (const Json& row : json.at("benchmarks")) {
      if (row.at("run_type") != "iteration") continue;
      if (row.at("time_unit") != "ns") return BadInput("IREE's tool ignored --time_unit=ns");
      rows.push_back({std::string(absl::StripPrefix(row.at("name").get<std::string>(), "BM_")),
                      row.at("real_time").get<double>(), row.contains("calls")});
    }
  } catch (const std::exception& error) {
    return BadInput("the report of IREE's tool: ", JsonErrorText(error));
  }
  if (rows.empty()) return BadInput("IREE's tool reported no time");
  return rows;
}

}  // namespace

absl::StatusOr<std::vector<double>> ReadIreeSamples(const std::filesystem::path& report) {
  GM_ASSIGN_OR_RETURN(const std::vector<ReportRow> rows, ReadReportRows(report));
  std::vector<double> samples;
  for (const ReportRow& row : rows) {
    if (!row.is_dispatch) samples.push_back(RoundNanoseconds(row.ns));
  }
  return samples;
}

absl::StatusOr<std::vector<KernelTime>> ReadIreeProfile(const std::filesystem::path& report,
                                                        const std::string& function) {
  GM_ASSIGN_OR_RETURN(const std::vector<ReportRow> rows, ReadReportRows(report));
  std::vector<KernelTime> kernels;
  for (const ReportRow& row : rows) {
    if (!row.is_dispatch) continue;
    kernels.push_back(
        {std::string(absl::StripPrefix(row.name, function + "/")), RoundNanoseconds(row.ns)});
  }
  std::ranges::sort(kernels, {}, &KernelTime::name);
  return kernels;
}

absl::StatusOr<std::vector<KernelTime>> ReadIreeDispatchesAlone(
    const std::filesystem::path& report) {
  GM_ASSIGN_OR_RETURN(const std::vector<ReportRow> rows, ReadReportRows(report));
  std::map<std::string, std::vector<double>> samples;
  for (const ReportRow& row : rows)
    samples[row.name.substr(0, row.name.find('/'))].push_back(row.ns);
  std::vector<KernelTime> kernels;
  for (const auto& [function, times] : samples) {
    const std::vector<std::string> parts = absl::StrSplit(function, ':');
    double calls = 0;
    if (parts.size() != 3 || !absl::SimpleAtod(parts[2], &calls))
      return BadInput("'", function, "' is no benchmark of a dispatch");
    if (kernels.empty() || kernels.back().name != parts[0]) kernels.push_back({parts[0]});
    kernels.back().median_ns =
        RoundNanoseconds(kernels.back().median_ns + calls * Summarize(times).median);
  }
  return kernels;
}

}  // namespace gridmark
