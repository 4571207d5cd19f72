#include "results/outcome.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "definitions/time_summary.h"

namespace gridmark {
namespace {

auto Circumstances(const Record& record) {
  return std::tuple(record.commit, record.compiler ? record.compiler->version : "",
                    record.binary_hash);
}

// A record that is there twice, as after joining files that overlap, is one measurement.
void RemoveCopies(std::vector<const Record*>& repeats) {
  const auto precedes = [](const Record* a, const Record* b) {
    return std::tie(a->timestamp, a->samples_ns) < std::tie(b->timestamp, b->samples_ns);
  };
  std::set<const Record*, decltype(precedes)> seen;
  std::erase_if(repeats, [&](const Record* record) {
    return !record->timestamp.empty() && !record->samples_ns.empty() && !seen.insert(record).second;
  });
}

Outcome OutcomeOf(const std::vector<const Record*>& records) {
  const auto was_tried = [](const Record* r) { return r->status != RecordStatus::kSkipped; };
  const Record* last = records.back();
  bool has_passed = false;
  int failures = 0;
  for (const Record* record : records) {
    if (!was_tried(record) || Circumstances(*record) != Circumstances(*records.back())) continue;
    // Without a commit or a binary, a later failure may well be that of a later build.
    const bool is_known_build = !record->commit.empty() || !record->binary_hash.empty();
    if (!has_passed || !is_known_build || !IsFailure(record->status)) last = record;
    has_passed |= !IsFailure(record->status) || IsFlaky(*record);
    failures += record->all_attempts.empty()
                    ? IsFailure(record->status)
                    : std::ranges::count_if(record->all_attempts, IsFailure, &RunAttempt::status);
  }
  Outcome outcome = {.record = last, .flaky = has_passed && failures > 0, .failures = failures};
  for (const Record* record : records) {
    if (Circumstances(*record) != Circumstances(*last)) {
      ++outcome.superseded;
    } else if (record->status == RecordStatus::kWrongResult) {
      outcome.record = record;
    } else if (TimeOf(*record)) {
      if (MethodOf(*record) == MethodOf(*last) && record->device.product == last->device.product) {
        outcome.repeats.push_back(record);
      } else {
        ++outcome.superseded;
      }
    }
  }
  if (outcome.record->status != RecordStatus::kOk) outcome.repeats.clear();
  RemoveCopies(outcome.repeats);
  return outcome;
}

}  // namespace

std::optional<TimeSummary> TimeOf(const Record& record) {
  if (record.kind != RecordKind::kRun || record.status != RecordStatus::kOk) return std::nullopt;
  std::optional<TimeSummary> time = record.time_ns;
  // A single sample has no interval of its own, so a summary of it knows more.
  const bool summarized = time && record.samples_ns == std::vector{time->median};
  if (!record.samples_ns.empty() && !summarized) time = Summarize(record.samples_ns);
  // A few samples understate their interval, so an importer's wider one stands.
  if (time && record.time_ns && record.time_ns->median == time->median &&
      RelativeError(*record.time_ns) > RelativeError(*time)) {
    time = record.time_ns;
  }
  // The upper limit is 30 years, and keeps every ratio finite.
  if (!time || time->median < 1e-9 || time->median > 1e18) return std::nullopt;
  if (time->ci_low <= 0 || time->ci_low > time->median) time->ci_low = time->median;
  time->ci_high = std::clamp(time->ci_high, time->median, 1e18);
  return time;
}

double CompileTimeOf(const Record& record) {
  if (!record.compile || record.status != RecordStatus::kOk) return 0;
  const CompileStatistics& compile = *record.compile;
  return std::max<int64_t>(0, compile.cpu_time_ns > 0 ? compile.cpu_time_ns : compile.wall_time_ns);
}

std::string MethodOf(const Record& record) {
  if (!record.timing) return "";
  const TimingDetails& timing = *record.timing;
  return absl::StrCat(timing.method, timing.cache == CacheState::kCold ? ", cold" : ", warm",
                      " cache",
                      timing.threads > 1 ? absl::StrCat(", ", timing.threads, " threads") : "");
}

bool IsFailure(RecordStatus status) {
  return status != RecordStatus::kOk && status != RecordStatus::kSkipped;
}

bool IsMishap(RecordStatus status) {
  return status == RecordStatus::kCrash || status == RecordStatus::kTimeout;
}

int OtherProcesses(const Record& record) {
  return record.conditions ? record.conditions->other_processes.value_or(0) : 0;
}

bool IsUnchanged(const Record& record) {
  return record.status == RecordStatus::kSkipped && record.skip_reason == kSkipUnchanged;
}

std::vector<Outcome> LatestOutcomes(absl::Span<const Record> records, RecordKind kind) {
  absl::flat_hash_map<absl::string_view, size_t> places;
  std::vector<std::vector<const Record*>> groups;
  for (const Record& record : records) {
    if (record.kind != kind) continue;
    const auto [place, is_new] = places.try_emplace(record.id, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&record);
  }
  std::vector<Outcome> outcomes(groups.size());
  std::ranges::transform(groups, outcomes.begin(), OutcomeOf);
  return outcomes;
}

}  // namespace gridmark
