#include "results/compare/internal/programs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "definitions/trace_details.h"
#include "results/compare/internal/causes.h"
#include "results/compare/internal/estimate.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// Equal code may still get other arguments, or find other data in the cache. Such a change counts
// if it is far beyond what two processes differ by, which is up to 3% on an H100.
constexpr double kEqualCodeChangeByTurns = 0.10;
constexpr double kEqualCodeChangeApart = 0.25;
// A launch of a microsecond or two moves that much with the address of its data.
constexpr double kEqualCodeChangeNs = 1000;
// How much one process of a program usually differs from the next, on the GPU and on the host.
constexpr double kProcessNoise = 0.005;
constexpr double kHostNoise = 0.03;
constexpr double kLeastHostEffect = 0.05;
// No run is repeated for a kernel that cannot have lost more than this share of the GPU's time.
constexpr double kShareWorthSettling = 0.001;

using TimeIn = TimeSummary (*)(const Record&);
TimeSummary GpuTime(const Record& record) { return *TimeOf(record); }
TimeSummary StepTime(const Record& record) {
  return record.trace->step_ns.value_or(GpuTime(record));
}

std::vector<TimeSummary> TimesIn(const Outcome& outcome, TimeIn time) {
  std::vector<TimeSummary> times;
  for (const Record* record : outcome.repeats) {
    if (record->trace) times.push_back(time(*record));
  }
  return times;
}

double MedianIn(const Outcome& outcome, TimeIn time) {
  std::vector<double> medians;
  for (const TimeSummary& one : TimesIn(outcome, time)) medians.push_back(one.median);
  return medians.empty() ? 0 : Median(medians);
}

// The samples of two processes are no neighbours in time, so a round has only their medians.
std::vector<PairedChange> RoundsIn(const OutcomePair& pair, TimeIn time, double noise) {
  std::vector<PairedChange> rounds;
  for (const Record* next : pair.next.repeats) {
    const auto base = std::ranges::find(pair.base.repeats, next->round_id, &Record::round_id);
    if (next->round_id.empty() || base == pair.base.repeats.end() || !next->trace ||
        !(*base)->trace)
      continue;
    const TimeSummary a = time(**base);
    const TimeSummary b = time(*next);
    if (a.median <= 0 || b.median <= 0) continue;
    const auto error = [](const TimeSummary& t) {
      return (t.ci_high - t.ci_low) / (2 * kHalfOf95 * t.median);
    };
    rounds.push_back({std::log(b.median / a.median), std::hypot(error(a), error(b), noise)});
  }
  return rounds;
}

const TraceDetails* TraceOf(const Outcome& outcome) {
  return outcome.record == nullptr ? nullptr : outcome.record->trace.get();
}

void Doubt(CaseComparison& result, Cause cause) {
  if (result.verdict == Verdict::kSame) return;
  result.verdict = Verdict::kUnsure;
  result.note = cause.kind == Cause::Kind::kEnvironment ? "" : cause.summary;
  result.cause = std::move(cause);
}

Cause OfAutotuner() {
  return {Cause::Kind::kEnvironment, "autotuner",
          "an autotuner chose otherwise, among candidates that both sides have"};
}

// One program on one device.
class ProgramJudge {
 public:
  struct Entry {
    const OutcomePair* pair;
    CaseComparison* result;

    const Outcome& side(int i) const { return i == 0 ? pair->base : pair->next; }
    const TraceDetails* trace(int i) const { return TraceOf(side(i)); }
    // In one step.
    double Ns(int i) const {
      const std::optional<double>& ns = i == 0 ? result->base_ns : result->new_ns;
      return trace(i) == nullptr ? 0
                                 : ns.value_or(0) * (trace(i)->IsKernel() ? trace(i)->launches : 1);
    }
  };

  ProgramJudge(Entry whole, std::vector<Entry> kernels)
      : whole_(whole), kernels_(std::move(kernels)) {
    for (const Entry& kernel : kernels_) {
      for (const int i : {0, 1}) {
        if (kernel.trace(i) != nullptr) namesakes_[kernel.trace(i)->family] += i == 0 ? 1 : -1;
      }
    }
  }

