#include "experiments/code_changes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "support/json.h"
#include "support/spelling.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr size_t kShownKernels = 5;
constexpr size_t kShownOpcodes = 10;
constexpr size_t kShownSources = 6;

// Both bundles, with only the generations that compiled on both sides to other binaries.
std::array<Bundle, 2> OnlyChanged(const Bundle& base, const Bundle& next) {
  std::map<std::string, const BundleGeneration*> earlier;
  for (const BundleGeneration& generation : base.manifest.generations)
    earlier[generation.id] = &generation;
  std::array<Bundle, 2> changed = {Bundle{base.folder, {.runs = base.manifest.runs}},
                                   Bundle{next.folder, {.runs = next.manifest.runs}}};
  for (const BundleGeneration& after : next.manifest.generations) {
    const BundleGeneration* before = earlier[after.id];
    if (before == nullptr || !before->program || !after.program ||
        before->binary_hash == after.binary_hash)
      continue;
    changed[0].manifest.generations.push_back(*before);
    changed[1].manifest.generations.push_back(after);
  }
  return changed;
}

// A side that lacks the kernel has none of anything.
std::vector<CountChange> TotalsOf(const KernelDiff& kernel) {
  const auto figures = [](const KernelProfile* side) {
    return side == nullptr ? KernelStatistics()
                           : side->recorded.value_or(StatisticsOf(side->machine));
  };
  const auto instructions = [](const KernelProfile* side) {
    return side == nullptr ? 0 : FindKernelMetric("instructions")->of(*side);
  };
  const KernelStatistics before = figures(kernel.base.get());
  const KernelStatistics after = figures(kernel.next.get());
  std::vector<CountChange> totals = {{"registers", before.registers, after.registers},
                                     {"spill_bytes", before.spill_bytes, after.spill_bytes},
                                     {"shared_bytes", before.shared_bytes, after.shared_bytes}};
  const std::array counts = {instructions(kernel.base.get()), instructions(kernel.next.get())};
  if (counts[0] && counts[1]) totals.push_back({"instructions", *counts[0], *counts[1]});
  return totals;
}

std::vector<CountChange> OpcodeChanges(const KernelDiff& kernel) {
  std::map<std::string, CountChange> mix;
  for (const auto& [side, count] : {std::pair(kernel.base.get(), &CountChange::before),
                                    std::pair(kernel.next.get(), &CountChange::after)}) {
    if (side == nullptr) continue;
    if (!side->listing) return {};
    for (const Instruction& instruction : *side->listing) ++(mix[instruction->opcode].*count);
  }
  std::vector<CountChange> changes;
  for (const auto& [opcode, count] : mix) {
    if (count.before != count.after) changes.push_back({opcode, count.before, count.after});
  }
  std::ranges::sort(changes, {}, [](const CountChange& count) {
    return std::pair(-std::abs(count.after - count.before), count.name);
  });
  return changes;
}

std::optional<Difference> TimeIn(const CaseComparison& result, const KernelDiff& kernel) {
  const auto find = [&](const KernelProfile* side) -> const Difference* {
    const auto found = std::ranges::find_if(result.differences, [&](const Difference& one) {
      return side != nullptr && one.metric == "time_ns" && one.kernel == side->machine.name;
    });
    return found == result.differences.end() ? nullptr : &*found;
  };
  const Difference* after = find(kernel.next.get());
  const Difference* before = find(kernel.base.get());
  // A comparison that has paired a renamed kernel too has it under its new name.
  if (before == nullptr && kernel.base != nullptr) before = after;
  if (before == nullptr && after == nullptr) return std::nullopt;
  return Difference{"time_ns", kernel.newest().machine.name, before != nullptr ? before->before : 0,
                    after != nullptr ? after->after : 0};
}

// Also gives them their times.
void OrderByTimeLost(const Bundle& next, const Comparison& comparison,
                     std::vector<KernelChange>& changes) {
  std::map<std::string, std::string> generation_of;
  for (const BundleRun& run : next.manifest.runs) generation_of[run.id] = run.generation_id;
  std::map<std::string, size_t> urgency;  // The position of each generation's first case.
  for (size_t i = 0; i < comparison.cases.size(); ++i)
    urgency.emplace(generation_of[comparison.cases[i].id], i);
  const auto place_of = [&](const KernelChange& change) {
    return urgency.try_emplace(change.code.newest().group_id, SIZE_MAX).first->second;
  };
  for (KernelChange& change : changes) {
    if (const size_t place = place_of(change); place != SIZE_MAX)
      change.time = TimeIn(comparison.cases[place], change.code);
  }
  std::ranges::sort(changes, {}, [&](const KernelChange& change) {
    const size_t place = place_of(change);
    const double lost = change.time ? change.time->after - change.time->before : 0;
    const bool has_improved =
        place != SIZE_MAX && comparison.cases[place].verdict == Verdict::kImproved;
    return std::tuple(place, has_improved ? lost : -lost, change.code.rank);
  });
}

