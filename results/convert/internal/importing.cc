#include "results/convert/internal/importing.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "definitions/time_summary.h"
#include "results/statistics.h"

namespace gridmark {
namespace {

// The median of normal values varies sqrt(pi / 2) times as much as their mean.
constexpr double kMedianOverMeanError = 1.2533;
// An interval ends a factor of e^5 from its time at most, which already says "unknown".
constexpr double kWidestLogReach = 5;
// With fewer samples than this, even the range of all holds the true median less than 95% of the
// time.
constexpr size_t kFewestForRanks = 6;

TimeSummary IntervalOf(const ReportedTime& time) {
  if (time.ns <= 0 || time.deviation_ns <= 0) return {time.ns, time.ns, time.ns};
  // The median of two values is their mean.
  const double factor = time.is_median && time.count > 2 ? kMedianOverMeanError : 1;
  const double deviations =
      time.count < 2 ? 2 : factor * StudentBound(0.05, time.count - 1) / std::sqrt(time.count);
  const double reach = std::min(deviations * time.deviation_ns / time.ns, kWidestLogReach);
  return {time.ns, time.ns * std::exp(-reach), time.ns * std::exp(reach)};
}

}  // namespace

void SetReportedTime(const ReportedTime& time, Record& record) {
  record.samples_ns = {time.ns};
  record.time_ns = IntervalOf(time);
}

void SetSamples(std::vector<double> samples_ns, Record& record) {
  record.time_ns = Summarize(samples_ns);
  if (samples_ns.size() < kFewestForRanks) {
    record.time_ns = IntervalOf({.ns = record.time_ns->median,
                                 .deviation_ns = std::sqrt(Variance(samples_ns)),
                                 .count = static_cast<double>(samples_ns.size())});
  }
  record.samples_ns = std::move(samples_ns);
}

std::string DistinctNames::For(const std::string& name) {
  const int use = ++uses_[name];
  return use == 1 ? name : For(absl::StrCat(name, " #", use));
}

}  // namespace gridmark
