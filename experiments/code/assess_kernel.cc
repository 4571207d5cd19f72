#include "experiments/code/assess_kernel.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "definitions/target_table.h"
#include "support/units.h"

namespace gridmark {
namespace {

using enum InstructionClass;

// The thresholds. docs/diff.md lists them, and says which measurements they were chosen on.
constexpr double kLeastCostRatio = 1.05;
constexpr double kLeastInstructionRatio = 1.10;
constexpr double kLeastBarrierRatio = 1.5;
constexpr double kLeastWidthRatio = 1.5;
constexpr double kLeastMatrixSizeRatio = 4;
constexpr double kLeastSpillRatio = 1.25;
constexpr double kLeastOccupancyRatio = 1.2;
// Fuller waves of blocks make up for fewer warps, but not for half as many.
constexpr double kLeastWaveRatio = 1.1;
constexpr double kMostOffsetRatio = 2;
// With more than this share of its warps, a multiprocessor hides latency about as well as with all.
constexpr double kAmpleOccupancy = 0.5;
// A loop that has grown by more than this may have been unrolled.
constexpr double kLeastUnrolling = 1.75;
// The reasons on one side must weigh this many times those on the other.
constexpr double kLeastMajority = 2;

// Cycles of one of a multiprocessor's four schedulers, roughly as on an H100. They only decide how
// much an instruction counts beside the others of its loop.
constexpr double kSpecialCycles = 4;
constexpr double kBarrierCycles = 20;
constexpr double kLeastAccessCycles = 4;    // The four share one path to L1 and shared memory,
constexpr double kCyclesPerLocalByte = 1;   // of 128 bytes a cycle for 32 threads.
constexpr double kCyclesPerGlobalByte = 8;  // About 15 bytes a cycle reach a multiprocessor.
constexpr double kUsualProductsPerCycle = 256;

double CostOf(const KernelProfile& kernel) {
  const InstructionMix& mix = kernel.hot_loop.mix;
  const std::string& processor = kernel.machine.processor;
  const TargetSpec* target = FindTarget(processor == "sm_90" ? "sm_90a" : processor);
  const int fma_per_cycle = target == nullptr ? 0 : target->gpu.matrix_fma_per_cycle;
  const double products_per_cycle =
      fma_per_cycle == 0 ? kUsualProductsPerCycle : fma_per_cycle / 4.0;
  double cycles = mix.total + mix.products / products_per_cycle +
                  kSpecialCycles * mix.Count(kSpecial) + kBarrierCycles * mix.Count(kBarrier);
  if (kernel.machine.backend == Backend::kCpu) return cycles;
  for (const auto& [access, count] : mix.widths) {
    const auto [kind, bytes] = access;
    // A matrix loop's operands mostly come from L2.
    const bool is_far = mix.Count(kMatrix) == 0 &&
                        (kind == kGlobalLoad || kind == kGlobalStore || kind == kAsyncCopy);
    cycles += count * std::max(kLeastAccessCycles,
                               bytes * (is_far ? kCyclesPerGlobalByte : kCyclesPerLocalByte));
  }
  return cycles;
}

bool HasSameCode(const KernelProfile& base, const KernelProfile& next) {
  const codegen::MachineKernel& before = base.machine;
  const codegen::MachineKernel& after = next.machine;
  const bool has_listings = base.listing && next.listing;
  // A CPU function's constants are not in its hash, but show in its listing.
  if (!base.hash.empty() && base.hash == next.hash &&
      !(has_listings && before.backend == Backend::kCpu))
    return true;
  return has_listings && before.processor == after.processor &&
         before.resources == after.resources && before.context == after.context &&
         DifferOnlyInNames(*base.listing, *next.listing, before.backend);
}

std::string FromTo(const absl::AlphaNum& before, const absl::AlphaNum& after) {
  return absl::StrCat(before, " -> ", after);
}

// Of the things that both sides know.
std::vector<std::string> LaunchDifferences(const KernelLaunch& base, const KernelLaunch& next) {
  std::vector<std::string> parts;
  const auto add_sizes = [&](const char* name, const std::vector<int64_t>& a,
                             const std::vector<int64_t>& b) {
    const auto text = [](absl::Span<const int64_t> sizes) {
      while (sizes.size() > 1 && sizes.back() == 1) sizes.remove_suffix(1);
      return absl::StrJoin(sizes, "x");
    };
    if (!a.empty() && !b.empty() && text(a) != text(b))
      parts.push_back(name + FromTo(text(a), text(b)));
  };
  add_sizes("grid ", base.grid, next.grid);
  add_sizes("block ", base.block, next.block);
  if (base.cluster && next.cluster && base.cluster != next.cluster)
    parts.push_back("cluster " + FromTo(*base.cluster, *next.cluster));
  if (base.shared_bytes && next.shared_bytes && base.shared_bytes != next.shared_bytes)
    parts.push_back("dynamic shared memory " +
                    FromTo(FormatBytes(*base.shared_bytes), FormatBytes(*next.shared_bytes)));
  // Equal code does not read an argument that only one side has, such as Triton's for a profiler.
  const auto [own, other] = std::ranges::mismatch(base.arguments, next.arguments);
  if (parts.empty() && own != base.arguments.end() && other != next.arguments.end())
    parts.emplace_back("other arguments");
  return parts;
}

bool AreApart(int64_t a, int64_t b, double ratio) {
  return std::max(a, b) > ratio * std::min(a, b);
}

// A kernel may have several loops of like weight, such as one that loads a tile and one that stores
// it. And unrolling an inner loop peels some of its passes into the outer one.
bool AreCounterparts(const HotLoop& base, const HotLoop& next) {
  const auto gain = [&](InstructionClass kind) {
    return (next.mix.Count(kind) > 0) - (base.mix.Count(kind) > 0);
  };
  const bool is_nested =
      base.is_loop && next.is_loop && base.inner_instructions > 0 && next.inner_instructions > 0;
  return gain(kMatrix) == 0 && gain(kGlobalLoad) * gain(kGlobalStore) >= 0 &&
         !(is_nested &&
           AreApart(base.inner_instructions, next.inner_instructions, kLeastUnrolling));
}

class Assessor {
 public:
  Assessor(const KernelProfile& base, const KernelProfile& next) : base_(base), next_(next) {}

