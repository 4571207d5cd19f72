#include "definitions/definition_hash.h"

#include "definitions/kernel_model.h"
#include "definitions/onnx_file.h"
#include "definitions/serving.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

// The hash of each weight file that an ONNX model names and that exists.
absl::StatusOr<Json> HashWeightFiles(const std::string& model, const std::string& content) {
  Json hashes;
  for (const std::string& location : WeightLocations(content)) {
    const absl::StatusOr<std::filesystem::path> path = FindWeightFile(model, location);
    GM_RETURN_IF_ERROR(WithContext(model, path.status()));
    if (path->empty()) continue;
    GM_ASSIGN_OR_RETURN(const std::string weights, ReadFile(*path));
    hashes[location] = Sha256Hex(weights);
  }
  return hashes;
}

// They change no code, so the size stands in for a file that would take long to read.
absl::StatusOr<std::string> HashParameters(const std::string& path) {
  constexpr uintmax_t kMostHashedBytes = 512 << 20;
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (!error && bytes > kMostHashedBytes) return absl::StrCat(bytes);
  GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
  return Sha256Hex(content);
}

}  // namespace

absl::StatusOr<std::string> DefinitionHash(const GenerationConfig& generation) {
  Json model = OperationJson(*generation.model);
  if (const auto* file = std::get_if<ModelFile>(&generation.model->source)) {
    GM_ASSIGN_OR_RETURN(const std::string content,
                        IsOnnxFile(file->path) ? ReadOnnxFile(file->path) : ReadFile(file->path));
    model["content"] = Sha256Hex(content);
    model["entry"] = file->entry;
    if (!file->dims.empty()) model["dims"] = file->dims;
    if (!file->import.empty()) model["import"] = file->import;
    if (!file->random_weights) model["random_weights"] = false;
    for (const ParameterFile& parameters : file->parameters) {
      GM_ASSIGN_OR_RETURN(const std::string hash, HashParameters(parameters.path));
      model["parameters"].push_back({parameters.scope, hash});
    }
    if (!file->python.empty()) model["python"] = file->python;
    if (file->kernel != nullptr) {
      GM_ASSIGN_OR_RETURN(model["kernel"], KernelDefinition(*file->kernel));
    }
    if (IsOnnxFile(file->path)) {
      GM_ASSIGN_OR_RETURN(const Json weights, HashWeightFiles(file->path, content));
      if (!weights.empty()) model["weights"] = weights;
    }
  }
  const CompileConfig& compile = *generation.compile;
  Json definition = {{"model", model},
                     {"target", compile.target},
                     {"compiler", compile.compiler},
                     {"options", compile.options},
                     {"flags", compile.flags}};
  if (!compile.tuned.empty()) definition["tuned"] = compile.tuned;
  if (!compile.only_dispatch.empty()) definition["only_dispatch"] = compile.only_dispatch;
  if (compile.limits != DeviceLimits()) definition["limits"] = compile.limits;
  return Sha256Hex(DumpJson(definition));
}

}  // namespace gridmark
