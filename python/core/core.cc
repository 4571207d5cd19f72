#include "python/core/core.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <thread>

#include "absl/strings/ascii.h"
#include "definitions/identity.h"
#include "definitions/record_reader.h"
#include "definitions/record_writer.h"
#include "definitions/time_summary.h"
#include "device_specs/catalog.h"
#include "python/core/compare_arrays.h"
#include "runners/bundle/case.h"
#include "runners/drivers/backends.h"
#include "runners/drivers/cpu/processor.h"
#include "runners/python/python_outcome.h"
#include "runners/python/python_process.h"
#include "runners/timing/case_timing.h"
#include "runners/trace/kernel_names.h"
#include "runners/workers/device_lock.h"

namespace gridmark {
namespace {

constexpr std::chrono::milliseconds kLockPause(100);
constexpr size_t kLongestPath = 4096;

char resource_root[kLongestPath];

struct Request {
  const Json& arguments;
  GridmarkCallback reset;
  GridmarkCallback work;
};

// The one device that is open.
struct OpenDevice {
  HostDevice device;
  std::unique_ptr<Driver> driver;
  Timer* timer = nullptr;
  std::optional<Measurement> measurement;
  MeasureSettings settings;
  std::map<std::string, std::string> kernel_names;  // By symbol.
};

// Never destroyed, since the GPU's driver may be gone by the time that Python ends.
OpenDevice& Current() {
  static auto* const current = new OpenDevice;
  return *current;
}

absl::Status Call(GridmarkCallback callback) {
  return callback() == 0 ? absl::OkStatus() : absl::AbortedError("the work has failed");
}

// Demangling takes longer than many a kernel.
const std::string& ReadableName(const std::string& symbol) {
  const auto [known, is_new] = Current().kernel_names.try_emplace(symbol);
  if (is_new) known->second = trace::FamilyName(symbol);
  return known->second;
}

// PyTorch's profiler leaves CUPTI with a clock that counts the processor's cycles, which would
// scale every time. This puts CUPTI's usual clock back.
void RestoreCuptiClock() {
  using Clock = uint64_t (*)();
  const Clock nanoseconds = [] {
    return static_cast<uint64_t>(
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  };
  for (const char* name : {"libcupti.so.12", "libcupti.so.13"}) {
    void* cupti = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    void* set = cupti == nullptr ? nullptr : dlsym(cupti, "cuptiActivityRegisterTimestampCallback");
    if (set != nullptr) reinterpret_cast<int (*)(Clock)>(set)(nanoseconds);
  }
}

absl::StatusOr<Sample> TakeSample(const Request& request, CacheState cache, int repeat_count) {
  OpenDevice& open = Current();
  if (open.timer == nullptr) return absl::FailedPreconditionError("no device is open");
  const auto reset = [&] { return Call(request.reset); };
  const auto prepare = [&] { return PrepareSample(*open.driver, reset, cache); };
  const Work work = {{"work", [&] { return Call(request.work); }}};
  GM_RETURN_IF_ERROR(open.timer->Time(prepare, Repeat(work, repeat_count)));
  GM_ASSIGN_OR_RETURN(const std::vector<Sample> samples, open.timer->Collect());
  if (samples.back().parts.empty())
    return absl::NotFoundError(
        "it launches nothing on the GPU; work for the processors needs the device cpu");
  // By name, since kernels on several streams have no fixed order.
  std::map<std::string, double> totals;
  for (const Sample::Part& part : samples.back().parts) totals[ReadableName(part.name)] += part.ns;
  Sample sample = {.span_ns = samples.back().span_ns / repeat_count};
  for (const auto& [name, ns] : totals) sample.parts.push_back({name, ns / repeat_count});
  return sample;
}

absl::StatusOr<Json> Close(const Request& /*request*/) {
  Current() = {};
  return Json();
}

// With `own_stream`, the work is enqueued on the driver's stream, and timed exactly as a bundle's.
absl::StatusOr<Json> Open(const Request& request) {
  const Json& arguments = request.arguments;
  OpenDevice& open = Current() = {};
  const std::string resources = arguments.at("resources");
  resource_root[resources.copy(resource_root, kLongestPath - 1)] = '\0';
  const auto named = std::ranges::find(kBackendsByName, arguments.at("backend").get<std::string>(),
                                       &NamedBackend::name);
  if (named == std::end(kBackendsByName)) return BadInput("there is no such kind of device");
  const Backend backend = named->backend;
  const size_t ordinal = arguments.at("ordinal");
  const Host host = ProbeHost({backend}, /*in_process=*/true);
  if (host.absent.contains(backend)) return absl::UnavailableError(host.absent.at(backend));
  if (ordinal >= host.devices.size()) return BadInput("there is no GPU ", ordinal);
  open.device = host.devices[ordinal];
  if (backend == Backend::kCuda && arguments.at("cupti")) RestoreCuptiClock();
  GM_ASSIGN_OR_RETURN(open.driver, OpenDriver(open.device, {.cupti = arguments.at("cupti")}));
  const bool own_stream = arguments.at("own_stream");
  GM_ASSIGN_OR_RETURN(open.timer,
                      own_stream ? &open.driver->GetTimer() : open.driver->GetForeignTimer());
  std::string warning = open.driver->Warning();
  if (backend != Backend::kCpu && open.timer->Method() == "host_clock") {
    const size_t cause = warning.find(", because");
    warning = absl::StrCat("timing Python work by the host's clock, which counts its launches too",
                           cause == std::string::npos ? "" : warning.substr(cause));
  }
  Json answer = PythonTimer{open.driver->Description(), open.timer->Method(), warning};
  answer["stream"] = reinterpret_cast<uintptr_t>(open.driver->Stream());
  return answer;
}

absl::StatusOr<Json> SampleOnce(const Request& request) {
  GM_ASSIGN_OR_RETURN(const Sample sample, TakeSample(request, request.arguments.at("cache"),
                                                      request.arguments.at("repeat_count")));
  return SampleJson(sample);
}

absl::StatusOr<Json> ReadConditions(const Request& /*request*/) {
  const std::unique_ptr<Driver>& driver = Current().driver;
  const std::optional<Conditions> conditions = driver ? driver->ReadConditions() : std::nullopt;
  return conditions ? Json(*conditions) : Json();
}

absl::StatusOr<Json> SetProfiled(const Request& request) {
  if (Current().driver) Current().driver->SetProfiled(request.arguments.at("on"));
  return Json();
}

// Waits until no other Gridmark measures on the device. Keeps the times for MakeRecord.
absl::StatusOr<Json> MeasureHere(const Request& request) {
  OpenDevice& open = Current();
  std::unique_ptr<DeviceLock> lock;
  while (true) {
    GM_ASSIGN_OR_RETURN(lock, DeviceLock::TryAcquire(open.device.uuid));
    if (lock != nullptr) break;
    GM_RETURN_IF_ERROR(Call(request.reset));  // Python sees Ctrl-C only while it runs.
    std::this_thread::sleep_for(kLockPause);
  }
  const ExecutionConfig execution = request.arguments.at("execution");
  open.settings = {RulesOf(execution), execution.cache, request.arguments.at("repeat_count")};
  const Step step = {.name = "work", .take_sample = [&](CacheState cache, int repeat_count) {
                       return TakeSample(request, cache, repeat_count);
                     }};
  GM_ASSIGN_OR_RETURN(open.measurement,
                      MeasureSelfTimed({Contender{.work = {step}}}, open.settings,
                                       [&] { return open.driver->ReadConditions(); }));
  return Json();
}

// The built-in spec of the hardware, or else one with only a name.
absl::StatusOr<DeviceSpec> SpecOf(const DetectedDevice& hardware) {
  GM_ASSIGN_OR_RETURN(const DeviceCatalog catalog, DeviceCatalog::Load());
  if (const std::shared_ptr<const DeviceSpec> spec = catalog.Match(hardware)) return *spec;
  DeviceSpec spec;
  spec.id = spec.name = absl::AsciiStrToLower(hardware.product_name);
  return spec;
}

absl::StatusOr<Json> MakeRecord(const Request& request) {
  const Json& arguments = request.arguments;
  OpenDevice& open = Current();
  if (open.timer == nullptr) return absl::FailedPreconditionError("no device is open");
  GM_ASSIGN_OR_RETURN(const DeviceSpec spec, SpecOf(open.device.hardware));
  const std::string name = arguments.at("name");
  const bool is_cpu = open.device.backend == Backend::kCpu;
  const std::string variant = arguments.at("variant");
  Record record = {
      .id = CompositeId({LeafId("bench", name, variant), spec.id}),
      .name = absl::StrCat(name, variant.empty() ? "" : " ", variant, " @ ", spec.name),
      .device = {spec.name, open.device.hardware.product_name, is_cpu ? "" : open.device.uuid},
      .tags = arguments.at("tags"),
      .target = open.device.hardware.target,
      .compiler = CompilerIdentity{"python", arguments.at("version")},
      .driver = open.driver->Description()};
  Stamp(CommitFromEnvironment(), record);
  record.wall_time_ns = arguments.at("wall_time_ns").get<int64_t>();
  const PythonOutcome outcome = arguments.at("outcome");
  outcome.AddTo(record);
  if (record.status == RecordStatus::kOk && open.measurement) {
    record.timing = {.method = open.timer->Method(),
                     .cache = open.settings.cache,
                     .repeat_count = open.settings.repeat_count,
                     .target_error = open.settings.rules.target_error,
                     .threads = open.driver->Threads()};
    AddTimes(*std::exchange(open.measurement, std::nullopt), outcome.AsProgram(), spec, record);
  }
  return Json(record);
}

// With no record, it only makes sure that the file can take one.
absl::StatusOr<Json> AppendRecord(const Request& request) {
  GM_ASSIGN_OR_RETURN(const std::unique_ptr<RecordWriter> writer,
                      RecordWriter::Open(request.arguments.at("path").get<std::string>()));
  const Json& record = request.arguments.at("record");
  if (!record.is_null()) GM_RETURN_IF_ERROR(writer->Append(record.get<Record>()));
  return Json();
}

absl::StatusOr<Json> ReadRecordFile(const Request& request) {
  GM_ASSIGN_OR_RETURN(RecordFile file,
                      ReadRecords(request.arguments.at("path").get<std::string>()));
  for (Record& record : file.records) {
    if (!record.time_ns && !record.samples_ns.empty())
      record.time_ns = Summarize(record.samples_ns);
  }
  return Json{{"records", file.records}, {"warnings", file.warnings}};
}

absl::StatusOr<Json> Compare(const Request& request) {
  GM_ASSIGN_OR_RETURN(const PythonOutcome outcome, CompareArrays(request.arguments.at("outputs")));
  return Json(outcome);
}

absl::StatusOr<Json> Dispatch(absl::string_view name, const Request& request) {
  constexpr std::pair<absl::string_view, absl::StatusOr<Json> (*)(const Request&)> kRequests[] = {
      {"open", Open},           {"close", Close},
      {"sample", SampleOnce},   {"conditions", ReadConditions},
      {"profile", SetProfiled}, {"measure", MeasureHere},
      {"record", MakeRecord},   {"append", AppendRecord},
      {"read", ReadRecordFile}, {"compare", Compare}};
  for (const auto& [known, handle] : kRequests) {
    if (known == name) return handle(request);
  }
  return BadInput("there is no request '", name, "'");
}

}  // namespace
}  // namespace gridmark

// ResourceDir looks here, since the running program is Python.
extern "C" const char* const gridmark_resource_root = gridmark::resource_root;

const char* gridmark_call(const char* request, const char* arguments, GridmarkCallback reset,
                          GridmarkCallback work) {
  using gridmark::Json;
  absl::StatusOr<Json> result = gridmark::ParseJson(arguments);
  try {
    if (result.ok()) result = gridmark::Dispatch(request, {*result, reset, work});
  } catch (const std::exception& error) {
    result = gridmark::BadInput(gridmark::JsonErrorText(error));
  }
  const absl::Status& status = result.status();
  const char* kind = absl::IsNotFound(status)            ? "idle"
                     : absl::IsResourceExhausted(status) ? "memory"
                                                         : "other";
  thread_local std::string answer;
  answer = gridmark::DumpJson(result.ok()
                                  ? Json{{"result", *result}}
                                  : Json{{"error", std::string(status.message())}, {"kind", kind}});
  return answer.c_str();
}

void gridmark_evict(const void* begin, size_t bytes) {
  gridmark::EvictFromCaches(static_cast<const std::byte*>(begin), static_cast<int64_t>(bytes));
}
