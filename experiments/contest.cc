#include "experiments/contest.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runners/interleave.h"
#include "runners/timing/sampler.h"

namespace gridmark {
namespace {

constexpr double kSecondsPerCase = 1;
constexpr double kLeastSeconds = 5;
// A case that is this near the minimum effect gains nothing from more.
constexpr int kMostRounds = 30;
// A round aims at a quarter of the minimum effect, so that two of them settle most cases.
constexpr double kErrorPerEffect = 0.25;
constexpr double kLeastRatioError = 0.0005;
constexpr double kMostRatioError = 0.004;
// A case is left alone only on more evidence than its verdict needs, since the other cases' later
// rounds still move the estimate of the noise.
constexpr double kMarginOfEvidence = 2;

}  // namespace

absl::StatusOr<Comparison> Contest::Run(const ContestRules& rules) {
  GM_ASSIGN_OR_RETURN(const MinEffectOf min_effect, CompileMinEffect(options_.min_effect));
  const double start = SteadySeconds();
  std::map<std::string, double> round_s;  // What the last round of each pair took.
  std::array<RunEvents, 2> events;
  for (const int side : {0, 1}) {
    const auto on_record = [&, side](const Record& record, bool) {
      if (!record.round_id.empty()) round_s[record.id] = 2e-9 * record.wall_time_ns;
      records_[side].push_back(record);
      return events_.on_record(record, side == 0);
    };
    events[side] = {on_record, events_.on_note};
  }

  int done = 0;
  std::optional<double> budget_s = rules.budget_s;
  const auto next = [&]() -> absl::StatusOr<std::set<std::string>> {
    std::set<std::string> ids;
    if (++done < rules.rounds) {
      for (const auto& [id, seconds] : round_s) ids.insert(id);
      return ids;
    }
    const double spent_s = SteadySeconds() - start;
    if (!budget_s)
      budget_s = std::max({kLeastSeconds, kSecondsPerCase * round_s.size(), 2 * spent_s});
    double left_s = done < kMostRounds ? *budget_s - spent_s : 0;
    for (const std::string& id : Undecided(min_effect)) {
      if (!round_s.contains(id) || round_s[id] >= left_s) continue;
      left_s -= round_s[id];
      ids.insert(id);
    }
    return ids;
  };
  const auto ratio_error = [&](const std::string& name) {
    return std::clamp(kErrorPerEffect * min_effect(name), kLeastRatioError, kMostRatioError);
  };
  GM_RETURN_IF_ERROR(RunInterleaved(*bundles_[0], *bundles_[1], settings_, events[0], events[1],
                                    {!rules.measure_equal, ratio_error, next}));
  return Compare(records_[0], records_[1], options_);
}

std::vector<std::string> Contest::Undecided(const MinEffectOf& min_effect) const {
  CompareOptions strict = options_;
  strict.false_alarm_rate /= kMarginOfEvidence;
  // It fails only if no pair has passed a round.
  std::vector<CaseComparison> cases =
      Compare(records_[0], records_[1], strict).value_or(Comparison()).cases;
  std::erase_if(cases, [&](const CaseComparison& result) {
    if (!result.ratio) return true;
    const double effect = min_effect(result.name);
    const double farthest = std::max(result.ratio->high - 1, 1 - result.ratio->low);
    // `same` is settled once twice the effect is ruled out.
    if (result.verdict == Verdict::kSame) return farthest <= 2 * effect;
    return result.verdict != Verdict::kUnsure;
  });
  std::ranges::sort(cases, std::greater(), [](const CaseComparison& c) { return c.ratio->high; });
  std::vector<std::string> ids(cases.size());
  std::ranges::transform(cases, ids.begin(), &CaseComparison::id);
  return ids;
}

}  // namespace gridmark
