#include "codegen/bundle/describe_operation.h"

#include "definitions/onnx_file.h"
#include "definitions/serving.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

// With its files of weights. A graph without weights is far smaller.
constexpr uintmax_t kLargestCarriedOnnxBytes = 16 << 20;

absl::StatusOr<Json> DescribeOnnx(const std::filesystem::path& path, Compilation& compilation) {
  GM_ASSIGN_OR_RETURN(std::string content, ReadOnnxFile(path));
  std::map<std::string, std::filesystem::path> weights;
  uintmax_t bytes = content.size();
  for (const std::string& location : WeightLocations(content)) {
    GM_ASSIGN_OR_RETURN(const std::filesystem::path file, FindWeightFile(path, location));
    if (file.empty()) continue;
    weights[location] = absolute(file);
    std::error_code ignored;
    bytes += file_size(file, ignored);
  }
  Json onnx = {{"weights", Json::object()}};
  if (bytes > kLargestCarriedOnnxBytes) {
    for (const auto& [location, file] : weights) onnx["weights"][location] = file.string();
    onnx.update({{"file", absolute(path).string()}, {"sha256", Sha256Hex(content)}});
    return onnx;
  }
  for (const auto& [location, file] : weights) {
    const std::string copy = absl::StrCat("baseline/weights", onnx["weights"].size());
    GM_ASSIGN_OR_RETURN(compilation.files[copy], ReadFile(file));
    onnx["weights"][location] = copy;
  }
  onnx["file"] = "baseline/model.onnx";
  compilation.files[onnx["file"]] = std::move(content);
  return onnx;
}

}  // namespace

absl::Status DescribeOperation(const GenerationConfig& generation, Compilation& compilation) {
  const ModelSource& source = generation.model->source;
  const CompileConfig& config = *generation.compile;
  if (!config.only_dispatch.empty() || std::holds_alternative<MatmulShape>(source))
    return absl::OkStatus();
  Json operation = OperationJson(*generation.model);
  if (const auto* file = std::get_if<ModelFile>(&source); file && IsOnnxFile(file->path)) {
    GM_ASSIGN_OR_RETURN(operation["onnx"], DescribeOnnx(file->path, compilation));
  }
  if (operation.is_null()) return absl::OkStatus();
  operation["tf32"] = config.options.math == Math::kTf32;
  if (config.options.precision) operation["precision"] = *config.options.precision;
  compilation.program.operation = DumpJson(operation);
  return absl::OkStatus();
}

}  // namespace gridmark
