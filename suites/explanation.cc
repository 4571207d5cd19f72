#include "suites/explanation.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "definitions/device_plans.h"
#include "definitions/kernel_model.h"
#include "definitions/serving.h"
#include "support/json.h"
#include "support/outline.h"
#include "support/shell.h"

namespace gridmark {
namespace {

// Enough to stay unique in the largest suite.
constexpr size_t kCommandIdLength = 16;

// The tables of a model file's own suite stand in no file.
std::string Place(const Node& table) { return table.file == nullptr ? "" : table.Where(); }

Json ModelJson(const Suite& suite, const Model& model) {
  Json json = {{"name", model.name},
               {"id", model.id},
               {"import_id", model.import_id},
               {"declared_at", Place(suite.models.at(model.family).table)}};
  if (const Json shape = OperationJson(model); !shape.is_null()) {
    json.update(shape);
  } else if (const auto* file = std::get_if<ModelFile>(&model.source)) {
    json.update({{"file", file->path}, {"entry", file->entry}, {"dims", file->dims}});
    if (!file->python.empty()) json["python"] = ParseJson(file->python).value_or(Json());
    if (file->kernel != nullptr) json["entry"] = file->kernel->kernel;
    if (!file->import.empty()) json["import"] = file->import;
    if (!file->parameters.empty()) json["parameters"] = file->parameters;
    if (!file->random_weights) json["random_weights"] = false;
  } else {
    json["placeholder"] = true;
  }
  return json;
}

Json CompileJson(const Suite& suite, const CompileConfig& config) {
  return {{"name", config.name},
          {"id", config.id},
          {"declared_at", Place(suite.compiles.at(config.name).table)},
          {"target", config.target},
          {"compiler", config.compiler},
          {"compiler_command", config.compiler_spec.command},
          {"options", config.options},
          {"flags", config.flags}};
}

Json Commands(const std::string& id, bool has_runs, const std::vector<std::string>& arguments) {
  const auto command = [&](const char* verb, const std::vector<std::string>& rest) {
    std::vector<std::string> words = {"gridmark", verb};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), {"--id", id.substr(0, kCommandIdLength)});
    words.insert(words.end(), rest.begin(), rest.end());
    return ShellCommand(words);
  };
  const std::string compile = command("compile", {"-o", "case-bundle", "--dump-ir", "case-ir"});
  if (!has_runs) return {{"compile", compile}};
  return {{"run", command("run", {"-o", "case.jsonl"})},
          {"compile", compile},
          {"run_bundle", "gridmark-run case-bundle -o case.jsonl"}};
}

}  // namespace

absl::StatusOr<Json> ExplainCase(const Suite& suite, const Matrix& matrix,
                                 const std::string& name_or_id,
                                 const std::vector<std::string>& arguments) {
  if (matrix.generations.size() != 1) {
    return BadInput("'", name_or_id, "' does not name one of the selected cases");
  }
  const auto is_named = [&](const GenerationConfig& one) {
    return one.name == name_or_id || absl::StartsWith(one.id, absl::AsciiStrToLower(name_or_id));
  };
  const GenerationConfig& declared = *matrix.generations.front();
  const Matrix planned = PlanForDevices(matrix);
  const GenerationConfig& generation = is_named(declared) ? declared : *planned.generations.front();
  const bool is_run = matrix.runs.size() == 1 && !is_named(generation);
  Json json = {{"kind", is_run ? "run" : "generation"},
               {"name", is_run ? matrix.runs.front().name : generation.name},
               {"id", is_run ? matrix.runs.front().id : generation.id}};
  if (is_run) {
    const RunConfig& run = matrix.runs.front();
    json.update({{"generation_id", generation.id}, {"tags", run.tags}, {"presets", run.presets}});
  }
  if (!is_run && !generation.variant_of.empty()) json["variant_of"] = generation.variant_of;
  json["model"] = ModelJson(suite, *generation.model);
  json["compile"] = CompileJson(suite, *generation.compile);
  if (is_run) {
    const RunConfig& run = matrix.runs.front();
    json["execution"] = *run.execution;
    json["inputs"] = *run.input;
    json["device"] = {{"name", run.device->name},
                      {"id", run.device->id},
                      {"description", run.device->description}};
  } else {
    json["runs"] = Json::object();
    for (const RunConfig& run : matrix.runs)
      json["runs"][run.id.substr(0, kCommandIdLength)] = run.name;
  }
  json["commands"] = Commands(json["id"].get<std::string>(), !matrix.runs.empty(), arguments);
  return json;
}

std::string ExplanationText(Json explanation) {
  const Json commands = explanation["commands"];
  explanation.erase("commands");
  const auto line = [&](const char* key) { return "  " + commands[key].get<std::string>() + "\n"; };
  const std::string text = Outline(explanation);
  if (!commands.contains("run")) return text + "\nTo compile it:\n" + line("compile");
  return absl::StrCat(text, "\nTo reproduce it:\n", line("run"),
                      "\nOr compile it here, keeping the IR, and measure it on another host:\n",
                      line("compile"), line("run_bundle"));
}

}  // namespace gridmark