  KernelAssessment Assess() && {
    result_.code_changed = !HasSameCode(base_, next_);
    CompareLaunches();
    if (!result_.code_changed && !result_.launch_changed) return {};
    if (base_.hash.empty() || next_.hash.empty()) Add("instructions", 0, "its code is not known");
    if (base_.schedule != next_.schedule && !base_.schedule.empty() && !next_.schedule.empty())
      Add("schedule", 0, FromTo(base_.schedule, next_.schedule));
    CompareOccupancy();
    if (result_.code_changed && base_.listing && next_.listing) {
      CompareMatrixUnits();
      CompareVectors();
      result_.work_ratio = WorkRatio();
      if (result_.work_ratio) CompareHotLoops(*result_.work_ratio);
    }
    CompareSpills();
    CompareScratch();
    if (result_.code_changed && result_.reasons.empty() && base_.listing && next_.listing)
      NoteReordering();
    Conclude();
    return std::move(result_);
  }

 private:
  void Add(const char* kind, double weight, std::string summary, const char* factor = "") {
    result_.reasons.push_back({kind, std::move(summary), weight, factor});
  }

  // Adds a reason if `ratio` is at least `least`, or at most its inverse. Above 1 is worse.
  void AddIfBeyond(const char* kind, double ratio, double least, double weight,
                   const std::string& summary, const char* factor = "") {
    if (ratio >= least || ratio * least <= 1)
      Add(kind, std::copysign(weight, ratio - 1), summary, factor);
  }

