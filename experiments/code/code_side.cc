#include "experiments/code/code_side.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "codegen/nvidia/ptxas.h"
#include "definitions/record_reader.h"
#include "definitions/target_table.h"
#include "definitions/trace_details.h"
#include "experiments/code/triton_cache.h"
#include "results/outcome.h"
#include "support/file.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using codegen::CodeFormat;

absl::StatusOr<std::string> AssembleForOwnTarget(const std::string& ptx) {
  static const RE2 kTarget(R"((?m)^\s*\.target\s+(sm_\w+))", RE2::Latin1);
  std::string target;
  if (!RE2::PartialMatch(ptx, kTarget, &target)) return BadInput("the PTX has no .target");
  GM_ASSIGN_OR_RETURN(codegen::Cubin cubin,
                      codegen::AssemblePtx(ptx.substr(0, ptx.find('\0')), target));
  return std::move(cubin.bytes);
}

bool IsNamedAsCode(const fs::path& path) {
  return path.extension() == ".cubin" || path.extension() == ".hsaco" ||
         path.extension() == ".fatbin";
}

bool HoldsDeviceCode(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  // PTX beside its cubin is only a stage of that.
  if (path.extension() == ".ptx")
    return !fs::exists(fs::path(path).replace_extension(".cubin"), ignored);
  if (IsNamedAsCode(path)) return true;
  const CodeFormat format = codegen::FormatOfCode(path);
  return format == CodeFormat::kDevice || format == CodeFormat::kEmbedded;
}

absl::StatusOr<CodeSide> ReadBundleAt(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(const Bundle bundle, ReadBundle(path));
  GM_RETURN_IF_ERROR(VerifyBundleFiles(bundle));
  return CodeOfBundle(bundle);
}

absl::Status AddFile(const fs::path& path, const std::string& place, CodeSide& side) {
  GM_ASSIGN_OR_RETURN(std::vector<SideKernel> kernels, ReadKernelsAt(path));
  for (SideKernel& kernel : kernels) {
    kernel.file = place;
    AddTritonMetadata(path, kernel);
    side.kernels.push_back(std::move(kernel));
  }
  return absl::OkStatus();
}

absl::Status FindCode(const fs::path& folder, std::set<fs::path>& files,
                      std::set<fs::path>& bundles) {
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder, error); !error && it != end(it);
       it.increment(error)) {
    const fs::path& path = it->path();
    std::error_code ignored;
    // Triton writes each file in such a folder first.
    if (path.filename().string().starts_with("tmp.pid_")) {
      it.disable_recursion_pending();
    } else if (it->is_directory(ignored) && IsBundle(path) && ReadBundle(path).ok()) {
      it.disable_recursion_pending();
      bundles.insert(path);
    } else if (HoldsDeviceCode(path)) {
      files.insert(path);
    }
  }
  return error ? BadInput(folder.string(), ": ", error.message()) : absl::OkStatus();
}

absl::StatusOr<CodeSide> ReadFolder(const fs::path& folder) {
  std::set<fs::path> files;
  std::set<fs::path> bundles;
  GM_RETURN_IF_ERROR(FindCode(folder, files, bundles));
  CodeSide side;
  for (const fs::path& path : bundles) {
    GM_ASSIGN_OR_RETURN(CodeSide bundle, ReadBundleAt(path));
    side.Append(std::move(bundle));
  }
  for (const fs::path& path : files)
    GM_RETURN_IF_ERROR(AddFile(path, path.lexically_relative(folder), side));
  return side;
}

// What a trace says of a kernel whose file it lacks.
SideKernel FiguresOfTraced(const Record& record) {
  const TraceDetails& trace = *record.trace;
  const Backend backend = BackendOfTarget(record.target).value_or(Backend::kCuda);
  return {
      .machine = {.name = trace.symbol,
                  .backend = backend,
                  .processor = record.target,
                  .resources = {.registers = trace.registers, .spill_bytes = trace.spill_bytes},
                  .lanes = backend == Backend::kHip && record.target.starts_with("gfx9") ? 64 : 32},
      .hash = trace.code_hash};
}

