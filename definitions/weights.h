// How often a case runs in a workload, such as a whole model or a logged program. A weight travels
// as a tag, so bundles, records and histories carry it, and no ID or lock depends on it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gridmark {

// By the workload's name. Each is finite and above zero.
using CaseWeights = std::map<std::string, double>;

inline constexpr double kMaxCaseWeight = 1e15;

// Adds the tags "resnet50" and "weight:resnet50=3" for each workload.
void AddWeightTags(const CaseWeights& weights, std::vector<std::string>& tags);

// What AddWeightTags() was given. Any other tag is ignored.
CaseWeights WeightsInTags(const std::vector<std::string>& tags);

// The tags that AddWeightTags() did not add.
std::vector<std::string> WithoutWeightTags(std::vector<std::string> tags);

// The tags that people see and select by: a workload's name is one, and its weight is not.
std::vector<std::string> SelectableTags(std::vector<std::string> tags);

}  // namespace gridmark
