#include "results/history/internal/store/main_branch.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "support/spelling.h"

namespace gridmark::store {
namespace {

std::string HashOfRef(const std::vector<GitRef>& refs, const std::string& name) {
  const auto found = std::ranges::find(refs, name, &GitRef::name);
  return found == refs.end() ? "" : found->hash;
}

std::string PullRequestOf(const GitRef& ref) {
  static const RE2 kPattern(
      R"(refs/(?:remotes/(?:[^/]+/)?)?((?:pull|pr|merge-requests)/\d+)(?:/\w+)?)");
  std::string name;
  RE2::FullMatch(ref.name, kPattern, &name);
  return name;
}

std::string RemoteTip(const std::vector<GitRef>& refs, const std::string& branch) {
  for (const char* prefix : {"refs/remotes/origin/", "refs/remotes/"}) {
    if (std::string hash = HashOfRef(refs, prefix + branch); !hash.empty()) return hash;
  }
  const auto found = std::ranges::find_if(refs, [&](const GitRef& ref) {
    return ref.name.starts_with("refs/remotes/") && BranchNameOf(ref) == branch;
  });
  return found == refs.end() ? "" : found->hash;
}

// The remote's branch, since the local one is often stale. But the local one counts if it is ahead,
// unless the history knows a later main than the clone does.
MainTip TipOfBranch(const Git& git, const std::vector<GitRef>& refs, const std::string& branch,
                    const Line& line) {
  const std::string local = HashOfRef(refs, "refs/heads/" + branch);
  const std::string remote = RemoteTip(refs, branch);
  if (local.empty() || local == remote) return {remote};
  const bool is_current = line.empty() || !git.Resolve(line.back().hash).empty();
  if (!remote.empty()) return {is_current && git.IsAncestor(remote, local) ? local : remote};
  const auto is_remote = [](const GitRef& ref) { return ref.name.starts_with("refs/remotes/"); };
  return {local, is_current && !git.is_shallow() && std::ranges::none_of(refs, is_remote)};
}

// The names that main may have, the likeliest first.
std::vector<std::pair<std::string, BranchSource>> LikelyBranches(const std::vector<GitRef>& refs,
                                                                 const Lineage& lineage) {
  std::vector<std::pair<std::string, BranchSource>> names;
  if (lineage.source >= BranchSource::kDefault) {
    names.emplace_back(lineage.branch, lineage.source);
    if (lineage.source == BranchSource::kDefault && lineage.branch == "master") {
      names.emplace_back("main", lineage.source);  // It has been renamed.
    }
    return names;
  }
  const auto head = std::ranges::find(refs, "refs/remotes/origin/HEAD", &GitRef::name);
  if (head != refs.end() && !head->target.empty()) {
    names.emplace_back(BranchNameOf({.name = head->target}), BranchSource::kDefault);
  }
  names.emplace_back("main", BranchSource::kDefault);
  names.emplace_back("master", BranchSource::kDefault);
  return names;
}

// The hash or name of the newest commit that was main's before this command, if Git could know it.
absl::StatusOr<std::string> NewestOfMain(const Git& git, const Lineage& lineage) {
  if (!lineage.line.empty()) return lineage.line.back().hash;
  Lineage earlier = lineage;
  std::erase_if(earlier.commits, [](const StoredCommit& commit) { return commit.is_new; });
  std::vector<std::string> names;
  for (const Commit& commit : MainCommits(earlier)) names.push_back(commit.name);
  GM_ASSIGN_OR_RETURN(const auto found, git.Find(names));
  for (size_t i = names.size(); i-- > 0;) {
    if (found.contains(names[i]) || LooksLikeHash(names[i], kUsualAbbreviation)) return names[i];
  }
  return "";
}

// Such a clone lacks main because it was not fetched, rather than because it has another name.
bool HasFetchedOneBranch(const Git& git, const std::vector<GitRef>& refs) {
  return git.is_shallow() || std::ranges::count_if(refs, [](const GitRef& ref) {
                               return ref.name.starts_with("refs/remotes/") && ref.target.empty();
                             }) == 1;
}

// For a clone that has no branch of main's name. Its HEAD may start a history, or continue one
// whose main has no name, unless something says that it is a branch's.
absl::StatusOr<MainTip> TipFromHead(const Git& git, const std::vector<GitRef>& refs,
                                    const Lineage& lineage) {
  std::string hash = git.Resolve("HEAD");
  if (hash.empty()) return MainTip();
  GM_ASSIGN_OR_RETURN(const std::vector<GitCommit> head, git.Walk({hash}, 1));
  if (head.empty()) return MainTip();
  GM_ASSIGN_OR_RETURN(const std::string newest, NewestOfMain(git, lineage));
  const auto is_branch_ref = [&](const GitRef& ref) {
    return ref.hash == hash &&
           (!PullRequestOf(ref).empty() || (!newest.empty() && HasFetchedOneBranch(git, refs)));
  };
  const auto is_branch_commit = [&](const StoredCommit& commit) {
    return commit.off_main && (commit.hash == hash || NameOneCommit(commit.name, hash));
  };
  if (IsTestMerge(head[0])) {
    // Its first parent is the branch that the pull request is for.
    hash = lineage.line.empty() ? git.Resolve(head[0].parents[0]) : "";
  } else if (lineage.source >= BranchSource::kDefault || std::ranges::any_of(refs, is_branch_ref) ||
             std::ranges::any_of(lineage.commits, is_branch_commit)) {
    return MainTip();
  }
  if (hash.empty() || (!newest.empty() && !git.IsAncestor(git.Resolve(newest), hash)))
    return MainTip();
  return MainTip{.hash = hash, .is_guess = true};
}

}  // namespace

absl::StatusOr<MainTip> FindMainTip(const Git& git, const std::vector<GitRef>& refs,
                                    const std::string& told, Lineage& lineage) {
  const std::string before = lineage.branch;
  const bool was_guessed = lineage.source == BranchSource::kCheckedOut;
  if (!told.empty())
    std::tie(lineage.branch, lineage.source) = std::pair(told, BranchSource::kTold);
  for (const auto& [name, source] : LikelyBranches(refs, lineage)) {
    MainTip tip = TipOfBranch(git, refs, name, lineage.line);
    if (tip.hash.empty() && source == BranchSource::kTold) tip.hash = git.Resolve(name);
    if (tip.hash.empty()) continue;
    tip.may_rewind |= (was_guessed || (!before.empty() && name != before)) && !git.is_shallow();
    std::tie(lineage.branch, lineage.source) = std::tie(name, source);
    return tip;
  }
  // A job for a pull request names main too, though its clone lacks it.
  if (!told.empty() && told != before && !(before.empty() && git.is_shallow())) {
    std::set<std::string> names;
    for (const GitRef& ref : refs) {
      if (ref.target.empty()) names.insert(BranchNameOf(ref));
    }
    return BadInput(git.path().string(), ": ",
                    UnknownName("branch", told, {names.begin(), names.end()}));
  }
  return TipFromHead(git, refs, lineage);
}

std::string BranchNameOf(const GitRef& ref) {
  static const RE2 kPattern("refs/(?:heads|remotes/[^/]+)/(.*)");
  std::string name = PullRequestOf(ref);
  if (name.empty() && !RE2::FullMatch(ref.name, kPattern, &name)) name = ref.name;
  return name;
}

std::string MergedBranchOf(const std::string& subject) {
  static const RE2 kPattern(R"(^Merge (?:branch '|pull request #\d+ from [^/ ]+/)([^' ]+))");
  std::string name;
  RE2::PartialMatch(subject, kPattern, &name);
  return name;
}

bool IsTestMerge(const GitCommit& commit) {
  static const RE2 kPattern("Merge [0-9a-f]{7,} into [0-9a-f]{7,}");
  return commit.parents.size() == 2 && RE2::FullMatch(commit.subject, kPattern);
}

}  // namespace gridmark::store
