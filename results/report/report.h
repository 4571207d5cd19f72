// The dashboard: a static site that needs no network.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "device_specs/catalog.h"
#include "results/compare/compare.h"
#include "results/compare/why_report.h"
#include "results/history/change_points.h"
#include "results/history/history_db.h"

namespace gridmark {

struct ReportOptions {
  std::string title = "Benchmarks";
  std::string suite = "SUITE";  // Stands in the commands that reproduce a case.
  std::string commit_url;       // A commit's name after it is a link to that commit.
  std::filesystem::path repository;
  const DeviceCatalog* devices = nullptr;             // For the roofs of the roofline plot.
  MinEffect min_effect;                               // For the latest results.
  MinEffect min_step = {.general = kDefaultMinStep};  // For lasting changes.
  std::string history = {};  // The history's file, for the command that compares two commits.
  WhyReport causes = {};     // Each case whose binaries are in the history gets a page.
};

// A history in memory. Records that name no commit count as "run 1", "run 2" and so on, where a run
// ends before a case comes again.
absl::StatusOr<HistoryDb> HistoryOfRecords(std::vector<Record> records);

// Writes `folder`/index.html. Only a large history has more files, in `folder`/gridmark-data.
// For a history with no records of main, the page says that there is nothing yet.
absl::Status WriteReport(const HistoryDb& db, const ReportOptions& options,
                         const std::filesystem::path& folder, std::vector<std::string>& warnings);

}  // namespace gridmark
