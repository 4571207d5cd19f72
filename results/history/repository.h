#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "results/history/history.h"
#include "support/status.h"

namespace gridmark {

// Sets each commit's position on the first-parent line of a Git repository's main branch. A commit
// is named by its hash, the start of that, or a tag. Those of other branches have no position. Nor
// have those that the repository lacks, which are named in `warnings`. It is an error if it lacks
// all.
absl::Status PlaceCommits(const std::filesystem::path& repository, std::vector<Commit>& commits,
                          std::vector<std::string>& warnings);

}  // namespace gridmark
