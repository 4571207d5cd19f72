#include "results/history/internal/series_keys.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// A division of a table's rows into numbered parts.
struct RowParts {
  std::vector<int> of_row;
  int count = 1;

  template <typename Key, typename Cell>
  RowParts DividedBy(const std::vector<Cell>& cells) const {
    if (cells.empty()) return *this;
    absl::flat_hash_map<std::pair<int, Key>, int> numbers;
    RowParts parts;
    for (size_t row = 0; row < cells.size(); ++row) {
      parts.of_row.push_back(
          numbers.try_emplace({of_row[row], Key(cells[row])}, numbers.size()).first->second);
    }
    parts.count = static_cast<int>(numbers.size());
    return parts;
  }

  RowParts By(const std::vector<std::string>& cells) const {
    return DividedBy<absl::string_view>(cells);
  }
  RowParts By(const RowParts& other) const { return DividedBy<int>(other.of_row); }
};

// Whether a column counts repeats or describes a measurement, by its title.
bool IsOfOneRun(const std::string& title) {
  static const RE2 regex(
      "(run|rep|repeat|repetition|trial|attempt|iter|iteration|sample|round)s?(id|no|index)?|seed|"
      "status|error|notes?|min|max|(std|temp|clock).*");
  return RE2::FullMatch(TitleKey(title), regex);
}

// Whether the rows of each series go through the column's values again and again, in one order.
bool TakesTurns(const RowParts& series, const RowParts& divided) {
  constexpr size_t kFewestRounds = 6;
  std::vector<std::vector<int>> sequences(series.count);
  for (size_t row = 0; row < series.of_row.size(); ++row)
    sequences[series.of_row[row]].push_back(divided.of_row[row]);
  return std::ranges::all_of(sequences, [](const std::vector<int>& sequence) {
    // The longest border of each prefix, as in Knuth, Morris and Pratt. The rest is the period.
    std::vector<size_t> borders(sequence.size());
    for (size_t i = 1, border = 0; i < sequence.size(); ++i) {
      while (border > 0 && sequence[i] != sequence[border]) border = borders[border - 1];
      borders[i] = border += sequence[i] == sequence[border];
    }
    return sequence.size() < kFewestRounds ||
           kFewestRounds * (sequence.size() - borders.back()) <= sequence.size();
  });
}

// The column that best separates rows of one series and commit, or null. It must leave each series
// most of its commits, which a measurement does not.
const SeriesTable::Column* BestSeparator(const SeriesTable& table, const RowParts& series) {
  constexpr int kFewestSeparated = 3;
  const int rows = static_cast<int>(table.lines.size());
  RowParts commits = {std::vector<int>(rows)};
  bool has_commits = false;
  for (const auto role : {SeriesTable::kCommit, SeriesTable::kIndex, SeriesTable::kTime}) {
    if (!has_commits) commits = commits.By(table.cells[role]);
    has_commits |= !table.cells[role].empty();
  }
  const int points = series.By(commits).count;
  if (points == rows) return nullptr;
  const SeriesTable::Column* best = nullptr;
  int most = points + kFewestSeparated - 1;
  for (const SeriesTable::Column& column : table.others) {
    if (IsOfOneRun(column.title)) continue;
    const RowParts divided = series.By(column.cells);
    if (divided.count == series.count) continue;
    if (!has_commits) {
      if (TakesTurns(series, divided)) return &column;
      continue;
    }
    const int divided_points = divided.By(commits).count;
    if (divided_points > most &&
        3.0 * divided_points / divided.count > 1.0 * points / series.count) {
      most = divided_points;
      best = &column;
    }
  }
  return best;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SeriesSuffixes(const SeriesTable& table,
                                                        const std::vector<std::string>& by) {
  std::vector<std::string> suffixes(table.lines.size());
  if (suffixes.empty() || (table.others.empty() && by.empty())) return suffixes;
  const auto& ids = table.cells[SeriesTable::kId];
  RowParts series = RowParts{std::vector<int>(suffixes.size())}.By(
      ids.empty() ? table.cells[SeriesTable::kName] : ids);
  const auto divide = [&](const SeriesTable::Column& column) {
    RowParts divided = series.By(column.cells);
    if (divided.count == series.count) return;
    series = std::move(divided);
    for (size_t row = 0; row < suffixes.size(); ++row)
      absl::StrAppend(&suffixes[row], " ", column.title, "=", column.cells[row]);
  };
  std::vector<std::string> titles;
  for (const SeriesTable::Column& column : table.others) {
    titles.push_back(column.title);
    if (by.empty() && IsDimensionTitle(column.title)) divide(column);
  }
  for (const std::string& title : by) {
    const auto found = std::ranges::find(titles, TitleKey(title), TitleKey);
    if (found != titles.end()) {
      divide(table.others[found - titles.begin()]);
    } else if (TitleKey(title) != "name" && TitleKey(title) != "id") {
      return BadInput("--by: ", UnknownName("column", title, titles));
    }
  }
  while (const SeriesTable::Column* column = by.empty() ? BestSeparator(table, series) : nullptr)
    divide(*column);
  return suffixes;
}

}  // namespace gridmark
