// Version 3 of the format of PyTorch's OSS benchmark database. An entry has the values of one
// metric. Its schema is that of the table oss_ci_benchmark_v3 in pytorch/test-infra, but
// producers leave out most keys, and write any JSON where the schema has a string.
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "definitions/identity.h"
#include "definitions/time_summary.h"
#include "results/compare/by_model.h"
#include "results/convert/formats.h"
#include "results/convert/internal/importing.h"
#include "results/convert/internal/metric_unit.h"
#include "results/outcome.h"
#include "results/timestamp.h"
#include "support/json.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// Settings that are always part of a case's name. Others may be paths, versions or results, which
// would give every run new IDs, so they count only where they tell two entries of one commit apart.
constexpr std::array kNamingSettings = {"batch_size",
                                        "compile",
                                        "input_config",
                                        "input_len",
                                        "input_shape",
                                        "inputs",
                                        "is_dynamic",
                                        "max_concurrency",
                                        "method",
                                        "output_len",
                                        "quantization",
                                        "random_input_len",
                                        "random_output_len",
                                        "request_rate",
                                        "seq_len",
                                        "shape",
                                        "tensor_parallel_size",
                                        "use_compile"};

// Null if it is missing.
const Json& Member(const Json& json, const char* key) {
  static const Json kNull;
  return json.contains(key) ? json[key] : kNull;
}

// A value as the database would hold it. Empty for null.
std::string Spelled(const Json& value) {
  if (value.is_string()) return std::string(absl::StripAsciiWhitespace(value.get<std::string>()));
  // A batch size is the same after a tool has written 8 as 8.0.
  if (value.is_number_float()) return absl::StrFormat("%.15g", value.get<double>());
  return value.empty() ? "" : DumpJson(value);
}

std::string Spelled(const Json& json, const char* key) { return Spelled(Member(json, key)); }

const Json& ExtraInfo(const Json& entry, const char* part) {
  return Member(Member(entry, part), "extra_info");
}

// The database writes large numbers as strings, and vLLM infinity. NaN for null.
double NumberIn(const Json& value, const char* key) {
  double number = NAN;
  if (value.is_number()) return value.get<double>();
  if (Spelled(value).empty() || absl::SimpleAtod(Spelled(value), &number)) return number;
  throw std::invalid_argument(absl::StrCat(key, ": ", DumpJson(value), " is not a number"));
}

using EntrySettings = std::map<std::string, std::string>;

void AddSettings(const Json& object, EntrySettings& settings) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    if (key == "args") {
      // vLLM's command line, which the database turns into a string.
      AddSettings(value.is_string() ? ParseJson(Spelled(value)).value_or(Json()) : value, settings);
    } else if (const std::string text = Spelled(value); !text.empty()) {
      settings.try_emplace(key, text);
    }
  }
}

EntrySettings SettingsOfEntry(const Json& entry) {
  EntrySettings settings;
  for (const char* part : {"benchmark", "model", "metric"})
    AddSettings(ExtraInfo(entry, part), settings);
  const Json& model = Member(entry, "model");
  // In an object of the other type, the keys are sorted.
  AddSettings({{"inputs", Json(nlohmann::json(Member(entry, "inputs")))},
               {"type", Member(model, "type")},
               {"origins", Member(model, "origins")}},
              settings);
  return settings;
}

RecordDevice DeviceOfEntry(const Json& entry) {
  const Json& runners = Member(entry, "runners");
  const Json runner = runners.is_array() && !runners.empty() ? runners[0] : Json();
  const Json& extra = ExtraInfo(entry, "benchmark");
  const std::string kind = Spelled(extra, "device");  // Mostly "cuda" or "cpu".
  std::string product = Spelled(extra, "arch");
  if (kind == "cpu") {
    return {.name = product.empty() ? kind : "cpu " + product, .product = product};
  }
  if (product.empty()) product = Spelled(runner, "gpu_info");
  // A runner's name may be a host's, which differs from run to run. ExecuTorch's is the phone's.
  if (product.empty()) product = Spelled(runner, extra.contains("app_type") ? "name" : "type");
  if (product.empty()) return {.name = kind.empty() ? "host" : kind};
  return {.name = product, .product = product};
}

