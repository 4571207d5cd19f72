#include "results/report/internal/explanations.h"

#include <algorithm>

#include "results/report/internal/change_list.h"
#include "support/json.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// The Point::code that a binary has in a series. Zero if the series never had it.
absl::StatusOr<uint32_t> CodeOfBinary(const HistoryDb& db, const Series& series,
                                      const std::string& hash) {
  const uint32_t own = CodeOf({.binary_hash = hash});
  if (std::ranges::count(series.points, own, &Point::code) > 0) return own;
  // A binary that differs from an earlier one only in its debug lines has that one's code. Reading
  // a record is slow, so it is looked for only where the code changes.
  const std::vector<Point>& points = series.points;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i > 0 && i + 1 < points.size() && points[i - 1].code == points[i].code &&
        points[i + 1].code == points[i].code)
      continue;
    GM_ASSIGN_OR_RETURN(const Record record, db.RecordOf(points[i]));
    if (record.binary_hash == hash) return points[i].code;
  }
  return 0;
}

// The changes of a run's time that go the explanation's way, the oldest first.
std::vector<const SeriesChange*> ChangesLike(const CaseExplanation& explanation,
                                             const SeriesState& run, const Analysis& analysis) {
  std::vector<const SeriesChange*> changes = LastingAndFresh(analysis, run);
  const bool is_worse = explanation.verdict != VerdictName(Verdict::kImproved);
  std::erase_if(changes, [&](const SeriesChange* one) { return one->is_worse() != is_worse; });
  return changes;
}

// Returns whether it fits.
absl::StatusOr<bool> PlaceOnRun(const HistoryDb& db, ExplainedRun placed, Analysis& analysis) {
  const CaseExplanation& explanation = *placed.explanation;
  const SeriesState& run = analysis.runs[placed.run];
  std::vector<const SeriesChange*> changes = ChangesLike(explanation, run, analysis);
  if (explanation.new_binary_hash.empty()) {
    if (!changes.empty()) changes = {changes.back()};
  } else {
    GM_ASSIGN_OR_RETURN(const uint32_t next,
                        CodeOfBinary(db, *run.series, explanation.new_binary_hash));
    GM_ASSIGN_OR_RETURN(const uint32_t base,
                        CodeOfBinary(db, *run.series, explanation.base_binary_hash));
    if (next == 0) return false;
    std::optional<int> last_base;
    bool has_other_code = false;
    for (const Point& point : run.series->points) {
      if (point.code == next && (last_base || (!has_other_code && !placed.new_commit))) {
        placed.base_commit = std::exchange(last_base, std::nullopt);
        placed.new_commit = point.commit;
      }
      if (base != 0 && point.code == base && base != next) last_base = point.commit;
      has_other_code |= point.code != 0 && point.code != next;
    }
    if (!placed.new_commit) return false;
    std::erase_if(changes, [&](const SeriesChange* change) {
      return change->previous->code != base ||
             (change->first->code != next && change->last->code != next);
    });
  }
  for (const SeriesChange* change : changes)
    analysis.explained_changes[change] = analysis.explained.size();
  analysis.explained.push_back(placed);
  return true;
}

}  // namespace

absl::Status PlaceExplanations(const HistoryDb& db, const WhyReport& report, Analysis& analysis,
                               std::vector<std::string>& warnings) {
  std::vector<std::string> unplaced;
  for (const CaseExplanation& explanation : report.cases) {
    bool fits_any = false;
    for (size_t i = 0; i < analysis.runs.size(); ++i) {
      const Record& record = analysis.runs[i].record;
      if (record.id != explanation.id && record.generation_id != explanation.id) continue;
      GM_ASSIGN_OR_RETURN(const bool fits,
                          PlaceOnRun(db, {.explanation = &explanation, .run = i}, analysis));
      fits_any |= fits;
    }
    if (!fits_any) unplaced.push_back(explanation.name);
  }
  if (!unplaced.empty()) {
    warnings.push_back(
        "these explanations are left out, since no record has their case and binaries: " +
        ListSome(unplaced, 5));
  }
  return absl::OkStatus();
}

Json ExplainedRunsJson(const Analysis& analysis) {
  Json list = Json::array();
  for (const ExplainedRun& one : analysis.explained) {
    const CaseExplanation& explanation = *one.explanation;
    Json json = {{"run", one.run},
                 {"cause", CauseJson(explanation.cause)},
                 {"binary", explanation.new_binary_hash.substr(0, 12)}};
    if (explanation.base_ns) json["base_ns"] = Brief(*explanation.base_ns);
    if (explanation.new_ns) json["new_ns"] = Brief(*explanation.new_ns);
    if (one.base_commit) json["base_commit"] = *one.base_commit;
    if (one.new_commit) json["new_commit"] = *one.new_commit;
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace gridmark
