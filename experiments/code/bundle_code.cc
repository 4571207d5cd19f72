#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "definitions/target_table.h"
#include "experiments/code/code_side.h"
#include "results/outcome.h"
#include "runners/bundle/case.h"
#include "support/json.h"

namespace gridmark {
namespace {

KernelLaunch LaunchOf(const Launch& launch, const Program& program) {
  KernelLaunch own;
  if (launch.block[0] > 0) own.block.assign(launch.block.begin(), launch.block.end());
  if (!program.compile_only || launch.shared_bytes > 0) own.shared_bytes = launch.shared_bytes;
  if (program.compile_only) return own;
  own.grid.assign(launch.grid.begin(), launch.grid.end());
  own.cluster = launch.cluster;
  // Where a buffer lies is the business of the whole program, not of this kernel.
  own.arguments = {launch.persistent ? "persistent" : ""};
  for (KernelArgument argument : launch.arguments) {
    argument.buffer = 0;
    argument.byte_offset = 0;
    own.arguments.push_back(DumpJson(argument));
  }
  return own;
}

class GenerationReader {
 public:
  GenerationReader(const Bundle& bundle, const BundleGeneration& generation,
                   std::set<std::string>& warnings)
      : folder_(bundle.folder / generation.directory),
        generation_(generation),
        warnings_(warnings) {}

  std::vector<SideKernel> Read() && {
    const Program& program = *generation_.program;
    const Executable& executable = program.executable;
    for (const auto& [file, hash] : generation_.files) {
      if (executable.iree && file.starts_with("kernels/"))
        std::ranges::copy(Open(file), std::back_inserter(kernels_));
    }
    for (const Launch& launch : executable.launches) {
      SideKernel& kernel =
          Find(launch.binary.empty() ? executable.binary : launch.binary, launch.kernel);
      if (const KernelLaunch own = LaunchOf(launch, program);
          std::ranges::count(kernel.launches, own) == 0)
        kernel.launches.push_back(own);
      kernel.sources.insert(kernel.sources.end(), launch.sources.begin(), launch.sources.end());
    }
    std::multimap<std::string, const KernelStatistics*> statistics;
    for (const KernelStatistics& one : generation_.statistics.kernels)
      statistics.emplace(one.name, &one);
    for (SideKernel& kernel : kernels_) {
      kernel.group_id = generation_.id;
      kernel.group = generation_.name;
      const auto found = statistics.lower_bound(kernel.machine.name);
      if (found == statistics.end() || found->first != kernel.machine.name) continue;
      const KernelStatistics& known = *found->second;
      kernel.schedule = known.schedule;
      kernel.recorded = known;
      if (kernel.machine.code.empty() && known.registers > 0)
        kernel.machine.resources = {.registers = known.registers, .spill_bytes = known.spill_bytes};
      statistics.erase(found);
    }
    return std::move(kernels_);
  }

 private:
  const std::vector<SideKernel>& Open(const std::string& file) {
    const auto [place, is_new] = files_.try_emplace(file);
    if (!is_new) return place->second;
    if (absl::StatusOr<std::vector<SideKernel>> kernels = ReadKernelsAt(folder_ / file);
        kernels.ok()) {
      place->second = *std::move(kernels);
    } else {
      warnings_.insert(absl::StrCat("some code cannot be read: ", kernels.status().message()));
    }
    return place->second;
  }

  SideKernel& Find(const std::string& file, const std::string& name) {
    const auto [place, is_new] = places_.try_emplace({file, name}, kernels_.size());
    if (!is_new) return kernels_[place->second];
    const SideKernel* best = nullptr;
    // A fat binary may have it for several processors.
    for (const SideKernel& kernel : Open(file)) {
      if (kernel.machine.name == name &&
          (best == nullptr || generation_.target.starts_with(kernel.machine.processor)))
        best = &kernel;
    }
    if (best != nullptr) return kernels_.emplace_back(*best);
    return kernels_.emplace_back(SideKernel{
        .machine = {.name = name,
                    .backend = BackendOfTarget(generation_.target).value_or(Backend::kCpu),
                    .processor = generation_.target},
        .hash = generation_.files.contains(file) ? generation_.files.at(file) : ""});
  }

  const std::filesystem::path folder_;
  const BundleGeneration& generation_;
  std::set<std::string>& warnings_;
  std::map<std::string, std::vector<SideKernel>> files_;
  std::map<std::pair<std::string, std::string>, size_t> places_;  // By file and name.
  std::vector<SideKernel> kernels_;
};

// Triton's compiler says so in a warning.
std::map<std::string, std::string> LeftOutOf(const Program& program) {
  std::map<std::string, std::string> errors;
  for (const std::string& warning : program.warnings) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(warning, absl::MaxSplits("' is left out: ", 1));
    if (parts.first.starts_with('\'') && !parts.second.empty())
      errors[parts.first.substr(1)] = parts.second;
  }
  return errors;
}

}  // namespace

CodeSide CodeOfBundle(const Bundle& bundle) {
  std::map<std::string, const DeviceSpec*> devices;  // The first that runs each generation.
  for (const BundleRun& run : bundle.manifest.runs) devices.emplace(run.generation_id, &run.device);
  CodeSide side;
  for (const BundleGeneration& generation : bundle.manifest.generations) {
    CodeSide own = {.compilations = {{.id = generation.id,
                                      .name = generation.name,
                                      .time_ns = CompileTimeOf(CompileRecord(generation)),
                                      .cached = generation.cached}}};
    if (generation.program) {
      own.kernels = GenerationReader(bundle, generation, own.warnings).Read();
      own.compilations[0].left_out = LeftOutOf(*generation.program);
    } else {
      own.compilations[0].error = generation.error;
    }
    if (const DeviceSpec* device = devices[generation.id]) own.PlaceOn(*device);
    side.Append(std::move(own));
  }
  return side;
}

}  // namespace gridmark
