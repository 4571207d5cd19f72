#include "definitions/weights.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace gridmark {
namespace {

constexpr char kWeightPrefix[] = "weight:";

std::optional<CaseWeights::value_type> ParseWeightTag(absl::string_view tag) {
  if (!absl::ConsumePrefix(&tag, kWeightPrefix)) return std::nullopt;
  const size_t equals = tag.rfind('=');
  double weight = 0;
  if (equals == 0 || equals == tag.npos || !absl::SimpleAtod(tag.substr(equals + 1), &weight))
    return std::nullopt;
  if (!(weight > 0 && weight <= kMaxCaseWeight)) return std::nullopt;
  return CaseWeights::value_type(tag.substr(0, equals), weight);
}

}  // namespace

void AddWeightTags(const CaseWeights& weights, std::vector<std::string>& tags) {
  for (const auto& [workload, weight] : weights) {
    if (std::ranges::count(tags, workload) == 0) tags.push_back(workload);
    tags.push_back(absl::StrFormat("%s%s=%.16g", kWeightPrefix, workload, weight));
  }
}

CaseWeights WeightsInTags(const std::vector<std::string>& tags) {
  CaseWeights weights;
  for (const std::string& tag : tags) {
    if (auto weight = ParseWeightTag(tag)) weights.insert(*std::move(weight));
  }
  return weights;
}

std::vector<std::string> WithoutWeightTags(std::vector<std::string> tags) {
  const CaseWeights weights = WeightsInTags(tags);
  std::erase_if(tags, [&](const std::string& tag) {
    return weights.contains(tag) || ParseWeightTag(tag).has_value();
  });
  return tags;
}

std::vector<std::string> SelectableTags(std::vector<std::string> tags) {
  std::erase_if(tags, [](const std::string& tag) { return !WeightsInTags({tag}).empty(); });
  return tags;
}

}  // namespace gridmark
