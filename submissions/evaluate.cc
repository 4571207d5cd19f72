#include "submissions/evaluate.h"

#include <sys/utsname.h>

#include <iostream>
#include <thread>

#include "absl/time/clock.h"
#include "device_specs/hardware_match.h"
#include "runners/drivers/backends.h"
#include "runners/workers/device_lock.h"
#include "submissions/harness.h"
#include "support/file.h"
#include "support/tools.h"

namespace gridmark {
namespace {

using Locks = std::vector<std::unique_ptr<DeviceLock>>;

std::string Now() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
}

// A submission may use any of them, so it waits for all. Each process takes them in one order.
absl::StatusOr<Locks> LockAll(std::vector<HostDevice> devices) {
  std::ranges::sort(devices, {}, &HostDevice::uuid);
  Locks locks;
  while (locks.size() < devices.size()) {
    GM_ASSIGN_OR_RETURN(auto lock, DeviceLock::TryAcquire(devices[locks.size()].uuid));
    if (lock == nullptr) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (lock != nullptr) locks.push_back(std::move(lock));
  }
  return locks;
}

Json SystemJson(const Job& job, const std::vector<HostDevice>& gpus, const HostDevice& processor) {
  utsname host{};
  uname(&host);
  const std::string torch =
      job.lang != "py"
          ? ""
          : RunTool({"python3", "-c",
                     "import importlib.metadata as m; print(m.version('torch'), end='')"})
                .value_or("");
  const char* runtime = gpus.empty() ? "CPU" : gpus[0].backend == Backend::kCuda ? "CUDA" : "ROCm";
  return {{"gpu", gpus.empty() ? "" : gpus[0].hardware.product_name},
          {"device_count", gpus.size()},
          {"cpu", processor.hardware.product_name},
          {"runtime", runtime},
          {"platform", absl::StrCat(host.sysname, "-", host.release, "-", host.machine)},
          {"torch", torch},
          {"hostname", host.nodename}};
}

absl::Status RunModes(const Job& job, const Sandbox& sandbox, int gpu_count, Json& runs) {
  const auto run = [&](const std::string& key, const std::string& mode,
                       const std::vector<std::string>& cases, double timeout_s) -> absl::Status {
    Json entry = {{"start", Now()}, {"end", nullptr}};
    const HarnessRun harness{job, sandbox, mode, cases, timeout_s, gpu_count};
    GM_ASSIGN_OR_RETURN(const Json parts,
                        job.lang == "model" ? RunModelHarness(harness) : RunTaskHarness(harness));
    entry.update(parts);
    entry["end"] = Now();
    runs[key] = entry;
    return absl::OkStatus();
  };
  if (job.mode == "profile") {
    for (size_t i = 0; i < job.benchmarks.size(); ++i)
      GM_RETURN_IF_ERROR(
          run(absl::StrCat("profile.", i), "profile", {job.benchmarks[i]}, job.benchmark_timeout));
    return absl::OkStatus();
  }
  std::vector<std::string> timed = job.benchmarks;
  if (job.ranking_by == "last" && !timed.empty()) timed = {timed.back()};
  if (job.mode == "benchmark") return run("benchmark", "benchmark", timed, job.benchmark_timeout);
  GM_RETURN_IF_ERROR(run("test", "test", job.tests, job.test_timeout));
  if (job.mode == "test" || !HasPassed(runs["test"])) return absl::OkStatus();
  GM_RETURN_IF_ERROR(run("benchmark", "benchmark", timed, job.benchmark_timeout));
  return HasPassed(runs["benchmark"]) ? run("leaderboard", "leaderboard", timed, job.ranked_timeout)
                                      : absl::OkStatus();
}

absl::Status EvaluateInto(const Job& job, Json& result) {
  const bool on_cpu = job.device.target == "cpu";
  std::vector<HostDevice> gpus =
      ProbeHost(on_cpu ? std::set{Backend::kCpu}
                       : std::set{Backend::kCuda, Backend::kHip, Backend::kCpu})
          .devices;
  const HostDevice processor = gpus.back();
  gpus.pop_back();
  result["system"] = SystemJson(job, gpus, processor);
  if (!on_cpu && gpus.empty())
    return BadInput("this host has no GPU; --on sends the submission to one that has ",
                    job.device.name);
  DetectedDevice hardware = on_cpu ? processor.hardware : gpus[0].hardware;
  hardware.count = on_cpu ? job.device.gpu_count : static_cast<int>(gpus.size());
  GM_RETURN_IF_ERROR(CheckHardwareMatches(job.device, hardware));
  GM_ASSIGN_OR_RETURN(const Sandbox sandbox, Sandbox::Create(job.sandbox));
  GM_RETURN_IF_ERROR(CheckHidesSecrets(HostIncludeDirs(job), job.sandbox));
  GM_ASSIGN_OR_RETURN(const Locks locks, LockAll(on_cpu ? std::vector{processor} : gpus));
  return RunModes(job, sandbox, static_cast<int>(gpus.size()), result["runs"]);
}

}  // namespace

Json FailedResult(absl::string_view error) {
  return {{"success", false},
          {"error", std::string(error)},
          {"system", Json::object()},
          {"runs", Json::object()}};
}

Json Evaluate(const Job& job) {
  Json result = FailedResult("");
  const absl::Status status = EvaluateInto(job, result);
  result["success"] = status.ok();
  result["error"] = std::string(status.message());
  return result;
}

bool HasPassed(const Json& run) {
  const Json process = run.value("run", Json());
  return process.is_object() && process.value("success", Json()) == true &&
         process.value("passed", Json()) == true;
}

absl::StatusOr<ExitCode> EvaluateJobFile(const std::filesystem::path& path) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 256 << 20));
  const absl::StatusOr<Json> json = ParseJson(text);
  absl::StatusOr<Job> job = json.ok() ? FromJson<Job>(*json) : json.status();
  GM_RETURN_IF_ERROR(WithContext(path.string(), job.status()));
  job->sandbox.secrets = {path};
  if (!job->bundle.empty())
    job->bundle = (absolute(path).parent_path() / job->bundle).lexically_normal();
  std::cout << DumpJson(Evaluate(*job)) << "\n";
  return ExitCode::kOk;
}

}  // namespace gridmark
