#include "codegen/nvidia/ptxas.h"

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"
#include "support/build_paths.h"
#include "support/file.h"
#include "support/resources.h"
#include "support/tools.h"

namespace gridmark::codegen {
namespace {

namespace fs = std::filesystem;

// The log has some 400 bytes for each kernel.
constexpr OutputLimit kPtxasLog = {.head_bytes = 16 << 20};

// From this size on, as for a whole model, ptxas gets a thread for each core. The kernels stay the
// same, but the cubin notes the flag, so the flag does not depend on the machine.
constexpr size_t kSplitCompileBytes = 200'000;
constexpr char kSplitCompile[] = "--split-compile=0";

// Returns all that it prints.
absl::StatusOr<std::string> RunPtxas(const ProcessSpec& spec) {
  GM_ASSIGN_OR_RETURN(const ProcessEnd end, RunToEnd(spec));
  if (end.Succeeded()) return end.outputs[0] + end.outputs[1];
  if (end.cause == ProcessEnd::Cause::kTimeLimit)
    return absl::DeadlineExceededError(absl::StrCat("ptxas took more than ", spec.timeout_s, " s"));
  return absl::InternalError(
      absl::StrCat("ptxas ended with status ", end.ShellCode(), ": ", end.outputs[1]));
}

// The text of the pattern's one group, or nothing.
std::string Find(const char* pattern, absl::string_view text) {
  llvm::SmallVector<llvm::StringRef> groups;
  return llvm::Regex(pattern).match({text.data(), text.size()}, &groups) ? groups[1].str() : "";
}

int64_t FindNumber(const char* pattern, absl::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(Find(pattern, text), &number) ? number : 0;
}

std::string ForOlderPtxas(const std::string& ptx, const std::string& version) {
  std::string text = llvm::Regex("^[ \t]*\\.version[ \t]+[0-9.]+", llvm::Regex::Newline)
                         .sub(".version " + version, ptx);
  // Before PTX 8.6, a TMA load goes only to the cluster's window, of which a block's own addresses
  // are a part (PTX ISA, "Shared State Space").
  if (version < "8.6")
    absl::StrReplaceAll({{"d.shared::cta.global", "d.shared::cluster.global"}}, &text);
  return text;
}

// The registers and spills of each kernel, from what `ptxas --verbose` prints.
std::map<std::string, KernelStatistics> ReadPtxasLog(absl::string_view log) {
  std::map<std::string, KernelStatistics> kernels;
  for (absl::string_view report : absl::StrSplit(log, "Compiling entry function")) {
    const std::string name = Find("^ '([^']+)'", report);
    if (name.empty()) continue;
    kernels[name].registers = FindNumber("Used ([0-9]+) registers", report);
    kernels[name].spill_bytes = FindNumber("([0-9]+) bytes spill stores", report);
  }
  return kernels;
}

}  // namespace

absl::StatusOr<fs::path> FindPtxas() {
  if (const char* chosen = std::getenv("GRIDMARK_PTXAS")) return chosen;
  const std::string installed = InstalledCudaDir();
  for (const char* root :
       {kBuildCudaRoot, installed.c_str(), static_cast<const char*>(std::getenv("CUDA_HOME"))}) {
    std::error_code ignored;
    if (root != nullptr && exists(fs::path(root) / "bin/ptxas", ignored)) {
      return fs::path(root) / "bin/ptxas";
    }
  }
  if (std::optional<fs::path> found = FindProgram("ptxas")) return *found;
  return absl::NotFoundError(
      "ptxas was not found: get it from the CUDA Toolkit or the wheel nvidia-cuda-nvcc, "
      "and put it in PATH or name it in GRIDMARK_PTXAS");
}

absl::StatusOr<std::string> PtxasVersion() {
  // One that hangs is not asked again for each generation.
  static absl::Status hang;
  GM_RETURN_IF_ERROR(hang);
  GM_ASSIGN_OR_RETURN(const fs::path ptxas, FindPtxas());
  const absl::StatusOr<std::string> output =
      RunPtxas({.command = {ptxas, "--version"}, .timeout_s = kQueryTimeoutSeconds});
  if (absl::IsDeadlineExceeded(output.status())) hang = output.status();
  GM_RETURN_IF_ERROR(output.status());
  return Find("V([0-9][0-9.]*)", *output);
}

absl::StatusOr<Cubin> AssemblePtx(const std::string& ptx, absl::string_view target,
                                  const std::vector<std::string>& command,
                                  const std::optional<KeptRuns>& kept) {
  GM_ASSIGN_OR_RETURN(const TempDir dir, TempDir::Create());
  const fs::path folder = kept ? kept->folder : dir.path();
  const fs::path input = folder / "kernels.ptx";
  const fs::path output = folder / "kernels.cubin";
  std::vector<std::string> words = command;
  if (words.empty()) {
    GM_ASSIGN_OR_RETURN(words.emplace_back(), FindPtxas());
    if (ptx.size() >= kSplitCompileBytes && !kept) words.emplace_back(kSplitCompile);
  }
  words.insert(words.end(), {"--gpu-name", std::string(target), "--verbose", input, "-o", output});
  if (kept) kept->Note(words);
  const auto assemble = [&](const std::string& text) -> absl::StatusOr<std::string> {
    GM_RETURN_IF_ERROR(WriteFileAtomically(input, text));
    return RunPtxas({.command = words, .outputs = {kPtxasLog, kPtxasLog}});
  };
  absl::StatusOr<std::string> log = assemble(ptx);
  if (absl::StrContains(log.status().message(), "Unknown option '-split-compile'")) {
    std::erase(words, kSplitCompile);
    log = assemble(ptx);
  }
  const std::string newest =
      Find("Unsupported \\.version .*current version is '([0-9.]+)'", log.status().message());
  if (!newest.empty()) log = assemble(ForOlderPtxas(ptx, newest));
  if (absl::StrContains(log.status().message(), "is not defined for option 'gpu-name'")) {
    return BadInput(
        words.front(), " does not know ", target,
        "; name another in GRIDMARK_PTXAS. That of CUDA 13 starts at sm_75, that of "
        "CUDA 12 (the wheel nvidia-cuda-nvcc-cu12) at sm_50, and a new GPU needs a new one");
  }
  if (!log.ok()) {
    return absl::Status(
        log.status().code(),
        absl::StrCat(newest.empty() ? "" : "this ptxas reads PTX only up to " + newest + ": ",
                     absl::StrReplaceAll(log.status().message(), {{input.string(), kPtxName}})));
  }
  GM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(output));
  return Cubin{std::move(bytes), ReadPtxasLog(*log)};
}

}  // namespace gridmark::codegen
