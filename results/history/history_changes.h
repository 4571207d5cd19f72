// The changes of every series of a history. docs/changes.md describes them.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "definitions/json_fwd.h"
#include "results/compare/min_effect.h"
#include "results/history/change_points.h"
#include "results/history/history.h"

namespace gridmark {

// Times are of run series. Failures are of any series, and the rest of compile series.
enum class ChangeMetric { kTime, kCompileTime, kRegisters, kSpills, kSize, kFailures };

inline constexpr ChangeMetric kChangeMetrics[] = {
    ChangeMetric::kTime,   ChangeMetric::kCompileTime, ChangeMetric::kRegisters,
    ChangeMetric::kSpills, ChangeMetric::kSize,        ChangeMetric::kFailures};

// "compile_time"
absl::string_view ChangeMetricName(ChangeMetric metric);

// The least change of a metric that counts unless the user says otherwise, as a fraction.
double DefaultMinStep(ChangeMetric metric);

// It points into the History that it was found in.
struct SeriesChange {
  const Series* series = nullptr;
  // The last point before the change. It is `first` for a case that failed from the start.
  const Point* previous = nullptr;
  const Point* first = nullptr;  // The first after it, or of a drift.
  const Point* last = nullptr;   // The last of a drift, and otherwise `first`.
  // A time is that on the series' usual card. Of failures, 0 is passing and 1 is failing.
  double before = 0;
  double after = 0;
  bool recovered = false;                  // It is for the worse, and nothing of it lasts.
  std::optional<std::string> expectation;  // The note of a mark that says it is expected.

  ChangeMetric metric = ChangeMetric::kTime;
  bool higher_is_better = false;
  Cause cause = {};
  // No commit or driver answers for it: the card, its clock or its load does, or the code is equal.
  // Or it is a failure too young to be told from a flake.
  bool excused = false;

  // `after`, less what later changes have taken back: 130 for the first change of 100, 200, 130.
  double lasting = 0;
  // The `first` of an earlier change, if this one does no more than take that back, or part of it.
  const Point* undoes = nullptr;
  const Point* undone_by = nullptr;  // The `first` of the last change that took any of it back.

  // From the mark that covers it.
  ChangeState state = ChangeState::kOpen;
  std::string note = {};
  std::string link = {};

  // It would be an alert, but the case may have made this move by itself. More values will tell.
  bool unconfirmed = false;

  bool is_drift() const { return last != first; }
  bool is_worse() const { return (after > before) != higher_is_better; }

  // Both are infinite if `before` is zero, as for a failure or a first spill.
  double ratio() const { return after / before; }
  double lasting_ratio() const { return lasting == before ? 1 : lasting / before; }

  // Whether it is no gain of its own, but only the end of a loss.
  bool is_recovery() const { return undoes != nullptr && !is_worse(); }

  // Whether it is for the worse, still lasts, is confirmed, and nobody has accepted or fixed it.
  bool is_open() const {
    return is_worse() && !recovered && !excused && !unconfirmed && !expectation &&
           state == ChangeState::kOpen;
  }
};

// A series whose time switches between two levels by itself. Those switches are not changes.
struct TwoModeSeries {
  const Series* series = nullptr;
  double low = 0;  // The levels at its end.
  double high = 0;
  double high_share = 0;  // Of its values.
  int switches = 0;
};

// A case that has lately failed now and then.
struct FlakySeries {
  const Series* series = nullptr;
  int failures = 0;  // At how many of its last `tries` commits, even if a retry passed.
  int tries = 0;
  const Point* last_failure = nullptr;
};

struct HistoryChanges {
  // By commit, the newest first; then by metric, steps before drifts, and the largest first.
  std::vector<SeriesChange> changes;
  int series_count = 0;
  std::vector<std::string> warnings;
  std::vector<TwoModeSeries> two_modes = {};
  std::vector<FlakySeries> flaky = {};  // Only if failures were asked for.
  bool only_new = false;                // What has been announced before is left out.
  // The IDs of series that are printed as times even without `in_nanoseconds`.
  std::set<std::string> times = {};

  size_t size() const { return changes.size() + two_modes.size() + flaky.size(); }
};

struct ChangeOptions {
  std::set<ChangeMetric> metrics = {ChangeMetric::kTime, ChangeMetric::kFailures};
  // By a case's name. Where it is missing or gives a negative number, DefaultMinStep applies.
  MinEffectOf min_step = nullptr;
  std::set<std::string> rates = {};  // The IDs of series in which higher is better.
  // HistoryDb::RecordOf, if there is one. Only records tell a card's clock.
  std::function<absl::StatusOr<Record>(const Point&)> record_of = nullptr;
};

HistoryChanges FindChanges(const History& history, const ChangeOptions& options);

// The changes of run times alone, or of compile times.
HistoryChanges FindChanges(const History& history, RecordKind kind, const MinEffectOf& min_step);

// Runs of changes of one metric and kind at one commit.
std::vector<absl::Span<const SeriesChange>> GroupChanges(const std::vector<SeriesChange>& changes);

// The marks for the series that `cases` names, by name or the start of an ID, or for all. `commit`
// may be the start of a commit's name. One that was not measured stands for the next that was.
absl::StatusOr<std::vector<Expectation>> MakeExpectations(const History& history,
                                                          const std::string& commit,
                                                          const std::vector<std::string>& cases,
                                                          const std::string& note);

// Values are printed as times if `in_nanoseconds`, and otherwise as plain numbers.
std::string ChangesTable(const History& history, const HistoryChanges& found, bool in_nanoseconds);
Json ChangesJson(const History& history, const HistoryChanges& found);

// For an issue. The least urgent rows are dropped until it has at most `max_bytes`, and what they
// stood for is removed from `found`.
std::string ChangesMarkdown(const History& history, HistoryChanges& found, bool in_nanoseconds,
                            size_t max_bytes);

}  // namespace gridmark
