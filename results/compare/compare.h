// Verdicts between two sets of records. docs/results.md describes the method, and
// compare_output.h prints the result.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "definitions/record.h"
#include "support/status.h"

namespace gridmark {

// From the most urgent to the least.
enum class Verdict { kFailed, kRegressed, kImproved, kUnsure, kAdded, kRemoved, kSame };

// "regressed"
absl::string_view VerdictName(Verdict verdict);

// What a verdict is put down to.
struct Cause {
  // Records alone tell only the first three. In place of kCode, `why` gives one of the others.
  enum class Kind {
    kUnknown,
    kCode,
    kEnvironment,
    kSchedule,
    kLaunch,
    kFusion,
    kSpills,
    kOccupancy,
    kMatrixUnits,
    kMemoryAccess,
    kInstructions,
    kStalls,
  };

  Kind kind = Kind::kUnknown;
  // A part of the kind, such as "bank_conflicts". Of the environment: "card", "driver", "clock",
  // "load", "host" or "autotuner".
  std::string factor;
  std::string summary;  // "the driver went from 580 to 590"
};
GM_DECLARE_JSON(Cause);

// "environment"
absl::string_view CauseName(Cause::Kind kind);

// {"kind": ..., "summary": ...}, with "factor" if there is one.
Json CauseJson(const Cause& cause);

// The least change that counts, as a fraction: 0.02 is 2%.
struct MinEffect {
  double general = 0.02;
  // A regular expression and its fraction. The first that matches part of a case's name applies.
  std::vector<std::pair<std::string, double>> by_pattern;
};

// The past of one series, measured as the new side is.
struct SeriesWindow {
  std::vector<double> times_ns;    // One for each commit, the oldest first.
  size_t level_count = 0;          // How many of the last stand for the series' present level.
  std::vector<size_t> steps = {};  // The index of each time that starts another level, in order.

  // The times hold for the new side's card, within `card_error`. Both of these are logarithms.
  bool knows_card = false;
  double card_error = 0;
  double base_card_shift = 0;  // How much slower the new side's card runs the case than the base's.
  bool base_has_other_code = false;  // Than that of the present level.

  // These may be all that a window has.
  bool is_flaky = false;          // One build of the case has both failed and passed.
  bool has_passed_often = false;  // The new side's code has, at several commits.
};

struct CompareOptions {
  MinEffect min_effect;
  // The chance that a matrix without any change has a case called regressed or improved.
  double false_alarm_rate = 0.02;
  // The deviation of a time between runs, as a fraction. It replaces every estimate.
  std::optional<double> noise;
  // Growth of compile time, binary size, registers or the number of kernels beyond this fraction is
  // a regression, as are new spills. Without it they are only listed.
  std::optional<double> compile_limit;
  // Compare times from other hardware, or taken by another method.
  bool force = false;
  std::map<std::string, SeriesWindow> history;  // By run ID.
  // A case's base time is its window's level, not its base record's time.
  bool window_is_base = false;
  // It fails unless every case of either side was compared, or every device ran some.
  bool require_cases = false;
  bool require_devices = false;
  // The sides are two compilers or devices, so their hardware and cards are meant to differ.
  bool by_model = false;
  // The sides are a part of two larger sets that do have cases in common, as a shard is. So it is
  // no fault if all its cases are new.
  bool may_all_be_new = false;
};

// A figure that differs between the sides. It is zero on a side that lacks the kernel.
struct Difference {
  // "time_ns", "registers", "spill_bytes" or "shared_bytes" of a kernel; "compile_time_ns",
  // "binary_bytes" or "kernel_count" of a whole compilation.
  std::string metric;
  std::string kernel;
  double before = 0;
  double after = 0;
};

struct Ratio {
  double value = 1;  // New over base.
  double low = 1;    // Its 95% interval, for this case alone.
  double high = 1;
  double noise = 0;  // The deviation of its logarithm.
  // "given", "rounds", "history", "repeats", "controls", "matrix" or "assumed".
  std::string noise_source;
};

struct CaseComparison {
  RecordKind kind = RecordKind::kRun;
  std::string id;
  std::string name;
  std::string device;
  Verdict verdict = Verdict::kUnsure;
  std::string note;  // Why there is no ratio, or what else bears on the verdict.
  std::optional<double> base_ns;
  std::optional<double> new_ns;
  std::optional<Ratio> ratio;
  std::optional<bool> binary_changed;
  std::string moved_kernel;  // Of a regressed or improved case: the kernel that explains most.
  // Each kernel's time, the largest change first, then what changed in the case's compilation.
  std::vector<Difference> differences;
  Cause cause = {};
  bool flaky = false;  // It fails only now and then.
  // Of a traced case: how much longer a step of its program takes for it. It may be negative.
  std::optional<double> lost_ns = std::nullopt;
  bool only_launch_changed = false;  // The binary changed, but not its code.
  std::string schedules = {};        // "A -> B", if that of the moved kernel changed.
};

struct CompilationComparison {
  std::string id;
  std::string name;
  std::optional<bool> binary_changed;
  // Compile time is here only if it moved beyond its noise, by 25% and 50 ms or more.
  std::vector<Difference> differences;
};

// Kernels that stand at one place in a step, and that the sides do not share one to one: they
// appeared, vanished or were fused differently. Each pair here is of the base and the new side.
struct Regrouping {
  std::array<std::vector<std::string>, 2> kernels;
  std::array<double, 2> ns{};  // Of all of them, in one step.
};

// A program that both sides traced, on one device.
struct ProgramComparison {
  std::string id;  // Of the case of the whole.
  std::string name;
  std::array<double, 2> gpu_ns{};  // In one step.
  std::array<double, 2> step_ns{};
  Verdict host = Verdict::kSame;        // On the part of a step in which the GPU is idle.
  std::vector<Regrouping> regroupings;  // The largest change first.
  bool is_settled = true;               // No further round would change a verdict that matters.
};

// A case of a workload. Its times are those of one run of it.
struct WorkloadContributor {
  std::string id;
  std::string name;
  Verdict verdict = Verdict::kSame;
  double weight = 0;
  double base_ns = 0;
  double new_ns = 0;

