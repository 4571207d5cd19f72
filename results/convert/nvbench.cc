#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "definitions/identity.h"
#include "results/convert/formats.h"
#include "results/convert/internal/importing.h"
#include "support/json.h"

namespace gridmark {
namespace {

// By tag. nvbench writes numbers as strings.
std::map<std::string, double> Summaries(const Json& state) {
  std::map<std::string, double> values;
  for (const Json& summary : state.value("summaries", Json())) {
    for (const Json& datum : summary.value("data", Json())) {
      if (datum.at("name") != "value") continue;
      const Json& value = datum.at("value");
      double number = value.is_number() ? value.get<double>() : NAN;
      if (value.is_string() && !absl::SimpleAtod(value.get<std::string>(), &number)) continue;
      if (number >= 0 && number < 1e100) values[summary.at("tag").get<std::string>()] = number;
    }
  }
  return values;
}

// nvbench keeps no samples in this file, so its median, or else its mean, is the one sample.
void SetTime(const Json& state, Record& record) {
  std::map<std::string, double> values = Summaries(state);
  for (const std::string stem :
       {"nv/cold/time/gpu/", "nv/batch/time/gpu/", "nv/cpu_only/time/cpu/"}) {
    for (const std::string statistic : {"median", "mean"}) {
      const double ns = values[stem + statistic] * 1e9;
      if (ns == 0) continue;
      const double relative = values[stem + "stdev/relative"];
      SetReportedTime(
          {.ns = ns,
           .is_median = statistic == "median",
           .deviation_ns = relative > 0 ? relative * ns : values[stem + "stdev/absolute"] * 1e9,
           .count = values[stem.substr(0, stem.find("time")) + "sample_size"]},
          record);
      record.timing = TimingDetails{
          .method = absl::StrCat("nvbench ", statistic),
          .cache = stem.starts_with("nv/cold") ? CacheState::kCold : CacheState::kWarm};
      record.bytes_per_second = values["nv/cold/bw/global/bytes_per_second"];
      return;
    }
  }
  record.status = RecordStatus::kSkipped;
  record.error = "nvbench reported no time";
}

// "copy Device=0 T=U8" without the device's index, which says nothing of the device.
std::string CaseName(const Json& benchmark, const Json& state) {
  std::string axes = state.at("name");
  if (axes.starts_with("Device=")) axes.erase(0, axes.find(' '));
  const absl::string_view rest = absl::StripPrefix(axes, " ");
  return absl::StrCat(benchmark.at("name").get<std::string>(), rest.empty() ? "" : " ", rest);
}

// By index, for the cards that were used. A second one of a model is a device of its own.
std::map<Json, RecordDevice> DevicesUsed(const Json& json) {
  std::map<Json, std::string> products;
  for (const Json& device : json.at("devices")) products[device.at("id")] = device.at("name");
  std::map<Json, RecordDevice> used;
  for (const Json& benchmark : json.at("benchmarks")) {
    if (benchmark.at("states").is_object()) {
      throw std::invalid_argument(
          "the file is older than version 1 of the format; write it again with a newer nvbench");
    }
    for (const Json& state : benchmark.at("states")) {
      const Json index = state.value("device", Json());
      if (!index.is_null() && !products.contains(index)) {
        throw std::invalid_argument("a state names the device " + DumpJson(index) +
                                    ", which is not listed");
      }
      used[index].product = index.is_null() ? "host" : products[index];
    }
  }
  DistinctNames names;
  for (auto& [index, device] : used) device.name = names.For(device.product);
  return used;
}

}  // namespace

std::vector<Record> FromNvbench(const Json& json) {
  const std::map<Json, RecordDevice> devices = DevicesUsed(json);
  std::map<std::string, DistinctNames> names;  // By device.
  std::vector<Record> records;
  for (const Json& benchmark : json.at("benchmarks")) {
    for (const Json& state : benchmark.at("states")) {
      const RecordDevice& device = devices.at(state.value("device", Json()));
      const std::string name =
          names[device.name].For(CaseName(benchmark, state)) + " @ " + device.name;
      Record& record = records.emplace_back(
          Record{.id = LeafId("nvbench", name), .name = name, .device = device});
      if (state.value("is_skipped", false)) {
        record.status = RecordStatus::kSkipped;
        record.error = state.value("skip_reason", "skipped");
      } else {
        SetTime(state, record);
      }
    }
  }
  return records;
}

}  // namespace gridmark
