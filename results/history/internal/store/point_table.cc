#include "results/history/internal/store/point_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "results/outcome.h"

namespace gridmark::store {
namespace {

// Each field is a column of varints, and zstd compresses them together.
enum Column {
  kRecordColumn,
  kTimeColumn,
  kStateColumn,
  kSetupColumn,
  kCardColumn,
  kDriverColumn,
  kValueColumn,
  kCodeColumn,
  kRegistersColumn,
  kSpillsColumn,
  kBytesColumn,
  kColumnCount
};

// The state has the status in its lowest bits.
constexpr uint64_t kStatusMask = 7;
constexpr uint64_t kUnchangedBit = 8;
constexpr uint64_t kFlakyBit = 16;
constexpr uint64_t kBusyBit = 32;
constexpr uint64_t kTooLargeBit = 64;

// A value is a whole number of microseconds, nanoseconds or hundredths of one, or else any double.
// Its lowest two bits say which.
constexpr uint64_t kValueForms = 4;
constexpr uint64_t kAnyDouble = 3;
constexpr std::array<double, kAnyDouble> kHundredthsInUnit = {100'000, 100, 1};

std::pair<int64_t, int64_t> OrderOf(const PointRow& row) { return {row.series, row.point.record}; }

double ValueOf(uint64_t count, uint64_t form) {
  return static_cast<double>(count) * kHundredthsInUnit[form] / 100;
}

void PutValue(std::string& column, double value) {
  constexpr double kLargestWhole = 1e13;
  for (uint64_t form = 0; form < kAnyDouble && value >= 0 && value < kLargestWhole; ++form) {
    const auto count = static_cast<uint64_t>(std::llround(value * 100 / kHundredthsInUnit[form]));
    if (ValueOf(count, form) == value) return PutVarint(column, count * kValueForms + form);
  }
  PutVarint(column, kAnyDouble);
  PutVarint(column, std::bit_cast<uint64_t>(value));
}

double GetValue(ByteReader& column) {
  const uint64_t value = column.Varint();
  if (value % kValueForms == kAnyDouble) return std::bit_cast<double>(column.Varint());
  return ValueOf(value / kValueForms, value % kValueForms);
}

std::string PackSeries(const std::vector<PointRow>& rows) {
  std::string ranges;
  int64_t next = 0;
  for (size_t i = 0; i < rows.size();) {
    const size_t first = i;
    PutVarint(ranges, Difference(rows[i].series, next));
    for (next = rows[i].series; i < rows.size() && rows[i].series == next; ++next) ++i;
    PutVarint(ranges, i - first);
  }
  return ranges;
}

std::string PackRows(const std::vector<PointRow>& rows) {
  std::array<std::string, kColumnCount> columns;
  int64_t last_record = 0;
  int64_t last_time = 0;
  for (const auto& [series, time, point] : rows) {
    PutVarint(columns[kRecordColumn],
              Difference(point.record, std::exchange(last_record, point.record)));
    PutVarint(columns[kTimeColumn], Difference(time, std::exchange(last_time, time)));
    PutVarint(columns[kStateColumn],
              static_cast<uint64_t>(point.status) | (point.unchanged ? kUnchangedBit : 0) |
                  (point.flaky ? kFlakyBit : 0) | (point.busy ? kBusyBit : 0) |
                  (point.too_large ? kTooLargeBit : 0));
    PutVarint(columns[kSetupColumn], point.setup);
    PutVarint(columns[kCardColumn], point.card);
    PutVarint(columns[kDriverColumn], point.driver);
    PutValue(columns[kValueColumn], point.value);
    PutVarint(columns[kCodeColumn], point.code);
    PutVarint(columns[kRegistersColumn], ZigZag(point.registers));
    PutVarint(columns[kSpillsColumn], ZigZag(point.spill_bytes));
    PutVarint(columns[kBytesColumn], ZigZag(point.binary_bytes));
  }
  std::string joined;
  for (const std::string& column : columns) PutSized(joined, column);
  return Compress(joined);
}

void UnpackRows(const Slice& slice, std::string_view packed, std::vector<PointRow>& rows) {
  const std::string joined = Decompress(packed);
  ByteReader reader(joined);
  std::array<ByteReader, kColumnCount> columns;
  for (ByteReader& column : columns) column = ByteReader(reader.Sized());
  PointRow row;
  Point& point = row.point;
  slice.ForEachSeries([&](int64_t series) {
    row.series = series;
    point.record = AddDifference(point.record, columns[kRecordColumn].Varint());
    row.time = AddDifference(row.time, columns[kTimeColumn].Varint());
    const uint64_t state = columns[kStateColumn].Varint();
    if ((state & kStatusMask) > static_cast<uint64_t>(RecordStatus::kSkipped)) ThrowDamaged();
    point.status = static_cast<RecordStatus>(state & kStatusMask);
    point.unchanged = (state & kUnchangedBit) != 0;
    point.flaky = (state & kFlakyBit) != 0;
    point.busy = (state & kBusyBit) != 0;
    point.too_large = (state & kTooLargeBit) != 0;
    point.setup = static_cast<int>(columns[kSetupColumn].Varint());
    point.card = static_cast<int>(columns[kCardColumn].Varint());
    point.driver = static_cast<int>(columns[kDriverColumn].Varint());
    point.value = GetValue(columns[kValueColumn]);
    point.code = static_cast<uint32_t>(columns[kCodeColumn].Varint());
    point.registers = static_cast<int>(UnZigZag(columns[kRegistersColumn].Varint()));
    point.spill_bytes = static_cast<int>(UnZigZag(columns[kSpillsColumn].Varint()));
    point.binary_bytes = UnZigZag(columns[kBytesColumn].Varint());
    rows.push_back(row);
  });
}

}  // namespace

PointTable::PointTable(const SQLite::Database& database)
    : select_slices_(database,
                     "SELECT key, run, part, records, failures, series FROM points "
                     "WHERE commit_key = ? ORDER BY key"),
      select_rows_(database, "SELECT data FROM points WHERE key = ?"),
      insert_(database, "INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)") {}

std::vector<Slice> PointTable::SlicesOf(int64_t commit_key) {
  std::vector<Slice> slices;
  SQLite::Statement& row = select_slices_;
  for (bool more = Execute(row, commit_key); more; more = row.executeStep()) {
    slices.push_back({row.getColumn(0), row.getColumn(1),
                      static_cast<Part>(row.getColumn(2).getInt()), row.getColumn(3),
                      row.getColumn(4), row.getColumn(5).getString()});
  }
  return slices;
}

void PointTable::Read(const Slice& slice, std::vector<PointRow>& rows) {
  if (!Execute(select_rows_, slice.key)) ThrowDamaged();
  const std::string packed = select_rows_.getColumn(0).getString();
  select_rows_.reset();
  const ptrdiff_t earlier = std::ssize(rows);
  UnpackRows(slice, packed, rows);
  if (earlier > 0 && earlier < std::ssize(rows) &&
      OrderOf(rows[earlier]) < OrderOf(rows[earlier - 1])) {
    std::vector<PointRow> merged;
    merged.reserve(rows.size());
    std::ranges::merge(std::span(rows).first(earlier), std::span(rows).subspan(earlier),
                       std::back_inserter(merged), {}, OrderOf, OrderOf);
    rows = std::move(merged);
  }
}

std::vector<PointRow> PointTable::RowsOf(int64_t commit_key) {
  std::vector<PointRow> rows;
  for (const Slice& slice : SlicesOf(commit_key)) Read(slice, rows);
  return rows;
}

void PointTable::Write(int64_t commit_key, int64_t run,
                       std::map<Part, std::vector<PointRow>> parts) {
  for (auto& [part, rows] : parts) {
    std::ranges::sort(rows, {}, OrderOf);
    const int64_t failures = std::ranges::count_if(
        rows, [](const PointRow& row) { return IsFailure(row.point.status); });
    ExecuteWithBlobs(insert_, {PackSeries(rows), PackRows(rows)}, commit_key, run,
                     static_cast<int>(part), int64_t{std::ssize(rows)}, failures);
  }
}

}  // namespace gridmark::store