std::string TimestampOfEntry(const Json& entry) {
  const Json& value = Member(entry, "timestamp");
  if (const std::optional<int64_t> date = ParseTimestamp(Spelled(value)))
    return FormatTimestamp(*date);
  // It should be in seconds. This many would be the year 5138, so they are milliseconds.
  constexpr double kTooManySeconds = 1e11;
  double seconds = NumberIn(value, "timestamp");
  if (std::isnan(seconds) || seconds == 0) return "";
  if (seconds >= kTooManySeconds) seconds /= 1e3;
  if (seconds < 0 || seconds >= kTooManySeconds)
    throw std::invalid_argument("timestamp: " + DumpJson(value) + " is out of range");
  return FormatTimestamp(static_cast<int64_t>(seconds * 1e6));
}

// Producers write zero for what they could not measure.
void SetTimeFromValues(const Json& values, double unit_ns, Record& record) {
  std::vector<double> samples;
  for (const Json& value : values) {
    const double ns = NumberIn(value, "benchmark_values") * unit_ns;
    if (ns > 0 && std::isfinite(ns)) samples.push_back(unit_ns == 1 ? ns : RoundNanoseconds(ns));
  }
  if (samples.empty()) {
    record.status = RecordStatus::kSkipped;
    record.error = "it has no time above zero";
    record.time_ns.reset();
  } else if (record.time_ns && samples == std::vector{record.time_ns->median}) {
    record.samples_ns = std::move(samples);  // The summary has its interval.
  } else {
    SetSamples(std::move(samples), record);
  }
}

class PytorchReader {
 public:
  void Add(const Json& entry);
  std::vector<Record> Finish(std::vector<std::string>& warnings) &&;

 private:
  // A record that has no name and no ID yet, unless Gridmark wrote it.
  struct Draft {
    Record record;
    std::string suite;
    std::string subject;  // "resnet50 inference bf16"
    std::string metric;
    EntrySettings settings;

    // With kNamingSettings, and also those of `more`.
    std::string Name(const std::set<std::string>& more) const;
  };

  void AddOwn(const Json& entry, const std::string& text);
  void AddTime(const Json& entry, double unit_ns);

  std::vector<Draft> drafts_;
  std::set<std::string> not_times_;
  std::set<std::string> without_unit_;
  int without_metric_ = 0;
};

std::string PytorchReader::Draft::Name(const std::set<std::string>& more) const {
  std::string name = subject;
  for (const auto& [key, value] : settings) {
    if (more.contains(key) || std::ranges::count(kNamingSettings, key) > 0)
      absl::StrAppend(&name, " ", key, "=", value);
  }
  return absl::StrCat(name, " ", metric, record.compiler ? " by " + record.compiler->name : "",
                      " @ ", record.device.name);
}

void PytorchReader::Add(const Json& entry) {
  if (!entry.is_object()) throw std::invalid_argument("it is not an object");
  if (!entry.contains("metric")) {
    ++without_metric_;  // PyTorch's upload script passes over these too.
    return;
  }
  const Json& metric = entry["metric"];
  const Json& extra = ExtraInfo(entry, "metric");
  if (!metric.is_object()) throw std::invalid_argument("'metric' is no object, as in version 3");
  if (extra.contains("gridmark_id")) {
    if (extra.contains("gridmark_record")) AddOwn(entry, Spelled(extra, "gridmark_record"));
    return;
  }
  MetricLabel label = {.name = Spelled(metric, "name"),
                       .unit = Spelled(metric, "unit"),
                       .producer = Spelled(Member(entry, "benchmark"), "name") + " " +
                                   Spelled(Member(entry, "model"), "type")};
  if (label.name.empty()) throw std::invalid_argument("the metric has no name");
  const auto take_unit = [&label](const Json& info) {
    for (const char* key : {"unit", "units", "time_unit"}) {
      if (label.unit.empty()) label.unit = Spelled(info, key);
    }
    return UnitOfMetric(label);
  };
  MetricUnit unit = take_unit(extra);
  // A unit of the whole benchmark is not that of its speed-ups.
  if (unit.is_time && !unit.nanoseconds) unit = take_unit(ExtraInfo(entry, "benchmark"));
  if (unit.nanoseconds) {
    AddTime(entry, *unit.nanoseconds);
  } else {
    (unit.is_time ? without_unit_ : not_times_).insert(label.name);
  }
}

