// Changes of what has no noise: the figures of a compilation, and whether a case passes.
#include <algorithm>
#include <cmath>

#include "results/history/internal/findings.h"
#include "results/outcome.h"

namespace gridmark {
namespace {

// Tells the runs of failures that last from those of a case that fails now and then.
class FailureFinder {
 public:
  FailureFinder(const History& history, const Series& series) : history_(history), series_(series) {
    const Point* passed = nullptr;
    for (const Point& point : series.points) {
      // A case that has never fitted has lost nothing. With the code that passed, it fits again.
      const bool outgrew = point.too_large && passed != nullptr;
      const bool fits_again = point.unchanged && passed != nullptr && tried_.back()->too_large &&
                              point.code == passed->code;
      if (point.status == RecordStatus::kSkipped && !outgrew && !fits_again) continue;
      if (point.status == RecordStatus::kOk) passed = &point;
      // A wrong result stands even if another try passed.
      const bool fails = outgrew || (IsFailure(point.status) &&
                                     (!point.flaky || point.status == RecordStatus::kWrongResult));
      if (fails && !runs_.empty() && runs_.back().fails && runs_.back().end == tried_.size()) {
        ++runs_.back().end;
      } else if (fails || point.flaky) {
        runs_.push_back({tried_.size(), tried_.size() + 1, fails});
      }
      tried_.push_back(&point);
    }
  }

  void AddTo(SeriesFindings& findings) const {
    std::vector<Finding> list;
    FlakySeries flaky = {.series = &series_,
                         .tries = static_cast<int>(std::min(tried_.size(), kRecentTries))};
    for (const Run& run : runs_) {
      const bool is_last = run.fails && run.end == tried_.size();
      if (Lasts(run) || (is_last && tried_.back()->status == RecordStatus::kWrongResult)) {
        list.push_back(ChangeAt(run.begin, true));
        if (!is_last) list.push_back(ChangeAt(run.end, false));
        if (is_last && IsRetired()) Excuse("it is no longer run", list.back().change);
      } else if (is_last && FlakesNear(run) == 0) {
        list.push_back(ChangeAt(run.begin, true));
        Excuse("too soon to tell from a flake", list.back().change);
      } else if (run.end + kRecentTries > tried_.size()) {
        flaky.failures += static_cast<int>(run.size());
        flaky.last_failure = tried_[run.end - 1];
      }
    }
    findings.lists.push_back(std::move(list));
    if (flaky.failures > 0) findings.flaky = flaky;
  }

 private:
  static constexpr size_t kRecentTries = 100;
  static constexpr size_t kLongestFlake = 9;  // In commits.
  static constexpr double kChanceOfFlakes = 1e-5;

  // Tries in a row that failed, or one that passed only when it was tried again.
  struct Run {
    size_t begin = 0;
    size_t end = 0;
    bool fails = false;

    size_t size() const { return end - begin; }
  };

  static void AddRemark(const char* remark, SeriesChange& change) {
    absl::StrAppend(&change.cause.summary, change.cause.summary.empty() ? "" : "; ", remark);
  }

  static void Excuse(const char* reason, SeriesChange& change) {
    change.excused = true;
    AddRemark(reason, change);
  }

  bool CodeDiffers(size_t i) const {
    return i > 0 && i < tried_.size() && tried_[i]->code != 0 && tried_[i - 1]->code != 0 &&
           tried_[i]->code != tried_[i - 1]->code;
  }

  // A compiler's error does not come by chance. Nor do failures that last just as long as one code.
  bool IsOfCode(const Run& run) const {
    const Point& first = *tried_[run.begin];
    if (!run.fails) return false;
    return first.status == RecordStatus::kCompileError ||
           (run.size() >= 2 && CodeDiffers(run.begin) && CodeDiffers(run.end) &&
            first.code == tried_[run.end - 1]->code);
  }

  size_t FlakesNear(const Run& run) const {
    size_t count = 0;
    for (auto other = std::ranges::lower_bound(runs_, run.begin - std::min(run.begin, kRecentTries),
                                               {}, &Run::begin);
         other != runs_.end() && other->begin < run.end + kRecentTries; ++other) {
      if (&*other != &run && other->size() <= kLongestFlake / 2 && !IsOfCode(*other))
        count += other->size();
    }
    return count;
  }

