#include "codegen/converters.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "codegen/compilers/external/build_hash.h"
#include "codegen/import/adapt_foreign.h"
#include "definitions/compiler_kinds.h"
#include "support/build_id.h"
#include "support/file.h"
#include "support/python_environment.h"
#include "support/resources.h"
#include "support/tools.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using codegen::ForeignFormat;

struct MlirTool {
  ForeignFormat format;
  const char* program;
  const char* package;         // As pip names it.
  const char* package_folder;  // Where the program behind pip's launcher is.
  std::string passes;
};

constexpr char kTorchToLinalg[] =
    "torchdynamo-export-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline";

// In the order of preference. IREE lowers more of StableHLO than StableHLO's own pass, and a
// torch-mlir that is installed has most likely written the file.
std::vector<MlirTool> MlirTools() {
  return {{ForeignFormat::kStableHlo, "iree-opt", "iree-base-compiler", kIreeCompilerPackage,
           absl::StrCat("iree-stablehlo-input-transformation-pipeline,", kIreeOpsToLoops)},
          {ForeignFormat::kStableHlo, "stablehlo-opt", "", "",
           "inline,stablehlo-legalize-to-linalg,canonicalize"},
          {ForeignFormat::kTorch, "torch-mlir-opt", "torch-mlir", "torch_mlir/_mlir_libs",
           absl::StrCat(kTorchToLinalg, ",func.func(tm-tensor-bufferize,tm-tensor-to-loops)")},
          {ForeignFormat::kTorch, "iree-opt", "iree-base-compiler", kIreeCompilerPackage,
           absl::StrCat(kTorchToLinalg, ",func.func(torch-iree-tm-tensor-to-linalg-ext),",
                        kIreeOpsToLoops)}};
}

fs::path Pt2Script() { return ResourceDir("converters") / "pt2_to_onnx.py"; }

// Such as "torch-mlir 20261001", from the record that pip keeps in a folder above the program.
// Empty if pip did not install it.
std::string PackageOf(const fs::path& program, const std::string& package) {
  const std::string prefix = absl::StrReplaceAll(package, {{"-", "_"}}) + "-";
  for (fs::path folder = program; folder.has_relative_path(); folder = folder.parent_path()) {
    if (!absl::EndsWith(folder.string(), "-packages")) continue;
    for (const fs::path& entry : PathsIn(folder)) {
      const std::string name = entry.stem();
      if (entry.extension() == ".dist-info" && absl::StartsWith(name, prefix))
        return absl::StrCat(package, " ", name.substr(prefix.size()));
    }
  }
  return "";
}

absl::StatusOr<Converter> Inspect(const MlirTool& tool, const fs::path& found) {
  const fs::path program = BehindPythonLauncher(found, tool.package_folder);
  codegen::BuildHash hash({});
  GM_RETURN_IF_ERROR(hash.AddCommand({program}));
  hash.AddText(tool.passes);
  hash.AddText(BuildId({}));  // Gridmark edits the module on the way.
  std::string version = PackageOf(program, tool.package);
  if (version.empty()) version = "build " + hash.Hex().substr(0, 12);
  hash.AddText(version);
  return Converter{tool.format, program, tool.passes,
                   absl::StrCat(tool.program, " (", version, ")"), hash.Hex()};
}

absl::StatusOr<Converter> FindPyTorch(double query_timeout_s) {
  const absl::StatusOr<PythonEnvironment> python = DefaultPythonEnvironment();
  std::vector<std::string> environment;
  if (python.ok() && !python->packages.empty())
    environment.push_back(InFrontOf("PYTHONPATH", python->packages));
  const absl::StatusOr<std::string> printed =
      python.ok() ? RunLimitedTool({.command = {python->interpreter, Pt2Script(), "--version"},
                                    .environment = environment,
                                    .timeout_s = query_timeout_s})
                  : absl::StatusOr<std::string>(python.status());
  if (absl::IsDeadlineExceeded(printed.status())) return printed.status();
  if (!printed.ok()) {
    return BadInput(
        "converting a .pt2 file needs a Python with PyTorch: pip install torch onnxscript, or set "
        "GRIDMARK_PYTHON to a Python that has them (",
        printed.status().message(), ")");
  }
  const absl::string_view versions = absl::StripAsciiWhitespace(*printed);
  codegen::BuildHash hash({});
  hash.AddText(versions);
  GM_RETURN_IF_ERROR(hash.AddPath(Pt2Script()));
  return Converter{ForeignFormat::kPt2,
                   python->interpreter,
                   "",
                   absl::StrCat("PyTorch's ONNX exporter (", versions, ")"),
                   hash.Hex(),
                   environment};
}

