#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace gridmark::internal {

// Appends those of the tags or presets `more` that `labels` lacks.
inline void AddLabels(const std::vector<std::string>& more, std::vector<std::string>& labels) {
  for (const std::string& label : more) {
    if (std::ranges::find(labels, label) == labels.end()) labels.push_back(label);
  }
}

}  // namespace gridmark::internal