  void CompareLaunches() {
    if (base_.launches.empty() || next_.launches.empty()) return;
    std::vector<std::string> parts;
    for (size_t i = 0; parts.empty() && i < std::min(base_.launches.size(), next_.launches.size());
         ++i)
      parts = LaunchDifferences(base_.launches[i], next_.launches[i]);
    if (parts.empty() && base_.launches.size() != next_.launches.size() &&
        !base_.launches[0].grid.empty() && !next_.launches[0].grid.empty())
      parts.push_back("distinct launches " + FromTo(base_.launches.size(), next_.launches.size()));
    result_.launch_changed = !parts.empty();
    if (result_.launch_changed) Add("launch", 0, absl::StrJoin(parts, ", "));
  }

  void CompareOccupancy() {
    // A bare file does not tell the dynamic shared memory that the other side may count.
    if (!base_.occupancy || !next_.occupancy || base_.launches.empty() != next_.launches.empty())
      return;
    const Occupancy& before = *base_.occupancy;
    const Occupancy& after = *next_.occupancy;
    const Occupancy& lower = before.warps < after.warps ? before : after;
    if (before.warps == after.warps) return;
    if (lower.warps == 0)
      return Add("occupancy", after.warps == 0 ? 1 : -1,
                 "blocks that fit " +
                     FromTo(before.warps > 0 ? "some" : "none", after.warps > 0 ? "some" : "none"));
    const auto& [old_resources, new_resources] =
        std::tie(base_.machine.resources, next_.machine.resources);
    const std::string cause =
        lower.limit == "registers" && old_resources.registers != new_resources.registers
            ? ", as registers went " + FromTo(*old_resources.registers, *new_resources.registers)
        : lower.limit == "shared_memory" && FormatBytes(base_.shared_bytes.value_or(0)) !=
                                                FormatBytes(next_.shared_bytes.value_or(0))
            ? ", as shared memory went " + FromTo(FormatBytes(base_.shared_bytes.value_or(0)),
                                                  FormatBytes(next_.shared_bytes.value_or(0)))
            : "";
    std::string summary = "resident warps " + FromTo(before.warps, after.warps) + cause;
    if (lower.assumes_block)
      absl::StrAppend(&summary, ", if a block has ", kAssumedBlockThreads, " threads");
    const double ratio = static_cast<double>(before.warps) / after.warps;
    if (before.waves > 0 && after.waves > 0 && before.waves != after.waves && HasSameGrid()) {
      absl::StrAppend(&summary, ", and waves of blocks ", FromTo(before.waves, after.waves));
      // A wave that is partly empty takes as long as a full one.
      const double slots = after.waves / ratio / before.waves;
      if (std::min(before.waves, after.waves) == 1)
        return Add("occupancy", std::copysign(0.2, ratio - 1), summary);
      const bool is_offset = ratio > 1 ? slots * kLeastWaveRatio <= 1 : slots >= kLeastWaveRatio;
      if (is_offset && std::max(ratio, 1 / ratio) < kMostOffsetRatio)
        return Add("occupancy", 0, summary);
    }
    // Another grid says how the work is divided, not how much of it is under way.
    if (lower.limit != "grid" && lower.warps <= kAmpleOccupancy * lower.most_warps)
      AddIfBeyond("occupancy", ratio, kLeastOccupancyRatio, 0.2 * std::abs(std::log(ratio)),
                  summary);
  }

  bool HasSameGrid() const {
    if (base_.launches.empty() || next_.launches.empty()) return false;
    const KernelLaunch& before = base_.launches[0];
    return !before.grid.empty() && before.grid == next_.launches[0].grid &&
           before.block == next_.launches[0].block;
  }

