#include "results/compare/internal/gate.h"

#include <algorithm>
#include <map>

#include "results/compare/internal/causes.h"
#include "results/compare/internal/differences.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

std::string StatusText(const Record& record) {
  return absl::StrCat(RecordStatusName(record.status), record.error.empty() ? "" : ": ",
                      record.error);
}

// A failure that repeated when it was tried again is by chance only if that very code is flaky.
bool IsChanceFailure(const OutcomePair& pair, const SeriesWindow* window) {
  const Record& next = *pair.next.record;
  if (!IsMishap(next.status) || window == nullptr || DriverChanged(pair)) return false;
  if (pair.next.failures == 1) return window->is_flaky || window->has_passed_often;
  return window->is_flaky && RanTheSameCode(pair) == true;
}

std::pair<Verdict, std::string> VerdictByStatus(const Record* base, const Record* next) {
  const bool passed = WasTried(base) && !IsFailure(base->status);
  if (passed && next != nullptr && next->skip_reason == kSkipTooLarge)
    return {Verdict::kFailed, "it no longer fits: " + next->error};
  if (next != nullptr && !WasTried(next) && WasTried(base) &&
      base->status == RecordStatus::kCompileError)
    return {Verdict::kUnsure, "compiles now, but did not run; the base had a " + StatusText(*base)};
  if (!WasTried(next)) return {Verdict::kRemoved, next == nullptr ? "" : StatusText(*next)};
  const bool fails = IsFailure(next->status);
  if (!WasTried(base))
    return {fails ? Verdict::kFailed : Verdict::kAdded, fails ? StatusText(*next) : ""};
  if (!passed) {
    if (next->status == RecordStatus::kWrongResult && base->status != next->status)
      return {Verdict::kFailed, StatusText(*next)};
    if (fails) return {Verdict::kSame, "still fails: " + StatusText(*next)};
    if (IsUnchanged(*next)) return {Verdict::kSame, "skipped as unchanged, and failed before"};
    return {Verdict::kImproved, "passes now, after " + StatusText(*base)};
  }
  if (fails) return {Verdict::kFailed, StatusText(*next)};
  if (IsUnchanged(*next)) {
    if (BinaryChanged(*base, *next) != true)
      return {Verdict::kSame, "skipped: the binary is unchanged"};
    return {Verdict::kUnsure, "skipped as unchanged, but its binary is not the base's"};
  }
  if (IsUnchanged(*base)) {
    if (BinaryChanged(*base, *next) == false)
      return {Verdict::kSame, "the base has no time, but the same binary"};
    return {Verdict::kUnsure,
            "the base has no time, as it was skipped as unchanged; --history has its last one"};
  }
  return {Verdict::kUnsure, TimeOf(*next) ? "the base has no time" : "the new record has no time"};
}

enum class Coverage {
  kCompared,
  kKnownEqual,  // It needed no measurement.
  kMissed,      // It should have been compared, and was not.
  kBeside,      // It has no counterpart, or nothing to measure on either side.
};

Coverage CoverageOf(const OutcomePair& pair, const CaseComparison* result) {
  const Record* base = pair.base.record;
  const Record* next = pair.next.record;
  if (next == nullptr) return WasTried(base) ? Coverage::kMissed : Coverage::kBeside;
  if (next->skip_reason == kSkipNoKernels) return Coverage::kBeside;
  if (result == nullptr || !WasTried(next)) return Coverage::kMissed;
  if (result->ratio || result->verdict == Verdict::kFailed || result->verdict == Verdict::kImproved)
    return Coverage::kCompared;
  if (!WasTried(base)) return base == nullptr ? Coverage::kBeside : Coverage::kMissed;
  if (result->verdict == Verdict::kSame)
    return IsFailure(next->status) && !result->flaky ? Coverage::kBeside : Coverage::kKnownEqual;
  // Two runs that only checked their results have compared all that they were meant to.
  const auto only_checked = [](const Record& record) {
    return record.status == RecordStatus::kOk && record.samples_ns.empty() && !record.time_ns;
  };
  return only_checked(*base) && only_checked(*next) ? Coverage::kCompared : Coverage::kMissed;
}

