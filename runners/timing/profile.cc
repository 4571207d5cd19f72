#include "runners/timing/profile.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "definitions/compile_target.h"
#include "runners/bundle/case.h"
#include "runners/drivers/shared_library.h"
#include "support/file.h"
#include "support/process.h"

namespace gridmark {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> Profile(const Record& record, const std::vector<std::string>& command,
                                 const fs::path& folder) {
  const CompileTarget* target = FindCompileTarget(record.target);
  if (target == nullptr || target->backend == Backend::kCpu) {
    return BadInput(
        "only GPU cases can be profiled; for this one, use `perf record` on a run with ",
        "--in-process");
  }
  const bool is_cuda = target->backend == Backend::kCuda;
  GM_ASSIGN_OR_RETURN(const std::string profiler,
                      is_cuda ? FindToolkitProgram("ncu", "CUDA_HOME", "/usr/local/cuda")
                              : FindToolkitProgram("rocprofv3", "ROCM_PATH", "/opt/rocm"));
  // Written aside first, so that a failure neither passes off nor destroys an earlier report.
  GM_ASSIGN_OR_RETURN(const TempDir draft, TempDir::Create(folder));
  const std::string name = FileStemOf(record.name, record.id) + (is_cuda ? ".ncu-rep" : "");
  const std::string output = (draft.path() / name).string();
  std::vector<std::string> line;
  if (is_cuda) {
    line = {profiler,
            "--clock-control",
            "none",
            "--set",
            "full",
            "--profile-from-start",
            "off",
            "--export",
            absl::StrReplaceAll(output, {{"%", "%%"}})};
  } else {
    line = {profiler,  "--kernel-trace",
            "--stats", "--output-format",
            "csv",     "--output-directory",
            output,    "--output-file",
            "profile", "--"};
  }
  line.insert(line.end(), command.begin(), command.end());
  GM_ASSIGN_OR_RETURN(const ProcessEnd end,
                      RunToEnd({.command = line, .outputs = {OutputLimit()}}));
  std::error_code error;
  if (!fs::exists(output, error)) {
    return absl::InternalError(absl::StrCat(profiler, " wrote no report (exit code ",
                                            end.ShellCode(), "):\n", end.outputs[0]));
  }
  fs::remove_all(folder / name, error);
  fs::rename(output, folder / name, error);
  if (error) return absl::ErrnoToStatus(error.value(), (folder / name).string());
  return folder / name;
}

}  // namespace gridmark
