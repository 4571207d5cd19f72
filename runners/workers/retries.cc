#include "runners/workers/retries.h"

#include <algorithm>

namespace gridmark {

bool ShouldRetry(const std::vector<Record>& attempts, const RunSettings& settings) {
  const Record& last = attempts.back();
  // Without a worker to replace, the device may be unusable. A search just drops the candidate.
  if (settings.in_process || last.trial || std::ssize(attempts) > settings.retries) return false;
  if (last.status == RecordStatus::kCrash) return true;
  // Another sample of the rows could miss the wrong ones, and would make the case look flaky.
  const bool other_rows = last.check && last.check->sample_seed && !settings.sample_seed;
  const bool is_wrong = last.status == RecordStatus::kWrongResult && !other_rows;
  return attempts.size() == 1 && (is_wrong || last.status == RecordStatus::kTimeout);
}

Record MergeAttempts(std::vector<Record> attempts) {
  if (attempts.size() == 1) return std::move(attempts[0]);
  std::vector<RunAttempt> all;
  for (const Record& attempt : attempts) {
    if (attempt.all_attempts.empty()) all.push_back({attempt.status, attempt.error});
    std::ranges::copy(attempt.all_attempts, std::back_inserter(all));
  }
  auto decisive = std::ranges::find(attempts, RecordStatus::kWrongResult, &Record::status);
  if (decisive == attempts.end()) {
    // A skip, as for a lack of memory, says less than the failure before it.
    decisive = attempts.end() - (attempts.back().status == RecordStatus::kSkipped ? 2 : 1);
  }
  decisive->all_attempts = std::move(all);
  return std::move(*decisive);
}

}  // namespace gridmark