std::string WhyMissed(const OutcomePair& pair, const CaseComparison* result) {
  if (pair.next.record == nullptr) return "it has no new record";
  if (!WasTried(pair.next.record)) return StatusText(*pair.next.record);
  return result->note.empty() ? "the base did not run it" : result->note;
}

}  // namespace

bool WasTried(const Record* record) {
  return record != nullptr && (record->status != RecordStatus::kSkipped || IsUnchanged(*record));
}

void JudgeUntimed(const OutcomePair& pair, const SeriesWindow* window, CaseComparison& result) {
  std::tie(result.verdict, result.note) = VerdictByStatus(pair.base.record, pair.next.record);
  result.flaky = pair.next.flaky;
  if (!pair.matched()) return;
  if (result.verdict == Verdict::kFailed && IsChanceFailure(pair, window)) {
    result.verdict = Verdict::kUnsure;
    result.flaky = true;
  } else if (result.verdict == Verdict::kImproved && RanTheSameCode(pair) == true &&
             !DriverChanged(pair)) {
    result.verdict = Verdict::kSame;
    result.flaky = true;
  }
}

std::vector<std::string> FindProblems(const std::vector<OutcomePair>& runs,
                                      const CompareOptions& options, const Comparison& comparison) {
  std::map<absl::string_view, const CaseComparison*> results;
  for (const CaseComparison& result : comparison.cases) {
    if (result.kind == RecordKind::kRun) results[result.id] = &result;
  }
  std::map<Coverage, int> counts;
  std::vector<std::string> missed;
  std::string first_reason;
  bool new_side_missed = false;
  std::map<std::string, bool> has_run;  // By device.
  for (const OutcomePair& pair : runs) {
    const Record& record = pair.newest();
    const auto found = results.find(record.id);
    const CaseComparison* result = found == results.end() ? nullptr : found->second;
    const Coverage coverage = CoverageOf(pair, result);
    ++counts[coverage];
    has_run[record.device.name] |=
        WasTried(pair.next.record) && record.status != RecordStatus::kCompileError;
    if (coverage != Coverage::kMissed) continue;
    if (missed.empty()) first_reason = absl::StrCat(record.name, ": ", WhyMissed(pair, result));
    missed.push_back(record.name);
    new_side_missed |= pair.next.record != nullptr;
  }

  std::vector<std::string> problems;
  // Equal code needs no measurement, but it does not vouch for other code that got none.
  const bool is_settled =
      (counts[Coverage::kKnownEqual] > 0 || options.may_all_be_new) && !new_side_missed;
  // A limit on compilations is a gate of its own, on a host that may have no device.
  const bool gates_compiling = options.compile_limit && !comparison.compilations.empty() &&
                               std::ranges::none_of(runs, WasTried, [](const OutcomePair& pair) {
                                 return pair.base.record;
                               });
  if (!runs.empty() && counts[Coverage::kCompared] == 0 && !is_settled && !gates_compiling) {
    problems.push_back(
        absl::StrCat("no case could be compared", missed.empty() ? "" : "; ", first_reason));
  } else if (options.require_cases && !missed.empty()) {
    problems.push_back(absl::StrCat("every case is required, and these were not compared: ",
                                    ListSome(missed, 5), "; ", first_reason));
  }
  if (runs.empty() && comparison.compilations.empty() && options.compile_limit)
    problems.emplace_back(
        "no case could be compared: no compilation has its statistics on both sides");
  std::vector<std::string> absent;
  for (const auto& [device, has] : has_run) {
    if (!has) absent.push_back(device);
  }
  if (options.require_devices && !absent.empty())
    problems.push_back("every device is required, and these ran nothing: " + ListSome(absent, 5));
  return problems;
}

}  // namespace gridmark
