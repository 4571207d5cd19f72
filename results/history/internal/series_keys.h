// Finds the columns of a table that tell its series apart, beyond `id` and `name`.
#pragma once

#include <string>
#include <vector>

#include "results/history/internal/series_table.h"

namespace gridmark {

// For each row, what to add to its series' name, such as " device=a100". `by` is as in
// CsvSeriesOptions. A column that separates nothing adds nothing.
absl::StatusOr<std::vector<std::string>> SeriesSuffixes(const SeriesTable& table,
                                                        const std::vector<std::string>& by);

}  // namespace gridmark
