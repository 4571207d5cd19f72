#include "experiments/stages/judge_stages.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "definitions/stage_names.h"
#include "experiments/bisect.h"
#include "support/spelling.h"
#include "support/units.h"

namespace gridmark {
namespace {

// Shares are of the logarithm of the whole slowdown, so that those of steps add up to one.
// A step is suspected if the mixes on its two sides are this far apart.
constexpr double kSuspectShare = 2.0 / 3;
// It is blamed if they are still this far apart when they are timed again, against each other.
constexpr double kConfirmedShare = 0.5;
constexpr size_t kMostNamedSteps = 4;

// The steps after cut `before`, up to and with cut `after`.
struct CutSpan {
  size_t before = 0;
  size_t after = 0;
  double share = 0;
  const MixTiming* proof = nullptr;
};

struct MixPoint {
  size_t index = 0;
  double progress = 0;  // From 0 at the first point's time to 1 at the last one's.
};

// Where the time passes halfway for good. A mix of parts that suit each other badly may be slow
// earlier on, and says nothing about either side.
std::optional<CutSpan> LastCrossing(const std::vector<MixPoint>& points) {
  for (size_t i = points.size(); i-- > 1;) {
    if (points[i].progress < 0.5) break;
    if (points[i - 1].progress < 0.5) {
      return CutSpan{.before = points[i - 1].index,
                     .after = points[i].index,
                     .share = points[i].progress - points[i - 1].progress};
    }
  }
  return std::nullopt;
}

std::string StageInWords(const std::string& stage) {
  if (stage == kStageFrontEnd) return "the front end";
  if (stage == kStageMlir) return "MLIR";
  if (stage == kStageLlvm) return "LLVM";
  return stage == kStageAssembler ? "the assembler" : "a stage before the assembler";
}

std::string RatioInWords(const MixTiming& timing) {
  return DescribeRatio({.value = timing.ratio, .low = timing.low, .high = timing.high});
}

bool EndsStage(const StagePlan& plan, size_t cut) {
  return cut == 0 || cut + 1 == plan.cuts.size() ||
         plan.cuts[cut].stage != plan.cuts[cut + 1].stage;
}

// Each once, in the compiler's order.
std::vector<std::string> StagesIn(const StagePlan& plan, const CutSpan& span) {
  std::vector<std::string> stages;
  for (size_t cut = span.before + 1; cut <= span.after; ++cut) {
    if (std::ranges::count(stages, plan.cuts[cut].stage) == 0)
      stages.push_back(plan.cuts[cut].stage);
  }
  return stages;
}

// "MLIR, at pipeline in ttgir (from Triton 3.5.1 to Triton 3.6.0)"
std::string SpanInWords(const StagePlan& plan, const CutSpan& span) {
  std::vector<std::string> stages = StagesIn(plan, span);
  for (std::string& stage : stages) stage = StageInWords(stage);
  const std::string where = absl::StrJoin(stages, " or ");
  const StageCut& last = plan.cuts[span.after];
  if (span.after > span.before + 1) {
    std::vector<std::string> steps;
    for (size_t cut = span.before + 1; cut <= span.after; ++cut)
      steps.push_back(plan.cuts[cut].step);
    if (steps.size() <= kMostNamedSteps)
      return absl::StrCat(where, ", at one of ", ListSome(steps));
    return absl::StrCat(where, ", somewhere from ", steps.front(), " to ", steps.back());
  }
  const bool is_whole_stage = last.stage != kStageMlir && last.stage != kStageLlvm;
  return absl::StrCat(where, is_whole_stage ? "" : ", at " + last.step,
                      last.change.empty() ? "" : " (" + last.change + ")");
}

// The narrowest span around a step whose two ends were built in one direction.
CutSpan BuiltAround(const StagePlan& plan, size_t cut, int direction) {
  CutSpan span = {.before = cut - 1, .after = cut};
  while (plan.cuts[span.before].mixes[direction].build.empty()) --span.before;
  while (plan.cuts[span.after].mixes[direction].build.empty()) ++span.after;
  return span;
}

// False if the mixes show that either side's step gives the same machine code, however its output
// is spelled.
bool MayChangeCode(const StagePlan& plan, size_t cut) {
  bool is_cleared = false;
  for (const int direction : {kNewThenBase, kBaseThenNew}) {
    const CutSpan span = BuiltAround(plan, cut, direction);
    const bool is_equal = plan.cuts[span.before].mixes[direction].build ==
                          plan.cuts[span.after].mixes[direction].build;
    if (!is_equal && span.after == span.before + 1) return true;
    is_cleared |= is_equal;
  }
  return !is_cleared;
}

// In any stage if `stage` is empty.
std::string FirstDifference(const StagePlan& plan, const std::string& stage) {
  for (size_t cut = 1; cut < plan.cuts.size(); ++cut) {
    const StageCut& one = plan.cuts[cut];
    if ((!stage.empty() && one.stage != stage) || !one.differs || !MayChangeCode(plan, cut))
      continue;
    const auto pass = std::ranges::find_if(one.passes, &LimitedPass::differs);
    return pass == one.passes.end() ? one.step : absl::StrCat(pass->name, " in ", one.step);
  }
  return "";
}

class StageJudge {
 public:
  StageJudge(const StagePlan& plan, const std::vector<MixTiming>& timings)
      : plan_(plan), timings_(timings) {}

