// A contest of two bundles, with its progress and its records.
#pragma once

#include <array>
#include <filesystem>

#include "cli/selection_flags.h"
#include "experiments/contest.h"

namespace gridmark {

// Of a Manifest or a Matrix.
template <typename Cases>
std::set<std::string> RunIdsOf(const Cases& cases) {
  std::set<std::string> ids;
  for (const auto& run : cases.runs) ids.insert(run.id);
  return ids;
}

// The bundle at `path`, with only the partners of `run_ids`. Of `selection`, which chose those,
// only --on-device applies.
absl::StatusOr<Bundle> ReadPartners(const std::filesystem::path& path,
                                    const SelectionFlags& selection,
                                    const std::set<std::string>& run_ids);

// Appends the base's records and the new side's to `outputs`, each unless its path is empty.
absl::StatusOr<Comparison> HoldContest(const Bundle& base, const Bundle& next,
                                       const RunSettings& settings, const CompareOptions& options,
                                       const ContestRules& rules,
                                       const std::array<std::filesystem::path, 2>& outputs);

}  // namespace gridmark
