#include "suites/selection.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "definitions/device_plans.h"
#include "definitions/target_names.h"
#include "definitions/weights.h"
#include "suites/internal/case_view.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

using internal::CaseView;
using Names = std::vector<std::string>;

// The values that the cases have, each sorted.
struct Inventory {
  Names presets;
  Names tags;
  Names targets;
  Names devices;
};

Inventory TakeInventory(const std::vector<CaseView>& cases) {
  std::set<absl::string_view> presets;
  std::set<absl::string_view> tags;
  std::set<absl::string_view> targets;
  std::set<absl::string_view> devices;
  for (const CaseView& view : cases) {
    presets.insert(view.presets->begin(), view.presets->end());
    tags.insert(view.tags->begin(), view.tags->end());
    targets.insert(view.target);
    if (view.device != nullptr) devices.insert(view.device->name);
  }
  const auto list = [](const auto& set) { return Names(set.begin(), set.end()); };
  return {list(presets), SelectableTags(list(tags)), list(targets), list(devices)};
}

bool Has(const Names& names, absl::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool HasAny(const Names& names, const Names& wanted) {
  return std::ranges::any_of(wanted, [&](const std::string& name) { return Has(names, name); });
}

absl::Status CheckKnown(absl::string_view what, const Names& wanted, const Names& known) {
  for (const std::string& name : wanted) {
    if (!Has(known, name)) return BadInput("no case matches: ", UnknownName(what, name, known));
  }
  return absl::OkStatus();
}

absl::Status CheckTargets(const Names& wanted, const Names& known) {
  for (const std::string& name : wanted) {
    if (Has(known, name)) continue;
    return BadInput(
        "no case matches: ", UnknownChip("target", name, known),
        ParseGpuName(name) ? "; with --on-device, `gridmark` compiles a suite's cases for it" : "");
  }
  return absl::OkStatus();
}

// The device's own name, for a name in any letter case or an alias.
absl::StatusOr<std::string> ResolveDevice(const std::string& text,
                                          const std::vector<CaseView>& cases, const Names& known) {
  for (const CaseView& view : cases) {
    if (view.device != nullptr && view.device->IsCalled(text)) return view.device->name;
  }
  return BadInput("no case runs on '", text, "', only on: ", ListSome(known),
                  "; --on-device moves runs to another device");
}

// The whole ID of the run or generation that `text` names.
absl::StatusOr<std::string> ResolveId(const std::string& text, const std::vector<CaseView>& cases) {
  const std::string prefix = absl::AsciiStrToLower(text);
  std::map<absl::string_view, absl::string_view> matches;
  for (const CaseView& view : cases) {
    if (view.name == text) return std::string(view.id);
    if (view.generation_name == text) return std::string(view.generation_id);
    if (!view.variant_id.empty() &&
        (view.variant_name == text || absl::StartsWith(view.variant_id, prefix)))
      matches[view.variant_id] = view.variant_name;
    if (absl::StartsWith(view.id, prefix)) matches[view.id] = view.name;
    if (absl::StartsWith(view.generation_id, prefix)) {
      matches[view.generation_id] = view.generation_name;
    }
  }
  if (matches.size() == 1) return std::string(matches.begin()->first);
  constexpr size_t kMaxCompared = 20'000;
  Names names;
  if (matches.empty()) {
    for (size_t i = 0; i < std::min(cases.size(), kMaxCompared); ++i) {
      names.emplace_back(cases[i].name);
    }
    return BadInput(UnknownName("name or ID", text, names, /*max_listed=*/3));
  }
  for (const auto& [id, name] : matches) names.push_back(absl::StrCat(id.substr(0, 12), " ", name));
  return BadInput("several IDs begin with '", text, "': ", ListSome(names, 4));
}

void RejoinLists(const std::vector<CaseView>& cases, const Inventory& known, Selection& selection) {
  const auto rejoin = [](Names& parts, const Names& names) {
    parts = RejoinNames(parts, [&](const std::string& name) { return Has(names, name); });
  };
  rejoin(selection.presets, known.presets);
  rejoin(selection.tags, known.tags);
  rejoin(selection.excluded_tags, known.tags);
  selection.devices = RejoinNames(selection.devices, [&](const std::string& name) {
    return ResolveDevice(name, cases, known.devices).ok();
  });
}

absl::StatusOr<std::vector<bool>> Choose(Selection selection, const std::vector<CaseView>& cases) {
  const RE2 filter(selection.filter, RE2::Quiet);
  if (!filter.ok()) return BadInput("--filter is not a regular expression: ", filter.error());
  const Inventory known = TakeInventory(cases);
  RejoinLists(cases, known, selection);
  for (std::string& target : selection.targets) absl::AsciiStrToLower(&target);
  GM_RETURN_IF_ERROR(CheckKnown("preset", selection.presets, known.presets));
  GM_RETURN_IF_ERROR(CheckKnown("tag", selection.tags, known.tags));
  GM_RETURN_IF_ERROR(CheckTargets(selection.targets, known.targets));
  for (std::string& device : selection.devices) {
    GM_ASSIGN_OR_RETURN(device, ResolveDevice(device, cases, known.devices));
  }
  absl::flat_hash_set<std::string> ids;
  for (const std::string& text : selection.ids) {
    GM_ASSIGN_OR_RETURN(std::string id, ResolveId(text, cases));
    ids.insert(std::move(id));
  }

  std::vector<bool> keep;
  keep.reserve(cases.size());
  for (const CaseView& view : cases) {
    const auto has_tag = [&](const std::string& tag) { return Has(*view.tags, tag); };
    keep.push_back((selection.presets.empty() || HasAny(*view.presets, selection.presets)) &&
                   std::ranges::all_of(selection.tags, has_tag) &&
                   std::ranges::none_of(selection.excluded_tags, has_tag) &&
                   (ids.empty() || ids.contains(view.id) || ids.contains(view.generation_id) ||
                    ids.contains(view.variant_id)) &&
                   (selection.targets.empty() || Has(selection.targets, view.target)) &&
                   (selection.devices.empty() ||
                    (view.device != nullptr && Has(selection.devices, view.device->name))) &&
                   (selection.filter.empty() ||
                    RE2::PartialMatch({view.name.data(), view.name.size()}, filter)));
  }
  if (std::ranges::find(keep, true) != keep.end()) return keep;
  return BadInput("the selection matches none of the ", cases.size(), " cases, such as '",
                  cases.front().name, "'\n  targets: ", ListSome(known.targets),
                  "\n  devices: ", ListSome(known.devices),
                  "\n  presets: ", ListSome(known.presets), "\n  tags: ", ListSome(known.tags));
}

// `named` has the same cases in the same order, with the names and IDs to select them by.
template <typename Cases>
absl::Status SelectFrom(const Selection& selection, const Cases& named, Cases& cases) {
  // The bundle of an empty shard has nothing to hold a selection against.
  if (selection == Selection() || cases.generations.empty()) return absl::OkStatus();
  const std::vector<CaseView> views = internal::ViewCases(cases);
  GM_ASSIGN_OR_RETURN(const std::vector<bool> keep,
                      Choose(selection, &named == &cases ? views : internal::ViewCases(named)));
  internal::KeepCases(views, keep, cases);
  return absl::OkStatus();
}

}  // namespace

absl::Status Select(const Selection& selection, Matrix& matrix) {
  if (selection.ids.empty()) return SelectFrom(selection, matrix, matrix);
  return SelectFrom(selection, PlanForDevices(matrix), matrix);  // An ID may be a variant's.
}

absl::Status Select(const Selection& selection, Manifest& manifest) {
  return SelectFrom(selection, manifest, manifest);
}

}  // namespace gridmark