  StageJudgement ByTime() && {
    finding_.timed = true;
    total_ = Want(plan_.base(), plan_.next());
    if (total_ == nullptr) return {std::move(wanted_), {}};
    if (!total_->problem.empty()) {
      finding_.timed = false;
      sentences_.push_back("unknown: the two sides cannot be timed: " + total_->problem);
    } else if (!total_->regressed || total_->ratio <= 1) {
      sentences_.push_back("none: timed again, the new side is not clearly slower, at " +
                           RatioInWords(*total_));
    } else {
      const std::array spans = {Search(kNewThenBase), Search(kBaseThenNew)};
      if (wanted_.empty()) Conclude(spans[kNewThenBase], spans[kBaseThenNew]);
    }
    Finish();
    return {std::move(wanted_), std::move(finding_)};
  }

  StageFinding ByCode() && {
    std::vector<std::string> stages;
    std::optional<CutSpan> span;
    for (size_t cut = 1; cut < plan_.cuts.size(); ++cut) {
      if (!MayChangeCode(plan_, cut)) continue;
      if (std::ranges::count(stages, plan_.cuts[cut].stage) == 0)
        stages.push_back(plan_.cuts[cut].stage);
      span = CutSpan{.before = span ? span->before : cut - 1, .after = cut};
    }
    if (stages.size() == 1 && StagesIn(plan_, *span).size() == 1) {
      finding_.stage = stages.front();
      sentences_.push_back(SpanInWords(plan_, *span) + ": nothing else changes the machine code");
    } else if (span) {
      for (std::string& stage : stages) stage = StageInWords(stage);
      sentences_.push_back(absl::StrCat("unknown until the mixes are timed: the code changes in ",
                                        absl::StrJoin(stages, " and ")));
    }
    Finish();
    return std::move(finding_);
  }

 private:
  const MixTiming* Find(const std::string& against, const std::string& build, bool confirms,
                        const std::vector<MixTiming>& among) const {
    const auto found = std::ranges::find_if(among, [&](const MixTiming& timing) {
      return timing.against == against && timing.build == build && timing.confirms == confirms;
    });
    return found == among.end() ? nullptr : &*found;
  }

