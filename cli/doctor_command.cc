#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "codegen/binary/cuda_tools.h"
#include "codegen/binary/decoder.h"
#include "codegen/compilers/external/compiler_tools.h"
#include "codegen/compilers/triton/find_triton.h"
#include "codegen/converters.h"
#include "definitions/compiler_kinds.h"
#include "runners/drivers/installation.h"
#include "support/json.h"
#include "support/resources.h"
#include "support/table.h"
#include "support/tools.h"

namespace gridmark {
namespace {

std::vector<Component> Survey() {
  std::vector<Component> components = SurveyInstallation();
  // An older clang or llc in PATH is not the one that compiles.
  for (const CompilerKind kind : {CompilerKind::kClang, CompilerKind::kLlc}) {
    const absl::StatusOr<std::filesystem::path> used = codegen::FindUsualProgram(kind);
    const auto listed =
        std::ranges::find(components, std::string(InfoOf(kind).program), &Component::name);
    if (used.ok() && listed != components.end()) *listed = {listed->name, true, used->string()};
  }
  const absl::StatusOr<codegen::TritonInstallation> triton =
      codegen::FindTriton(DefaultCompilerSpec(CompilerKind::kTriton), kQueryTimeoutSeconds);
  components.push_back({"Triton", triton.ok(),
                        triton.ok()
                            ? absl::StrCat(triton->version, ": ", triton->package.string())
                            : absl::StrCat("For Triton's files: ", triton.status().message())});
  using enum codegen::ForeignFormat;
  for (const codegen::ForeignFormat format : {kStableHlo, kTorch, kPt2}) {
    const absl::StatusOr<Converter> converter = FindConverter(format);
    components.push_back({"converter of " + FormatName(format), converter.ok(),
                          converter.ok()
                              ? absl::StrCat(converter->description, ": ", converter->program)
                              : std::string(converter.status().message())});
  }
  for (const auto& [tool, name] : {std::pair(codegen::CudaTool::kNvdisasm, "nvdisasm"),
                                   std::pair(codegen::CudaTool::kCuobjdump, "cuobjdump")}) {
    const absl::StatusOr<std::filesystem::path> path = FindCudaTool(tool);
    components.push_back(
        {name, path.ok(), path.ok() ? path->string() : std::string(path.status().message())});
  }
  components.push_back(
      {"disassembler for AMD and CPUs", true, "built in: " + codegen::Decoder::Version()});
  return components;
}

ExitCode Doctor(OutputFormat format) {
  Table table({{"component"}, {"state"}, {"detail"}});
  Json list = Json::array();
  for (const Component& component : Survey()) {
    table.AddRow({component.name, component.found ? "found" : "missing", component.detail});
    list.push_back(
        {{"name", component.name}, {"found", component.found}, {"detail", component.detail}});
  }
  const std::string version(Version());
  std::cout << (format == OutputFormat::kJson
                    ? DumpJson({{"version", version}, {"components", list}}, 2) + "\n"
                    : "Gridmark " + version + "\n" + table.ToString());
  return ExitCode::kOk;
}

}  // namespace

void AddDoctorCommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand(
      "doctor", "Say which drivers and tools are here, and how to get the rest");
  const auto format = std::make_shared<OutputFormat>();
  AddFormatFlag(command, *format);
  SetAction(command, [format] { return Doctor(*format); });
}

}  // namespace gridmark
