#include "results/compare/internal/pairs.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "device_specs/nameless_product.h"
#include "results/compare/internal/gate.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// "A against B" if both are known and they differ, otherwise empty.
std::string Contrast(const std::string& base, const std::string& next) {
  if (base.empty() || next.empty() || base == next) return "";
  return absl::StrCat("'", base, "' against '", next, "'");
}

void WarnOfEqualBuilds(const std::vector<OutcomePair>& pairs, std::set<std::string>& warnings) {
  for (const OutcomePair& pair : pairs) {
    // A trace knows its code, and ComparePrograms warns by that.
    if (!pair.matched() || pair.next.record->trace) continue;
    const std::optional<CompilerIdentity>& base = pair.base.record->compiler;
    const std::optional<CompilerIdentity>& next = pair.next.record->compiler;
    // A Python case may change while its environment stays.
    if (base && next && !base->version.empty() && !base->version.starts_with("Python ") &&
        base->name == next->name && base->version == next->version) {
      warnings.insert(absl::StrCat(
          "both sides name the same compiler build: ", base->name, " ", base->version,
          base->name == "builtin" ? "" : "; if it did change, list what it reads under `depends`"));
    }
  }
}

std::vector<std::string> MissingDevices(const std::vector<OutcomePair>& runs) {
  const auto reported = [](const Record* record) {
    return WasTried(record) && record->skip_reason != kSkipNoDevice &&
           record->status != RecordStatus::kCompileError;
  };
  std::set<std::string> devices;
  for (const OutcomePair& pair : runs) {
    if (reported(pair.base.record)) devices.insert(pair.base.record->device.name);
  }
  for (const OutcomePair& pair : runs) {
    if (reported(pair.next.record) || (pair.matched() && IsFailure(pair.next.record->status))) {
      devices.erase(pair.next.record->device.name);
      if (pair.matched()) devices.erase(pair.base.record->device.name);
    }
  }
  return {devices.begin(), devices.end()};
}

}  // namespace

std::vector<OutcomePair> MatchOutcomes(absl::Span<const Record> base, absl::Span<const Record> next,
                                       RecordKind kind) {
  std::vector<OutcomePair> pairs;
  absl::flat_hash_map<absl::string_view, size_t> places;
  for (Outcome& outcome : LatestOutcomes(next, kind)) {
    places[outcome.record->id] = pairs.size();
    pairs.push_back({.next = std::move(outcome)});
  }
  for (Outcome& outcome : LatestOutcomes(base, kind)) {
    const auto place = places.find(outcome.record->id);
    (place == places.end() ? pairs.emplace_back() : pairs[place->second]).base = std::move(outcome);
  }
  return pairs;
}

std::string MixedHardware(const OutcomePair& pair) {
  if (!pair.timed()) return "";
  const RecordDevice& base = pair.base.record->device;
  const RecordDevice& next = pair.next.record->device;
  return IsNamelessProduct(base.product) || IsNamelessProduct(next.product)
             ? Contrast(base.name, next.name)
             : Contrast(base.product, next.product);
}

std::string MixedMethods(const OutcomePair& pair) {
  return pair.timed() ? Contrast(MethodOf(*pair.base.record), MethodOf(*pair.next.record)) : "";
}

absl::Status CheckSides(const std::vector<OutcomePair>& runs,
                        const std::vector<OutcomePair>& compilations, const CompareOptions& options,
                        Comparison& comparison) {
  if (!options.may_all_be_new && std::ranges::none_of(runs, &OutcomePair::matched) &&
      std::ranges::none_of(compilations, &OutcomePair::matched)) {
    std::vector<std::string> names[2];
    for (const OutcomePair& pair : runs) {
      names[pair.next.record == nullptr ? 0 : 1].push_back(pair.newest().name);
    }
    return BadInput("no case has the same ID on both sides, so there is nothing to compare (base: ",
                    ListSome(names[0], 3), "; new: ", ListSome(names[1], 3), ")");
  }
  std::set<std::string> warnings;
  std::string mixed;
  int comparable = 0;
  int superseded = 0;
  for (const OutcomePair& pair : runs) {
    superseded += pair.base.superseded + pair.next.superseded;
    if (const std::string hardware = MixedHardware(pair); !hardware.empty() && !options.by_model) {
      if (!options.force) {
        return BadInput(pair.newest().name, " ran on different hardware: ", hardware,
                        "; --force compares them all the same");
      }
      warnings.insert("the hardware differs: " + hardware);
    }
    if (const std::string methods = MixedMethods(pair); !methods.empty()) {
      mixed = "the timing methods differ: " + methods;
      warnings.insert(mixed);
    } else if (pair.matched() && (pair.timed() || IsFailure(pair.next.record->status))) {
      ++comparable;
    }
    if (!pair.timed() || options.by_model) continue;
    const std::string drivers = Contrast(pair.base.record->driver, pair.next.record->driver);
    if (!drivers.empty()) warnings.insert("the drivers differ: " + drivers);
    const bool base_from_ptx = pair.base.record->loaded_from == kLoadedFromPtx;
    const bool next_from_ptx = pair.next.record->loaded_from == kLoadedFromPtx;
    if (base_from_ptx || next_from_ptx) {
      warnings.insert(absl::StrCat("the driver's own compilation of the PTX was timed on ",
                                   !next_from_ptx   ? "the base side"
                                   : !base_from_ptx ? "the new side"
                                                    : "both sides",
                                   ", so those runs show no registers or spills"));
    }
  }
  if (!mixed.empty() && comparable == 0 && !options.force) {
    return BadInput(mixed, "; measure both sides alike, or compare them all the same with --force");
  }
  if (!options.by_model) {
    WarnOfEqualBuilds(runs, warnings);
    WarnOfEqualBuilds(compilations, warnings);
    comparison.missing_devices = MissingDevices(runs);
  }
  if (superseded > 0) {
    warnings.insert(
        absl::StrCat("records passed over for later ones of another commit, build or "
                     "timing method: ",
                     superseded));
  }
  for (const std::string& device : comparison.missing_devices) {
    warnings.insert(absl::StrCat("the device ", device, " did not report on the new side"));
  }
  comparison.warnings.assign(warnings.begin(), warnings.end());
  return absl::OkStatus();
}

}  // namespace gridmark
