#include "results/history/csv_series.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "results/history/internal/series_keys.h"
#include "results/history/internal/series_table.h"
#include "results/internal/number_column.h"
#include "results/timestamp.h"
#include "support/text_file.h"

namespace gridmark {
namespace {

// What each row is ordered by. Empty if a cell is neither a number nor a date.
std::vector<double> OrderKeys(const std::vector<std::string>& cells, char separator) {
  const NumberColumn numbers(cells, separator);
  std::vector<double> keys;
  for (const std::string& cell : cells) {
    std::optional<double> key = ParseTimestamp(cell);
    // A date such as 01.02.2024 is not a number with thousands.
    if (!key && std::ranges::count(cell, '.') < 2) key = numbers.Read(cell).value_or(std::nullopt);
    if (!key) return {};
    keys.push_back(*key);
  }
  return keys;
}

std::vector<size_t> RowOrder(const SeriesTable& table, const std::string& origin,
                             std::vector<std::string>& warnings) {
  std::vector<double> keys = OrderKeys(table.cells[SeriesTable::kIndex], table.separator);
  if (keys.empty()) keys = OrderKeys(table.cells[SeriesTable::kTime], table.separator);
  if (keys.empty() && !table.cells[SeriesTable::kTime].empty()) {
    warnings.push_back(
        origin + ": not all times are like 2026-12-25T04:10:55Z, so the rows keep their order");
  }
  keys.resize(table.lines.size());
  std::vector<size_t> order(keys.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, {}, [&](size_t row) { return std::pair(keys[row], row); });
  return order;
}

// The row's cell of the first role that has one, or else `otherwise`.
std::string CellOf(const SeriesTable& table, size_t row,
                   std::initializer_list<SeriesTable::Role> roles, const std::string& otherwise) {
  for (const SeriesTable::Role role : roles) {
    if (!table.cells[role].empty() && !table.cells[role][row].empty())
      return table.cells[role][row];
  }
  return otherwise;
}

// Whether a unit or a title is that of a rate or of a time, if it says.
std::optional<bool> NamesARate(const std::string& text) {
  static const RE2 time(
      R"(time|latency|duration|elapsed|^([nuµμm]?s|sec(onds)?|cycles)($| ?/| per))");
  static const RE2 rate(
      R"(flop|throughput|bandwidth|speed ?-?up|per ?sec|(/ ?|\bper )(m?s|sec(ond)?|min(ute)?)\b|)"
      R"(\b([kmgt]i?bps|[qfirt]ps|[kmgt]?ops|([kmgt]i?b|tok(ens?)?|it|img|samples) s)\b)");
  const std::string words = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", " "}});
  if (RE2::PartialMatch(words, time)) return false;
  return RE2::PartialMatch(words, rate) ? std::optional(true) : std::nullopt;
}

bool IsRateRow(const SeriesTable& table, size_t row) {
  std::vector<std::string> hints = {CellOf(table, row, {SeriesTable::kUnit}, "")};
  for (const SeriesTable::Column& column : table.others) {
    const std::string key = TitleKey(column.title);
    if (key == "units" || key.starts_with("metric")) hints.push_back(column.cells[row]);
  }
  hints.push_back(table.value_title);
  for (const std::string& hint : hints) {
    if (const std::optional<bool> is_rate = NamesARate(hint)) return *is_rate;
  }
  return false;
}

}  // namespace

absl::StatusOr<History> ReadCsvSeries(const std::filesystem::path& path, const std::string& column,
                                      std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(CsvSeries read, ReadCsvSeriesWith(path, {column}, warnings));
  return std::move(read.history);
}

absl::StatusOr<CsvSeries> ReadCsvSeriesWith(const std::filesystem::path& path,
                                            const CsvSeriesOptions& options,
                                            std::vector<std::string>& warnings) {
  const std::string origin = path.string();
  GM_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxSeriesFileBytes, warnings));
  if (text.starts_with('{')) {
    return BadInput(
        origin, ": this is JSON, not a history; store records with `gridmark history add` first");
  }
  GM_ASSIGN_OR_RETURN(SeriesTable table, ReadSeriesTable(text, origin, options.column));
  // A column `id` that only numbers the rows names no series.
  std::vector<std::string>& ids = table.cells[SeriesTable::kId];
  if (std::set(ids.begin(), ids.end()).size() == ids.size()) ids.clear();

  const NumberColumn numbers(table.cells[SeriesTable::kValue], table.separator);
  const absl::StatusOr<std::vector<std::string>> suffixes = SeriesSuffixes(table, options.by);
  GM_RETURN_IF_ERROR(WithContext(origin, suffixes.status()));
  CsvSeries read;
  History& history = read.history;
  std::map<std::string, size_t> series_of;
  std::map<std::string, int> commit_of;
  std::map<std::string, std::string> unit_of;  // The first of each series.
  std::vector<int> rows_of;                    // By series.
  std::vector<int> skipped_lines;
  for (const size_t row : RowOrder(table, origin, warnings)) {
    const absl::StatusOr<std::optional<double>> value =
        numbers.Read(table.cells[SeriesTable::kValue][row]);
    GM_RETURN_IF_ERROR(WithContext(absl::StrCat(origin, ":", table.lines[row]), value.status()));
    const std::string base =
        CellOf(table, row, {SeriesTable::kId, SeriesTable::kName}, path.stem().string());
    const std::string id = base + (*suffixes)[row];
    const auto [place, is_new] = series_of.try_emplace(id, history.series.size());
    if (is_new) {
      history.series.push_back(
          {.id = id, .name = CellOf(table, row, {SeriesTable::kName}, base) + (*suffixes)[row]});
    }
    rows_of.resize(history.series.size());
    Series& series = history.series[place->second];
    const std::string name =
        CellOf(table, row, {SeriesTable::kCommit, SeriesTable::kIndex, SeriesTable::kTime},
               absl::StrCat(rows_of[place->second]++));
    // Series share a commit, but a commit that one series has twice stays two points.
    const auto [commit, is_first] = commit_of.try_emplace(name, history.commits.size());
    if (is_first || (!series.points.empty() && series.points.back().commit >= commit->second)) {
      commit->second = history.commits.size();
      history.commits.push_back({.name = name, .time = commit->second});
    }
    if (value->value_or(0) < 1e-100) {
      skipped_lines.push_back(table.lines[row]);
      continue;
    }
    const std::string unit =
        numbers.has_units() ? "" : CellOf(table, row, {SeriesTable::kUnit}, "");
    const std::optional<double> scale = NanosecondsPer(unit);
    const std::string& first_unit = unit_of.try_emplace(id, unit).first->second;
    if (unit != first_unit && !(scale && NanosecondsPer(first_unit))) {
      return BadInput(origin, ":", table.lines[row], ": the series has the units '", first_unit,
                      "' and '", unit, "'; only ns, us, ms and s may be mixed");
    }
    if (series.points.empty() &&
        options.higher_is_better.value_or(!numbers.has_units() && IsRateRow(table, row))) {
      read.rates.insert(id);
    }
    if (series.points.empty() && (scale || numbers.has_units())) read.times.insert(id);
    series.points.push_back({.commit = commit->second, .value = **value * scale.value_or(1)});
  }
  if (skipped_lines.size() == table.lines.size())
    return BadInput(origin, ": no row has a value above zero");
  if (!skipped_lines.empty()) {
    warnings.push_back(
        absl::StrCat(origin, ":", skipped_lines[0],
                     ": rows passed over for having no value above zero: ", skipped_lines.size()));
  }
  return read;
}

}  // namespace gridmark
