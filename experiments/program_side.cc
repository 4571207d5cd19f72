#include "experiments/program_side.h"

#include <re2/re2.h>

#include <cstdlib>
#include <iostream>
#include <set>

#include "absl/strings/str_replace.h"
#include "definitions/trace_details.h"
#include "runners/trace/kernel_names.h"
#include "support/python_environment.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// Where compilers keep kernels and the results of tuning. Few of them put every variable that
// changes their code into a cache's key, so shared caches would give both sides the same kernels.
constexpr std::array kCacheVariables = {
    "AMD_COMGR_CACHE_DIR",     "CUDA_CACHE_PATH",           "CUPY_CACHE_DIR",
    "CUTE_DSL_CACHE_DIR",      "FLASHINFER_WORKSPACE_BASE", "JAX_COMPILATION_CACHE_DIR",
    "MIOPEN_CUSTOM_CACHE_DIR", "NUMBA_CACHE_DIR",           "PYTORCH_KERNEL_CACHE_PATH",
    "TILELANG_CACHE_DIR",      "TORCH_EXTENSIONS_DIR",      "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",        "VLLM_CACHE_ROOT",           "WARP_CACHE_PATH"};
// With these, all runs of a side use the kernels that its first one chose.
constexpr std::array kKeepChoices = {"TRITON_CACHE_AUTOTUNING=1",
                                     "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0"};
constexpr OutputLimit kEndOfOutput = {.head_bytes = 0, .tail_bytes = 4096};

bool IsAssignment(const std::string& word) {
  static const RE2 kAssignment("(?s)[A-Za-z_]\\w*=.*");
  return RE2::FullMatch(word, kAssignment);
}

// A program is looked for in the caller's PATH, so one of the side's own is named by its path.
void PreferProgramIn(const fs::path& folder, std::string& program) {
  std::error_code ignored;
  const fs::path name = fs::path(program).filename();
  for (const fs::path& path :
       {folder / fs::path(program).relative_path(), folder / name, folder / "bin" / name}) {
    if (!fs::is_regular_file(path, ignored)) continue;
    program = path.lexically_normal().string();
    return;
  }
}

void UseFolder(const fs::path& folder, ProcessSpec& process) {
  process.environment.insert(
      process.environment.end(),
      {InFrontOf("PATH", absl::StrCat(folder.string(), ":", (folder / "bin").string())),
       InFrontOf("LD_LIBRARY_PATH", absl::StrCat(folder.string(), ":", (folder / "lib").string())),
       InFrontOf("PYTHONPATH", folder)});
  PreferProgramIn(folder, process.command[0]);
}

absl::Status UsePython(const std::string& build, ProcessSpec& process) {
  GM_ASSIGN_OR_RETURN(const PythonEnvironment python, FindPythonEnvironment(build));
  std::ranges::copy(python.Variables(), std::back_inserter(process.environment));
  if (process.command[0].ends_with(".py"))
    process.command.insert(process.command.begin(), python.interpreter.string());
  std::string& program = process.command[0];
  // One Python file makes a folder look like packages, and many a build has one.
  if (!python.packages.empty()) {
    UseFolder(python.packages, process);
  } else if (fs::path(program).filename().string().starts_with("python")) {
    program = python.interpreter.string();
  } else if (program.find('/') == std::string::npos) {
    PreferProgramIn(python.interpreter.parent_path(), program);
  }
  return absl::OkStatus();
}

absl::Status UseBuild(const std::string& build, ProcessSpec& process) {
  std::error_code ignored;
  const fs::path path = fs::absolute(build, ignored);
  if (LooksLikePythonEnvironment(build) ||
      (build.starts_with("python") && !fs::exists(path, ignored)))
    return UsePython(build, process);
  if (fs::is_directory(path, ignored)) {
    UseFolder(path, process);
  } else if (fs::exists(path, ignored)) {
    process.command[0] = path.string();
  } else if (IsAssignment(build)) {
    process.environment.push_back(build);
  } else {
    return BadInput(
        "'", build,
        "' is no Python environment, folder, program or NAME=VALUE; to use it as a word, put ",
        kSidePlaceholder, " in the command");
  }
  return absl::OkStatus();
}

