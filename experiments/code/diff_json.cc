#include "experiments/code/diff_output.h"
#include "support/json.h"

namespace gridmark {
namespace {

// What is not known is absent.
template <typename T>
void SetIfKnown(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <typename T>
void SetIfAny(Json& json, const char* key, const T& values) {
  if (!values.empty()) json[key] = values;
}

Json HotLoopJson(const HotLoop& loop) {
  const InstructionMix& mix = loop.mix;
  Json json = {{"is_loop", loop.is_loop},
               {"instructions", mix.total},
               {"matrix", mix.Count(InstructionClass::kMatrix)},
               {"memory", mix.MemoryCount()},
               {"barriers", mix.Count(InstructionClass::kBarrier)},
               {"arithmetic", mix.ArithmeticCount()},
               {"classes", Json::object()},
               {"widths", Json::object()}};
  for (size_t i = 0; i < kInstructionClasses; ++i) {
    if (mix.counts[i] > 0)
      json["classes"][std::string(ClassName(static_cast<InstructionClass>(i)))] = mix.counts[i];
  }
  for (const auto& [access, count] : mix.widths) {
    const auto [kind, bytes] = access;
    if (bytes > 0) json["widths"][std::string(ClassName(kind))][absl::StrCat(8 * bytes)] = count;
  }
  return json;
}

Json ProfileJson(const KernelProfile* kernel) {
  Json json = Json::object();
  if (kernel == nullptr) return json;
  const codegen::KernelResources& resources = kernel->machine.resources;
  json["symbol"] = kernel->machine.name;
  SetIfAny(json, "target", kernel->machine.processor);
  SetIfAny(json, "file", kernel->file);
  SetIfAny(json, "schedule", kernel->schedule);
  SetIfKnown(json, "registers", resources.registers);
  SetIfKnown(json, "scalar_registers", resources.scalar_registers);
  SetIfKnown(json, "spill_bytes", resources.spill_bytes);
  SetIfKnown(json, "scalar_spill_bytes", resources.scalar_spill_bytes);
  SetIfKnown(json, "scratch_bytes", resources.scratch_bytes);
  SetIfKnown(json, "shared_bytes", kernel->shared_bytes);
  if (const std::optional<Occupancy>& occupancy = kernel->occupancy) {
    json["occupancy"] = occupancy->warps / static_cast<double>(occupancy->most_warps);
    json["resident_warps"] = occupancy->warps;
    json["occupancy_limit"] = occupancy->limit;
    if (occupancy->waves > 0) json["waves"] = occupancy->waves;
    if (occupancy->assumes_block) json["assumed_block_threads"] = kAssumedBlockThreads;
  }
  if (!kernel->launches.empty()) {
    SetIfAny(json, "grid", kernel->launches[0].grid);
    SetIfAny(json, "block", kernel->launches[0].block);
  }
  SetIfKnown(json, "time_ns", kernel->time_ns);
  if (kernel->listing) {
    json["instructions"] = kernel->mix.total;
    json["hot_loop"] = HotLoopJson(kernel->hot_loop);
  }
  return json;
}

Json KernelJson(const KernelDiff& kernel) {
  const KernelProfile& newest = kernel.newest();
  Json json = {{"name", newest.name},
               {"assessment", std::string(AssessmentName(kernel.assessment))}};
  SetIfAny(json, "generation", newest.group);
  SetIfAny(json, "generation_id", newest.group_id);
  SetIfAny(json, "sources", newest.sources);
  if (kernel.rank > 0) json["rank"] = kernel.rank;
  json["reasons"] = ReasonsJson(kernel.reasons);
  if (kernel.base != nullptr && kernel.next != nullptr) {
    json["code_changed"] = kernel.code_changed;
    json["launch_changed"] = kernel.launch_changed;
  }
  SetIfKnown(json, "work_ratio", kernel.work_ratio);
  json["base"] = ProfileJson(kernel.base.get());
  json["new"] = ProfileJson(kernel.next.get());
  return json;
}

Json CompileTimeJson(const CompileTimeChange& time) {
  Json json = Json::object();
  SetIfAny(json, "name", time.name);
  json.update({{"base_ns", time.before_ns}, {"new_ns", time.after_ns}, {"cached", time.cached}});
  return json;
}

}  // namespace

Json ReasonsJson(const std::vector<CodeReason>& reasons) {
  Json json = Json::array();
  for (const CodeReason& reason : reasons) {
    json.push_back({{"kind", reason.kind},
                    {"effect", reason.weight > 0   ? "worse"
                               : reason.weight < 0 ? "better"
                                                   : "unknown"},
                    {"summary", reason.summary}});
  }
  return json;
}

Json DiffJson(const CodeDiff& diff, const std::vector<std::string>& problems) {
  Json json = {{"passed", problems.empty()}, {"problems", problems},
               {"counts", Json::object()},   {"totals", Json::object()},
               {"kernels", Json::array()},   {"compile_failures", Json::array()},
               {"warnings", diff.warnings}};
  for (int i = 0; i <= static_cast<int>(CodeAssessment::kSame); ++i) {
    const auto assessment = static_cast<CodeAssessment>(i);
    json["counts"][std::string(AssessmentName(assessment))] = diff.Count(assessment);
  }
  for (const MetricTotal& total : diff.Totals()) {
    json["totals"][total.metric->name] = {
        {"base", total.before}, {"new", total.after}, {"rose", total.rose}, {"fell", total.fell}};
  }
  for (const KernelDiff& kernel : diff.kernels) json["kernels"].push_back(KernelJson(kernel));
  for (const CompileFailure& failure : diff.failures) {
    Json& entry = json["compile_failures"].emplace_back(Json{{"name", failure.name}});
    SetIfKnown(entry, "base_error", failure.base_error);
    SetIfKnown(entry, "new_error", failure.new_error);
  }
  if (const std::optional<CompileTimeChange> total = diff.TotalCompileTime()) {
    Json& time = json["compile_time"] = CompileTimeJson(*total);
    for (const CompileTimeChange& one : diff.compile_times)
      time["generations"].push_back(CompileTimeJson(one));
  }
  return json;
}

}  // namespace gridmark
