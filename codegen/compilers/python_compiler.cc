#include "codegen/compilers/python_compiler.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "definitions/compiler_kinds.h"
#include "definitions/python_case.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/python_environment.h"
#include "support/resources.h"
#include "support/stopwatch.h"
#include "support/text_file.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr size_t kEnvironmentHashLength = 12;
constexpr int64_t kMaxProblemFileBytes = 64 << 20;
constexpr absl::string_view kLfsPointer = "version https://git-lfs";

fs::path Normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// A folder stands for the files in it.
absl::Status AddNamedFiles(const fs::path& path, std::vector<fs::path>& files) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    files.push_back(path);
    return absl::OkStatus();
  }
  for (fs::recursive_directory_iterator it(path, error); !error && it != end(it);
       it.increment(error)) {
    if (it->path().filename() == "__pycache__") it.disable_recursion_pending();
    if (it->is_regular_file(error)) files.push_back(it->path());
  }
  return error ? BadInput(path.string(), ": ", error.message()) : absl::OkStatus();
}

fs::path CommonFolder(const std::vector<fs::path>& files) {
  fs::path folder = files.front().parent_path();
  for (const fs::path& file : files) {
    while (std::ranges::mismatch(folder, file).in1 != folder.end()) folder = folder.parent_path();
  }
  return folder;
}

// Both benchmarks name a file of tensors from a root that their own tools know, with or without the
// folders that lead there.
absl::StatusOr<fs::path> FindTensorFile(const fs::path& named, const fs::path& problem) {
  std::vector<fs::path> roots;
  for (fs::path folder = problem; folder.has_relative_path(); folder = folder.parent_path())
    roots.push_back(folder);
  for (const char* variable : {"FLASHINFER_TRACE_DIR", "FIB_DATASET_PATH"}) {
    if (const char* root = std::getenv(variable)) roots.emplace_back(root);
  }
  for (auto first = named.begin(); first != named.end(); ++first) {
    fs::path rest;
    for (auto part = first; part != named.end(); ++part) rest /= *part;
    for (const fs::path& root : roots) {
      if (std::error_code ignored; fs::is_regular_file(root / rest, ignored)) return root / rest;
    }
  }
  return BadInput("the workload's tensors ", named.string(),
                  " are neither in or above the problem's folder nor under FLASHINFER_TRACE_DIR");
}

absl::Status GatherTensors(const fs::path& problem, Json& workload, Compilation& result) {
  if (!workload["inputs"].is_object()) return absl::OkStatus();
  for (Json& input : workload["inputs"]) {
    if (!input.is_object() || input["type"] != "safetensors") continue;
    GM_ASSIGN_OR_RETURN(const auto named, FromJson<std::string>(input["path"]));
    const std::string copy = absl::StrCat("tensors/", Sha256Hex(named).substr(0, 16));
    input["path"] = copy;
    if (result.files.contains(copy)) continue;
    GM_ASSIGN_OR_RETURN(const fs::path path, FindTensorFile(named, problem));
    GM_ASSIGN_OR_RETURN(result.files[copy], ReadFile(path));
    if (absl::StartsWith(result.files[copy], kLfsPointer))
      return BadInput(path.string(), " only points to its data; run `git lfs pull` there");
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> ReadProblemJson(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxProblemFileBytes));
  absl::StatusOr<Json> json = ParseJson(text);
  GM_RETURN_IF_ERROR(WithContext(path.string(), json.status()));
  if (!json->is_object()) return BadInput(path.string(), ": it must be a JSON object");
  return json;
}

// Source that a JSON file leaves out lies beside it.
absl::Status FillIn(Json& source, const fs::path& file) {
  if (source.is_string() && !source.get<std::string>().empty()) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(source, ReadTextFile(file, kMaxProblemFileBytes));
  return absl::OkStatus();
}

absl::StatusOr<Json> ReadSolution(const fs::path& path) {
  if (path.extension() == ".py") {
    GM_ASSIGN_OR_RETURN(const std::string code, ReadTextFile(path, kMaxProblemFileBytes));
    const std::string name = path.filename();
    return Json{{"spec", {{"entry_point", name + "::run"}, {"is_plain_file", true}}},
                {"sources", Json::array({{{"path", name}, {"content", code}}})}};
  }
  GM_ASSIGN_OR_RETURN(Json solution, ReadProblemJson(path));
  if (!solution["sources"].is_array() || !solution["spec"].is_object())
    return BadInput(path.string(), ": a solution needs 'spec' and a list of 'sources'");
  for (Json& source : solution["sources"]) {
    if (!source.is_object() || !source["path"].is_string())
      return BadInput(path.string(), ": each of 'sources' needs a 'path'");
    GM_RETURN_IF_ERROR(
        FillIn(source["content"], path.parent_path() / source["path"].get<std::string>()));
  }
  return solution;
}

absl::Status GatherProblem(const fs::path& path, PythonProgram& program, Compilation& result) {
  PythonModel& model = program.model;
  const fs::path folder = path.parent_path();
  GM_ASSIGN_OR_RETURN(Json definition, ReadProblemJson(path));
  GM_RETURN_IF_ERROR(FillIn(definition["reference"], folder / "reference.py"));
  program.file = "definition.json";
  result.files[program.file] = DumpJson(definition, 1);
  if (!model.solution.empty()) {
    GM_ASSIGN_OR_RETURN(const Json solution, ReadSolution(Normal(folder / model.solution)));
    model.solution = "solution.json";
    result.files[model.solution] = DumpJson(solution, 1);
  }
  program.family = Sha256Hex(DumpJson(result.files));
  return GatherTensors(folder, model.params, result);
}