  void CompareMatrixUnits() {
    const int64_t before = base_.mix.Count(kMatrix);
    const int64_t after = next_.mix.Count(kMatrix);
    if ((before == 0) != (after == 0)) {
      Add("matrix_units", after == 0 ? 1 : -1, "matrix instructions " + FromTo(before, after));
    } else if (base_.mix.products > 0 && next_.mix.products > 0) {
      const auto first = [](const KernelProfile& kernel) {
        return std::ranges::find(*kernel.listing, kMatrix,
                                 [](const Instruction& one) { return one->kind; })
            ->operation->opcode;
      };
      AddIfBeyond("matrix_units", base_.mix.products / before / (next_.mix.products / after),
                  kLeastMatrixSizeRatio, 0.2,
                  "matrix instruction " + FromTo(first(base_), first(next_)));
    }
  }

  void CompareVectors() {
    const auto widest = [](const KernelProfile& kernel) {
      int bits = 0;
      for (const Instruction& one : *kernel.listing) bits = std::max(bits, one->vector_bits);
      return bits;
    };
    const int before = widest(base_);
    const int after = widest(next_);
    if (before == 0 || after == 0) return;
    const double ratio = static_cast<double>(before) / after;
    AddIfBeyond("instructions", ratio, kLeastWidthRatio, 0.3 * std::abs(std::log(ratio)),
                "widest arithmetic " + FromTo(before, after) + " bits", "vectors");
  }

  // A loop may have been unrolled, or a tile enlarged. The work that a compiler cannot add or leave
  // out shows by how much. Where such counts disagree, the smallest change is believed.
  std::optional<double> WorkRatio() {
    const InstructionMix& before = base_.hot_loop.mix;
    const InstructionMix& after = next_.hot_loop.mix;
    const bool is_same_shape = base_.hot_loop.is_loop == next_.hot_loop.is_loop;
    if (!AreCounterparts(base_.hot_loop, next_.hot_loop)) return std::nullopt;
    if (is_same_shape && !base_.hot_loop.is_loop && HasSameGrid()) return 1;
    if (before.products > 0 && after.products > 0) return after.products / before.products;
    std::vector<double> ratios;
    const auto add = [&](double a, double b) {
      if (a > 0 && b > 0) ratios.push_back(b / a);
    };
    add(before.Count(kMatrix), after.Count(kMatrix));
    add(before.Bytes(kGlobalLoad) + before.Bytes(kAsyncCopy),
        after.Bytes(kGlobalLoad) + after.Bytes(kAsyncCopy));
    add(before.Bytes(kGlobalStore), after.Bytes(kGlobalStore));
    if (ratios.empty()) add(before.Bytes(kSharedLoad), after.Bytes(kSharedLoad));
    const bool moves_data = !ratios.empty();
    add(before.Count(kFloat), after.Count(kFloat));
    if (ratios.empty()) {
      const bool may_be_unrolled =
          base_.hot_loop.is_loop && AreApart(before.total, after.total, kLeastUnrolling);
      return is_same_shape && !may_be_unrolled ? std::optional(1.0) : std::nullopt;
    }
    const auto [low, high] = std::ranges::minmax(ratios);
    if (!is_same_shape && (ratios.size() == 1 || high > kLeastWidthRatio * low))
      return std::nullopt;
    const double nearest =
        std::ranges::min(ratios, {}, [](double ratio) { return std::abs(std::log(ratio)); });
    if (moves_data) return low < 1 && high > 1 ? 1 : nearest;
    // Twice the arithmetic may be unrolling, or twice the work. Any other multiple is the latter.
    const double doublings = std::log2(nearest);
    return std::round(doublings) != 0 && std::abs(doublings - std::round(doublings)) < 0.01
               ? std::nullopt
               : std::optional(1.0);
  }

  std::string Place() const { return next_.hot_loop.is_loop ? " in the hot loop" : ""; }

  // "12 -> 30, for 2.00 times the work"
  static std::string Counts(int64_t before, int64_t after, double work) {
    return FromTo(before, after) +
           (std::abs(work - 1) < 0.01 ? "" : absl::StrFormat(", for %.3g times the work", work));
  }

