#include "submissions/harness.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "definitions/exit_code.h"
#include "definitions/target_table.h"
#include "support/file.h"
#include "support/shell.h"
#include "support/tools.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kMaxOutputCharacters = 16384;

// It runs inside, since a link among the files must not be followed outside.
constexpr char kPrintZip[] =
    "import base64, shutil; print(base64.b64encode(open(shutil.make_archive('profile', 'zip', "
    "'profile'), 'rb').read()).decode(), end='')";

std::map<std::string, std::string> ParseReport(const std::string& text) {
  std::map<std::string, std::string> report;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    auto [key, value] =
        std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(':', 1)));
    report[std::string(absl::StripAsciiWhitespace(key))] =
        std::string(absl::StripAsciiWhitespace(value));
  }
  return report;
}

// At most 16,384 characters in whole lines, the last of which counts those that were dropped.
std::string CutOutput(const std::string& text) {
  if (text.size() <= kMaxOutputCharacters) return text;
  const size_t kept = text.rfind('\n', kMaxOutputCharacters - 64) + 1;
  const auto dropped = std::count(text.begin() + kept, text.end() - 1, '\n') + 1;
  return absl::StrCat(text.substr(0, kept), "[...] ", dropped, " lines omitted");
}

Json ProcessJson(const Words& command, const ProcessOutcome& outcome) {
  return {{"success", outcome.exit_code == 0},
          {"command", ShellCommand(command)},
          {"stdout", CutOutput(outcome.out)},
          {"stderr", CutOutput(outcome.err)},
          {"exit_code", outcome.exit_code}};
}

Words NvccCommand(const Job& job) {
  Words words = {"nvcc",
                 "--std=c++20",
                 "-DNDEBUG",
                 "-Xcompiler=-Wno-psabi",
                 "-Xcompiler=-fno-strict-aliasing",
                 "--expt-extended-lambda",
                 "--expt-relaxed-constexpr",
                 "-forward-unknown-to-host-compiler",
                 "-O3",
                 "-Xnvlink=--verbose",
                 "-Xptxas=--verbose",
                 "-Xptxas=--warn-on-spills"};
  words.insert(words.end(), job.compile_flags.begin(), job.compile_flags.end());
  for (const std::string& folder : job.include_dirs) words.push_back("-I" + folder);
  for (const std::string& library : job.libraries) words.push_back("-l" + library);
  for (const auto& [name, value] : job.defines)
    words.push_back(absl::StrCat("-D", name, value.empty() ? "" : "=", value));
  for (const auto& [name, text] : job.sources) words.push_back(name);
  words.insert(words.end(), {job.arch.empty() ? "-arch=native"
                                              : absl::StrCat("-gencode=arch=compute_", job.arch,
                                                             ",code=sm_", job.arch),
                             "-o", "eval.out"});
  return words;
}

// The task's files are in work/, and caches and profiles in home/. All is written before any of the
// submission's code runs.
class TaskHarness {
 public:
  TaskHarness(const HarnessRun& run, const fs::path& folder)
      : run_(run), job_(run.job), work_(folder / "work"), home_(folder / "home") {}

  absl::StatusOr<Json> Run() {
    GM_RETURN_IF_ERROR(CreateDirectories(home_ / "profile"));
    GM_RETURN_IF_ERROR(
        WriteFileAtomically(home_ / "cases.txt", absl::StrJoin(run_.cases, "\n") + "\n"));
    for (const auto* files : {&job_.sources, &job_.headers}) {
      for (const auto& [name, text] : *files) {
        if (!IsInnerPath(name))
          return BadInput("the file name '", name, "' leads outside the working folder");
        GM_RETURN_IF_ERROR(WriteFileAtomically(work_ / name, text));
      }
    }
    const bool is_cuda = job_.lang == "cu";
    GM_ASSIGN_OR_RETURN(result_["compilation"], is_cuda ? CompileCuda() : WarmPython());
    if (is_cuda && result_["compilation"]["success"] == false) return result_;
    Words command = is_cuda ? Words{"./eval.out"} : Words{"python3", job_.main};
    command.insert(command.end(), {run_.mode, home_ / "cases.txt"});
    GM_RETURN_IF_ERROR(run_.mode == "profile" ? Profile(command) : Execute(command, {}));
    return result_;
  }

 private:
  absl::StatusOr<ProcessOutcome> Start(const Words& command, bool may_write_work, double timeout_s,
                                       Words variables = {}) const {
    Exposure exposure{.writable = {home_}, .gpus = run_.gpu_count > 0};
    (may_write_work ? exposure.writable : exposure.readable).push_back(work_);
    std::ranges::copy(HostIncludeDirs(job_), std::back_inserter(exposure.readable));
    variables.push_back("HOME=" + home_.string());
    if (run_.gpu_count == 0) variables.emplace_back("CUDA_VISIBLE_DEVICES=");
    return run_.sandbox.Run(command, exposure, work_, timeout_s, variables);
  }

