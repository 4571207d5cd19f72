#include "experiments/program_contest.h"

#include <iostream>
#include <random>
#include <thread>

#include "definitions/trace_details.h"
#include "runners/timing/sampler.h"
#include "runners/workers/device_lock.h"

namespace gridmark {
namespace {

constexpr int kMostProgramRounds = 12;
constexpr double kBudgetPerFirstRounds = 3;

// The record of the whole, if the run failed or has no kernels.
const Record* FailureIn(const std::vector<Record>& records) {
  const auto found =
      std::ranges::find_if(records, [](const Record& r) { return r.status != RecordStatus::kOk; });
  return found == records.end() ? nullptr : &*found;
}

// Null for a card without a name.
absl::StatusOr<std::unique_ptr<DeviceLock>> AwaitCard(const std::string& uuid) {
  constexpr std::chrono::milliseconds kBetweenTries(200);
  if (uuid.empty()) return nullptr;
  for (bool has_said = false;; std::this_thread::sleep_for(kBetweenTries)) {
    GM_ASSIGN_OR_RETURN(std::unique_ptr<DeviceLock> lock, DeviceLock::TryAcquire(uuid));
    if (lock != nullptr) return lock;
    if (!std::exchange(has_said, true))
      std::cerr << "waiting for another Gridmark process to leave " << uuid << "\n";
  }
}

}  // namespace

absl::StatusOr<bool> ProgramContest::Keep(int side, const std::vector<Record>& records) {
  const Record* failure = FailureIn(records);
  for (const Record& record : records) {
    records_[side].push_back(record);
    if (on_record_) GM_RETURN_IF_ERROR(on_record_(record, side == 0));
  }
  if (failure != nullptr && (side == 0 || failure->status == RecordStatus::kSkipped))
    return absl::AbortedError(absl::StrCat(sides_[side]->label(), ": ", failure->error));
  return failure == nullptr;
}

absl::StatusOr<bool> ProgramContest::RunRound() {
  std::random_device random;
  const std::string id = absl::StrCat(absl::Hex(random()), absl::Hex(random()));
  std::cerr << "round " << ++rounds_ << "\n";
  bool has_passed = true;
  // They swap places each round, so that neither always follows the other.
  for (const int side : {1 - rounds_ % 2, rounds_ % 2}) {
    GM_ASSIGN_OR_RETURN(std::vector<Record> records, sides_[side]->Trace());
    for (Record& record : records) record.round_id = id;
    GM_ASSIGN_OR_RETURN(const bool passed, Keep(side, records));
    has_passed &= passed;
  }
  return has_passed;
}

absl::StatusOr<Comparison> ProgramContest::Run(const ContestRules& rules) {
  GM_RETURN_IF_ERROR(CompileMinEffect(options_.min_effect).status());
  GM_ASSIGN_OR_RETURN(const std::vector<Record>* base, sides_[0]->Prepare());
  if (FailureIn(*base) != nullptr) return Keep(0, *base).status();
  GM_ASSIGN_OR_RETURN(const std::vector<Record>* next, sides_[1]->Prepare());
  if (const Record* failure = FailureIn(*next)) {
    // One that failed before it reached a GPU has not named a device, and so has another ID.
    Record whole = base->back();
    whole = {.id = whole.id,
             .name = whole.name,
             .status = failure->status,
             .error = failure->error,
             .skip_reason = failure->skip_reason,
             .device = whole.device,
             .commit = failure->commit,
             .timestamp = failure->timestamp};
    GM_RETURN_IF_ERROR(Keep(0, {base->back()}).status());
    GM_RETURN_IF_ERROR(Keep(1, {whole}).status());
    return Compare(records_[0], records_[1], options_);
  }
  GM_ASSIGN_OR_RETURN(const auto lock, AwaitCard(base->back().device.uuid));

  const double start = SteadySeconds();
  std::optional<double> budget_s = rules.budget_s;
  for (int done = 1;; ++done) {
    GM_ASSIGN_OR_RETURN(const bool has_passed, RunRound());
    if (has_passed && done < rules.rounds) continue;
    GM_ASSIGN_OR_RETURN(Comparison comparison, Compare(records_[0], records_[1], options_));
    if (!has_passed)
      comparison.problems.push_back(absl::StrCat(sides_[1]->label(), " failed in round ", rounds_));
    const double spent_s = SteadySeconds() - start;
    if (!budget_s) budget_s = kBudgetPerFirstRounds * spent_s;
    if (!has_passed || done >= kMostProgramRounds || spent_s * (done + 1) / done > *budget_s ||
        std::ranges::all_of(comparison.programs, &ProgramComparison::is_settled)) {
      return comparison;
    }
  }
}

}  // namespace gridmark