  void CompareHotLoops(double work) {
    const InstructionMix& before = base_.hot_loop.mix;
    const InstructionMix& after = next_.hot_loop.mix;
    if (before.total == 0 || after.total == 0) return;
    cost_change_ = std::log(CostOf(next_) / work / CostOf(base_));
    CompareWidths(kGlobalLoad, "global loads");
    CompareWidths(kGlobalStore, "global stores");
    const auto copies = [](const InstructionMix& mix) { return mix.Count(kAsyncCopy) > 0; };
    if (copies(before) != copies(after) &&
        (copies(before) ? after : before).Count(kGlobalLoad) > 0) {
      Add("memory_access", copies(before) ? 0.2 : -0.2,
          "asynchronous copies" + Place() + " " +
              FromTo(before.Count(kAsyncCopy), after.Count(kAsyncCopy)),
          "async_copies");
    }
    if (std::abs(cost_change_) < std::log(kLeastCostRatio)) return;
    // The loop's cost has moved. These say what moved it.
    const auto explain = [&](const char* kind, const char* factor, const char* what, int64_t a,
                             int64_t b, double least) {
      const double ratio = std::max(b / work, 0.1) / std::max<double>(a, 0.1);
      if ((ratio > 1) == (cost_change_ > 0))
        AddIfBeyond(kind, ratio, least, std::abs(cost_change_) / 2,
                    what + Place() + " " + Counts(a, b, work), factor);
    };
    const auto shared = [](const InstructionMix& mix) {
      return mix.Count(kSharedLoad) + mix.Count(kSharedStore);
    };
    explain("instructions", "count", "instructions", before.total, after.total,
            kLeastInstructionRatio);
    explain("instructions", "barriers", "barriers", before.Count(kBarrier), after.Count(kBarrier),
            kLeastBarrierRatio);
    explain("memory_access", "shared_accesses", "accesses to shared memory", shared(before),
            shared(after), kLeastWidthRatio);
    explain("memory_access", "traffic", "bytes loaded by a thread", before.Bytes(kGlobalLoad),
            after.Bytes(kGlobalLoad), kLeastWidthRatio);
    explain("memory_access", "atomics", "atomics", before.Count(kAtomic), after.Count(kAtomic),
            kLeastWidthRatio);
  }

  void CompareWidths(InstructionClass kind, const char* what) {
    const auto width = [&](const InstructionMix& mix) {
      const auto unknown = mix.widths.find({kind, 0});
      const int64_t known = mix.Count(kind) - (unknown == mix.widths.end() ? 0 : unknown->second);
      return mix.Bytes(kind) * 8.0 / std::max<int64_t>(1, known);
    };
    const double before = width(base_.hot_loop.mix);
    const double after = width(next_.hot_loop.mix);
    if (before == 0 || after == 0) return;
    AddIfBeyond(
        "memory_access", before / after, kLeastWidthRatio, 0.1 * std::abs(std::log(before / after)),
        absl::StrFormat("width of %s%s %.0f -> %.0f bits", what, Place(), before, after), "width");
  }

  void CompareSpills() {
    const std::optional<int64_t> before = base_.machine.resources.spill_bytes;
    const std::optional<int64_t> after = next_.machine.resources.spill_bytes;
    if (!before || !after || before == after) return;
    std::string summary = "spills " + FromTo(FormatBytes(*before), FormatBytes(*after));
    const InstructionMix& hot = (after > before ? next_ : base_).hot_loop.mix;
    const int64_t old_accesses = base_.hot_loop.mix.Count(kSpill);
    const int64_t new_accesses = next_.hot_loop.mix.Count(kSpill);
    if (base_.listing && next_.listing && next_.hot_loop.is_loop)
      absl::StrAppend(&summary, ", with accesses in the hot loop ",
                      FromTo(old_accesses, new_accesses));
    const double share = std::abs(new_accesses - old_accesses) /
                         static_cast<double>(std::max<int64_t>(1, hot.total));
    AddIfBeyond("spills", std::max<double>(*after, 0.1) / std::max<double>(*before, 0.1),
                kLeastSpillRatio, 0.03 + std::min(4 * share, 1.0), summary);
  }