  ProgramComparison Compare(const CompareOptions& options, std::vector<std::string>& warnings) {
    const CaseComparison& whole = *whole_.result;
    program_ = {.id = whole.id, .name = whole.name, .gpu_ns = {*whole.base_ns, *whole.new_ns}};
    whole_.result->lost_ns = whole_.Ns(1) - whole_.Ns(0);
    bool has_new_code = false;
    bool has_new_choice = false;
    std::array<bool, 2> has_rival = {};
    for (const Entry& kernel : kernels_) {
      for (const int i : {0, 1}) has_rival[i] |= kernel.Ns(i) > 0 && IsKnownToBoth(kernel);
    }
    for (const Entry& kernel : kernels_) {
      const bool differs = kernel.pair->matched() ? kernel.result->binary_changed != false : true;
      // A choice puts one kernel in another's place. One that is merely added is none, even if the
      // other side ran it during its set-up.
      const bool is_choice = IsKnownToBoth(kernel) && has_rival[0] && has_rival[1];
      (is_choice ? has_new_choice : has_new_code) |= differs && kernel.Ns(0) + kernel.Ns(1) > 0;
      JudgeKernel(kernel, is_choice);
    }
    FindRegroupings();
    if (has_new_choice && !has_new_code) {
      Doubt(*whole_.result, OfAutotuner());
    } else {
      program_.is_settled &= !IsOpen(whole_);
    }
    JudgeHost(options);
    if (!has_new_code && (has_new_choice || whole.binary_changed != true)) {
      warnings.push_back(
          absl::StrCat("both sides of ", whole.name, " ran the same code",
                       has_new_choice ? ", but for an autotuner's choices" : "",
                       "; if they were meant to differ, the change did not reach the kernels"));
    }
    if (whole_.side(0).record->settings_hash != whole_.side(1).record->settings_hash)
      warnings.push_back("the sides of " + whole.name + " were traced with different arguments");
    return program_;
  }

 private:
  // Whether the sides kept different code, but each has also run the other's.
  bool IsKnownToBoth(const Entry& kernel) const {
    if (kernel.pair->matched() && kernel.trace(0)->code_hash == kernel.trace(1)->code_hash)
      return false;
    return std::ranges::all_of(std::array{0, 1}, [&](int i) {
      return kernel.trace(i) == nullptr ||
             whole_.trace(1 - i)->HasTried(kernel.trace(i)->code_hash);
    });
  }

  // Why the two records of an ID may not stand for the same work, or nothing.
  std::string WhyIncomparable(const Entry& kernel) const {
    const double before = kernel.trace(0)->launches;
    const double after = kernel.trace(1)->launches;
    if (before != after && before > 0 && after > 0)
      return absl::StrCat("its launches in a step went from ", before, " to ", after);
    if (namesakes_.at(kernel.trace(1)->family) != 0 && kernel.result->binary_changed != false)
      return "the sides have different numbers of kernels of this name";
    return "";
  }

  void JudgeKernel(const Entry& kernel, bool is_choice) {
    CaseComparison& result = *kernel.result;
    result.lost_ns = kernel.Ns(1) - kernel.Ns(0);
    if (!kernel.pair->matched()) {
      result.cause =
          is_choice ? OfAutotuner() : Cause{Cause::Kind::kCode, "", "only one side launches it"};
      regrouped_.insert(&kernel);
      return;
    }
    if (!result.ratio) return;
    AddDifferences(*kernel.trace(0), *kernel.trace(1), result);
    if (const std::string why = WhyIncomparable(kernel); !why.empty()) {
      Doubt(result, {Cause::Kind::kCode, "", why});
      regrouped_.insert(&kernel);
    } else if (is_choice) {
      Doubt(result, OfAutotuner());
    } else {
      if (HasMoved(result.verdict) && result.binary_changed == false &&
          result.cause.kind == Cause::Kind::kUnknown)
        result.cause.summary =
            "the code and launch are the same, so its data or what runs before it changed";
      program_.is_settled &= !IsOpen(kernel);
    }
  }

  static void AddDifferences(const TraceDetails& base, const TraceDetails& next,
                             CaseComparison& result) {
    const auto add = [&](const char* metric, auto before, auto after) {
      if (before && after && *before != *after)
        result.differences.push_back(
            {metric, "", static_cast<double>(*before), static_cast<double>(*after)});
    };
    add("registers", base.registers, next.registers);
    add("spill_bytes", base.spill_bytes, next.spill_bytes);
    add("shared_bytes", base.shared_bytes, next.shared_bytes);
    std::vector<std::string> notes;
    if (!result.note.empty()) notes.push_back(result.note);
    for (const auto& [name, sizes] :
         {std::pair("grid ", &TraceDetails::grid), {"block ", &TraceDetails::block}}) {
      if (base.*sizes != next.*sizes && !(base.*sizes).empty() && !(next.*sizes).empty())
        notes.push_back(absl::StrCat(name, absl::StrJoin(base.*sizes, "x"), " -> ",
                                     absl::StrJoin(next.*sizes, "x")));
    }
    if (result.verdict != Verdict::kSame) result.note = absl::StrJoin(notes, "; ");
  }

  // Whether more rounds could change a verdict that matters.
  bool IsOpen(const Entry& entry) const {
    const CaseComparison& result = *entry.result;
    if (result.verdict != Verdict::kUnsure) return false;
    const double change = std::abs(std::log(result.ratio->value));
    const double farthest = std::max(result.ratio->high - 1, 1 - result.ratio->low);
    return (result.binary_changed != false || change >= kEqualCodeChangeByTurns) &&
           farthest * entry.Ns(0) >= kShareWorthSettling * whole_.Ns(0);
  }

