#include "codegen/lower/kernel_build.h"

#include <unistd.h>

#include "support/json.h"

namespace gridmark::codegen {
namespace {

// The descriptors on which the child answers.
enum Answer { kMessage = STDERR_FILENO, kExtension, kBytes, kPtx, kStatistics };
// After an error, the child exits with this plus the status's code.
constexpr int kBuildFailed = 100;

absl::StatusOr<BuiltKernels> BuildAndTime(KernelLibrary& kernels, StageDump& dump,
                                          CompileStatistics statistics) {
  const Stopwatch stopwatch;
  GM_ASSIGN_OR_RETURN(Binary binary, kernels.Build(dump));
  statistics.wall_time_ns += stopwatch.WallNanoseconds();
  statistics.cpu_time_ns += stopwatch.CpuNanoseconds();
  statistics.binary_bytes = binary.bytes.size();
  statistics.kernels = kernels.kernels();
  return BuiltKernels{std::move(binary), std::move(statistics)};
}

absl::Status SendToParent(const absl::StatusOr<BuiltKernels>& built) {
  GM_RETURN_IF_ERROR(built.status());
  GM_RETURN_IF_ERROR(WriteAll(kExtension, built->binary.extension));
  GM_RETURN_IF_ERROR(WriteAll(kBytes, built->binary.bytes));
  GM_RETURN_IF_ERROR(WriteAll(kPtx, built->binary.ptx));
  return WriteAll(kStatistics, DumpJson(built->statistics));
}

}  // namespace

absl::StatusOr<KernelBuild> KernelBuild::Start(KernelLibrary& kernels, StageDump& dump,
                                               const Stopwatch& stopwatch, bool in_background) {
  const CompileStatistics so_far = {.wall_time_ns = stopwatch.WallNanoseconds(),
                                    .cpu_time_ns = stopwatch.CpuNanoseconds()};
  KernelBuild build;
  if (!in_background) {
    GM_ASSIGN_OR_RETURN(build.built_, BuildAndTime(kernels, dump, so_far));
    return build;
  }
  const auto child = [&] {
    const absl::Status status = SendToParent(BuildAndTime(kernels, dump, so_far));
    if (status.ok()) return 0;
    WriteAll(kMessage, status.message()).IgnoreError();
    return kBuildFailed + static_cast<int>(status.code());
  };
  GM_ASSIGN_OR_RETURN(
      build.process_,
      Process::Start({.function = child, .outputs = std::vector(kStatistics, kWholeOutput)}));
  return build;
}

absl::StatusOr<BuiltKernels> KernelBuild::Finish() && {
  if (process_ == nullptr) return std::move(built_);
  GM_ASSIGN_OR_RETURN(ProcessEnd end, process_->Wait());
  const auto take = [&](Answer answer) { return std::move(end.outputs[answer - 1]); };
  if (end.signal == 0 && end.exit_code > kBuildFailed)
    return absl::Status(static_cast<absl::StatusCode>(end.exit_code - kBuildFailed),
                        take(kMessage));
  if (!end.Succeeded())
    return BadInput("the compiler crashed: it ", DescribeEnd(end), ". ", take(kMessage));
  GM_ASSIGN_OR_RETURN(const Json json, ParseJson(take(kStatistics)));
  GM_ASSIGN_OR_RETURN(CompileStatistics statistics, FromJson<CompileStatistics>(json));
  return BuiltKernels{{take(kExtension), take(kBytes), take(kPtx), {}}, std::move(statistics)};
}

}  // namespace gridmark::codegen