// The last value of a variable stands.
void KeepLastValues(std::vector<std::string>& environment) {
  std::set<std::string> names;
  std::ranges::reverse(environment);
  std::erase_if(environment, [&](const std::string& one) {
    return !names.insert(one.substr(0, one.find('='))).second;
  });
}

}  // namespace

absl::StatusOr<ProgramSide> ProgramSide::Create(const UserProgram& program,
                                                const ProgramSideSpec& side, std::string label) {
  GM_ASSIGN_OR_RETURN(TempDir caches, TempDir::Create());
  ProcessSpec process = {.command = program.command,
                         .environment = {kKeepChoices.begin(), kKeepChoices.end()},
                         .outputs = {kEndOfOutput},
                         .timeout_s = program.timeout_s,
                         .private_temp_dir = false};
  for (const char* variable : kCacheVariables) {
    const fs::path folder = fs::absolute(caches.path()) / variable;
    GM_RETURN_IF_ERROR(CreateDirectories(folder));
    process.environment.push_back(absl::StrCat(variable, "=", folder.string()));
  }
  std::vector<std::string> given = program.environment;
  given.insert(given.end(), side.environment.begin(), side.environment.end());
  if (const auto bad = std::ranges::find_if_not(given, IsAssignment); bad != given.end())
    return BadInput("a variable is given as NAME=VALUE, not as '", *bad, "'");
  int placed = 0;
  for (std::vector<std::string>* words : {&process.command, &given}) {
    for (std::string& word : *words)
      placed += absl::StrReplaceAll({{kSidePlaceholder, side.build}}, &word);
  }
  if (placed == 0 && !side.build.empty())
    GM_RETURN_IF_ERROR(WithContext(label, UseBuild(side.build, process)));
  process.environment.insert(process.environment.end(), given.begin(), given.end());
  KeepLastValues(process.environment);
  TraceSettings settings = program.settings;
  if (settings.name.empty()) settings.name = trace::ProgramName(program.command);
  settings.arguments.emplace(program.command.begin() + 1, program.command.end());
  return ProgramSide(std::move(process), std::move(settings), std::move(label), std::move(caches));
}

absl::StatusOr<std::vector<Record>> ProgramSide::Run() {
  absl::StatusOr<TraceResult> result = TraceProgram(process_, settings_);
  GM_RETURN_IF_ERROR(WithContext(label_, result.status()));
  if (!result->end.Succeeded() || !result->HasKernels()) std::cerr << result->end.outputs[0];
  for (const std::string& warning : result->warnings) {
    if (!result->HasKernels() || std::ranges::count(warnings_, warning) > 0) continue;
    std::cerr << "warning: " << label_ << ": " << warnings_.emplace_back(warning) << "\n";
  }
  return std::move(result->records);
}

absl::StatusOr<const std::vector<Record>*> ProgramSide::Prepare() {
  if (first_run_.empty()) {
    std::cerr << "running " << label_ << " once, to fill its caches\n";
    GM_ASSIGN_OR_RETURN(first_run_, Run());
  }
  return &first_run_;
}

absl::StatusOr<std::vector<Record>> ProgramSide::Trace() {
  GM_RETURN_IF_ERROR(Prepare().status());
  GM_ASSIGN_OR_RETURN(std::vector<Record> records, Run());
  // Only the first run has seen the candidates that were rejected.
  for (Record& record : records) {
    const auto first = std::ranges::find(first_run_, record.id, &Record::id);
    if (record.trace->IsKernel() || first == first_run_.end()) continue;
    TraceDetails details = *record.trace;
    std::set<std::string> tried(details.tried.begin(), details.tried.end());
    tried.insert(first->trace->tried.begin(), first->trace->tried.end());
    details.tried.assign(tried.begin(), tried.end());
    record.trace = std::make_shared<TraceDetails>(std::move(details));
  }
  return records;
}

}  // namespace gridmark
