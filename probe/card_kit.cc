#include "probe/card_kit.h"

#include <algorithm>
#include <set>

#include "codegen/compile_bundle.h"
#include "definitions/target_table.h"
#include "probe/card_cases.h"
#include "probe/instruments.h"
#include "probe/rate_cases.h"
#include "runners/bundle/bundle.h"
#include "suites/expansion.h"
#include "suites/overrides.h"
#include "suites/selection.h"
#include "support/file.h"
#include "support/resources.h"

namespace gridmark {
namespace {

// The suite names only a few devices. Any other gets the cases of the nearest, in its own target.
absl::StatusOr<Matrix> EdgeCasesFor(const DeviceSpec& spec, const std::string& filter) {
  const Backend backend = *BackendOfTarget(spec.target);
  const char* nearest = spec.target == "sm_90a"    ? "h100"
                        : backend == Backend::kHip ? "mi300x"
                                                   : "a100";
  GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuiteFile(ResourceDir("suites") / "edge-cases.toml"));
  GM_ASSIGN_OR_RETURN(const DeviceCatalog::Entry* lender, suite.devices.Find(nearest));
  GM_ASSIGN_OR_RETURN(Matrix matrix, Expand(suite));
  GM_RETURN_IF_ERROR(Select({.targets = {lender->spec->target}, .devices = {nearest}}, matrix));

  Leaves<CompileConfig> configs;
  for (const auto& generation : matrix.generations) {
    auto config = std::make_shared<CompileConfig>(*generation->compile);
    if (config->name.starts_with(config->target))
      config->name.replace(0, config->target.size(), spec.target);
    config->target = spec.target;
    configs.push_back(std::move(config));
  }
  ReplaceCompileConfigs(configs, "", matrix);
  const bool is_alike = spec.target == lender->spec->target &&
                        spec.shared_bytes_per_block == lender->spec->shared_bytes_per_block;
  const auto device = std::make_shared<const DeviceSpec>(spec);
  for (RunConfig& run : matrix.runs) {
    const GenerationConfig& generation = *run.generation;
    run.device = device;
    run.name = absl::StrCat(generation.model->name, " ", generation.compile->name);
    if (!is_alike && generation.compile->options.tile_m > 0) run.tags.emplace_back(kForeignTileTag);
  }
  GM_RETURN_IF_ERROR(Select({.filter = filter}, matrix));
  return matrix;
}

absl::Status CompilePart(const std::string& part, const DeviceSpec& spec, const std::string& filter,
                         const std::filesystem::path& folder) {
  if (part == kTimerPart) return WriteTimerBundle(spec, folder);
  if (part == kFlushPart) return WriteFlushBundle(spec, folder);
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  std::set<std::string> precisions = {spec.target == "cpu" ? "f32" : "f16"};
  for (const auto& [precision, flops] : spec.peak_flops) precisions.insert(precision);
  GM_ASSIGN_OR_RETURN(const Matrix matrix, part == kRatesPart
                                               ? RateCases(spec, precisions, scratch.path())
                                               : EdgeCasesFor(spec, filter));
  return CompileBundle(matrix, folder, {}).status();
}

}  // namespace

absl::Status CompileCardKit(const DeviceSpec& spec, const std::vector<std::string>& parts,
                            const std::string& filter, const std::filesystem::path& folder) {
  if (!BackendOfTarget(spec.target))
    return BadInput("nothing runs on the imagined device '", spec.name, "'");
  for (const char* part : kCardTestParts) {
    if (parts.empty() || std::ranges::count(parts, part) > 0) {
      GM_RETURN_IF_ERROR(WithContext(part, CompilePart(part, spec, filter, folder / part)));
    } else if (std::error_code ignored; ReadBundle(folder / part).ok()) {
      // It may be another device's.
      remove(folder / part / kManifestFileName, ignored);
    }
  }
  return absl::OkStatus();
}

}  // namespace gridmark