std::string CountsText(absl::Span<const CountChange> counts) {
  return absl::StrJoin(counts, ", ", [](std::string* text, const CountChange& count) {
    absl::StrAppend(text, count.name, " ", count.before);
    if (count.after != count.before) absl::StrAppend(text, " -> ", count.after);
  });
}

std::string ChangeText(const KernelChange& change, int diff_lines) {
  const KernelDiff& code = change.code;
  const KernelProfile& kernel = code.newest();
  std::string text = absl::StrCat("\n", kernel.group, ": ", kernel.name);
  if (!code.IsAffected()) {
    absl::StrAppend(&text, " (", AssessmentName(code.assessment), ")");
  } else if (code.base->name != kernel.name) {
    absl::StrAppend(&text, " (was ", code.base->name, ")");
  }
  if (change.time)
    absl::StrAppend(&text, ", ", FormatNanoseconds(change.time->before), " -> ",
                    FormatNanoseconds(change.time->after));
  text += "\n";
  const auto add_line = [&](std::string line) {
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    absl::StrAppend(&text, "  ", line, "\n");
  };
  if (!kernel.sources.empty()) add_line("from " + ListSome(kernel.sources, kShownSources));
  if (code.IsAffected() && !code.code_changed) add_line("the code is the same, but not the launch");
  for (const CodeReason& reason : code.reasons)
    add_line((reason.kind == "schedule" ? "schedule " : "") + reason.summary);
  add_line(CountsText(change.totals));
  if (const absl::Span<const CountChange> mix = change.instruction_mix; !mix.empty())
    add_line(CountsText(mix.subspan(0, kShownOpcodes)) +
             (mix.size() > kShownOpcodes ? ", ..." : ""));
  const std::vector<absl::string_view> lines = absl::StrSplit(change.diff, '\n', absl::SkipEmpty());
  const int header = 2;
  for (int i = header; i < std::ssize(lines) && i < header + diff_lines; ++i)
    add_line(absl::StrCat("  ", lines[i]));
  if (const int64_t rest = std::ssize(lines) - header - diff_lines; rest > 0)
    add_line(absl::StrCat("  (", rest, " more lines)"));
  return text;
}

}  // namespace

std::vector<KernelChange> FindKernelChanges(const Bundle& base, const Bundle& next,
                                            Comparison& comparison) {
  const std::array<Bundle, 2> changed = OnlyChanged(base, next);
  CodeDiff diff = DiffCode(CodeOfBundle(changed[0]), CodeOfBundle(changed[1]));
  std::set<std::string> warnings(diff.warnings.begin(), diff.warnings.end());
  std::vector<KernelChange> changes;
  for (const KernelDiff& kernel : diff.kernels) {
    if (kernel.assessment == CodeAssessment::kSame) continue;
    const absl::StatusOr<std::string> assembly = AssemblyDiff(kernel);
    if (!assembly.ok()) warnings.emplace(assembly.status().message());
    changes.push_back(
        {kernel, std::nullopt, TotalsOf(kernel), OpcodeChanges(kernel), assembly.value_or("")});
  }
  OrderByTimeLost(next, comparison, changes);
  comparison.warnings.insert(comparison.warnings.end(), warnings.begin(), warnings.end());
  return changes;
}

std::string KernelChangesText(const std::vector<KernelChange>& changes, int diff_lines) {
  std::string text;
  for (const KernelChange& change : absl::MakeSpan(changes).subspan(0, kShownKernels))
    text += ChangeText(change, diff_lines);
  if (changes.size() > kShownKernels)
    absl::StrAppend(&text, "\n", changes.size() - kShownKernels, " more kernels changed.\n");
  return text;
}

Json KernelChangesJson(const std::vector<KernelChange>& changes) {
  const auto counts = [](const std::vector<CountChange>& list) {
    Json json = Json::object();
    for (const CountChange& count : list)
      json[count.name] = {{"base", count.before}, {"new", count.after}};
    return json;
  };
  Json json = Json::array();
  for (const KernelChange& change : changes) {
    const KernelProfile& kernel = change.code.newest();
    Json entry = {{"generation", kernel.group},
                  {"kernel", kernel.machine.name},
                  {"assessment", std::string(AssessmentName(change.code.assessment))},
                  {"reasons", ReasonsJson(change.code.reasons)},
                  {"sources", kernel.sources}};
    if (change.time)
      entry["time_ns"] = {{"base", change.time->before}, {"new", change.time->after}};
    entry.update(counts(change.totals));
    entry.update({{"instruction_mix", counts(change.instruction_mix)}, {"diff", change.diff}});
    json.push_back(std::move(entry));
  }
  return json;
}

}  // namespace gridmark
