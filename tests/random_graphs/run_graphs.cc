// Compiles and runs one ONNX model after another, for check.py.
//
// Each line of standard input is a request, {"folder", "target", "options", "quick", "run"}. The
// folder has model.onnx, and `inputs` with the values of all inputs as doubles. With "run", the
// outputs are written in the same way to `program` and `reference`. Each request is answered with
// one line: {"error"}, or {"outputs": [{"name", "type", "shape"}], "kernels": [{"name",
// "schedule"}]}.
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "tests/codegen/harness.h"
#include "tests/random_graphs/compile_quickly.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<Array>> ReadInputs(const fs::path& path, const Executable& executable) {
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  std::vector<Array> inputs;
  size_t next = 0;
  for (const Buffer& buffer : executable.buffers) {
    if (buffer.role != BufferRole::kInput) continue;
    Array& values = inputs.emplace_back(buffer.ElementCount());
    const size_t size = values.size() * sizeof(double);
    if (next + size > bytes.size()) return BadInput("no values for the input ", buffer.name);
    std::memcpy(values.data(), bytes.data() + next, size);
    next += size;
  }
  return inputs;
}

absl::Status WriteOutputs(const fs::path& path, const absl::StatusOr<std::vector<Array>>& outputs) {
  GM_RETURN_IF_ERROR(WithContext(path.filename().string(), outputs.status()));
  std::string bytes;
  for (const Array& values : *outputs)
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  return WriteFileAtomically(path, bytes);
}

absl::StatusOr<Json> Answer(const Json& request) {
  const fs::path folder = request.at("folder").get<std::string>();
  const CompileConfig config{.target = request.at("target"), .options = request.at("options")};
  const bool runs = request.at("run");
  const GenerationConfig generation = MakeGeneration(
      "graph", {.source = ModelFile{.path = folder / "model.onnx", .random_weights = false}},
      config);
  GM_ASSIGN_OR_RETURN(Compilation compilation,
                      request.at("quick").get<bool>()
                          ? CompileQuickly(generation)
                          : CreateCompiler(config)->Compile(generation, {}));
  const CompiledModel model(std::move(compilation), config.target);
  const Executable& executable = model.program().executable;
  if (runs) {
    GM_ASSIGN_OR_RETURN(const std::vector<Array> inputs, ReadInputs(folder / "inputs", executable));
    GM_RETURN_IF_ERROR(WriteOutputs(folder / "program", model.Run(inputs)));
    GM_RETURN_IF_ERROR(WriteOutputs(folder / "reference", model.RunReference(inputs)));
  }
  Json answer = {{"outputs", Json::array()}, {"kernels", Json::array()}};
  for (const Buffer& buffer : executable.buffers) {
    if (buffer.role != BufferRole::kOutput) continue;
    answer["outputs"].push_back(
        {{"name", buffer.name}, {"type", ElementTypeName(buffer.type)}, {"shape", buffer.shape}});
  }
  for (const KernelStatistics& kernel : model.kernels())
    answer["kernels"].push_back({{"name", kernel.name}, {"schedule", kernel.schedule}});
  return answer;
}

}  // namespace
}  // namespace gridmark

int main() {
  using gridmark::Json;
  for (std::string line; std::getline(std::cin, line);) {
    const absl::StatusOr<Json> answer = gridmark::Answer(Json::parse(line));
    std::cout << answer.value_or(Json{{"error", std::string(answer.status().message())}}) << '\n'
              << std::flush;
  }
}
