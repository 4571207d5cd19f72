#include "experiments/retune/retune_plan.h"

#include <set>

#include "definitions/json_fields.h"
#include "experiments/kept_json.h"
#include "runners/bundle/case.h"
#include "support/file.h"

namespace gridmark {
namespace {

std::filesystem::path RetunePlanFile(const WhyFolder& folder) {
  return folder.Retuning() / "retune.json";
}

}  // namespace

template <typename F>
static void Fields(F& f, RetuneCandidate& v) {
  f("options", v.options);
  f.Optional("ratio", v.ratio);
  f.Optional("problem", v.problem);
  f("run_id", v.run_id);
}
GM_DEFINE_JSON(RetuneCandidate)

template <typename F>
static void Fields(F& f, RetuneSide& v) {
  f("fingerprint", v.fingerprint);
  f("candidates", v.candidates);
}
GM_DEFINE_JSON(RetuneSide)

template <typename F>
static void Fields(F& f, RetuneCase& v) {
  f("id", v.id);
  f("name", v.name);
  f.Optional("finding", v.finding);
  f("base", v.sides[0]);
  f("new", v.sides[1]);
}
GM_DEFINE_JSON(RetuneCase)

WhyFolder::Pair CandidateBundles(const WhyFolder& folder) {
  return {folder.Retuning() / "base", folder.Retuning() / "new"};
}

absl::StatusOr<std::vector<RetuneCase>> ReadRetunePlan(const WhyFolder& folder) {
  GM_ASSIGN_OR_RETURN(std::vector<RetuneCase> cases,
                      ReadKeptJson<std::vector<RetuneCase>>(RetunePlanFile(folder)));
  if (cases.empty()) return cases;
  for (const int side : {0, 1}) {
    GM_ASSIGN_OR_RETURN(const Bundle bundle, ReadBundle(folder.Bundles()[side]));
    std::set<std::pair<std::string, std::string>> present;
    for (const Case& subject : CasesOf(bundle))
      present.emplace(subject.run->id, subject.generation->fingerprint);
    std::erase_if(cases, [&](const RetuneCase& one) {
      const RetuneSide& own = one.sides[side];
      return own.candidates.empty() || !present.contains({one.id, own.fingerprint});
    });
  }
  return cases;
}

absl::Status WriteRetunePlan(const WhyFolder& folder, const std::vector<RetuneCase>& cases) {
  return WriteFileAtomically(RetunePlanFile(folder), DumpJson(cases, 1) + "\n");
}

absl::Status ForgetRetuneFindings(const WhyFolder& folder) {
  GM_ASSIGN_OR_RETURN(std::vector<RetuneCase> cases, ReadRetunePlan(folder));
  for (RetuneCase& one : cases) one.finding.reset();
  return cases.empty() ? absl::OkStatus() : WriteRetunePlan(folder, cases);
}

std::map<std::string, RetuneFinding> ReadRetuning(const WhyFolder& folder) {
  std::map<std::string, RetuneFinding> findings;
  for (const RetuneCase& one : ReadRetunePlan(folder).value_or(std::vector<RetuneCase>())) {
    if (one.finding) findings[one.id] = *one.finding;
  }
  return findings;
}

}  // namespace gridmark
