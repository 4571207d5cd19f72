#include "runners/workers/placement.h"

#include <algorithm>

#include "device_specs/hardware_match.h"
#include "runners/drivers/cpu/processor.h"
#include "runners/workers/driver_fit.h"

namespace gridmark {
namespace {

absl::Status CheckRuns(const Case& subject, const CompileTarget& target, const HostDevice& device) {
  const DetectedDevice& hardware = device.hardware;
  GM_RETURN_IF_ERROR(CheckHardwareMatches(subject.run->device, hardware));
  const CompileTarget* own = FindCompileTarget(hardware.target);
  const std::string& level = subject.generation->program->cpu_level;
  if (own != nullptr && CanExecute(*own, target) && SupportsCpuLevel(level))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "this ", hardware.product_name, " cannot execute ", level.empty() ? target.name : level));
}

}  // namespace

absl::StatusOr<Host> HostFor(const std::vector<Case>& cases, const RunSettings& settings) {
  std::set<Backend> backends;
  // A GPU's number must not depend on which cases are left.
  if (!settings.gpus.empty()) backends = {Backend::kCuda, Backend::kHip};
  for (const Case& subject : cases) {
    backends.insert(FindCompileTarget(subject.generation->target)->backend);
  }
  Host host = ProbeHost(backends, settings.in_process);
  if (settings.gpus.empty()) return host;
  const int64_t present = std::ranges::count_if(
      host.devices, [](const HostDevice& device) { return device.backend != Backend::kCpu; });
  for (const int gpu : settings.gpus) {
    if (gpu < 0 || gpu >= present) {
      return BadInput("there is no GPU ", gpu, ": this host has ", present, ", counted from 0");
    }
  }
  std::vector<HostDevice> kept;
  for (int i = 0; i < std::ssize(host.devices); ++i) {
    if (i >= present || std::ranges::count(settings.gpus, i) > 0) kept.push_back(host.devices[i]);
  }
  host.devices = std::move(kept);
  return host;
}

absl::StatusOr<std::vector<size_t>> DevicesFor(
    const Case& subject, const Host& host, const RunSettings& settings,
    const std::function<void(absl::string_view)>& on_note) {
  const bool spread = settings.all_gpus || !settings.gpus.empty();
  const CompileTarget& target = *FindCompileTarget(subject.generation->target);
  if (host.absent.contains(target.backend))
    return absl::NotFoundError(host.absent.at(target.backend));
  std::vector<size_t> fitting;
  absl::Status refusal;
  for (size_t i = 0; i < host.devices.size(); ++i) {
    if (host.devices[i].backend != target.backend) continue;
    absl::Status status = CheckRuns(subject, target, host.devices[i]);
    if (status.ok()) {
      const DriverFit fit = FitOf(subject, host.devices[i]);
      if (fit.kind == DriverFit::Kind::kCannotLoad) {
        status = absl::FailedPreconditionError("the driver cannot load its code: " + fit.why);
      } else if (!fit.why.empty() && (spread || fitting.empty())) {
        on_note(fit.why);
      }
    }
    if (status.ok() && (spread || fitting.empty())) fitting.push_back(i);
    refusal.Update(status);
  }
  if (!fitting.empty()) return fitting;
  GM_RETURN_IF_ERROR(refusal);
  return absl::NotFoundError(absl::StrCat("none of the chosen GPUs executes ", target.name));
}

}  // namespace gridmark