  // Null if it has not been timed yet.
  const MixTiming* Want(const std::string& against, const std::string& build,
                        bool confirms = false) {
    const MixTiming* timing = Find(against, build, confirms, timings_);
    if (timing == nullptr && Find(against, build, confirms, wanted_) == nullptr)
      wanted_.push_back({.against = against, .build = build, .confirms = confirms});
    is_waiting_ |= timing == nullptr;
    return timing;
  }

  // 0 for the base's time, and 1 for the new side's. Nothing if the mix has no time.
  std::optional<double> ShareOf(const StageMix& mix) {
    if (mix.build.empty()) return std::nullopt;
    if (mix.build == plan_.base()) return 0;
    const MixTiming* timing = Want(plan_.base(), mix.build);
    if (timing == nullptr || !timing->problem.empty()) return std::nullopt;
    return std::log(timing->ratio) / std::log(total_->ratio);
  }

  std::vector<MixPoint> Points(int direction, const CutSpan& within, bool only_stages) {
    std::vector<MixPoint> points;
    for (size_t cut = within.before; cut <= within.after; ++cut) {
      if (only_stages && !EndsStage(plan_, cut)) continue;
      const std::optional<double> share = ShareOf(plan_.cuts[cut].mixes[direction]);
      if (share)
        points.push_back(
            {cut, std::clamp(direction == kNewThenBase ? *share : 1 - *share, 0.0, 1.0)});
    }
    return points;
  }

  // Null unless `slow` is slower than `fast` by much of the whole.
  const MixTiming* Confirm(const std::string& fast, const std::string& slow) {
    if (fast == plan_.base() && slow == plan_.next()) return total_;
    const MixTiming* timing = Want(fast, slow, /*confirms=*/true);
    if (timing == nullptr || !timing->problem.empty()) return nullptr;
    const double least = std::pow(total_->ratio, kConfirmedShare);
    return timing->low >= least || (timing->regressed && timing->ratio >= least) ? timing : nullptr;
  }

  CutSpan Whole() const { return {.before = 0, .after = plan_.cuts.size() - 1}; }

  // The narrowest span that is to blame: first among the stages, and then among their steps.
  std::optional<CutSpan> Search(int direction) {
    is_waiting_ = false;
    const std::optional<CutSpan> stage = LastCrossing(Points(direction, Whole(), true));
    if (is_waiting_ || !stage || stage->share < kSuspectShare) return std::nullopt;
    for (std::optional<CutSpan> span : {LastCrossing(Points(direction, *stage, false)), stage}) {
      if (is_waiting_) break;
      if (!span || span->share < kSuspectShare) continue;
      const std::string& before = plan_.cuts[span->before].mixes[direction].build;
      const std::string& after = plan_.cuts[span->after].mixes[direction].build;
      span->proof = direction == kNewThenBase ? Confirm(before, after) : Confirm(after, before);
      if (span->proof != nullptr) return span;
      was_refuted_ |= !is_waiting_;
    }
    return std::nullopt;
  }

  void Conclude(const std::optional<CutSpan>& forth, const std::optional<CutSpan>& back) {
    if (!forth || !back) return DescribeSpread();
    shown_ = {forth->before, forth->after, back->before, back->after};
    const CutSpan both = {.before = std::max(forth->before, back->before),
                          .after = std::min(forth->after, back->after)};
    if (both.before >= both.after) return DescribeInteraction(*forth, *back);
    const std::vector<std::string> stages = StagesIn(plan_, both);
    if (stages.size() == 1) finding_.stage = stages.front();
    const bool is_forth = forth->after - forth->before <= back->after - back->before;
    const MixTiming& proof = *(is_forth ? forth : back)->proof;
    sentences_.push_back(absl::StrCat(SpanInWords(plan_, both), ": ",
                                      &proof == total_
                                          ? "all of the " + RatioInWords(proof) + " comes with it"
                                          : absl::StrCat(RatioInWords(proof), " comes with it, of ",
                                                         FormatChange(total_->ratio), " in all")));
    if (both.after > both.before + 1)
      return ExplainWidth(both, is_forth ? kNewThenBase : kBaseThenNew);
    const StageCut& cut = plan_.cuts[both.after];
    if (cut.stage == kStageMlir || cut.stage == kStageLlvm) finding_.pass = cut.step;
    if (!cut.passes.empty()) SearchPasses(cut);
  }