void PytorchReader::AddOwn(const Json& entry, const std::string& text) {
  const absl::StatusOr<Json> json = ParseJson(text);
  if (!json.ok()) throw std::invalid_argument("gridmark_record is damaged");
  Record record = json->get<Record>();
  // The upload script fills in what is missing.
  if (entry.contains("head_sha")) record.commit = Spelled(entry, "head_sha");
  if (record.timestamp.empty()) record.timestamp = TimestampOfEntry(entry);
  if (record.kind == RecordKind::kRun && record.status == RecordStatus::kOk)
    SetTimeFromValues(Member(entry["metric"], "benchmark_values"), 1, record);
  if (record.id.empty()) throw std::invalid_argument("gridmark_record has no ID");
  drafts_.push_back({.record = std::move(record)});
}

void PytorchReader::AddTime(const Json& entry, double unit_ns) {
  const Json& benchmark = Member(entry, "benchmark");
  const Json& model = Member(entry, "model");
  Draft draft = {.record = {.device = DeviceOfEntry(entry),
                            .commit = Spelled(entry, "head_sha"),
                            .timestamp = TimestampOfEntry(entry)},
                 .suite = Spelled(benchmark, "name"),
                 .subject = Spelled(model, "name"),
                 .metric = Spelled(entry["metric"], "name"),
                 .settings = SettingsOfEntry(entry)};
  if (draft.subject.empty()) draft.subject = draft.suite;
  if (draft.subject.empty()) throw std::invalid_argument("it names no model and no benchmark");
  for (const char* key : {"mode", "dtype"}) {
    const std::string word = Spelled(benchmark, key);
    if (!word.empty() && word != "unknown") absl::StrAppend(&draft.subject, " ", word);
  }
  if (!draft.suite.empty()) draft.record.tags = {draft.suite};
  if (const std::string backend = Spelled(model, "backend"); !backend.empty())
    draft.record.compiler = CompilerIdentity{.name = backend};
  const Json& values = Member(entry["metric"], "benchmark_values");
  const Json& shapes = Member(entry, "shape");
  if (!values.is_array() || values.empty() || !shapes.is_array() ||
      shapes.size() != values.size()) {
    SetTimeFromValues(values, unit_ns, draft.record);
    drafts_.push_back(std::move(draft));
    return;
  }
  // Helion's values are not repeats: each is of another shape.
  for (size_t i = 0; i < values.size(); ++i) {
    Draft& part = drafts_.emplace_back(draft);
    part.settings["shape"] = Spelled(shapes[i]);
    SetTimeFromValues(Json::array({values[i]}), unit_ns, part.record);
  }
}

// Adds the keys whose values differ, but not those that differ between two runs of one benchmark.
void AddDifferingKeys(const EntrySettings& a, const EntrySettings& b, std::set<std::string>& keys) {
  static const RE2 incidental(
      "(?:.*_)?(?:date|time|timestamp|latency|percentiles|host|hostname|port|url|arn|report|path|"
      "file|filename|dir|directory|output|json|unit|units|(?:job|run|workflow)_id)");
  std::vector<std::pair<std::string, std::string>> differing;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(differing));
  for (const auto& [key, value] : differing) {
    if (!RE2::FullMatch(key, incidental)) keys.insert(key);
  }
}

std::vector<Record> PytorchReader::Finish(std::vector<std::string>& warnings) && {
  using Case = std::pair<std::string, std::string>;             // The suite and the shortest name.
  std::map<std::pair<Case, std::string>, const Draft*> firsts;  // Of each commit.
  std::map<Case, std::set<std::string>> telling_keys;
  for (const Draft& draft : drafts_) {
    const Case key(draft.suite, draft.Name({}));
    const Draft* first = firsts.try_emplace({key, draft.record.commit}, &draft).first->second;
    AddDifferingKeys(first->settings, draft.settings, telling_keys[key]);
  }
  std::vector<Record> records;
  for (Draft& draft : drafts_) {
    if (draft.record.id.empty()) {
      draft.record.name = draft.Name(telling_keys[{draft.suite, draft.Name({})}]);
      draft.record.id = LeafId("pytorch", draft.suite, draft.record.name);
    }
    records.push_back(std::move(draft.record));
  }
  const auto list = [](const std::set<std::string>& names) {
    return ListSome({names.begin(), names.end()}, 8);
  };
  if (!not_times_.empty()) warnings.push_back("left out what is not a time: " + list(not_times_));
  if (!without_unit_.empty()) {
    warnings.push_back("left out the times that have no unit: " + list(without_unit_) +
                       R"(; give the metric's extra_info a "unit" of ns, us, ms or s)");
  }
  if (without_metric_ > 0)
    warnings.push_back(absl::StrCat("entries left out for having no metric: ", without_metric_));
  return records;
}

