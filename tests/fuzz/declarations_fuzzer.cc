#include "device_specs/catalog.h"
#include "device_specs/device_file.h"
#include "suites/internal/tables.h"

// A suite's tables one by one, since a whole suite would load the devices again in each trial.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace internal = gridmark::internal;
  static const auto devices = gridmark::DeviceCatalog::Load().value();
  static const gridmark::DeviceSpec* base = devices.Find("h100").value()->spec.get();
  const auto root =
      gridmark::ParseTomlDocument({reinterpret_cast<const char*>(data), size}, "docs/suite.toml");
  if (!root.ok()) return 0;
  gridmark::ParseDevice(*root, "card", base).IgnoreError();
  int64_t room = 1000;
  std::vector<std::string> warnings;
  for (const gridmark::Node& section : root->children) {
    for (const gridmark::Node& table : section.children) {
      if (section.key == "models") internal::ParseModels(table, room, warnings).IgnoreError();
      if (section.key == "compilers") internal::ParseCompiler(table).IgnoreError();
      if (section.key == "execution") internal::ParseExecution(table).IgnoreError();
      if (section.key == "inputs") internal::ParseInputs(table).IgnoreError();
    }
  }
  return 0;
}
