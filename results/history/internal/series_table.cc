#include "results/history/internal/series_table.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "results/internal/number_column.h"
#include "support/csv_header.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

constexpr int kAbsent = -1;

struct Header : CsvHeader {
  std::array<int, SeriesTable::kRoleCount> columns;
};

Header WithRoles(const CsvHeader& row, const std::string& column) {
  Header header = {row, {}};
  // By role, and within one from the best title to the worst.
  static const std::array<std::vector<const char*>, SeriesTable::kRoleCount> kTitles = {{
      {"value(ns|us|µs|ms|s)?", "median(time)?(ns|us|µs|ms|s)?", "time(ns|us|µs|ms|s)",
       "(mean|latency|duration|runtime|realtime|elapsed)(ns|us|µs|ms|s)?|ns|us|ms|seconds"},
      {"(git)?commit(id|hash|sha)?|revision|rev|sha|hash", "version|build"},
      {"id"},
      {"name|benchmark|case|series|test"},
      {"index"},
      {"timestamp|unixtime|datetime|date", "time"},
      {"unit"},
  }};
  const auto find = [&](const std::string& pattern) {
    const RE2 regex(pattern);
    for (int i = 0; i < std::ssize(header.titles); ++i) {
      if (std::ranges::count(header.columns, i) == 0 &&
          RE2::FullMatch(TitleKey(header.titles[i]), regex))
        return i;
    }
    return kAbsent;
  };
  header.columns.fill(kAbsent);
  int& value = header.columns[SeriesTable::kValue];
  if (!column.empty()) value = find(RE2::QuoteMeta(TitleKey(column)));
  for (size_t role = column.empty() ? 0 : 1; role < kTitles.size(); ++role) {
    for (const char* pattern : kTitles[role]) {
      if (header.columns[role] == kAbsent) header.columns[role] = find(pattern);
    }
  }
  if (value != kAbsent || !column.empty()) return header;
  // A rate, or the one column that is left, or else `time`, beside a column that is known.
  const auto known = std::ranges::count_if(header.columns, [](int i) { return i != kAbsent; });
  const auto dimensions = std::ranges::count_if(header.titles, IsDimensionTitle);
  value = find(
      "[kmgtp]?flops?(s|persec(ond)?)?|(throughput|bandwidth).*|.+persec(ond)?|[kmgt]i?bp?s|qps");
  if (value == kAbsent && known > 0 && std::ssize(header.titles) == known + 1 + dimensions) {
    for (int i = 0; i < std::ssize(header.titles) && value == kAbsent; ++i) {
      if (std::ranges::count(header.columns, i) == 0 && !IsDimensionTitle(header.titles[i]))
        value = i;
    }
  }
  int& time = header.columns[SeriesTable::kTime];
  if (value == kAbsent && time != kAbsent && TitleKey(header.titles[time]) == "time" &&
      std::ssize(header.titles) == known + dimensions) {
    std::swap(value, time);
  }
  return header;
}

bool IsNumber(const std::string& cell, char separator) {
  return NumberColumn({cell}, separator).Read(cell).value_or(std::nullopt).has_value();
}

// The row with the most known titles.
std::optional<Header> FindHeader(absl::string_view text, const std::string& column) {
  const std::optional<CsvHeader> best = FindCsvHeader(text, [&](const CsvHeader& row) {
    const auto is_number = [&](const std::string& cell) { return IsNumber(cell, row.separator); };
    if (std::ranges::any_of(row.titles, is_number)) return 0;
    const auto columns = WithRoles(row, column).columns;
    if (columns[SeriesTable::kValue] == kAbsent) return 0;
    return static_cast<int>(std::ssize(columns) - std::ranges::count(columns, kAbsent));
  });
  return best ? std::optional(WithRoles(*best, column)) : std::nullopt;
}

// A file of one number a line, under any title or none.
std::optional<Header> BareColumn(absl::string_view text) {
  Header header{{CsvReader(text, ','), ',', {""}}, {}};
  header.columns.fill(kAbsent);
  header.columns[SeriesTable::kValue] = 0;
  CsvReader rows = header.rows;
  std::vector<std::string> cells;
  for (int i = 0; i < 2 && rows.Next(cells).value_or(false) && cells.size() == 1; ++i) {
    if (IsNumber(cells[0], ',')) return header;
    header.rows = rows;
    header.titles = cells;
  }
  return std::nullopt;
}

}  // namespace

std::string TitleKey(std::string title) {
  std::erase_if(title, [](char c) {
    return static_cast<unsigned char>(c) < 0x80 && !absl::ascii_isalnum(c);
  });
  return absl::AsciiStrToLower(title);
}

bool IsDimensionTitle(const std::string& title) {
  static const RE2 dimension(
      "(device|gpu|hardware|target|arch|platform|backend|model|kernel|config|variant|metric)"
      "(name)?|dtype|datatype|precision|shapes?");
  return RE2::FullMatch(TitleKey(title), dimension);
}

absl::StatusOr<SeriesTable> ReadSeriesTable(absl::string_view text, const std::string& origin,
                                            const std::string& column) {
  std::optional<Header> header = FindHeader(text, column);
  if (!header && column.empty()) header = BareColumn(text);
  std::vector<std::string> cells;
  if (!header) {
    CsvReader(text.substr(0, 500), ',').Next(cells).IgnoreError();
    return BadInput(origin, ":1: found no column '", column.empty() ? "value" : column,
                    "' (the first row has ", ListSome(cells, 12),
                    "); name the values' column with --column");
  }
  SeriesTable table = {.separator = header->separator,
                       .value_title = header->titles[header->columns[SeriesTable::kValue]]};
  std::vector<int> others;
  for (int i = 0; i < std::ssize(header->titles); ++i) {
    if (std::ranges::count(header->columns, i) > 0) continue;
    others.push_back(i);
    table.others.push_back({header->titles[i], {}});
  }
  while (true) {
    const absl::StatusOr<bool> has_row = header->rows.Next(cells);
    const auto place = [&] { return absl::StrCat(origin, ":", header->rows.line()); };
    if (!has_row.ok()) return WithContext(place(), has_row.status());
    if (!*has_row) return table;
    const bool has_names = header->columns[SeriesTable::kName] != kAbsent;
    if (cells == header->titles ||
        (IsTotalRow(cells) && (!has_names || std::ranges::count(cells, "") > 0)))
      continue;
    while (cells.size() > header->titles.size() && cells.back().empty()) cells.pop_back();
    if (cells.size() > header->titles.size()) {
      return BadInput(place(), ": the row has ", cells.size(), " cells, but the header has ",
                      header->titles.size());
    }
    cells.resize(header->titles.size());
    table.lines.push_back(header->rows.line());
    for (size_t role = 0; role < table.cells.size(); ++role) {
      if (header->columns[role] != kAbsent)
        table.cells[role].push_back(cells[header->columns[role]]);
    }
    for (size_t i = 0; i < others.size(); ++i) table.others[i].cells.push_back(cells[others[i]]);
  }
}

}  // namespace gridmark