// "triton sm_90a/splitk tuned"
std::string BackendOf(const RunParts& parts) {
  return std::string(absl::StripAsciiWhitespace(
      absl::StrCat(parts.compiler, " ", parts.target,
                   parts.config.empty() || parts.config == kDefaultName ? "" : "/" + parts.config,
                   parts.tuned ? " tuned" : "")));
}

// The keys that are left out, such as `repo` and `job_id`, are the upload script's to fill in.
Json PytorchEntry(const ExportedCase& subject, const char* metric, const Json& values) {
  const Record& record = *subject.record;
  const RunParts parts = SplitRun(record);
  const std::string device = parts.device.empty() ? record.device.name : parts.device;
  const std::string arch = record.device.product.empty() ? device : record.device.product;
  Json entry = {{"schema_version", "v3"}};
  if (const std::optional<int64_t> time = ParseTimestamp(record.timestamp))
    entry["timestamp"] = *time / 1'000'000;
  if (!record.commit.empty()) entry["head_sha"] = record.commit;
  entry["runners"] = Json::array({{{"name", device}, {"type", arch}}});
  entry["benchmark"] = {{"name", "Gridmark"}, {"extra_info", {{"device", device}, {"arch", arch}}}};
  entry["model"] = {{"name", parts.Work() + subject.name.substr(record.name.size())},
                    {"type", "micro-benchmark"},
                    {"backend", BackendOf(parts)}};
  entry["metric"] = {
      {"name", metric}, {"benchmark_values", values}, {"extra_info", {{"gridmark_id", record.id}}}};
  return entry;
}

// An entry that also has the rest of its record, so that reading it loses nothing.
Json PytorchEntryWithRecord(const ExportedCase& subject, const char* metric, const Json& values) {
  Record record = *subject.record;
  record.samples_ns.clear();
  if (record.baseline && record.baseline->time_ns) record.baseline->samples_ns.clear();
  if (!subject.samples.empty()) record.time_ns = subject.time;
  // That is the name under which PyTorch's dashboards look for failures.
  Json entry = IsFailure(record.status) ? PytorchEntry(subject, "FAILURE_REPORT", Json::array({0}))
                                        : PytorchEntry(subject, metric, values);
  entry["metric"]["extra_info"]["gridmark_record"] = DumpJson(record);
  return entry;
}

}  // namespace

std::vector<Record> FromPytorch(const std::vector<JsonLine>& lines,
                                std::vector<std::string>& warnings) {
  PytorchReader reader;
  for (const auto& [number, json] : lines) {
    const bool is_list = json->is_array();
    for (size_t i = 0; i < (is_list ? json->size() : 1); ++i) {
      try {
        reader.Add(is_list ? (*json)[i] : *json);
      } catch (const std::exception& error) {
        throw std::invalid_argument(
            absl::StrCat(number > 0 ? absl::StrCat("line ", number, ": ") : "",
                         is_list ? absl::StrCat("entry ", i + 1, ": ") : "", JsonErrorText(error)));
      }
    }
  }
  return std::move(reader).Finish(warnings);
}

Json ToPytorch(const ExportedSet& set) {
  Json entries = Json::array();
  for (const ExportedCase& run : set.runs) {
    if (!run.samples.empty() || IsFailure(run.record->status))
      entries.push_back(PytorchEntryWithRecord(run, "latency(ns)", run.samples));
  }
  for (const ExportedCase& compilation : set.compilations) {
    const Record& record = *compilation.record;
    if (!record.compile && !IsFailure(record.status)) continue;
    entries.push_back(PytorchEntryWithRecord(compilation, "compilation_time(s)",
                                             Json::array({CompileTimeOf(record) / 1e9})));
    if (IsFailure(record.status)) continue;
    entries.push_back(PytorchEntry(compilation, "binary_size(bytes)",
                                   Json::array({record.compile->binary_bytes})));
  }
  return entries;
}

}  // namespace gridmark
