#include <CLI/CLI.hpp>
#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "cli/compile_flags.h"
#include "cli/suite_flags.h"
#include "definitions/serving.h"
#include "experiments/generate/gather_cases.h"
#include "suites/file_suite.h"
#include "support/json.h"
#include "support/spelling.h"
#include "support/table.h"

namespace gridmark {
namespace {

struct GenerateFlags {
  std::vector<std::string> files;
  std::string output;
  SuiteFlags suite;
  std::string precision;
  CompileFlags compile;
  OutputFormat format = OutputFormat::kTable;
};

void WarnOfKeptTypes(const CaseOrigin& origin, const std::string& precision) {
  const auto has_other_type = [&](const auto& generation) {
    const Json operation = OperationJson(*generation->model);
    return !operation.is_null() && operation.front().value("dtype", "") != precision;
  };
  if (precision.empty() || std::ranges::none_of(origin.matrix.generations, has_other_type)) return;
  PrintWarnings({origin.file +
                 ": its operations keep their own types, as --precision converts only models; "
                 "to change them, edit their 'dtype' in the suite"});
}

absl::StatusOr<std::vector<CaseOrigin>> LoadOrigins(const GenerateFlags& flags) {
  std::vector<CaseOrigin> origins;
  std::set<std::filesystem::path> seen;
  const bool has_model = std::ranges::any_of(flags.files, IsModelFile);
  for (const std::string& file : flags.files) {
    GM_ASSIGN_OR_RETURN(const std::filesystem::path path, FindSuite(file));
    std::error_code ignored;
    if (std::filesystem::equivalent(path, flags.output, ignored))
      return BadInput(file, " is both an input and the output");
    if (!seen.insert(std::filesystem::absolute(path).lexically_normal()).second) continue;
    SuiteFlags suite = flags.suite;
    suite.suite = file;
    if (has_model && !IsModelFile(file)) {
      suite.entry.clear();
      suite.dims.clear();
    }
    suite.default_devices = {"cpu"};  // The cases are the same for every device.
    GM_ASSIGN_OR_RETURN(Matrix matrix, LoadMatrix(suite));
    origins.push_back({file, std::move(matrix)});
    WarnOfKeptTypes(origins.back(), flags.precision);
  }
  return origins;
}

// By their IDs.
using ModelsById = std::map<std::string, std::shared_ptr<const Model>>;

absl::StatusOr<ModelsById> ModelsOfList(const std::string& path) {
  ModelsById models;
  if (!IsListOfModels(path)) return models;
  GM_ASSIGN_OR_RETURN(const Suite suite, MakeFileSuite(path, {.default_devices = {"cpu"}}));
  for (const auto& [name, family] : suite.models) {
    for (const auto& model : family.leaves) models[model->id] = model;
  }
  return models;
}

Json GenerationSummary(const GenerateFlags& flags, const ModelsById& before,
                       const ModelsById& after) {
  std::vector<Json> cases;
  std::map<std::string, std::pair<int, double>> workloads;
  for (const auto& [id, model] : after) {
    const CaseWeights weights = WeightsInTags(model->tags);
    cases.push_back(
        {{"name", model->name}, {"id", id}, {"weights", weights}, {"new", !before.contains(id)}});
    for (const auto& [name, weight] : weights) {
      ++workloads[name].first;
      workloads[name].second += weight;
    }
  }
  std::ranges::sort(cases, {}, [](const Json& one) { return one["name"].get<std::string>(); });
  Json summary = {{"suite", flags.output},
                  {"cases", cases},
                  {"removed", Json::array()},
                  {"workloads", Json::array()}};
  for (const auto& [id, model] : before) {
    if (!after.contains(id)) summary["removed"].push_back(model->name);
  }
  for (const auto& [name, sums] : workloads)
    summary["workloads"].push_back(
        {{"name", name}, {"cases", sums.first}, {"weight", sums.second}});
  return summary;
}

void PrintGenerationSummary(const Json& summary, bool is_again) {
  Table table({{"workload"}, {"cases", Table::Align::kRight}, {"calls", Table::Align::kRight}});
  for (const Json& workload : summary["workloads"]) {
    table.AddRow({workload["name"], DumpJson(workload["cases"]),
                  absl::StrFormat("%.16g", workload["weight"].get<double>())});
  }
  if (!summary["workloads"].empty()) std::cout << table.ToString() << "\n";
  const Json& cases = summary["cases"];
  std::cout << "Wrote " << cases.size() << (cases.size() == 1 ? " case to " : " cases to ")
            << summary["suite"].get<std::string>();
  if (is_again) {
    const auto added =
        std::ranges::count_if(cases, [](const Json& one) { return one["new"] == true; });
    std::cout << ": " << std::ssize(cases) - added << " as before, " << added << " new, "
              << summary["removed"].size() << " gone";
  }
  std::cout << ".\n";
}

absl::Status Generate(const GenerateFlags& flags) {
  if (flags.files.empty() || flags.output.empty())
    return BadInput(
        "name the files and the suite, as in: gridmark generate model.onnx -o suite.toml");
  GM_RETURN_IF_ERROR(CheckGeneratedSuitePath(flags.output));
  GM_ASSIGN_OR_RETURN(const std::vector<CaseOrigin> origins, LoadOrigins(flags));
  GM_ASSIGN_OR_RETURN(const GatheredCases gathered,
                      GatherCases(origins, ParseElementType(flags.precision), flags.compile));
  PrintWarnings(gathered.warnings);
  if (gathered.cases.empty()) return BadInput("there is no case in ", ListSome(flags.files));

  std::vector<std::string> names;
  names.reserve(origins.size());
  for (const CaseOrigin& origin : origins)
    names.push_back(std::filesystem::path(origin.file).filename().string());
  const ModelsById before = ModelsOfList(flags.output).value_or(ModelsById());
  GM_RETURN_IF_ERROR(
      WriteGeneratedSuite(flags.output, gathered.cases, "From " + ListSome(names) + "."));
  GM_ASSIGN_OR_RETURN(const ModelsById after, ModelsOfList(flags.output));
  const Json summary = GenerationSummary(flags, before, after);
  if (flags.format == OutputFormat::kJson) {
    std::cout << DumpJson(summary, 2) << "\n";
  } else {
    PrintGenerationSummary(summary, !before.empty());
  }
  return absl::OkStatus();
}

}  // namespace

void AddGenerateCommand(CLI::App& app) {
  const auto flags = std::make_shared<GenerateFlags>();
  CLI::App& command = *app.add_subcommand("generate", "Write a suite from models, logs or a sweep");
  command.require_subcommand(0, 1);
  command.add_option("FILE", flags->files,
                     "Models, logs, profiler traces, lists of shapes, or suites of any of them");
  command.add_option("-o,--output", flags->output, "The suite file to write")->type_name("SUITE");
  command
      .add_option("--precision", flags->precision, "Store and multiply an f32 model in this type")
      ->transform(CLI::IsMember({"f16", "bf16"}, CLI::ignore_case));
  command.add_option("--entry", flags->suite.entry, "The function of a model file")
      ->type_name("NAME");
  command.add_option("--dims", flags->suite.dims, "The size of a model file's symbolic dimension")
      ->type_name("NAME=N")
      ->delimiter(',')
      ->allow_extra_args(false);
  SelectionFlags& selection = flags->suite.selection;
  command
      .add_option("--filter", selection.filter, "Only a suite's cases with a match in their name")
      ->type_name("REGEX");
  command.add_option("--preset", selection.presets, "Only a suite's cases in any of these presets")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--tag", selection.tags, "Only a suite's cases with all of these tags")
      ->delimiter(',')
      ->allow_extra_args(false);
  AddCompileFlags(command, flags->compile);
  AddFormatFlag(command, flags->format);
  SetAction(command, [flags, &command]() -> absl::StatusOr<ExitCode> {
    if (command.get_subcommands().empty()) GM_RETURN_IF_ERROR(Generate(*flags));
    return ExitCode::kOk;
  });
  AddGeneratePresetCommand(command);
  AddGenerateSweepCommand(command);
  AddGenerateCliffsCommand(command);
  AddGenerateSearchCommand(command);
}

}  // namespace gridmark
