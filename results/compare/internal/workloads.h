// What a comparison means for the workloads whose weights its cases carry.
#pragma once

#include <string>
#include <vector>

#include "results/compare/internal/pairs.h"
#include "results/markdown.h"

namespace gridmark {

// PairByModel renames runs. A weighted one keeps its own name in a tag that begins with this, as
// no tag of a suite can.
inline constexpr char kOwnNameTag[] = "\tname ";

// A run's name in two parts: "gemm_64_f16" and "sm_90a/splitk warm @ h100". Weighted times may be
// added only within one configuration.
struct ConfiguredModel {
  std::string model;
  std::string configuration;
};
ConfiguredModel ConfiguredModelOf(const Record& run);

// `cases` are the verdicts on `runs`.
std::vector<WorkloadEstimate> EstimateWorkloads(const std::vector<OutcomePair>& runs,
                                                const std::vector<CaseComparison>& cases);

// The printed forms, which have no text if there is no workload.
std::string WorkloadsTable(const std::vector<WorkloadEstimate>& workloads);
MarkdownSection WorkloadsSection(const std::vector<WorkloadEstimate>& workloads);
Json WorkloadsJson(const std::vector<WorkloadEstimate>& workloads);

}  // namespace gridmark
