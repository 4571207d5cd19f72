// The statistics of a comparison: from times to ratios, intervals and verdicts.
#pragma once

#include <string>
#include <vector>

#include "definitions/paired_samples.h"
#include "results/compare/compare.h"

namespace gridmark {

// A case that has times on both sides.
struct TimedPair {
  std::string group;              // Cases of one group, such as a device, have like noise.
  std::vector<TimeSummary> base;  // One for each repeat.
  std::vector<TimeSummary> next;
  const SeriesWindow* window = nullptr;
  double min_effect = 0;
  // The code, its settings and the driver are the same, so whatever moved is noise.
  bool is_control = false;
  bool code_changed = false;  // It is known to differ.
  bool across_cards = false;  // On two cards, and nothing tells how they differ for this case.
  bool timed_by_host = false;
  std::vector<PairedChange> rounds = {};  // Those in which the two were timed by turns.
};

struct Judgement {
  Verdict verdict = Verdict::kUnsure;
  double base_ns = 0;
  double new_ns = 0;
  Ratio ratio;
  std::string note;
};

// One judgement for each pair.
std::vector<Judgement> Judge(const std::vector<TimedPair>& pairs, const CompareOptions& options);

}  // namespace gridmark
