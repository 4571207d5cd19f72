#include "experiments/side_tools.h"

#include <re2/re2.h>

#include "definitions/compiler_kinds.h"
#include "definitions/kernel_model.h"
#include "support/python_environment.h"
#include "support/tools.h"

namespace gridmark {
namespace {

// Another kind's flags and programs would mean nothing to it. Its environment and ptxas stay.
void SwitchKind(CompilerKind kind, CompileConfig& config) {
  CompilerSpec& spec = config.compiler_spec;
  if (spec.kind == kind) return;
  spec.kind = kind;
  spec.command = DefaultCompilerSpec(kind).command;
  spec.version_command.clear();
  spec.llc.clear();
  config.compiler = InfoOf(kind).name();
}

// The flags that the table gives a program stay.
void SetBackEnd(const SideTool& tool, std::vector<std::string>& command) {
  if (command.empty()) command.emplace_back();
  command.front() = tool.path;
  command.insert(command.end(), tool.flags.begin(), tool.flags.end());
}

void SetCompiler(const SideTool& tool, CompileConfig& config) {
  config.compiler_spec.command.front() = tool.path;
  config.compiler_spec.version_command.clear();
  config.flags.insert(config.flags.end(), tool.flags.begin(), tool.flags.end());
}

}  // namespace

std::optional<SideTool> FindSideTool(const std::string& name) {
  using enum CompilerKind;
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool is_here = fs::exists(name, ignored);
  if (is_here && LooksLikePythonEnvironment(name)) return SideTool{kPython, fs::absolute(name)};
  for (const CompilerKind kind : {kPtxas, kLlc, kNvcc, kClang}) {
    const std::string program(InfoOf(kind).program);
    if (name == program && !is_here) return SideTool{kind, name};
    if (!RE2::PartialMatch(fs::path(name).filename().string(),
                           "(^|[^a-z]|amd)" + program + "($|[^a-z])"))
      continue;
    const absl::StatusOr<fs::path> path = FindTool(is_here ? fs::absolute(name).string() : name);
    if (path.ok()) return SideTool{kind, *path};
  }
  return std::nullopt;
}

std::optional<CompileConfig> WithSideTool(const SideTool& tool,
                                          const GenerationConfig& generation) {
  using enum CompilerKind;
  CompileConfig config = *generation.compile;
  CompilerSpec& spec = config.compiler_spec;
  const Backend backend = FindCompileTarget(config.target)->backend;
  if (tool.kind == kPython) {
    if (spec.kind != kPython && spec.kind != kTriton) return std::nullopt;
    SetCompiler(tool, config);
    return config;
  }
  if (CanCompile(tool.kind, generation)) {
    SwitchKind(tool.kind, config);
    SetCompiler(tool, config);
    return config;
  }
  if (tool.kind == kLlc && backend != Backend::kCpu) {
    // nvcc has no place for it.
    if (spec.kind == kNvcc && spec.is_implied) SwitchKind(kClang, config);
    if (!InfoOf(spec.kind).Takes("llc")) return std::nullopt;
    SetBackEnd(tool, spec.llc);
    return config;
  }
  if (tool.kind != kPtxas || backend != Backend::kCuda || !InfoOf(spec.kind).Takes("ptxas"))
    return std::nullopt;
  SetBackEnd(tool, spec.ptxas);
  return config;
}

}  // namespace gridmark
