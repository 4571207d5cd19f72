// The JSON of pytest-benchmark, from --benchmark-json or --benchmark-save. Times are in seconds,
// and are those of one call.
#include "definitions/identity.h"
#include "definitions/time_summary.h"
#include "results/convert/formats.h"
#include "results/convert/internal/importing.h"
#include "results/timestamp.h"
#include "support/json.h"

namespace gridmark {
namespace {

// The quartiles of a normal distribution are this many deviations apart.
constexpr double kDeviationsBetweenQuartiles = 1.349;
// From this many rounds on, the quartiles say how exact the median is. The standard deviation is
// then mostly that of a few interrupted rounds.
constexpr double kFewestRoundsForQuartiles = 20;

// Empty if it is missing or null.
std::string TextAt(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) && json[pointer].is_string() ? json[pointer].get<std::string>()
                                                             : "";
}

double NanosecondsOf(const Json& seconds) {
  if (!seconds.is_number() || seconds < 0 || seconds > 1e9)
    throw std::invalid_argument(DumpJson(seconds) + " is no time in seconds");
  return RoundNanoseconds(seconds.get<double>() * 1e9);
}

void SetTimeFromStats(const Json& stats, Record& record) {
  const auto has = [&](const char* key) { return stats.contains(key) && !stats[key].is_null(); };
  if (has("data") && !stats["data"].empty()) {
    std::vector<double> samples;
    for (const Json& seconds : stats["data"]) samples.push_back(NanosecondsOf(seconds));
    SetSamples(std::move(samples), record);
    return;
  }
  if (has("rounds") && !stats["rounds"].is_number())
    throw std::invalid_argument("rounds: " + DumpJson(stats["rounds"]) + " is not a number");
  ReportedTime time = {.ns = NanosecondsOf(stats.at(has("median") ? "median" : "mean")),
                       .is_median = has("median"),
                       .deviation_ns = has("stddev") ? NanosecondsOf(stats["stddev"]) : 0,
                       .count = has("rounds") ? stats["rounds"].get<double>() : 0};
  if (time.is_median && time.count >= kFewestRoundsForQuartiles && has("iqr") && stats["iqr"] != 0)
    time.deviation_ns = NanosecondsOf(stats["iqr"]) / kDeviationsBetweenQuartiles;
  SetReportedTime(time, record);
}

// What all benchmarks of the file share. The host's name is left out, since in CI it differs from
// run to run.
Record SessionOf(const Json& json) {
  Record record = {
      .device = {.name = "host", .product = TextAt(json, "/machine_info/cpu/brand_raw")},
      .commit = TextAt(json, "/commit_info/id")};
  if (record.device.product.empty())
    record.device.product = TextAt(json, "/machine_info/cpu/brand");
  if (record.commit == "unversioned" || record.commit == "unknown") record.commit.clear();
  if (const std::optional<int64_t> date = ParseTimestamp(TextAt(json, "/datetime")))
    record.timestamp = FormatTimestamp(*date);
  return record;
}

}  // namespace

std::vector<Record> FromPytestBenchmark(const Json& json, std::vector<std::string>& warnings) {
  const Record session = SessionOf(json);
  if (const Json::json_pointer dirty("/commit_info/dirty");
      json.contains(dirty) && json[dirty] == true) {
    warnings.push_back("it was measured with uncommitted changes to " + session.commit);
  }
  DistinctNames names;
  std::vector<Record> records;
  for (const Json& benchmark : json.at("benchmarks").get_ref<const Json::array_t&>()) {
    Record& record = records.emplace_back(session);
    try {
      // Only the full name has the file and the class.
      record.name = names.For(benchmark.at(benchmark.contains("fullname") ? "fullname" : "name"));
      record.id = LeafId("pytest-benchmark", record.name);
      if (const std::string group = TextAt(benchmark, "/group"); !group.empty())
        record.tags = {group};
      SetTimeFromStats(benchmark.at("stats"), record);
    } catch (const std::exception& error) {
      throw std::invalid_argument(
          absl::StrCat("benchmark ", records.size(), ": ", JsonErrorText(error)));
    }
  }
  return records;
}

}  // namespace gridmark
