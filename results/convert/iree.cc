#include <cmath>

#include "definitions/target_table.h"
#include "definitions/weights.h"
#include "results/convert/formats.h"
#include "results/statistics.h"
#include "support/json.h"

namespace gridmark {
namespace {

// Ties go to the even number, as in IREE's own tools.
int64_t Whole(double value) { return std::llrint(value); }

std::string ModelName(const Record& record) {
  return record.name.substr(0, record.name.find_first_of(" ("));
}

const char* Runner(const Record& record) {
  if (record.target == "cpu" || record.device.name == "cpu") return "iree-llvm-cpu";
  return BackendOfTarget(record.target) == Backend::kHip ? "iree-rocm" : "iree-cuda";
}

// What both kinds of result say of their model.
Json Info(const ExportedCase& subject) {
  return {{"name", subject.name},
          {"model_name", ModelName(*subject.record)},
          {"model_tags", Json::array()},
          {"model_source", "exported_linalg_mlir"},
          {"compile_tags", Json::array()}};
}

}  // namespace

Json ToIree(const ExportedSet& set) {
  Json benchmarks = Json::array();
  for (const ExportedCase& run : set.runs) {
    if (run.samples.empty()) continue;
    const Record& record = *run.record;
    Json info = Info(run);
    info.update(
        {{"bench_mode", SelectableTags(record.tags)},
         {"runner", Runner(record)},
         {"device_info",
          {{"platform_type", "Linux"},
           {"model", record.device.name},
           {"cpu_abi", "x86_64"},
           {"cpu_uarch", nullptr},
           {"cpu_features", Json::array()},
           {"gpu_name", record.device.product.empty() ? "Unknown" : record.device.product}}},
         {"run_config_id", record.id}});
    const Json time = {{"mean", Whole(Mean(run.samples))},
                       {"median", Whole(run.time.median)},
                       {"stddev", Whole(std::sqrt(Variance(run.samples)))},
                       {"unit", "ns"}};
    // The format needs these, and records do not have them.
    const Json memory = {
        {"peak", 0}, {"allocated", 0}, {"freed", 0}, {"live", 0}, {"unit", "bytes"}};
    benchmarks.push_back({{"info", info},
                          {"metrics",
                           {{"real_time", time},
                            {"cpu_time", time},
                            {"host_memory", memory},
                            {"device_memory", memory},
                            {"raw_data", {{"benchmarks", GoogleBenchmarkRows(run)}}}}}});
  }
  return {{"commit", set.commit}, {"benchmarks", benchmarks}};
}

Json ToIreeCompilation(const ExportedSet& set) {
  Json statistics = Json::array();
  for (const ExportedCase& compilation : set.compilations) {
    const Record& record = *compilation.record;
    if (!record.compile) continue;
    Json info = Info(compilation);
    info.update({{"target_arch", "[" + record.target + "]"}, {"gen_config_id", record.id}});
    const int64_t bytes = record.compile->binary_bytes;
    statistics.push_back(
        {{"compilation_info", info},
         {"module_component_sizes",
          {{"file_bytes", bytes},
           {"vm_component_bytes", 0},
           {"const_component_bytes", 0},
           {"total_dispatch_component_bytes", bytes}}},
         {"compilation_time_ms", Whole(record.compile->wall_time_ns / 1e6)},
         {"ir_stats", {{"stream_dispatch_count", record.compile->kernels.size()}}}});
  }
  return {{"commit", set.commit}, {"compilation_statistics", statistics}};
}

}  // namespace gridmark
