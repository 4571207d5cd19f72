#include "experiments/generate/gather_cases.h"

#include <iostream>
#include <map>
#include <set>

#include "codegen/bundle/compile_jobs.h"
#include "codegen/split_model.h"
#include "suites/generate/sweep.h"
#include "support/file.h"
#include "support/json.h"
#include "support/progress.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// How many of the model's operations a case's comment names.
constexpr size_t kSourcesInComment = 4;

// One model in one precision.
struct WholeModel {
  std::string name;
  GenerationConfig generation;
  bool is_case = false;  // Of an earlier suite.
  ModelParts parts;
};

Json PartsJson(const ModelParts& parts) {
  Json list = Json::array();
  for (const ModelPart& part : parts.parts)
    list.push_back(
        Json::array({ShapeJson(part.shape), part.mlir, part.name, part.count, part.sources}));
  return Json::array({list, parts.left_out});
}

ModelParts PartsOfJson(const Json& json) {
  ModelParts parts{.left_out = json[1]};
  for (const Json& part : json[0]) {
    parts.parts.push_back({ShapeOfJson(part[0]), part[1], part[2], part[3], part[4]});
  }
  return parts;
}

absl::Status SplitWorkloads(std::vector<WholeModel>& workloads, const CompileSettings& settings) {
  if (workloads.empty()) return absl::OkStatus();
  Matrix matrix;
  for (const WholeModel& workload : workloads)
    matrix.generations.push_back(std::make_shared<const GenerationConfig>(workload.generation));
  GM_ASSIGN_OR_RETURN(
      const std::unique_ptr<CompileCache> cache,
      CompileCache::Open(settings, {}, [](const std::string& line) { std::cerr << line << "\n"; }));
  ModelImporter importer;
  GM_ASSIGN_OR_RETURN(const auto imported, ImportModels(matrix, settings, importer, *cache));
  const auto file = [&](size_t i) { return cache->scratch() / std::to_string(i); };
  const auto split = [&](size_t i) -> absl::Status {
    GM_RETURN_IF_ERROR(imported[i].status());
    GM_ASSIGN_OR_RETURN(const ModelParts parts,
                        SplitModel(*imported[i]->model, imported[i]->compile->options.precision));
    return WriteFileAtomically(file(i), DumpJson(PartsJson(parts)));
  };
  Progress progress("split", std::ssize(workloads));
  const auto finish = [&](size_t i, const CompileJobEnd& end) -> absl::Status {
    if (!end.status.ok()) return BadInput(workloads[i].name, ": ", end.status.message());
    GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(file(i)));
    workloads[i].parts = PartsOfJson(Json::parse(text));
    progress.Advance(workloads[i].name);
    return absl::OkStatus();
  };
  return RunCompileJobs({.count = workloads.size(),
                         .is_traced = [](size_t) { return false; },
                         .run = split,
                         .finish = finish},
                        settings);
}

const std::string& PathOf(const WholeModel& workload) {
  return std::get<ModelFile>(workload.generation.model->source).path;
}

// Models of one name are told apart by their precisions, their folders, or else by numbers.
void NameWorkloads(std::vector<WholeModel>& workloads) {
  const auto tell_apart = [&](const std::function<std::string(const WholeModel&, size_t)>& mark) {
    std::map<std::string, std::vector<WholeModel*>> by_name;
    for (WholeModel& workload : workloads) by_name[workload.name].push_back(&workload);
    for (const auto& [name, same] : by_name) {
      std::vector<std::string> marks;
      marks.reserve(same.size());
      for (const WholeModel* workload : same) marks.push_back(mark(*workload, marks.size()));
      if (std::ranges::count(marks, marks[0]) == std::ssize(marks)) continue;
      for (size_t i = 0; i < same.size(); ++i)
        same[i]->name += marks[i].empty() ? "" : "_" + marks[i];
    }
  };
  tell_apart([](const WholeModel& workload, size_t) {
    const std::optional<ElementType> precision = workload.generation.compile->options.precision;
    return std::string(precision ? ElementTypeName(*precision) : "");
  });
  tell_apart([](const WholeModel& workload, size_t) {
    return std::filesystem::absolute(PathOf(workload)).parent_path().filename().string();
  });
  tell_apart([](const WholeModel&, size_t place) { return std::to_string(place + 1); });
}

