// Numbers as spreadsheets and people write them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark {

// How many nanoseconds "us", "ms" and so on are.
std::optional<double> NanosecondsPer(absl::string_view unit);

// The cells of one column share their decimal mark, so a clear cell settles the unclear ones.
class NumberColumn {
 public:
  NumberColumn(const std::vector<std::string>& cells, char separator);

  // Reads "1234.5", "1.234,5", "1 234" and "1.2e3". A unit of time after it makes it nanoseconds.
  // Nothing for a blank or a mark of absence such as "NaN".
  absl::StatusOr<std::optional<double>> Read(const std::string& cell) const;

  // Whether the cells have units of their own.
  bool has_units() const { return has_units_; }

 private:
  char decimal_mark_ = 0;  // Zero if the column does not tell.
  bool has_units_ = false;
};

}  // namespace gridmark