  void ExplainWidth(const CutSpan& span, int direction) {
    std::string problem;
    for (size_t cut = span.before + 1; cut < span.after; ++cut) {
      const StageMix& mix = plan_.cuts[cut].mixes[direction];
      if (ShareOf(mix)) return sentences_.push_back("No one of those steps loses most of it");
      if (problem.empty()) problem = ProblemOf(mix);
    }
    if (!problem.empty()) sentences_.push_back("No mix between those steps works: " + problem);
  }

  // Exchanging an earlier step also changes what a later one is given.
  void DescribeInteraction(const CutSpan& forth, const CutSpan& back) {
    const bool needs_both = back.after <= forth.before;
    const CutSpan& first = needs_both ? back : forth;
    const CutSpan& second = needs_both ? forth : back;
    const std::vector<std::string> stages = StagesIn(plan_, first);
    if (stages.size() == 1 && stages == StagesIn(plan_, second)) finding_.stage = stages.front();
    sentences_.push_back(absl::StrCat(
        "two changes: ", SpanInWords(plan_, first), "; and ", SpanInWords(plan_, second), ". ",
        needs_both ? "Only together do they lose the " : "Either alone loses most of the ",
        RatioInWords(*total_)));
  }

  void DescribeSpread() {
    sentences_.push_back(
        was_refuted_ ? "unknown: the mixes that seemed to differ did not when they were timed again"
                     : "no one stage: the " + RatioInWords(*total_) + " is spread over several");
    for (const int direction : {kNewThenBase, kBaseThenNew}) {
      std::vector<std::string> levels;
      for (const MixPoint& point : Points(direction, Whole(), true)) {
        const MixTiming* timing = TimingOf(plan_.cuts[point.index].mixes[direction]);
        if (point.index == 0 || point.index == Whole().after || timing == nullptr ||
            timing == total_)
          continue;
        levels.push_back(LabelOf(point.index, direction) + ": " + RatioInWords(*timing));
      }
      if (!levels.empty()) sentences_.push_back("With the " + absl::StrJoin(levels, "; "));
    }
  }

  // With fewer passes both sides are slower, so each is held against the other at the same pass.
  void SearchPasses(const StageCut& cut) {
    is_waiting_ = false;
    std::vector<MixPoint> points;
    for (size_t i = 0; i < cut.passes.size(); ++i) {
      const auto& [base, next] = cut.passes[i].mixes;
      if (!base.build.empty() && base.build == next.build) {
        points.push_back({i, 0});
        continue;
      }
      const std::array shares = {ShareOf(base), ShareOf(next)};
      if (shares[0] && shares[1])
        points.push_back({i, std::clamp(*shares[1] - *shares[0], 0.0, 1.0)});
    }
    if (is_waiting_ || points.empty()) return;
    const std::optional<CutSpan> span = LastCrossing(points);
    const bool is_slow_throughout = !span && points.front().progress >= kSuspectShare &&
                                    points.back().progress >= kSuspectShare;
    const LimitedPass& pass = cut.passes[span ? span->after : points.front().index];
    const MixTiming* proof = is_slow_throughout || (span && span->share >= kSuspectShare)
                                 ? Confirm(pass.mixes[0].build, pass.mixes[1].build)
                                 : nullptr;
    if (proof == nullptr) {
      sentences_.emplace_back("Leaving out its later passes points to no one of them");
    } else if (!span) {
      sentences_.push_back(
          absl::StrCat("Without its optional passes after ", pass.name,
                       " the new side is still slower, by ", RatioInWords(*proof),
                       ", so look at those that always run, such as instruction selection"));
    } else if (span->after > span->before + 1) {
      sentences_.push_back(absl::StrCat("The new side falls behind after its pass ",
                                        cut.passes[span->before].name, ", by the time of ",
                                        pass.name));
    } else {
      finding_.pass = absl::StrCat(pass.name, " in ", cut.step);
      sentences_.push_back(absl::StrCat("The new side falls behind at its pass ", pass.name,
                                        ": with none after that, by ", RatioInWords(*proof)));
    }
    if (proof == nullptr) return;
    if (span) ListPass(cut.passes[span->before]);
    ListPass(pass);
  }

