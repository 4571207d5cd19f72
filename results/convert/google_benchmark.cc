#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "definitions/identity.h"
#include "results/convert/formats.h"
#include "results/convert/internal/importing.h"
#include "results/internal/number_column.h"
#include "results/outcome.h"
#include "results/statistics.h"
#include "results/timestamp.h"
#include "support/json.h"

namespace gridmark {
namespace {

// Nothing for NaN.
std::optional<double> RealTime(const Json& row) {
  if (row.at("real_time").is_null()) return std::nullopt;
  const std::string unit = row.value("time_unit", "ns");
  const std::optional<double> scale = NanosecondsPer(unit);
  if (!scale) throw std::invalid_argument("unknown time_unit '" + unit + "'");
  const double time = row.at("real_time").get<double>() * *scale;
  if (time < 0 || !std::isfinite(time)) throw std::invalid_argument("real_time is out of range");
  return time;
}

// The rows of one benchmark.
struct Rows {
  Record record;
  std::pair<int64_t, int64_t> index;  // Of its family, and within that.
  int64_t repetitions = 0;            // As its rows say, or zero.
  int64_t repetitions_read = 0;
  std::map<std::string, double> aggregates;
};

bool IsAggregate(const Json& row) { return row.value("run_type", "iteration") == "aggregate"; }

// Whether `rows` are complete, so that `row` is of another benchmark with that name and index.
// Old files have no index, and those of two programs may have been joined.
bool StartsAnother(const Json& row, const Rows& rows) {
  if (IsAggregate(row)) return rows.aggregates.contains(row.value("aggregate_name", ""));
  if (row.value("repetition_index", 0) > 0) return false;
  return rows.repetitions_read > 0 &&
         (!rows.aggregates.empty() || rows.repetitions_read == rows.repetitions);
}

void AddRow(const Json& row, Rows& rows) {
  Record& record = rows.record;
  rows.repetitions = row.value("repetitions", int64_t{0});
  if (!IsAggregate(row)) {
    ++rows.repetitions_read;
  } else if (rows.repetitions == 0) {
    rows.repetitions = row.value("iterations", int64_t{0});  // Of an aggregate, that is the count.
  }
  if (row.value("error_occurred", false)) {
    record.status = RecordStatus::kCrash;
    record.error = row.value("error_message", "an error occurred");
  } else if (row.value("skipped", false)) {
    record.status = RecordStatus::kSkipped;
    record.error = row.value("skip_message", "skipped");
  } else if (const std::optional<double> time = RealTime(row)) {
    if (IsAggregate(row)) {
      // A percentage is written as a fraction, whatever the unit of time.
      const std::string name = row.value("aggregate_name", "");
      rows.aggregates[name] = name == "cv" ? row.at("real_time").get<double>() : *time;
    } else {
      record.samples_ns.push_back(*time);
    }
  }
}

// As after --benchmark_report_aggregates_only.
void SetTimeFromAggregates(Rows& rows) {
  std::map<std::string, double>& values = rows.aggregates;
  const bool is_median = values.contains("median");
  if (!is_median && !values.contains("mean")) return;
  const double ns = values[is_median ? "median" : "mean"];
  SetReportedTime({.ns = ns,
                   .is_median = is_median,
                   .deviation_ns = values.contains("stddev") ? values["stddev"] : values["cv"] * ns,
                   .count = static_cast<double>(rows.repetitions)},
                  rows.record);
}

Record Finish(Rows rows) {
  Record& record = rows.record;
  if (record.status != RecordStatus::kOk) {
    record.samples_ns.clear();
    return std::move(record);
  }
  if (record.samples_ns.empty()) {
    SetTimeFromAggregates(rows);
  } else {
    SetSamples(std::move(record.samples_ns), record);
  }
  if (!record.time_ns) {
    record.status = RecordStatus::kSkipped;
    record.error = "its time is not a number";
  }
  return std::move(record);
}

// Gives each benchmark a name and an ID of its own. Those of one name are numbered by their index,
// since random interleaving writes them in any order.
void NameApart(std::vector<Rows>& cases) {
  std::vector<Rows*> sorted;
  sorted.reserve(cases.size());
  for (Rows& rows : cases) sorted.push_back(&rows);
  std::ranges::sort(sorted, {}, [](const Rows* rows) { return std::pair(rows->index, rows); });
  DistinctNames names;
  for (Rows* rows : sorted) {
    Record& record = rows->record;
    if (!record.id.empty()) continue;
    record.name = names.For(record.name);
    record.id = LeafId("google-benchmark", record.name);
  }
}

}  // namespace

std::vector<Record> FromGoogleBenchmark(const Json& json) {
  const Json context = json.value("context", Json::object());
  const std::optional<int64_t> date = ParseTimestamp(context.value("date", ""));
  std::vector<Rows> cases;
  std::map<std::tuple<std::string, std::string, std::pair<int64_t, int64_t>>, size_t> places;
  int number = 0;
  for (const Json& row : json.at("benchmarks").get_ref<const Json::array_t&>()) {
    ++number;
    try {
      if (row.contains("big_o") || row.contains("rms")) continue;
      const std::string name = row.value("run_name", row.at("name").get<std::string>());
      const std::string id = row.value("gridmark_id", "");
      const std::pair index(row.value("family_index", int64_t{0}),
                            row.value("per_family_instance_index", int64_t{0}));
      const auto [place, is_new] = places.try_emplace({name, id, index});
      if (is_new || StartsAnother(row, cases[place->second])) {
        place->second = cases.size();
        // The host's name is left out, since in CI it differs from run to run.
        cases.push_back({.record = {.id = id,
                                    .name = name,
                                    .device = {.name = row.value("gridmark_device", "host")},
                                    .commit = context.value("commit", ""),
                                    .timestamp = date ? FormatTimestamp(*date) : ""},
                         .index = index});
      }
      AddRow(row, cases[place->second]);
    } catch (const std::exception& error) {
      throw std::invalid_argument(absl::StrCat("benchmark ", number, ": ", JsonErrorText(error)));
    }
  }
  NameApart(cases);
  std::vector<Record> records;
  records.reserve(cases.size());
  for (Rows& rows : cases) records.push_back(Finish(std::move(rows)));
  return records;
}

Json GoogleBenchmarkRows(const ExportedCase& run) {
  const std::vector<double> samples = Thin(run.samples, kMaxExportedSamples);
  Json rows = Json::array();
  const auto add = [&](const std::string& aggregate, double ns) -> Json& {
    rows.push_back({{"name", aggregate.empty() ? run.name : run.name + "_" + aggregate},
                    {"run_name", run.name},
                    {"run_type", aggregate.empty() ? "iteration" : "aggregate"},
                    {"repetitions", std::max<size_t>(samples.size(), 1)},
                    {"threads", 1},
                    {"iterations", aggregate.empty() ? 1 : samples.size()},
                    {"real_time", ns},
                    {"cpu_time", ns},
                    {"time_unit", "ns"},
                    {"gridmark_id", run.record->id},
                    {"gridmark_device", run.record->device.name}});
    if (!aggregate.empty())
      rows.back().update({{"aggregate_name", aggregate}, {"aggregate_unit", "time"}});
    return rows.back();
  };
  if (IsFailure(run.record->status)) {
    add("", 0).update({{"error_occurred", true}, {"error_message", run.record->error}});
  }
  for (size_t i = 0; i < samples.size(); ++i) add("", samples[i])["repetition_index"] = i;
  if (samples.size() > 1) {
    add("mean", Mean(run.samples));
    add("median", run.time.median);
    add("stddev", std::sqrt(Variance(run.samples)));
  }
  return rows;
}

Json ToGoogleBenchmark(const ExportedSet& set) {
  Json rows = Json::array();
  for (const ExportedCase& run : set.runs) {
    for (Json& row : GoogleBenchmarkRows(run)) rows.push_back(std::move(row));
  }
  return {{"context",
           {{"date", FormatTimestamp(set.start, "%Y-%m-%dT%H:%M:%S+00:00")},
            {"executable", "gridmark"},
            {"commit", set.commit},
            {"json_schema_version", 1}}},
          {"benchmarks", rows}};
}

}  // namespace gridmark
