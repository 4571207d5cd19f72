#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "results/compare/internal/differences.h"
#include "results/compare/internal/wording.h"
#include "results/compare/noise.h"
#include "results/history/internal/findings.h"
#include "results/report/analysis.h"
#include "results/report/internal/change_list.h"
#include "results/report/internal/track.h"
#include "results/statistics.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

constexpr size_t kMaxSamples = 200;

Json BriefList(const std::vector<double>& values) {
  Json list = Json::array();
  for (const double value : values) list.push_back(Brief(value));
  return list;
}

// The corners of the band of two deviations around the series' level: commit, low and high.
Json Band(const SeriesState& run, const std::vector<const SeriesChange*>& changes,
          const std::vector<const Point*>& points) {
  const std::vector<double> logs = Logarithms(run.LevelsOf(points));
  const std::optional<Noise> overall = NoiseOfSeries(logs);
  Json corners = Json::array();
  if (!overall) return corners;
  size_t begin = 0;
  const auto add_level = [&](size_t end) {
    if (end <= begin) return;
    const absl::Span<const double> part = absl::MakeSpan(logs).subspan(begin, end - begin);
    const double reach = 2 * (part.size() < 10 ? overall : NoiseOfSeries(part))->deviation;
    const double level = Median(part);
    for (const size_t i : {begin, end - 1}) {
      corners.push_back(
          {points[i]->commit, Brief(std::exp(level - reach)), Brief(std::exp(level + reach))});
    }
  };
  const auto index = [&](const Point* point) {
    return std::ranges::lower_bound(points, point->commit, {}, &Point::commit) - points.begin();
  };
  for (const SeriesChange* change : changes) {
    if (change->first->setup != points[0]->setup) continue;
    add_level(index(change->first));
    begin = index(change->last);
  }
  add_level(points.size());
  return corners;
}

Json HistoryJson(const Analysis& analysis, const SeriesState& run) {
  int setup = 0;
  for (const Point& point : run.series->points) {
    if (point.value > 0) setup = point.setup;
  }
  return {{"track", Tracks(run).Between(0, INT32_MAX)},
          {"marks", MarksJson(EnvironmentMarks(*run.series))},
          {"band", Band(run, LastingAndFresh(analysis, run), TimedPoints(*run.series, setup))}};
}

// For each count that has ever changed: the commits at which it did and the last, with its values.
Json CompileSteps(const Series& compilation) {
  Json steps = Json::object();
  for (const ChangeMetric metric :
       {ChangeMetric::kRegisters, ChangeMetric::kSpills, ChangeMetric::kSize}) {
    std::vector<std::pair<int, int64_t>> corners;
    int last = 0;
    for (const Point& point : compilation.points) {
      const int64_t count = CountOf(point, metric);
      if (count < 0) continue;
      if (corners.empty() || corners.back().second != count)
        corners.emplace_back(point.commit, count);
      last = point.commit;
    }
    if (corners.size() < 2) continue;
    if (corners.back().first != last) corners.emplace_back(last, corners.back().second);
    steps[std::string(ChangeMetricName(metric))] = corners;
  }
  return steps;
}

Json KernelsJson(const SeriesState& run, const SeriesState* compilation) {
  const Outcome now = {.repeats = {&run.record}};
  std::vector<Difference> times;
  if (run.previous) times = KernelTimeDifferences({.repeats = {&*run.previous}}, now);
  const bool has_past = !times.empty();
  if (!has_past) times = KernelTimeDifferences(now, now);
  std::map<std::string, Json> kernels;
  for (const Difference& time : times) {
    kernels[time.kernel]["time"] = Brief(time.after);
    if (has_past) kernels[time.kernel]["before"] = Brief(time.before);
  }
  if (compilation != nullptr && compilation->record.compile) {
    for (const KernelStatistics& kernel : compilation->record.compile->kernels) {
      kernels[kernel.name].update({{"schedule", kernel.schedule},
                                   {"registers", kernel.registers},
                                   {"spills", kernel.spill_bytes},
                                   {"shared", kernel.shared_bytes}});
    }
  }
  Json list = Json::array();
  for (auto& [name, kernel] : kernels) {
    kernel["name"] = KernelTitle(name);
    list.push_back(std::move(kernel));
  }
  return list;
}

// Pairs of a title and its text.
Json Facts(const Record& record) {
  Json facts = Json::array();
  const auto add = [&](const char* title, const std::string& text) {
    if (!text.empty()) facts.push_back(Json::array({title, text}));
  };
  add("ID", record.id);
  add("Hardware", record.device.product);
  add("Card", record.device.uuid);
  add("Driver", record.driver);
  if (record.loaded_from == kLoadedFromPtx)
    add("Timed code", "The driver's compilation of the PTX");
  add("Timing", MethodOf(record));
  if (record.compiler) add("Compiler", record.compiler->name + " " + record.compiler->version);
  add("Binary", record.binary_hash);
  if (record.error_norms)
    add("Error against the reference",
        absl::StrFormat("%.2g (relative L2)", record.error_norms->relative_l2));
  if (record.noisy) add("Noise", "the samples did not settle");
  if (record.throttled && record.conditions)
    add("Throttled", absl::StrJoin(record.conditions->throttle_reasons, ", "));
  if (record.baseline) add("No baseline", record.baseline->error);
  add("Measured", record.timestamp);
  return facts;
}

std::string Command(const Record& record, const ReportOptions& options) {
  constexpr size_t kIdLength = 16;
  const std::string id = record.id.size() == 64 ? record.id.substr(0, kIdLength) : record.id;
  std::vector<std::string> words = {"gridmark", "run", options.suite, "--id", id};
  if (record.seed.value_or(1) != 1)
    words.insert(words.end(), {"--seed", absl::StrCat(*record.seed)});
  if (record.baseline) words.emplace_back("--baseline");
  words.insert(words.end(), {"-o", "case.jsonl"});
  return ShellCommand(words);
}

}  // namespace

Json DetailJson(const Analysis& analysis, const SeriesState& run, const ReportOptions& options) {
  const Record& record = run.record;
  const auto found = analysis.compilations.find(record.generation_id);
  const SeriesState* compilation = found == analysis.compilations.end() ? nullptr : &found->second;
  const auto samples = [](const auto& holder) {
    return holder ? BriefList(Thin(holder->samples_ns, kMaxSamples)) : Json::array();
  };
  Json json = HistoryJson(analysis, run);
  json.update({{"samples", samples(&record)},
               {"sample_count", record.samples_ns.size()},
               {"previous_samples", samples(run.previous)},
               {"baseline_samples", samples(record.baseline)},
               {"kernels", KernelsJson(run, compilation)},
               {"facts", Facts(record)},
               {"command", Command(record, options)}});
  if (run.previous && !record.device.uuid.empty() && !run.previous->device.uuid.empty())
    json["previous_on_other_card"] = run.previous->device.uuid != record.device.uuid;
  if (compilation != nullptr) {
    json["compile_track"] = Tracks(*compilation).Between(0, INT32_MAX);
    json["compile_steps"] = CompileSteps(*compilation->series);
  }
  return json;
}

}  // namespace gridmark