  void ListPass(const LimitedPass& pass) {
    List("base with no optional pass after " + pass.name, pass.mixes[0]);
    List("new side with no optional pass after " + pass.name, pass.mixes[1]);
  }

  const MixTiming* TimingOf(const StageMix& mix) const {
    const MixTiming* timing = Find(plan_.base(), mix.build, false, timings_);
    return timing != nullptr && timing->problem.empty() ? timing : nullptr;
  }

  std::string ProblemOf(const StageMix& mix) const {
    const MixTiming* timing = Find(plan_.base(), mix.build, false, timings_);
    return timing == nullptr ? mix.problem : timing->problem;
  }

  std::string LabelOf(size_t cut, int direction) const {
    const StageCut& one = plan_.cuts[cut];
    const bool is_whole = EndsStage(plan_, cut) && !one.stage.empty();
    return absl::StrCat(direction == kNewThenBase ? "new side" : "base", " up to ",
                        is_whole ? "the end of " + StageInWords(one.stage) : one.step,
                        ", then the ", direction == kNewThenBase ? "base" : "new side");
  }

  void List(std::string label, const StageMix& mix) {
    MixedBuild build = {.label = std::move(label), .ratio = std::nullopt, .note = ProblemOf(mix)};
    if (mix.build.empty() && build.note.empty()) return;
    if (const MixTiming* timing = TimingOf(mix)) build.ratio = timing->ratio;
    if (!build.ratio && build.note.empty()) build.note = "not timed";
    if (mix.build == plan_.base()) build.note = "the base's code";
    if (mix.build == plan_.next()) build.note = "the new side's code";
    finding_.builds.push_back(std::move(build));
  }

  void Finish() {
    const std::vector<MixedBuild> of_passes = std::exchange(finding_.builds, {});
    for (const int direction : {kNewThenBase, kBaseThenNew}) {
      for (size_t cut = 1; cut + 1 < plan_.cuts.size(); ++cut) {
        if (EndsStage(plan_, cut) || shown_.contains(cut))
          List(LabelOf(cut, direction), plan_.cuts[cut].mixes[direction]);
      }
    }
    finding_.builds.insert(finding_.builds.end(), of_passes.begin(), of_passes.end());
    finding_.first_difference = FirstDifference(plan_, finding_.stage);
    sentences_.insert(sentences_.end(), plan_.notes.begin(), plan_.notes.end());
    finding_.summary = absl::StrJoin(sentences_, ". ");
  }

  const StagePlan& plan_;
  const std::vector<MixTiming>& timings_;
  const MixTiming* total_ = nullptr;
  std::vector<MixTiming> wanted_;
  bool is_waiting_ = false;  // The present search lacks a time.
  bool was_refuted_ = false;
  std::set<size_t> shown_;  // Cuts to list besides the ends of stages.
  std::vector<std::string> sentences_;
  StageFinding finding_;
};

}  // namespace

StageJudgement JudgeStages(const StagePlan& plan, const std::vector<MixTiming>& timings) {
  return StageJudge(plan, timings).ByTime();
}

StageFinding JudgeStagesByCode(const StagePlan& plan) {
  const std::vector<MixTiming> none;
  return StageJudge(plan, none).ByCode();
}

}  // namespace gridmark
