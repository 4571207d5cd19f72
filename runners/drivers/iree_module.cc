#include "runners/drivers/iree_module.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "absl/strings/str_format.h"
#include "definitions/time_summary.h"
#include "runners/drivers/iree_reports.h"
#include "runners/elements.h"
#include "support/file.h"
#include "support/json.h"
#include "support/tools.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr char kRunTool[] = "iree-run-module";
constexpr char kBenchmarkTool[] = "iree-benchmark-module";
// For dispatches that run alone. The first sample is cold, which their median passes over.
constexpr int kSamplesAlone = 5;
constexpr double kLargestBatch = 256;

absl::StatusOr<fs::path> FindRuntimeTool(const char* name, const IreeModule& module) {
  const char* chosen = std::getenv("GRIDMARK_IREE_TOOLS");
  absl::StatusOr<fs::path> tool = FindTool(fs::path(chosen ? chosen : module.tools) / name);
  if (!tool.ok() && chosen == nullptr) tool = FindTool(name);
  if (tool.ok()) return BehindPythonLauncher(*tool, "iree/_runtime_libs");
  return absl::NotFoundError(absl::StrCat(
      tool.status().message(), "; install iree-base-runtime, or set GRIDMARK_IREE_TOOLS"));
}

std::vector<std::string> DeviceFlags(const Driver& driver) {
  if (const HostDevice* card = driver.Card()) {
    const char* scheme = card->backend == Backend::kCuda ? "cuda" : "hip";
    return {absl::StrCat("--device=", scheme, "://", card->ordinal)};
  }
  return {"--device=local-task", absl::StrCat("--task_topology_group_count=", driver.Threads())};
}

// For a function that takes the input buffers in order, and returns the output buffers.
void DescribePlainFunction(Executable& executable) {
  IreeModule& module = *executable.iree;
  for (int i = 0; i < std::ssize(executable.buffers); ++i) {
    const Buffer& buffer = executable.buffers[i];
    IreeValue value{.buffer = i};
    for (const int64_t size : buffer.shape) absl::StrAppend(&value.type, size, "x");
    absl::StrAppend(&value.type,
                    buffer.type == ElementType::kFp8 ? "f8E4M3FN" : ElementTypeName(buffer.type));
    if (buffer.role == BufferRole::kInput) module.arguments.push_back(value);
    if (buffer.role == BufferRole::kOutput) module.results.push_back(value);
  }
}

std::string ParametersFlag(const std::string& scope, const fs::path& file) {
  return absl::StrCat("--parameters=", scope, "=", file.string());
}

class LoadedModule {
 public:
  LoadedModule(Driver& driver, Executable executable, fs::path folder,
               absl::Span<const DeviceAddress> buffers, TempDir scratch)
      : driver_(driver),
        executable_(std::move(executable)),
        folder_(std::move(folder)),
        buffers_(buffers.begin(), buffers.end()),
        scratch_(std::move(scratch)) {
    if (module_.arguments.empty() && module_.results.empty() && module_.parameters.empty())
      DescribePlainFunction(executable_);
  }

