#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "experiments/why/suspects.h"

namespace gridmark {
namespace {

using Kind = Cause::Kind;

constexpr char kInLocalMemory[] =
    "values moved to local memory, as spills or as an indexed array: ";

constexpr double kLeastLostUnrolling = 1.9;
constexpr double kLeastShorterLoop = 1.4;
// Without counters, a hot loop's growth is believed only from this weight, which is about 20% of
// its cost. Smaller ones mostly come with another cause, such as other addresses.
constexpr double kLeastLoopWeight = 0.09;
constexpr double kHeavyLoopWeight = 0.15;
// Spills weigh this much if 1% of the hot loop's instructions access them.
constexpr double kLeastSpillWeight = 0.07;

// The reason, if it counts against the new side by at least so much.
const CodeReason* Against(const KernelDiff& code, absl::string_view kind, absl::string_view factor,
                          double least = 0) {
  const CodeReason* reason = FindReason(code, kind, factor);
  return reason != nullptr && reason->weight > least ? reason : nullptr;
}

int64_t CountF64(const KernelProfile& kernel) {
  static const RE2 kF64(R"(D(ADD|MUL|FMA)\b.*|v_(add|mul|fmac?)_f64.*)");
  return std::ranges::count_if(
      *kernel.listing, [](const Instruction& one) { return RE2::FullMatch(one->opcode, kF64); });
}

// How many passes through the new hot loop do the work of one through the old, from about two.
std::optional<double> LostUnrolling(const KernelPair& kernel) {
  const KernelDiff& code = kernel.code;
  const HotLoop& before = code.base->hot_loop;
  const HotLoop& after = code.next->hot_loop;
  if (!HasShorterLoop(kernel)) return std::nullopt;
  double passes = 1 / code.work_ratio.value_or(1);
  // In a loop that moves no data, only the arithmetic tells.
  const int64_t floats = after.mix.Count(InstructionClass::kFloat);
  if (before.is_loop && before.mix.MemoryCount() + after.mix.MemoryCount() == 0 && floats > 0)
    passes = static_cast<double>(before.mix.Count(InstructionClass::kFloat)) /
             static_cast<double>(floats);
  return passes >= kLeastLostUnrolling ? std::optional(passes) : std::nullopt;
}

void RuleOutInCode(const KernelPair& kernel, Suspects& suspects) {
  const KernelDiff& code = kernel.code;
  const auto add = [&](bool holds, const char* kind, const char* text) {
    if (holds && FindReason(code, kind) == nullptr) suspects.ruled_out.emplace_back(text);
  };
  const bool has_listings = code.base->listing && code.next->listing;
  add(!code.next->schedule.empty(), "schedule", "the schedule");
  add(!code.base->launches.empty() && !code.next->launches.empty(), "launch", "the launch");
  add(code.base->machine.resources.spill_bytes && code.next->machine.resources.spill_bytes,
      "spills", "spills");
  add(code.base->occupancy && code.next->occupancy, "occupancy", "the limit of resident warps");
  add(has_listings && code.base->mix.Count(InstructionClass::kMatrix) > 0, "matrix_units",
      "lost matrix instructions");
  add(code.work_ratio.has_value(), "memory_access", "narrower accesses");
}

}  // namespace

const CodeReason* FindReason(const KernelDiff& code, absl::string_view kind,
                             absl::string_view factor) {
  const auto found = std::ranges::find_if(code.reasons, [&](const CodeReason& reason) {
    return reason.kind == kind && (factor.empty() || reason.factor == factor);
  });
  return found == code.reasons.end() ? nullptr : &*found;
}

std::optional<std::string> GridChange(const KernelPair& kernel) {
  const CodeReason* reason = FindReason(kernel.code, "launch");
  if (reason == nullptr) return std::nullopt;
  const auto& [before, after] = std::tie(kernel.code.base->launches, kernel.code.next->launches);
  const bool has_same_sizes =
      std::ranges::equal(before, after, [](const KernelLaunch& a, const KernelLaunch& b) {
        return a.grid == b.grid && a.block == b.block && a.cluster == b.cluster;
      });
  return has_same_sizes ? std::nullopt : std::optional(reason->summary);
}

std::vector<Suspect> DeclaredChanges(const KernelPair& kernel) {
  std::vector<Suspect> found;
  if (const CodeReason* schedule = FindReason(kernel.code, "schedule"))
    found.push_back(
        {{Kind::kSchedule, "", "the schedule changed: " + schedule->summary}, "schedule"});
  const std::optional<std::string> grid = GridChange(kernel);
  const auto threads = [&](int side) {
    const std::vector<int64_t>& block = kernel.Side(side)->launches[0].block;
    return std::reduce(block.begin(), block.end(), int64_t{1}, std::multiplies());
  };
  if (grid && !kernel.code.code_changed) {
    found.push_back(
        {{Kind::kLaunch, "grid", "the code is the same, but not the launch: " + *grid}, "launch"});
  } else if (grid && found.empty() && threads(0) != threads(1)) {
    found.push_back({{Kind::kLaunch, "grid", "the launch changed: " + *grid}, "launch"});
  }
  return found;
}

bool HasLostMatrixUnits(const KernelPair& kernel) {
  // "HGMMA" of "HGMMA.64x256x16.F32". AMD's sizes are in the name, so only none at all is certain.
  const auto family = [](const KernelProfile& side) {
    const auto first = std::ranges::find(*side.listing, InstructionClass::kMatrix,
                                         [](const Instruction& one) { return one->kind; });
    return first == side.listing->end()
               ? ""
               : (*first)->opcode.substr(0, (*first)->opcode.find_first_of("._"));
  };
  return Against(kernel.code, "matrix_units", "") != nullptr &&
         family(*kernel.code.base) != family(*kernel.code.next);
}

bool HasShorterLoop(const KernelPair& kernel) {
  const HotLoop& after = kernel.code.next->hot_loop;
  return after.is_loop &&
         kLeastShorterLoop * after.mix.total < kernel.code.base->hot_loop.mix.total;
}

Suspects FindInCode(const KernelPair& kernel) {
  const KernelDiff& code = kernel.code;
  Suspects suspects;
  const auto add = [&](const CodeReason* reason, Kind kind, const char* factor, const char* lead) {
    if (reason != nullptr) {
      suspects.found.push_back(
          {{kind, factor, lead + reason->summary}, reason->kind == "launch" ? "launch" : "code"});
    }
  };
  const CodeReason* launch = FindReason(code, "launch");
  const CodeReason* occupancy = Against(code, "occupancy", "");
  const bool has_other_grid = GridChange(kernel).has_value();
  if (HasLostMatrixUnits(kernel))
    add(FindReason(code, "matrix_units"), Kind::kMatrixUnits, "", "it lost its matrix units: ");
  add(Against(code, "spills", "", kLeastSpillWeight), Kind::kSpills, "", kInLocalMemory);
  std::ranges::move(DeclaredChanges(kernel), std::back_inserter(suspects.found));
  // One that enters a loop may also stop its unrolling, so that the loops cannot be compared.
  const auto add_to_loop = [&](InstructionClass what, const CodeReason* reason, Kind kind,
                               const char* factor) {
    const HotLoop& loop = code.next->hot_loop;
    if (reason != nullptr) {
      add(reason, kind, factor, "there are more ");
    } else if (code.base->listing && loop.is_loop && loop.mix.Count(what) > 0 &&
               code.base->hot_loop.is_loop && code.base->hot_loop.mix.Count(what) == 0) {
      suspects.found.push_back(
          {{kind, factor,
            absl::StrCat("the hot loop now has ", factor, ": 0 -> ", loop.mix.Count(what))},
           "code"});
    }
  };
  add_to_loop(InstructionClass::kAtomic, Against(code, "memory_access", "atomics"),
              Kind::kMemoryAccess, "atomics");
  add(Against(code, "instructions", "vectors"), Kind::kInstructions, "vectors",
      "it computes on fewer values at once: ");
  add(Against(code, "memory_access", "width"), Kind::kMemoryAccess, "width",
      "its accesses are narrower: ");
  add(Against(code, "memory_access", "async_copies"), Kind::kStalls, "pipelining",
      "its loads no longer run ahead of their use: ");
  add_to_loop(InstructionClass::kBarrier,
              Against(code, "instructions", "barriers", kLeastLoopWeight), Kind::kStalls,
              "barriers");
  if (const std::optional<double> passes = LostUnrolling(kernel); passes && !has_other_grid) {
    suspects.found.push_back(
        {{Kind::kInstructions, "unrolling",
          absl::StrFormat("the hot loop is unrolled less: %.3g passes of %d instructions do the "
                          "work of one of %d",
                          *passes, code.next->hot_loop.mix.total, code.base->hot_loop.mix.total)},
         "code"});
  }
  if (code.base->listing && code.next->listing && CountF64(*code.base) == 0 &&
      CountF64(*code.next) > 0) {
    suspects.found.push_back(
        {{Kind::kInstructions, "f64",
          absl::StrCat("it now computes in f64: such instructions 0 -> ", CountF64(*code.next))},
         "code"});
  }
  // Far more instructions need more registers too.
  const CodeReason* count = Against(code, "instructions", "count", kLeastLoopWeight);
  if (!has_other_grid && occupancy != nullptr && count != nullptr &&
      count->weight >= kHeavyLoopWeight) {
    suspects.found.push_back({{.summary = "fewer warps fit, and it has far more instructions; only "
                                          "counters can tell which matters"},
                              "code"});
  }
  if (!has_other_grid)
    add(occupancy, Kind::kOccupancy, "", "fewer warps fit on a multiprocessor: ");
  // What asynchronous copies moved is not among the loaded bytes.
  if (FindReason(code, "memory_access", "async_copies") == nullptr)
    add(Against(code, "memory_access", "traffic", kLeastLoopWeight), Kind::kMemoryAccess, "traffic",
        "it loads more: ");
  add(Against(code, "memory_access", "shared_accesses", kLeastLoopWeight), Kind::kMemoryAccess,
      "shared_accesses", "it uses shared memory more: ");
  if (has_other_grid && DeclaredChanges(kernel).empty())
    add(launch, Kind::kLaunch, "grid", "the launch changed: ");
  add(count, Kind::kInstructions, "count", "it has more instructions: ");
  if (!HasLostMatrixUnits(kernel))
    add(Against(code, "matrix_units", ""), Kind::kMatrixUnits, "",
        "its matrix instructions are smaller: ");
  add(Against(code, "spills", ""), Kind::kSpills, "", kInLocalMemory);
  if (!code.code_changed && suspects.found.empty())
    add(launch, Kind::kLaunch, "arguments", "the code is the same, but not the launch: ");
  RuleOutInCode(kernel, suspects);
  return suspects;
}

}  // namespace gridmark