  double change_ns() const { return weight * (new_ns - base_ns); }
};

// The weighted sum of the cases of one workload (definitions/weights.h) in one configuration, with
// the new side's weights. It is an estimate of the workload's time, and bears on no verdict.
struct WorkloadEstimate {
  std::string name;           // "resnet50"
  std::string configuration;  // "sm_90a/splitk warm @ h100". By model, "BASE -> NEW".
  // The sums are of the cases that were compared, and of unchanged ones that either side timed.
  int compared = 0;
  int unchanged = 0;
  int unchanged_without_time = 0;
  int failed = 0;   // On either side.
  int missing = 0;  // A side has no time to compare, or only another configuration has the case.
  double base_ns = 0;
  double new_ns = 0;
  std::optional<Ratio> ratio;  // Absent if nothing is in the sums. It has no `noise_source`.
  double unsure_ns = 0;        // The part of their difference that is from `unsure` cases.
  // The part of the workload's time that the sums have, if every case has a time on some side.
  std::optional<double> share;
  std::vector<WorkloadContributor> contributors;  // The ten that changed the sum most, in order.

  int cases() const { return compared + unchanged + unchanged_without_time + failed + missing; }
};

struct Comparison {
  // The most urgent first. Every run is here unless neither side tried it. A compilation is here
  // if it regressed, or if it failed and no run has failed for that reason.
  std::vector<CaseComparison> cases;
  std::vector<CompilationComparison> compilations;  // Those that passed on both sides.
  std::vector<std::string> missing_devices;         // They reported on the base side only.
  std::optional<double> geometric_mean;             // Of all ratios.
  std::vector<std::string> warnings;
  // Why it fails whatever the verdicts are, such as that nothing was measured.
  std::vector<std::string> problems = {};
  std::vector<ProgramComparison> programs = {};
  std::vector<WorkloadEstimate> workloads = {};  // By name, then by configuration.

  int Count(Verdict verdict) const;

  // Whether no case regressed or failed, and there is no problem.
  bool Passed() const;
};

// Matches cases by ID. Several records of one case and build are repeats, and their spread is that
// case's noise; records of an earlier build are passed over. Equal code is never `regressed`,
// unless the driver changed. Cases that were timed by two methods are `unsure`.
// It is an error if that leaves nothing to compare, if no ID is on both sides, or if
// a case ran on two models of hardware.
absl::StatusOr<Comparison> Compare(absl::Span<const Record> base, absl::Span<const Record> next,
                                   const CompareOptions& options = {});

}  // namespace gridmark
