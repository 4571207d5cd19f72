// Which commit of a clone is main's newest, and what its branches are called.
#pragma once

#include "results/history/internal/store/git.h"
#include "results/history/internal/store/lineage.h"

namespace gridmark::store {

struct MainTip {
  std::string hash;  // Empty if the clone lacks main, as that of a pull request's job does.
  // If it is an earlier commit than the history's line ends with, then main has been reset to it.
  // Otherwise the clone is taken to be out of date.
  bool may_rewind = false;
  // It is only the clone's HEAD, which may extend the line but not take commits off it.
  bool is_guess = false;
};

// Also sets the lineage's branch, unless the clone lacks it. `told` is the one that the user named,
// or empty.
absl::StatusOr<MainTip> FindMainTip(const Git& git, const std::vector<GitRef>& refs,
                                    const std::string& told, Lineage& lineage);

// "feature" for refs/remotes/origin/feature, and "pull/7" for refs/remotes/pull/7/merge.
std::string BranchNameOf(const GitRef& ref);

// The branch that a merge commit's subject names, or nothing.
std::string MergedBranchOf(const std::string& subject);

// Whether it is the merge that GitHub makes to test a pull request.
bool IsTestMerge(const GitCommit& commit);

}  // namespace gridmark::store