  // Kernels belong together if they follow the same one of those that both sides have.
  void FindRegroupings() {
    std::map<const Entry*, std::array<std::vector<const Entry*>, 2>> groups;
    for (const int i : {0, 1}) {
      std::map<int, const Entry*> in_order;
      for (const Entry& kernel : kernels_) {
        if (kernel.trace(i) != nullptr && kernel.trace(i)->launches > 0)
          in_order[kernel.trace(i)->position] = &kernel;
      }
      const Entry* previous = nullptr;
      for (const auto& [position, kernel] : in_order) {
        if (regrouped_.contains(kernel)) {
          groups[previous][i].push_back(kernel);
        } else {
          previous = kernel;
        }
      }
    }
    for (const auto& [previous, sides] : groups) {
      Regrouping& group = program_.regroupings.emplace_back();
      for (const int i : {0, 1}) {
        for (const Entry* kernel : sides[i]) {
          group.kernels[i].push_back(KernelNameOf(*kernel->side(i).record));
          group.ns[i] += kernel->Ns(i);
        }
      }
    }
    std::ranges::sort(program_.regroupings, {}, [](const Regrouping& group) {
      return std::pair(-std::abs(group.ns[1] - group.ns[0]), group.kernels);
    });
  }

  // A step that got slower while the GPU's share of it did not is the host's doing.
  void JudgeHost(const CompareOptions& options) {
    const OutcomePair& pair = *whole_.pair;
    program_.step_ns = {MedianIn(pair.base, StepTime), MedianIn(pair.next, StepTime)};
    const TimedPair timed = {.base = TimesIn(pair.base, StepTime),
                             .next = TimesIn(pair.next, StepTime),
                             .min_effect = std::max(kLeastHostEffect, options.min_effect.general),
                             .timed_by_host = true,
                             .rounds = RoundsIn(pair, StepTime, kHostNoise)};
    const double growth = program_.step_ns[1] - program_.step_ns[0];
    const double idle_growth = growth - (program_.gpu_ns[1] - program_.gpu_ns[0]);
    if (std::abs(idle_growth) < timed.min_effect * program_.step_ns[0] ||
        idle_growth * growth <= 0 || std::min(program_.step_ns[0], program_.step_ns[1]) <= 0) {
      return;
    }
    const Judgement step = Judge({timed}, {.false_alarm_rate = options.false_alarm_rate})[0];
    // Between separate runs, the host may just have been busy.
    program_.host = timed.rounds.size() > 1 ? step.verdict : Verdict::kUnsure;
    program_.is_settled &= program_.host != Verdict::kUnsure;
    CaseComparison& whole = *whole_.result;
    if (program_.host != Verdict::kRegressed || whole.verdict == Verdict::kRegressed) return;
    whole.verdict = Verdict::kRegressed;
    whole.base_ns = step.base_ns;
    whole.new_ns = step.new_ns;
    whole.ratio = step.ratio;
    whole.lost_ns = step.new_ns - step.base_ns;
    whole.moved_kernel.clear();
    whole.note = "the times are of whole steps";
    whole.cause = {Cause::Kind::kEnvironment, "host", "the host is slower, not the kernels"};
  }

  Entry whole_;
  std::vector<Entry> kernels_;
  std::map<std::string, int> namesakes_;  // How many more of a family the base has.
  std::set<const Entry*> regrouped_;
  ProgramComparison program_;
};

}  // namespace

bool IsTraced(const OutcomePair& pair) {
  return TraceOf(pair.base) != nullptr && TraceOf(pair.next) != nullptr;
}

void AdaptToTrace(const OutcomePair& pair, TimedPair& timed) {
  timed.group += " traced";
  timed.timed_by_host = false;
  timed.rounds = RoundsIn(pair, GpuTime, kProcessNoise);
  const double base = MedianIn(pair.base, GpuTime);
  const double next = MedianIn(pair.next, GpuTime);
  const double limit = timed.rounds.size() > 1 ? kEqualCodeChangeByTurns : kEqualCodeChangeApart;
  const bool is_in_step = TraceOf(pair.base)->launches > 0 && TraceOf(pair.next)->launches > 0;
  if (is_in_step && std::abs(next - base) >= kEqualCodeChangeNs &&
      std::abs(std::log(next / base)) >= limit)
    timed.is_control = false;
}

void ComparePrograms(const std::vector<OutcomePair>& runs, const CompareOptions& options,
                     Comparison& comparison) {
  std::map<absl::string_view, CaseComparison*> results;
  for (CaseComparison& result : comparison.cases) {
    if (result.kind == RecordKind::kRun) results[result.id] = &result;
  }
  std::map<absl::string_view, std::vector<ProgramJudge::Entry>> kernels;
  std::vector<ProgramJudge::Entry> wholes;
  for (const OutcomePair& pair : runs) {
    const Record& record = pair.newest();
    if (!record.trace || !results.contains(record.id) || (pair.matched() && !IsTraced(pair)))
      continue;
    CaseComparison* result = results[record.id];
    if (record.trace->IsKernel()) {
      kernels[record.trace->program_id].push_back({&pair, result});
    } else if (result->ratio) {
      wholes.push_back({&pair, result});
    }
  }
  for (const ProgramJudge::Entry& whole : wholes) {
    comparison.programs.push_back(
        ProgramJudge(whole, kernels[whole.result->id]).Compare(options, comparison.warnings));
  }
}

}  // namespace gridmark
