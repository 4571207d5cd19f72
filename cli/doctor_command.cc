#include "cli/commands.h"
#include "cli/doctor.h"
#include "codegen/binary/cuda_tools.h"
#include "codegen/binary/decoder.h"
#include "codegen/compilers/external/compiler_tools.h"
#include "codegen/compilers/triton/find_triton.h"
#include "codegen/converters.h"
#include "codegen/nvidia/ptxas.h"
#include "definitions/compiler_kinds.h"
#include "support/tools.h"

namespace gridmark {
namespace {

void SurveyCompilers(const Host& host, std::vector<Component>& components) {
  // The one in PATH need not be the one that compiles.
  for (const CompilerKind kind : {CompilerKind::kClang, CompilerKind::kLlc, CompilerKind::kPtxas}) {
    const absl::StatusOr<std::filesystem::path> used = codegen::FindUsualProgram(kind);
    const auto listed =
        std::ranges::find(components, std::string(InfoOf(kind).program), &Component::name);
    if (used.ok() && FindTool(*used).ok() && listed != components.end())
      *listed = {listed->name, true, used->string()};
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
  if (const auto driver = DriverForPtxas(codegen::PtxasVersion().value_or(""), host))
    components.push_back(*driver);
}

}  // namespace

void AddDoctorCommand(CLI::App& app) { AddDoctorCommand(app, SurveyCompilers); }

}  // namespace gridmark