  absl::StatusOr<Json> CompileCuda() const {
    const Words command = NvccCommand(job_);
    std::error_code ignored;
    for (const std::string& folder : job_.include_dirs) {
      if (!is_directory(work_ / folder, ignored))
        return BadInput("the include folder ", folder, " does not exist");
    }
    const absl::StatusOr<std::string> version =
        RunLimitedTool({.command = {"nvcc", "--version"}, .timeout_s = kQueryTimeoutSeconds});
    ProcessOutcome outcome{.exit_code = 127, .err = std::string(version.status().message())};
    if (version.ok()) {
      GM_ASSIGN_OR_RETURN(outcome, Start(command, true, kCompileTimeoutSeconds));
    }
    for (const auto* files : {&job_.sources, &job_.headers}) {
      for (const auto& [name, text] : *files) remove(work_ / name, ignored);
    }
    Json compilation = {{"nvcc_found", version.ok()}, {"nvcc_version", version.value_or("")}};
    compilation.update(ProcessJson(command, outcome));
    return compilation;
  }

  // Fills the cache of inline extensions. It cannot change the harness.
  absl::StatusOr<Json> WarmPython() const {
    if (!job_.sources.contains("submission.py")) return Json();
    const Words command = {"python3", "submission.py"};
    GM_ASSIGN_OR_RETURN(const ProcessOutcome outcome,
                        Start(command, false, kCompileTimeoutSeconds, {"POPCORN_SEED=1"}));
    if (!absl::StrContains(outcome.out, "-DTORCH_EXTENSION_NAME")) return Json();
    Json compilation = {{"nvcc_found", true}, {"nvcc_version", ""}};
    compilation.update(ProcessJson(command, outcome));
    return compilation;
  }

  absl::Status Execute(const Words& command, Words variables) {
    variables.push_back(absl::StrCat("POPCORN_FD=", kResultDescriptor));
    if (job_.seed) variables.push_back(absl::StrCat("POPCORN_SEED=", *job_.seed));
    if (job_.multi_gpu) variables.push_back(absl::StrCat("POPCORN_GPUS=", job_.device.gpu_count));
    GM_ASSIGN_OR_RETURN(const ProcessOutcome outcome,
                        Start(command, true, run_.timeout_s, variables));
    result_["run"] = RunJson(command, outcome, ParseReport(outcome.result));
    return absl::OkStatus();
  }

  absl::Status Profile(const Words& command) {
    if (run_.gpu_count == 0) return Execute(command, {});
    const bool is_nvidia = BackendOfTarget(job_.device.target) == Backend::kCuda;
    if (is_nvidia && job_.multi_gpu)
      return BadInput("Nsight Compute cannot profile a task of several GPUs");
    const std::string report = home_ / "profile/profile.ncu-rep";
    Words words = is_nvidia ? Words{"ncu",
                                    "--set",
                                    "full",
                                    "--nvtx",
                                    "--nvtx-include",
                                    "custom_kernel/",
                                    "--import-source",
                                    "1",
                                    "-c",
                                    "10",
                                    "-o",
                                    report}
                            : Words{"rocprofv3",
                                    "--hip-trace",
                                    "--kernel-trace",
                                    "--memory-copy-trace",
                                    "--marker-trace",
                                    "--output-format",
                                    "pftrace",
                                    "csv",
                                    "-d",
                                    home_ / "profile",
                                    "--"};
    words.insert(words.end(), command.begin(), command.end());
    GM_RETURN_IF_ERROR(Execute(words, is_nvidia ? Words{"POPCORN_NCU=1"} : Words{}));
    if (result_["run"]["success"] == false) return absl::OkStatus();
    if (is_nvidia) {
      GM_ASSIGN_OR_RETURN(
          const ProcessOutcome text,
          Start({"ncu", "--import", report, "--print-details", "body"}, false, run_.timeout_s));
      if (text.exit_code == 0)
        result_["run"]["result"]["benchmark.0.report"] = absl::Base64Escape(text.out);
    }
    GM_ASSIGN_OR_RETURN(const ProcessOutcome zip,
                        run_.sandbox.Run({"python3", "-I", "-c", kPrintZip}, {.writable = {home_}},
                                         home_, run_.timeout_s));
    if (zip.exit_code == 0)
      result_["profile"] = {{"profiler", is_nvidia ? "Nsight-Compute" : "rocPROF"},
                            {"trace", zip.out},
                            {"download_url", nullptr}};
    return absl::OkStatus();
  }

  const HarnessRun& run_;
  const Job& job_;
  const fs::path work_;
  const fs::path home_;
  Json result_ = {{"compilation", nullptr}, {"run", nullptr}, {"profile", nullptr}};
};

}  // namespace

Json RunJson(const Words& command, const ProcessOutcome& outcome,
             const std::map<std::string, std::string>& result) {
  Json run = ProcessJson(command, outcome);
  run["success"] =
      outcome.exit_code == 0 || outcome.exit_code == static_cast<int>(ExitCode::kWrongResult);
  run["passed"] = result.contains("check") && result.at("check") == "pass";
  run["duration"] = outcome.seconds;
  // Adding keys one by one would take quadratic time.
  run["result"] = Json::object_t(result.begin(), result.end());
  return run;
}

absl::StatusOr<Json> RunTaskHarness(const HarnessRun& run) {
  GM_ASSIGN_OR_RETURN(const TempDir folder, TempDir::Create());
  return TaskHarness(run, folder.path()).Run();
}

}  // namespace gridmark