absl::StatusOr<CodeSide> ReadTrace(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(const RecordFile file, ReadRecords(path));
  CodeSide side = {.warnings = {file.warnings.begin(), file.warnings.end()}};
  std::map<std::string, std::vector<SideKernel>> code;
  for (const Outcome& outcome : LatestOutcomes(file.records, RecordKind::kRun)) {
    const Record& record = *outcome.record;
    if (record.trace == nullptr || !record.trace->IsKernel()) continue;
    const TraceDetails& trace = *record.trace;
    const auto [own, is_new] = code.try_emplace(trace.code);
    if (is_new && !trace.code.empty()) {
      auto kernels = ReadKernelsAt(path.parent_path() / trace.code);
      if (kernels.ok()) own->second = *std::move(kernels);
    }
    const auto found = std::ranges::find(own->second, trace.symbol,
                                         [](const SideKernel& one) { return one.machine.name; });
    if (found == own->second.end()) {
      side.warnings.insert(path.string() +
                           ": the code of some kernels is not in the folder beside it");
    }
    SideKernel& kernel =
        side.kernels.emplace_back(found == own->second.end() ? FiguresOfTraced(record) : *found);
    // The other side may lack its files, and then has only this.
    if (!trace.code_hash.empty()) kernel.hash = trace.code_hash;
    kernel.group_id = trace.program_id;
    kernel.group = trace.program;
    kernel.device_target = record.target;
    kernel.position = trace.position;
    KernelLaunch& launch =
        kernel.launches.emplace_back(KernelLaunch{.grid = trace.grid, .block = trace.block});
    if (!trace.grid.empty())
      launch.cluster =
          std::reduce(trace.cluster.begin(), trace.cluster.end(), int64_t{1}, std::multiplies());
    if (trace.shared_bytes)
      launch.shared_bytes = *trace.shared_bytes - kernel.machine.resources.shared_bytes.value_or(0);
    if (const std::optional<TimeSummary> time = TimeOf(record))
      kernel.time_ns = time->median * trace.launches;
  }
  if (side.kernels.empty())
    return BadInput(path.string(),
                    ": these records are not those of `gridmark trace`, and hold no code");
  return side;
}

absl::StatusOr<CodeSide> ReadAnySide(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored))
    return BadInput(path.string(), ": there is no such file or folder");
  if (IsBundle(path)) return ReadBundleAt(path);
  if (fs::is_directory(path, ignored)) return ReadFolder(path);
  if (path.extension() == ".jsonl" || path.extension() == ".json") return ReadTrace(path);
  CodeSide side;
  GM_RETURN_IF_ERROR(AddFile(path, "", side));
  return side;
}

}  // namespace

bool CodeSide::PlaceOn(const DeviceSpec& device) {
  const CompileTarget* own = FindCompileTarget(device.target);
  bool has_any = false;
  for (SideKernel& kernel : kernels) {
    const std::string& processor = kernel.machine.processor;
    const CompileTarget* built_for = FindCompileTarget(processor == "sm_90" ? "sm_90a" : processor);
    if (!device.target.starts_with(processor) &&
        (own == nullptr || built_for == nullptr || !CanExecute(*own, *built_for)))
      continue;
    kernel.device_target = device.target;
    kernel.multiprocessors = device.multiprocessors;
    has_any = true;
  }
  return has_any;
}

void CodeSide::Append(CodeSide other) {
  std::ranges::move(other.kernels, std::back_inserter(kernels));
  std::ranges::move(other.compilations, std::back_inserter(compilations));
  warnings.merge(other.warnings);
}

absl::StatusOr<std::vector<SideKernel>> ReadKernelsAt(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  const auto read = [&]() -> absl::StatusOr<codegen::CodeFile> {
    if (path.extension() == ".ptx") {
      GM_ASSIGN_OR_RETURN(bytes, AssembleForOwnTarget(bytes));
    }
    return codegen::ReadCodeFile(bytes);
  };
  absl::StatusOr<codegen::CodeFile> file = read();
  if (!file.ok()) return BadInput(path.string(), ": ", file.status().message());
  std::vector<SideKernel> kernels;
  for (codegen::MachineKernel& kernel : file->kernels) {
    std::string hash = HashOfKernel(kernel);
    kernels.push_back({.machine = std::move(kernel), .hash = std::move(hash), .path = path});
  }
  return kernels;
}

bool HoldsBinaries(const fs::path& folder) {
  std::set<fs::path> files;
  std::set<fs::path> bundles;
  return FindCode(folder, files, bundles).ok() &&
         std::ranges::any_of(files,
                             [](const fs::path& path) { return path.extension() != ".ptx"; });
}

absl::StatusOr<CodeSide> ReadCodeSide(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(CodeSide side, ReadAnySide(path));
  if (!side.kernels.empty() || !side.compilations.empty()) return side;
  const bool may_hold_ptx =
      path.extension() == ".fatbin" || codegen::FormatOfCode(path) == CodeFormat::kEmbedded;
  return BadInput(path.string(), ": it holds no kernels in machine code",
                  may_hold_ptx
                      ? "; if it has only PTX, give the files that `cuobjdump --extract-ptx all` "
                        "writes, or build it for a GPU, as with -arch=sm_90"
                      : "");
}

}  // namespace gridmark
