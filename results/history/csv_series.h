#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/history/history.h"
#include "support/status.h"

namespace gridmark {

inline constexpr int64_t kMaxSeriesFileBytes = int64_t{256} << 20;

// Reads a table with a value in each row. `column` names the values' column, where its title is
// not a usual one. A column `id` or `name` tells several series apart, and `commit` names the
// rows. They are ordered by `index`, or else by `timestamp`, or else as they stand.
absl::StatusOr<History> ReadCsvSeries(const std::filesystem::path& path, const std::string& column,
                                      std::vector<std::string>& warnings);

struct CsvSeriesOptions {
  std::string column;
  // The titles of the further columns that tell series apart. Without any, those are taken that
  // have a title such as `device`, or that separate rows of one name and commit.
  std::vector<std::string> by = {};
  // Without it, a series is a rate if its unit, its `metric` or its column's title says so.
  std::optional<bool> higher_is_better = std::nullopt;
};

struct CsvSeries {
  History history;
  std::set<std::string> rates;       // The IDs of series in which higher is better.
  std::set<std::string> times = {};  // And of those whose unit was converted to nanoseconds.
};

absl::StatusOr<CsvSeries> ReadCsvSeriesWith(const std::filesystem::path& path,
                                            const CsvSeriesOptions& options,
                                            std::vector<std::string>& warnings);

}  // namespace gridmark
