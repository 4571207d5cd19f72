#include "cli/present_devices.h"

#include <algorithm>

#include "device_specs/catalog.h"
#include "device_specs/hardware_match.h"
#include "runners/drivers/backends.h"
#include "suites/file_suite.h"

namespace gridmark {
namespace {

// The specs of the GPUs at hand, or `cpu` where there is none.
absl::StatusOr<std::vector<std::string>> DevicesPresent(const SelectionFlags& selection) {
  GM_ASSIGN_OR_RETURN(const DeviceCatalog catalog, DeviceCatalog::Load(selection.device_specs));
  std::vector<std::string> names;
  for (const DetectedDevice& hardware : DetectDevices()) {
    if (hardware.target == "cpu") continue;
    const std::shared_ptr<const DeviceSpec> spec = catalog.Match(hardware);
    if (spec == nullptr) {
      PrintWarnings({"no device spec matches this " + hardware.product_name +
                     "; `gridmark devices detect` writes one"});
    } else if (std::ranges::count(names, spec->name) == 0) {
      names.push_back(spec->name);
    }
  }
  if (names.empty()) names.emplace_back("cpu");
  return names;
}

}  // namespace

absl::Status DefaultToPresentDevices(SuiteFlags& suite) {
  if (IsModelOrShapeFile(suite.suite) && suite.selection.devices.empty()) {
    GM_ASSIGN_OR_RETURN(suite.default_devices, DevicesPresent(suite.selection));
  }
  return absl::OkStatus();
}

bool KeepPresentDevices(Matrix& matrix) {
  const std::vector<DetectedDevice> present = DetectDevices();
  std::erase_if(matrix.runs, [&](const RunConfig& run) {
    return std::ranges::none_of(present, [&](const DetectedDevice& hardware) {
      return CheckHardwareMatches(*run.device, hardware).ok();
    });
  });
  DropGenerationsWithoutRuns(matrix);
  return !matrix.runs.empty();
}

}  // namespace gridmark