  absl::Status Run() {
    GM_ASSIGN_OR_RETURN(Words command, Call(kRunTool, module_.checked));
    for (const IreeValue& result : module_.results)
      command.push_back(result.buffer ? "--output=@" + FileOf(*result.buffer) : "--output=");
    GM_RETURN_IF_ERROR(RunLimitedTool({.command = command}).status());
    for (const IreeValue& result : module_.results) {
      if (!result.buffer) continue;
      const Buffer& buffer = executable_.buffers[*result.buffer];
      GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(FileOf(*result.buffer), INT64_MAX));
      // IREE widens a narrow number on its way out.
      if (result.is_scalar ? std::ssize(bytes) < buffer.ByteSize()
                           : std::ssize(bytes) != buffer.ByteSize()) {
        return BadInput(kRunTool, " returned ", bytes.size(), " bytes for '", buffer.name,
                        "', which has ", buffer.ByteSize());
      }
      GM_RETURN_IF_ERROR(driver_.Upload(buffers_[*result.buffer], bytes.data(), buffer.ByteSize()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<double>> Time(int repeat_count, int samples, double seconds) {
    GM_ASSIGN_OR_RETURN(Words command, Call(kBenchmarkTool, executable_.binary));
    command.push_back(absl::StrCat("--batch_size=", repeat_count));
    GM_RETURN_IF_ERROR(Benchmark(std::move(command), samples, seconds));
    GM_ASSIGN_OR_RETURN(std::vector<double> times, ReadIreeSamples(report_));
    whole_ns_ = Summarize(times).median;
    return times;
  }

  absl::StatusOr<KernelTimes> TimeDispatches(double seconds) {
    return module_.dispatch_modules.empty() ? Profile(seconds) : TimeAlone(seconds);
  }

 private:
  using Words = std::vector<std::string>;

  // With no `seconds`, a sample is one batch.
  absl::Status Benchmark(Words command, int samples, std::optional<double> seconds) const {
    command.insert(command.end(),
                   {"--device_allocator=caching", "--time_unit=ns",
                    absl::StrCat("--benchmark_repetitions=", samples),
                    "--benchmark_min_time=" + (seconds ? absl::StrFormat("%.6fs", *seconds) : "1x"),
                    absl::StrFormat("--benchmark_min_warmup_time=%.6f", seconds.value_or(0)),
                    "--benchmark_out_format=json", "--benchmark_out=" + report_.string()});
    return RunLimitedTool({.command = std::move(command)}).status();
  }

  // The tool warms up, times the whole, and then runs it as often again with its profiler.
  absl::StatusOr<KernelTimes> Profile(double seconds) {
    GM_ASSIGN_OR_RETURN(Words command, Call(kBenchmarkTool, module_.checked));
    command.emplace_back("--dispatch_statistics");
    GM_RETURN_IF_ERROR(Benchmark(std::move(command), 1, seconds / 3));
    GM_ASSIGN_OR_RETURN(std::vector<KernelTime> kernels,
                        ReadIreeProfile(report_, module_.function));
    return KernelTimes{"iree-profile", std::move(kernels)};
  }

  // A batch shares the cost of one submission.
  absl::StatusOr<KernelTimes> TimeAlone(double seconds) const {
    const int batch = std::clamp(1e9 * seconds / kSamplesAlone / whole_ns_, 1.0, kLargestBatch);
    KernelTimes times{.method = "iree-dispatch-alone"};
    for (const std::string& module : module_.dispatch_modules) {
      GM_ASSIGN_OR_RETURN(Words command, Start(kBenchmarkTool, module));
      command.push_back(absl::StrCat("--batch_size=", batch));
      GM_RETURN_IF_ERROR(Benchmark(std::move(command), kSamplesAlone, std::nullopt));
      GM_ASSIGN_OR_RETURN(const std::vector<KernelTime> own, ReadIreeDispatchesAlone(report_));
      times.kernels.insert(times.kernels.end(), own.begin(), own.end());
    }
    return times;
  }

  std::string FileOf(int buffer) const { return scratch_.path() / absl::StrCat(buffer, ".bin"); }

  absl::StatusOr<std::string> BytesOf(const IreeValue& value) const {
    return DownloadBytes(driver_, buffers_[*value.buffer],
                         executable_.buffers[*value.buffer].ByteSize());
  }

  absl::StatusOr<std::string> Spelled(const IreeValue& argument) const {
    if (!argument.buffer) return argument.type;
    GM_ASSIGN_OR_RETURN(const std::string bytes, BytesOf(argument));
    if (argument.is_scalar) {
      return absl::StrFormat("%.17g",
                             LoadElement(executable_.buffers[*argument.buffer].type, bytes.data()));
    }
    GM_RETURN_IF_ERROR(WriteFileAtomically(FileOf(*argument.buffer), bytes));
    return absl::StrCat(argument.type, "=@", FileOf(*argument.buffer));
  }

  // A safetensors file for each scope: the length of a JSON header, the header, and the data. To
  // IREE a parameter is only bytes.
  absl::Status AddSeededParameters(Words& command) const {
    std::map<std::string, std::pair<Json, std::string>> scopes;
    for (const IreeValue& parameter : module_.parameters) {
      auto& [header, data] = scopes[parameter.scope];
      GM_ASSIGN_OR_RETURN(const std::string bytes, BytesOf(parameter));
      header[parameter.key] = {
          {"dtype", "U8"},
          {"shape", Json::array({bytes.size()})},
          {"data_offsets", Json::array({data.size(), data.size() + bytes.size()})}};
      data += bytes;
    }
    for (const auto& [scope, content] : scopes) {
      const std::string header = DumpJson(content.first);
      const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});
      const fs::path file = scratch_.path() / absl::StrCat(command.size(), ".safetensors");
      GM_RETURN_IF_ERROR(WriteFileAtomically(
          file,
          absl::StrCat(absl::string_view(length.data(), length.size()), header, content.second)));
      command.push_back(ParametersFlag(scope, file));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Words> Start(const char* tool, const std::string& module) const {
    GM_ASSIGN_OR_RETURN(const fs::path program, FindRuntimeTool(tool, module_));
    Words command = DeviceFlags(driver_);
    command.insert(command.begin(), {program, "--module=" + (folder_ / module).string()});
    return command;
  }

  // Writes the inputs as they are now on the device, and names them.
  absl::StatusOr<Words> Call(const char* tool, const std::string& module) const {
    GM_ASSIGN_OR_RETURN(Words command, Start(tool, module));
    command.push_back("--function=" + module_.function);
    for (const IreeValue& argument : module_.arguments) {
      GM_ASSIGN_OR_RETURN(const std::string value, Spelled(argument));
      command.push_back("--input=" + value);
    }
    for (const ParameterFile& file : module_.parameter_files)
      command.push_back(ParametersFlag(file.scope, folder_ / file.path));
    GM_RETURN_IF_ERROR(AddSeededParameters(command));
    return command;
  }

  Driver& driver_;
  Executable executable_;
  const IreeModule& module_ = *executable_.iree;
  const fs::path folder_;
  const std::vector<DeviceAddress> buffers_;
  const TempDir scratch_;
  const fs::path report_ = scratch_.path() / "report.json";
  double whole_ns_ = 1;  // As last timed.
};

}  // namespace

absl::StatusOr<Work> LoadIreeModule(Driver& driver, const Executable& executable, int repeat_count,
                                    const fs::path& folder,
                                    absl::Span<const DeviceAddress> buffers) {
  GM_ASSIGN_OR_RETURN(TempDir scratch, TempDir::Create());
  const auto module =
      std::make_shared<LoadedModule>(driver, executable, folder, buffers, std::move(scratch));
  return Work{
      {.name = kBenchmarkTool,
       .enqueue = [module] { return module->Run(); },
       .time_by_tool = [module, repeat_count](
                           int samples,
                           double seconds) { return module->Time(repeat_count, samples, seconds); },
       .kernels_by_tool = [module](double seconds) { return module->TimeDispatches(seconds); }}};
}

}  // namespace gridmark