class CaseGatherer {
 public:
  explicit CaseGatherer(std::optional<ElementType> precision) : precision_(precision) {}

  void Add(const CaseOrigin& origin) {
    std::set<std::pair<const Model*, std::optional<ElementType>>> seen;
    std::vector<std::string> left_out;
    std::set<std::string> with_options;
    for (const auto& generation : origin.matrix.generations) {
      const Model& model = *generation->model;
      const auto* file = std::get_if<ModelFile>(&model.source);
      const bool is_splittable = file != nullptr && file->kernel == nullptr && file->python.empty();
      CompileOptions options = generation->compile->options;
      const std::optional<ElementType> own = std::exchange(options.precision, std::nullopt);
      if (options != CompileOptions()) with_options.insert(generation->compile->name);
      const std::optional<ElementType> precision = precision_ ? precision_ : own;
      if (!seen.emplace(&model, is_splittable ? precision : std::nullopt).second) continue;
      if (is_splittable) {
        AddModel(*generation, precision);
      } else if (!ShapeJson(model.source).is_null()) {
        AddOperation(model);
      } else {
        left_out.push_back(model.name);
      }
    }
    if (!left_out.empty()) {
      result_.warnings.push_back(absl::StrCat(
          origin.file,
          ": left out, as they are neither models nor operations: ", ListSome(left_out, 5)));
    }
    if (!with_options.empty()) {
      result_.warnings.push_back(absl::StrCat(origin.file, ": of the options of ",
                                              ListSome({with_options.begin(), with_options.end()}),
                                              ", the cases keep only 'precision'"));
    }
  }

  absl::StatusOr<GatheredCases> Finish(const CompileSettings& settings) && {
    NameWorkloads(workloads_);
    GM_RETURN_IF_ERROR(SplitWorkloads(workloads_, settings));
    for (WholeModel& workload : workloads_) AddParts(workload);
    result_.cases = MergeEqualCases(std::move(result_.cases));
    return std::move(result_);
  }

 private:
  void AddOperation(const Model& model) {
    const CaseWeights weights = WeightsInTags(model.tags);
    result_.cases.push_back(
        {.shape = model.source, .weights = weights, .comment = weights.empty() ? model.name : ""});
  }

  void AddModel(GenerationConfig generation, std::optional<ElementType> precision) {
    // A case of an earlier suite is no workload, and splitting it again could change its ID.
    const Model& model = *generation.model;
    std::optional<GeneratedCase> earlier = ReadUneditedCase(std::get<ModelFile>(model.source).path);
    if (earlier && !precision) {
      earlier->weights = WeightsInTags(model.tags);
      result_.cases.push_back(*std::move(earlier));
      return;
    }
    generation.compile = std::make_shared<const CompileConfig>(
        CompileConfig{.target = generation.compile->target, .options = {.precision = precision}});
    workloads_.push_back(
        {.name = model.name, .generation = std::move(generation), .is_case = earlier.has_value()});
  }

  void AddParts(WholeModel& workload) {
    // The model may itself be a part of larger workloads.
    CaseWeights runs = WeightsInTags(workload.generation.model->tags);
    if (!workload.is_case) runs.try_emplace(workload.name, 1);
    for (ModelPart& part : workload.parts.parts) {
      CaseWeights weights = runs;
      for (auto& [name, weight] : weights) weight *= part.count;
      result_.cases.push_back({std::move(part.shape), std::move(part.mlir), std::move(part.name),
                               std::move(weights), ListSome(part.sources, kSourcesInComment)});
    }
    const std::vector<std::string>& left_out = workload.parts.left_out;
    if (left_out.empty()) return;
    result_.warnings.push_back(absl::StrCat(workload.name, ": ", left_out.size(),
                                            " of its dispatches have no case, such as ",
                                            left_out[0]));
  }

  const std::optional<ElementType> precision_;
  std::vector<WholeModel> workloads_;
  GatheredCases result_;
};

}  // namespace

absl::StatusOr<GatheredCases> GatherCases(const std::vector<CaseOrigin>& origins,
                                          std::optional<ElementType> precision,
                                          const CompileSettings& settings) {
  CaseGatherer gatherer(precision);
  for (const CaseOrigin& origin : origins) gatherer.Add(origin);
  return std::move(gatherer).Finish(settings);
}

}  // namespace gridmark