  bool Lasts(const Run& run) const {
    if (!run.fails) return false;
    if (IsOfCode(run) || run.size() > kLongestFlake) return true;
    const size_t flakes = FlakesNear(run);
    // New code that is too large twice is no accident, but it may well crash twice by chance.
    const bool has_grown =
        CodeDiffers(run.begin) && tried_[run.begin]->status == RecordStatus::kSkipped;
    if (flakes == 0) return run.size() >= (has_grown ? 2 : 3);
    const size_t others =
        std::min(run.begin, kRecentTries) + std::min(tried_.size() - run.end, kRecentTries);
    return std::pow((flakes + 1.0) / (others + 2), run.size()) <
           kChanceOfFlakes * (CodeDiffers(run.begin) ? 10 : 1);
  }

  // Whether the series has been missing for far longer than ever before.
  bool IsRetired() const {
    constexpr int kShortestAbsence = 20;  // In commits.
    int longest = 0;
    for (size_t i = 1; i < series_.points.size(); ++i)
      longest = std::max(longest, series_.points[i].commit - series_.points[i - 1].commit);
    return std::ssize(history_.commits) - series_.points.back().commit >
           std::max(kShortestAbsence, 3 * longest);
  }

  Finding ChangeAt(size_t i, bool begins) const {
    const Point& from = *tried_[i == 0 ? 0 : i - 1];
    const Point& to = *tried_[i];
    SeriesChange change = {.series = &series_,
                           .previous = &from,
                           .first = &to,
                           .last = &to,
                           .before = begins ? 0.0 : 1.0,
                           .after = begins ? 1.0 : 0.0,
                           .metric = ChangeMetric::kFailures};
    if (i == 0) {
      change.cause.summary = "it has failed from the start";
    } else if ((begins ? to : from).status == RecordStatus::kCompileError) {
      change.cause = {.kind = Cause::Kind::kCode, .summary = "the compiler or its input changed"};
    } else if (CodeDiffers(i)) {
      change.cause = CodeCause();
    } else if (from.driver != to.driver && from.driver != 0 && to.driver != 0) {
      change.cause = DriverCause(history_, from, to);
    } else if (from.code != 0 && from.code == to.code) {
      change.cause.summary = "the code did not change";
    }
    if (to.too_large) AddRemark("it no longer fits", change);
    return {change};
  }

  const History& history_;
  const Series& series_;
  std::vector<const Point*> tried_;
  std::vector<Run> runs_;
};

}  // namespace

void AddCountFindings(const History& history, const Series& series, ChangeMetric metric,
                      double min_step, SeriesFindings& findings) {
  const auto differ = [&](const Point* a, const Point* b) {
    const auto [low, high] = std::minmax({CountOf(*a, metric), CountOf(*b, metric)});
    return high > low && high - low >= min_step * low - 1e-9;
  };
  std::vector<Finding>& list = findings.lists.emplace_back();
  const auto add = [&](const Point* from, const Point* first, const Point* last) {
    list.push_back({.change = {.series = &series,
                               .previous = from,
                               .first = first,
                               .last = last,
                               .before = static_cast<double>(CountOf(*from, metric)),
                               .after = static_cast<double>(CountOf(*last, metric)),
                               .metric = metric,
                               .cause = CodeCause()},
                    .min_size = std::log1p(min_step)});
  };
  // The first release left out AMD's scalar spills, and gave no code_hash.
  const auto is_recounted = [&](const Point& before, const Point& after) {
    return metric == ChangeMetric::kSpills && before.code == after.code &&
           std::ranges::any_of(history.first_binaries,
                               [&](const auto& one) { return one.second == after.code; });
  };
  // Small changes add up to a drift, from `anchor`: the last point at the level last reported.
  const Point* anchor = nullptr;
  const Point* after_anchor = nullptr;
  const Point* previous = nullptr;
  for (const Point& point : series.points) {
    if (CountOf(point, metric) < 0) continue;
    if (after_anchor == nullptr) after_anchor = &point;
    bool is_anchor = true;
    if (previous != nullptr && differ(previous, &point)) {
      if (!is_recounted(*previous, point)) add(previous, &point, &point);
    } else if (anchor != nullptr && differ(anchor, &point)) {
      add(anchor, after_anchor, &point);
    } else {
      is_anchor = anchor == nullptr || CountOf(point, metric) == CountOf(*anchor, metric);
    }
    if (is_anchor) std::tie(anchor, after_anchor) = std::pair(&point, nullptr);
    previous = &point;
  }
}

void AddFailureFindings(const History& history, const Series& series, SeriesFindings& findings) {
  if (std::ranges::any_of(series.points, [](const Point& point) {
        return point.flaky || point.too_large || IsFailure(point.status);
      }))
    FailureFinder(history, series).AddTo(findings);
}

}  // namespace gridmark
