#include "experiments/stages/stage_plan.h"

#include <algorithm>

#include "definitions/json_fields.h"
#include "experiments/kept_json.h"

namespace gridmark {

template <typename F>
void Fields(F& f, StageMix& v) {
  f.Optional("build", v.build);
  f.Optional("problem", v.problem);
}
GM_DEFINE_JSON(StageMix)

template <typename F>
void Fields(F& f, LimitedPass& v) {
  f("name", v.name);
  f.Optional("differs", v.differs);
  f("mixes", v.mixes);
}
GM_DEFINE_JSON(LimitedPass)

template <typename F>
void Fields(F& f, StageCut& v) {
  f.Optional("step", v.step);
  f.Optional("stage", v.stage);
  f.Optional("change", v.change);
  f.Optional("differs", v.differs);
  f("mixes", v.mixes);
  f.Optional("passes", v.passes);
}
GM_DEFINE_JSON(StageCut)

template <typename F>
void Fields(F& f, StagePlan& v) {
  f("run_ids", v.run_ids);
  f("binary_hashes", v.binary_hashes);
  f.Optional("cuts", v.cuts);
  f.Optional("notes", v.notes);
}
GM_DEFINE_JSON(StagePlan)

template <typename F>
void Fields(F& f, MixTiming& v) {
  f("against", v.against);
  f("build", v.build);
  f.Optional("confirms", v.confirms);
  f.Optional("problem", v.problem);
  f.Optional("ratio", v.ratio, 1.0);
  f.Optional("low", v.low, 1.0);
  f.Optional("high", v.high, 1.0);
  f.Optional("regressed", v.regressed);
}
GM_DEFINE_JSON(MixTiming)

absl::StatusOr<std::vector<StagePlan>> StageFiles::ReadPlans() const {
  GM_ASSIGN_OR_RETURN(std::vector<StagePlan> plans, ReadKeptJson<std::vector<StagePlan>>(Plans()));
  for (const StagePlan& plan : plans) {
    if (plan.cuts.empty()) continue;
    const std::array<StageMix, 2>& last = plan.cuts.back().mixes;
    if (plan.cuts.size() < 2 || plan.base().empty() || plan.next().empty() ||
        last[kNewThenBase].build != plan.next() || last[kBaseThenNew].build != plan.base())
      return BadInput(Plans().string(), ": its cuts do not lead from one side to the other");
  }
  return plans;
}

absl::StatusOr<MixTimings> StageFiles::ReadTimings() const {
  return ReadKeptJson<MixTimings>(Timings());
}

std::map<std::string, std::array<Case, 2>> PairCompiledCases(const Bundle& base,
                                                             const Bundle& next) {
  std::map<std::string, Case> bases;
  for (const Case& subject : CasesOf(base)) bases.emplace(subject.run->id, subject);
  std::map<std::string, std::array<Case, 2>> pairs;
  for (const Case& subject : CasesOf(next)) {
    const auto other = bases.find(subject.run->id);
    if (other != bases.end() && other->second.generation->program && subject.generation->program)
      pairs.emplace(subject.run->id, std::array{other->second, subject});
  }
  return pairs;
}

const StagePlan* PlanOfCase(const std::vector<StagePlan>& plans, const std::array<Case, 2>& sides) {
  const std::array hashes = {sides[0].generation->binary_hash, sides[1].generation->binary_hash};
  const auto found = std::ranges::find_if(plans, [&](const StagePlan& plan) {
    return plan.binary_hashes == hashes && std::ranges::count(plan.run_ids, sides[0].run->id) > 0;
  });
  return found == plans.end() ? nullptr : &*found;
}

}  // namespace gridmark