  void CompareScratch() {
    const codegen::KernelResources& before = base_.machine.resources;
    const codegen::KernelResources& after = next_.machine.resources;
    if (!before.scratch_bytes || !after.scratch_bytes || before.spill_bytes != after.spill_bytes)
      return;
    const bool is_hot = base_.hot_loop.mix.Count(kSpill) != next_.hot_loop.mix.Count(kSpill);
    AddIfBeyond(
        "spills",
        std::max<double>(*after.scratch_bytes, 0.1) / std::max<double>(*before.scratch_bytes, 0.1),
        kLeastSpillRatio, is_hot ? 0.5 : 0.03,
        "scratch memory " +
            FromTo(FormatBytes(*before.scratch_bytes), FormatBytes(*after.scratch_bytes)));
  }

  void NoteReordering() {
    const std::string& callees = base_.machine.callees;
    if (!callees.empty() && !next_.machine.callees.empty() && callees != next_.machine.callees)
      return Add("instructions", 0, "a function that it calls changed");
    if (base_.machine.code == next_.machine.code)
      return Add("instructions", 0, "only its resources, or a function or table that it uses");
    const auto opcodes = [](const KernelProfile& kernel) {
      std::map<absl::string_view, int> counts;
      for (const Instruction& instruction : *kernel.listing) ++counts[instruction->opcode];
      return counts;
    };
    if (base_.mix.counts == next_.mix.counts && opcodes(base_) == opcodes(next_))
      Add("instructions", 0, "the same opcodes, with other operands, order or stalls");
  }

  // Code that is not optimised looks frugal: its values are on the stack, and its loops are short.
  bool MayBeBetter() const {
    const bool spills_more = std::ranges::any_of(result_.reasons, [](const CodeReason& reason) {
      return reason.kind == std::string_view("spills") && reason.weight > 0;
    });
    if (spills_more) return false;
    const double work = result_.work_ratio.value_or(1);
    return work * kLeastUnrolling > 1 &&
           next_.mix.total <= kLeastUnrolling * std::max(work, 1.0) * base_.mix.total;
  }

  void Conclude() {
    double worse = 0;
    double better = 0;
    for (const CodeReason& reason : result_.reasons)
      (reason.weight > 0 ? worse : better) += std::abs(reason.weight);
    result_.assessment = worse > kLeastMajority * better ? CodeAssessment::kWorse
                         : better > kLeastMajority * worse && MayBeBetter()
                             ? CodeAssessment::kBetter
                             : CodeAssessment::kChanged;
    const double direction = result_.assessment == CodeAssessment::kBetter ? -1 : 1;
    std::ranges::sort(result_.reasons, {}, [&](const CodeReason& reason) {
      return std::tuple(-direction * reason.weight, reason.kind, reason.summary);
    });
    // Any change may cost time: more so with another launch or other loops, and the more the loop's
    // cost moved.
    result_.risk = 0.01 + worse + 0.1 * better +
                   (result_.launch_changed || !result_.work_ratio ? 0.05 : 0) +
                   std::max(cost_change_, -0.25 * cost_change_);
  }

  const KernelProfile& base_;
  const KernelProfile& next_;
  KernelAssessment result_;
  double cost_change_ = 0;  // The logarithm of the hot loops' ratio, for the same work.
};

}  // namespace

absl::string_view AssessmentName(CodeAssessment assessment) {
  constexpr std::array kNames = {"worse", "better", "changed", "added", "removed", "same"};
  return kNames[static_cast<size_t>(assessment)];
}

KernelAssessment AssessKernel(const KernelProfile& base, const KernelProfile& next) {
  return Assessor(base, next).Assess();
}

}  // namespace gridmark
