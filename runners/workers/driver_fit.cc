#include "runners/workers/driver_fit.h"

#include <algorithm>
#include <map>
#include <set>

#include "runners/drivers/code_needs.h"
#include "support/file.h"

namespace gridmark {
namespace {

// A binary, and the PTX that may take its place.
struct ModuleNeeds {
  CodeNeeds binary;
  CodeNeeds ptx;
};

std::vector<ModuleNeeds> ModulesOf(const Executable& executable,
                                   const std::filesystem::path& folder) {
  std::set<std::pair<std::string, std::string>> files;
  for (const Launch& launch : executable.launches) {
    files.insert(launch.binary.empty() ? std::pair(executable.binary, executable.ptx)
                                       : std::pair(launch.binary, launch.ptx));
  }
  const auto read = [&](const std::string& name) {
    return name.empty() ? CodeNeeds() : NeedsOfCode(ReadFile(folder / name).value_or(""));
  };
  std::vector<ModuleNeeds> modules;
  modules.reserve(files.size());
  for (const auto& [binary, ptx] : files) modules.push_back({read(binary), read(ptx)});
  return modules;
}

std::string NeedText(const CodeNeeds& needs, Backend backend) {
  return absl::StrCat(needs.what, " needs ", DriverVersionText(backend, needs.driver_version));
}

DriverFit FitOfModule(const ModuleNeeds& module, const HostDevice& device) {
  using enum DriverFit::Kind;
  const int built_for = module.binary.compute_capability;
  const int own = device.compute_capability;
  // A cubin runs within its major compute capability, from its own minor one on.
  const bool is_foreign =
      built_for > 0 && own > 0 && (built_for / 10 != own / 10 || built_for > own);
  if (!is_foreign && module.binary.driver_version <= device.driver_version) return {};

  const std::string has =
      absl::StrCat("this host has ", DriverVersionText(device.backend, device.driver_version));
  const std::string refusal =
      is_foreign ? absl::StrCat("a cubin for sm_", built_for, " does not run on sm_", own)
                 : NeedText(module.binary, device.backend);
  if (module.ptx.format != CodeFormat::kPtx)
    return {kCannotLoad,
            is_foreign ? refusal + ", and it has no PTX" : absl::StrCat(refusal, ", and ", has)};
  if (module.ptx.driver_version > device.driver_version) {
    return {kCannotLoad,
            absl::StrCat(refusal, ", its ", NeedText(module.ptx, device.backend), ", and ", has)};
  }
  return {is_foreign ? kOtherGpu : kOldDriver,
          absl::StrCat(refusal, is_foreign ? "" : ", and " + has,
                       ". So the driver compiles the PTX itself, and the bundle's registers and "
                       "spills are not those of the code that runs")};
}

}  // namespace

DriverFit FitOf(const Case& subject, const HostDevice& device) {
  DriverFit worst;
  if (device.driver_version == 0) return worst;
  const Program& program = *subject.generation->program;
  for (const Executable* executable : {&program.executable, &program.reference.executable}) {
    for (const ModuleNeeds& module : ModulesOf(*executable, subject.GenerationFolder())) {
      DriverFit fit = FitOfModule(module, device);
      // The reference is not timed, so it only has to load.
      const bool counts =
          executable == &program.executable || fit.kind == DriverFit::Kind::kCannotLoad;
      if (counts && fit.kind > worst.kind) worst = std::move(fit);
    }
  }
  return worst;
}

BundleSurvey SurveyBundle(const Bundle& bundle, const Host& host) {
  std::map<std::string, std::vector<Case>> cases_by_target;
  for (const BundleGeneration& generation : bundle.manifest.generations) {
    if (generation.program && !generation.program->compile_only)
      cases_by_target[generation.target].push_back({&bundle.folder, nullptr, &generation});
  }
  BundleSurvey survey;
  for (const auto& [name, cases] : cases_by_target) {
    const CompileTarget* target = FindCompileTarget(name);
    if (target == nullptr || target->backend == Backend::kCpu) continue;
    CodeNeeds most;
    for (const Case& subject : cases) {
      for (const ModuleNeeds& module :
           ModulesOf(subject.generation->program->executable, subject.GenerationFolder())) {
        if (module.binary.driver_version > most.driver_version) most = module.binary;
      }
    }
    const std::string need =
        most.driver_version > 0 ? NeedText(most, target->backend) : "its files name no driver";
    std::set<std::string> products;
    for (const HostDevice& device : host.devices) {
      const CompileTarget* own = FindCompileTarget(device.hardware.target);
      if (own == nullptr || !CanExecute(*own, *target) ||
          !products.insert(device.hardware.product_name).second)
        continue;
      DriverFit worst;
      for (const Case& subject : cases) {
        if (DriverFit fit = FitOf(subject, device); fit.kind > worst.kind) worst = std::move(fit);
      }
      const bool suffices = worst.kind < DriverFit::Kind::kOldDriver;
      survey.driver_is_too_old |= !suffices;
      survey.components.push_back(
          {"driver for " + name, suffices,
           absl::StrCat(device.hardware.product_name, ": ",
                        worst.why.empty() ? need + ", which it has" : worst.why)});
    }
    if (products.empty())
      survey.components.push_back(
          {"driver for " + name, false, "No GPU here executes it; " + need});
  }
  return survey;
}

}  // namespace gridmark