// Both steps print the generic form, which changes far less between releases of MLIR.
absl::Status LowerToLinalg(const Converter& converter, fs::path model, const fs::path& output) {
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const auto run = [&](const fs::path& from, const std::string& passes, const fs::path& to) {
    return RunLimitedTool({.command = {converter.program, from,
                                       "--pass-pipeline=builtin.module(" + passes + ")",
                                       "--mlir-print-op-generic", "--mlir-print-debuginfo",
                                       "--mlir-print-op-on-diagnostic=false", "-o", to}})
        .status();
  };
  GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(model));
  if (const std::optional<absl::string_view> module = codegen::ModuleOfJaxExport(content)) {
    model = scratch.path() / "exported" / model.filename();
    GM_RETURN_IF_ERROR(WriteFileAtomically(model, *module));
  }
  const fs::path generic = scratch.path() / "generic.mlir";
  if (absl::Status read = run(model, "", generic); !read.ok()) {
    if (!absl::StrContains(read.message(), "bytecode")) return read;
    return BadInput(read.message(),
                    "\nBytecode can be read only by a tool of about the same age. Save the model "
                    "as text, or StableHLO as a portable artifact.");
  }
  GM_RETURN_IF_ERROR(codegen::AdaptForeignModule(generic, model));
  const fs::path lowered = scratch.path() / "lowered.mlir";
  GM_RETURN_IF_ERROR(run(generic, converter.passes, lowered));
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(lowered));
  if (const std::string left = codegen::FirstForeignOp(text); !left.empty())
    return BadInput(converter.description, " has no lowering of '", left, "' to linalg");
  return WriteFileAtomically(output, text);
}

}  // namespace

std::string FormatName(ForeignFormat format) {
  switch (format) {
    case ForeignFormat::kStableHlo:
      return "StableHLO";
    case ForeignFormat::kTorch:
      return "the torch dialect";
    case ForeignFormat::kPt2:
      return ".pt2";
  }
}

absl::StatusOr<Converter> FindConverter(ForeignFormat format, double query_timeout_s) {
  if (format == ForeignFormat::kPt2) return FindPyTorch(query_timeout_s);
  for (const MlirTool& tool : MlirTools()) {
    if (tool.format != format) continue;
    if (const absl::StatusOr<fs::path> found = FindTool(tool.program); found.ok())
      return Inspect(tool, *found);
  }
  return BadInput("converting ", FormatName(format),
                  format == ForeignFormat::kTorch
                      ? " needs torch-mlir-opt or iree-opt in PATH: pip install torch-mlir, or "
                      : " needs iree-opt or stablehlo-opt in PATH: ",
                  "pip install iree-base-compiler");
}

fs::path ConvertedName(const Converter& converter, const fs::path& model) {
  return model.filename().replace_extension(
      converter.format == ForeignFormat::kPt2 ? ".converted.onnx" : ".converted.mlir");
}

absl::Status Convert(const Converter& converter, const fs::path& model, const fs::path& output) {
  if (converter.format != ForeignFormat::kPt2) return LowerToLinalg(converter, model, output);
  return RunLimitedTool({.command = {converter.program, Pt2Script(), fs::absolute(model),
                                     fs::absolute(output)},
                         .environment = converter.environment})
      .status();
}

}  // namespace gridmark
