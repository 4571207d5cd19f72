// The changes of one series, by metric, before they are held against other series and marks.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "results/history/history_changes.h"
#include "results/history/internal/known_steps.h"

namespace gridmark {

// Only these metrics have noise.
inline bool IsTimeMetric(ChangeMetric metric) {
  return metric == ChangeMetric::kTime || metric == ChangeMetric::kCompileTime;
}

// A compilation's registers, spills or size. Negative if the point has none.
inline int64_t CountOf(const Point& point, ChangeMetric metric) {
  if (metric == ChangeMetric::kRegisters) return point.registers;
  return metric == ChangeMetric::kSpills ? point.spill_bytes : point.binary_bytes;
}

struct Finding {
  SeriesChange change;
  double min_size = 0;  // The least that counts, and the error of its size. Both are logarithms.
  double error = 0;
  double swing = 0;  // As in Track.
  // Other places of a step that its values would allow, each as `previous` and `first`.
  std::vector<std::pair<const Point*, const Point*>> other_places = {};
};

struct SeriesFindings {
  // Each list is of one metric and setup, the oldest first.
  std::vector<std::vector<Finding>> lists;
  std::optional<TwoModeSeries> two_modes;
  std::optional<FlakySeries> flaky;
};

// Steps and drifts of run times or compile times. `min_step` is a fraction.
void AddTimeFindings(const History& history, const Series& series, int setup, double min_step,
                     const OutlierPool& pool, SeriesFindings& findings);

// Changes of registers, spills or size, which have no noise.
void AddCountFindings(const History& history, const Series& series, ChangeMetric metric,
                      double min_step, SeriesFindings& findings);

// Where lasting failures begin and end, and whether the series is flaky.
void AddFailureFindings(const History& history, const Series& series, SeriesFindings& findings);

// Puts a change of run time down to the card's clock or to the run's settings, if its records show
// that. Records that cannot be read say nothing.
void ConsultRecords(const ChangeOptions& options, SeriesChange& change);

inline Cause CodeCause() { return {.kind = Cause::Kind::kCode, .summary = "the code changed"}; }

// "the driver went from 580 to 590"
Cause DriverCause(const History& history, const Point& from, const Point& to);

// Sets `lasting`, `recovered`, `undoes` and `undone_by` in one list.
void PairUndoings(std::vector<Finding>& list);

}  // namespace gridmark