class PythonCompiler : public Compiler {
 public:
  PythonCompiler(CompilerSpec spec, double timeout_s)
      : spec_(std::move(spec)), timeout_s_(timeout_s) {}

  // The versions of Python and its packages are those of the host that runs it, and go in records.
  absl::StatusOr<CompilerIdentity> Identify(const CompileConfig& config) override {
    const Json all = Json::array({EnvironmentName(), FlagsOf(config), spec_.env});
    return CompilerIdentity{
        config.compiler, absl::StrCat("Python environment ",
                                      Sha256Hex(DumpJson(all)).substr(0, kEnvironmentHashLength))};
  }

  absl::StatusOr<Compilation> Compile(const GenerationConfig& generation,
                                      const fs::path& /*dump_dir*/) override {
    const Stopwatch stopwatch;
    const CompileConfig& config = *generation.compile;
    const ModelFile* file = PythonFileOf(*generation.model);
    if (file == nullptr)
      return BadInput("a Python environment compiles only models with 'python' or 'problem'");
    PythonProgram program = {.function = file->entry,
                             .environment = EnvironmentName(),
                             .flags = FlagsOf(config),
                             .variables = spec_.env};
    GM_ASSIGN_OR_RETURN(program.model, ParsePythonText<PythonModel>(file->python));
    Compilation result;
    if (!program.environment.empty() && !Environment().ok()) {
      result.program.warnings.push_back(
          absl::StrCat(Environment().status().message(), "; the host that runs it must have that"));
    }
    if (config.options != CompileOptions{.repeat_count = config.options.repeat_count})
      result.program.warnings.emplace_back("of the options, only repeat_count applies to Python");
    GM_RETURN_IF_ERROR(program.model.problem.empty()
                           ? GatherFunction(Normal(file->path), program, result)
                           : GatherProblem(Normal(file->path), program, result));
    result.program.python = DumpJson(program);
    result.program.repeat_count = config.options.repeat_count;
    result.statistics.wall_time_ns = stopwatch.WallNanoseconds();
    return result;
  }

 private:
  bool IsDefault() const { return spec_.command[0] == InfoOf(CompilerKind::kPython).program; }

  absl::StatusOr<PythonEnvironment> Environment() const {
    return FindPythonEnvironment(spec_.command[0], spec_.directory);
  }

  // A name in PATH stays a name, so that it holds on another host.
  std::string EnvironmentName() const {
    if (IsDefault()) return "";
    const fs::path path = Normal(fs::path(spec_.directory) / spec_.command[0]);
    std::error_code ignored;
    const bool is_path = absl::StrContains(spec_.command[0], '/') || fs::exists(path, ignored);
    return is_path ? path.string() : spec_.command[0];
  }

  std::vector<std::string> FlagsOf(const CompileConfig& config) const {
    std::vector<std::string> flags(spec_.command.begin() + 1, spec_.command.end());
    flags.insert(flags.end(), config.flags.begin(), config.flags.end());
    return flags;
  }

  // Also refuses a file that does not parse, and a function that does not take the params.
  absl::StatusOr<std::vector<std::string>> ImportedFiles(const fs::path& path,
                                                         const PythonProgram& program) const {
    absl::StatusOr<PythonEnvironment> environment = Environment();
    if (IsDefault() || !environment.ok()) environment = DefaultPythonEnvironment();
    GM_RETURN_IF_ERROR(environment.status());
    GM_ASSIGN_OR_RETURN(
        const std::string printed,
        RunLimitedTool({.command = {environment->interpreter, "-I", "-S",
                                    ResourceDir("python") / "gridmark/_scan.py", path,
                                    program.function, DumpJson(program.model.params)},
                        .outputs = {kWholeOutput, {}},
                        .timeout_s = timeout_s_}));
    // A script that stands in for Python may have printed something first.
    const absl::string_view text = absl::StripAsciiWhitespace(printed);
    const Json answer = ParseJson(text.substr(text.rfind('\n') + 1)).value_or(Json());
    if (answer.is_string()) return BadInput(answer.get<std::string>());
    if (!answer.is_array())
      return BadInput(environment->interpreter.string(), " does not behave like Python");
    return FromJson<std::vector<std::string>>(answer);
  }

  absl::Status GatherFunction(const fs::path& path, PythonProgram& program,
                              Compilation& result) const {
    GM_ASSIGN_OR_RETURN(const std::vector<std::string> imported, ImportedFiles(path, program));
    std::vector<fs::path> files = {path};
    files.insert(files.end(), imported.begin(), imported.end());
    for (const std::string& named : program.model.files)
      GM_RETURN_IF_ERROR(AddNamedFiles(Normal(path.parent_path() / named), files));
    const fs::path origin = CommonFolder(files);
    Json hashes = {program.function};
    for (const fs::path& file : files) {
      std::string& content = result.files[file.lexically_relative(origin)];
      GM_ASSIGN_OR_RETURN(content, ReadFile(file));
      hashes.push_back(Sha256Hex(content));
    }
    program.model.files.clear();
    program.file = path.lexically_relative(origin);
    program.origin = origin;
    program.family = Sha256Hex(DumpJson(hashes));
    return absl::OkStatus();
  }

  const CompilerSpec spec_;
  const double timeout_s_;
};

}  // namespace

std::unique_ptr<Compiler> CreatePythonCompiler(const CompilerSpec& spec, double timeout_s) {
  return std::make_unique<PythonCompiler>(spec, timeout_s);
}

}  // namespace gridmark
