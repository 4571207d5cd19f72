#include "results/history/internal/store/follow_repository.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "results/history/internal/store/main_branch.h"
#include "support/spelling.h"

namespace gridmark::store {
namespace {

// So many commits are read at first, which is enough after some days, and then ever more.
constexpr size_t kFirstWalk = 512;
constexpr size_t kWalkGrowth = 8;
// The newest branches are followed back, to name the commits behind their tips.
constexpr size_t kMostBranchesFollowed = 100;
constexpr size_t kMostNamesListed = 5;

using Graph = absl::flat_hash_map<std::string, GitCommit>;

// The tip's first-parent line, as far as the graph has it.
Line ChainOf(const Graph& graph, const std::string& tip) {
  Line chain;
  for (auto at = graph.find(tip); at != graph.end(); at = graph.find(chain.back().parent)) {
    const GitCommit& commit = at->second;
    chain.push_back({commit.hash, commit.parents.empty() ? "" : commit.parents[0], commit.time,
                     commit.subject, commit.author});
  }
  std::ranges::reverse(chain);
  return chain;
}

struct Splice {
  size_t head = 0;  // The stored commits before this one precede the chain.
  size_t tail = 0;  // Those from this one on follow it.
  bool is_joined = false;
};

// Where a piece of main that a clone has seen belongs in the stored line. What lies between its
// ends and is not in it has left main.
Splice SpliceOf(const Line& stored, const Line& chain, bool may_rewind) {
  if (chain.empty()) return {stored.size(), stored.size()};
  const LineIndex index = IndexOfLine(stored);
  Splice splice;
  size_t after = 0;  // Just past the newest commit that both have.
  if (const auto parent = index.find(chain[0].parent); parent != index.end()) {
    splice.head = after = parent->second + 1;
  }
  for (const LineCommit& commit : chain) {
    const auto shared = index.find(commit.hash);
    if (shared == index.end()) continue;
    if (after == 0) splice.head = shared->second;
    after = std::max<size_t>(after, shared->second + 1);
  }
  const LineCommit& tip = chain.back();
  splice.is_joined = after > 0;
  if (may_rewind) {
    splice.tail = stored.size();
  } else if (index.contains(tip.hash)) {
    splice.tail = after;
  } else if (const auto child = std::ranges::find(stored, tip.hash, &LineCommit::parent);
             child != stored.end() && child >= stored.begin() + static_cast<ptrdiff_t>(after)) {
    splice.tail = child - stored.begin();
  } else {
    // Only dates tell whether a piece that another shallow clone has seen comes later.
    const auto starts_later_piece = [&](size_t i) {
      return (i == 0 || IsBreakBefore(stored, i)) && stored[i].time > tip.time;
    };
    for (splice.tail = after; splice.tail < stored.size() && !starts_later_piece(splice.tail);) {
      ++splice.tail;
    }
  }
  if (!splice.is_joined) splice.head = splice.tail;
  if (chain[0].parent.empty()) splice.head = 0;  // Nothing precedes a root.
  return splice;
}

Line Spliced(const Line& stored, const Line& chain, const Splice& splice) {
  Line line(stored.begin(), stored.begin() + static_cast<ptrdiff_t>(splice.head));
  line.insert(line.end(), chain.begin(), chain.end());
  line.insert(line.end(), stored.begin() + static_cast<ptrdiff_t>(splice.tail), stored.end());
  // Where the chain starts or ends among omitted commits, fewer of them stay omitted.
  const auto place_in_chain = [&](size_t i) {
    return std::ranges::find(chain, stored[i].hash, &LineCommit::hash) - chain.begin();
  };
  if (splice.head < splice.tail && stored[splice.head].omitted > 0 &&
      IsBreakBefore(line, splice.head)) {
    line[splice.head].omitted =
        std::max<int64_t>(0, stored[splice.head].omitted - place_in_chain(splice.head));
  }
  if (const size_t next = splice.head + chain.size(); !chain.empty() && next < line.size()) {
    const int64_t filled = splice.is_joined && splice.tail > 0
                               ? std::ssize(chain) - 1 - place_in_chain(splice.tail - 1)
                               : 0;
    line[next].omitted = IsBreakBefore(line, next) && filled >= 0
                             ? std::max<int64_t>(0, line[next].omitted - filled)
                             : 0;
  }
  return line;
}

// What the graph shows of a commit's ancestors.
struct Ancestry {
  int base = -1;               // The place of the newest that is on the line.
  std::string unseen;          // The first that the graph lacks, and that is not on the line.
  int64_t oldest = INT64_MAX;  // The earliest date of those off the line.
};

Ancestry AncestryOf(const Graph& graph, const LineIndex& index, const std::string& hash) {
  Ancestry ancestry;
  absl::flat_hash_set<std::string_view> visited;
  for (std::vector<const std::string*> waiting = {&hash}; !waiting.empty();) {
    const std::string& next = *waiting.back();
    waiting.pop_back();
    if (!visited.insert(next).second) continue;
    if (const auto place = index.find(next); place != index.end()) {
      ancestry.base = std::max(ancestry.base, place->second);
    } else if (const auto commit = graph.find(next); commit != graph.end()) {
      ancestry.oldest = std::min(ancestry.oldest, commit->second.time);
      const std::vector<std::string>& parents = commit->second.parents;
      for (size_t i = parents.size(); i-- > 0;) waiting.push_back(&parents[i]);
    } else if (ancestry.unseen.empty()) {
      ancestry.unseen = next;
    }
  }
  return ancestry;
}

class Follower {
 public:
  Follower(const Git& git, std::vector<GitRef> refs, MainTip tip, Lineage& lineage)
      : git_(git), refs_(std::move(refs)), tip_(std::move(tip)), lineage_(lineage) {}

  absl::Status Follow(std::vector<std::string>& warnings) {
    const Line before = lineage_.line;
    GM_RETURN_IF_ERROR(ReadOpenCommits());
    GM_RETURN_IF_ERROR(CheckProject(before));
    if (tip_.hash.empty() || tip_.is_guess) warnings.push_back(LackOfMain());
    if (tip_.is_guess && lineage_.source == BranchSource::kNone)
      lineage_.source = BranchSource::kCheckedOut;
    // Those that have left main need a place too.
    if (NoteLeavers(before, warnings)) GM_RETURN_IF_ERROR(ReadOpenCommits());
    MatchCommitsToLine(lineage_);
    PlaceOpenCommits();
    WarnOfStrays(warnings);
    return absl::OkStatus();
  }

 private:
  absl::Status ReadOpenCommits() {
    open_.clear();
    GM_RETURN_IF_ERROR(FindOpenCommits());
    size_t first = 0;
    do {
      const size_t count = std::min(open_.size() - first, kMostHashesAtOnce);
      GM_RETURN_IF_ERROR(WalkFarEnough(absl::MakeSpan(open_).subspan(first, count)));
      first += count;
    } while (first < open_.size());
    return absl::OkStatus();
  }

  std::string LackOfMain() const {
    const bool is_named = !lineage_.branch.empty();
    const std::string name = is_named ? lineage_.branch : "main";
    return absl::StrCat(git_.path().string(), " has no branch ", name, is_named ? "" : " or master",
                        tip_.is_guess ? ", so its HEAD stands in for now" : "",
                        "; fetch it with `git fetch origin ", name, ":refs/remotes/origin/", name,
                        "`, or name main's branch with `gridmark history add --branch NAME`");
  }

  // Finds the commits whose place is not settled. A recent branch's is not, since main may yet be
  // fast-forwarded to one of its ancestors.
  absl::Status FindOpenCommits() {
    const LineIndex index = IndexOfLine(lineage_.line);
    std::vector<StoredCommit*> unsettled;
    std::vector<std::string> names;
    for (StoredCommit& commit : lineage_.commits) {
      const auto base = index.find(commit.merge_base);
      const bool has_old_base = base != index.end() && base->second + kFirstWalk / 2 < index.size();
      if (index.contains(commit.hash) || (has_old_base && !commit.hash.empty())) continue;
      unsettled.push_back(&commit);
      names.push_back(commit.hash.empty() ? commit.name : commit.hash);
    }
    GM_ASSIGN_OR_RETURN(const auto found, git_.Find(names));
    for (size_t i = 0; i < names.size(); ++i) {
      const auto own = found.find(names[i]);
      if (own == found.end()) continue;
      StoredCommit& commit = *unsettled[i];
      std::tie(commit.hash, commit.subject, commit.author) =
          std::tie(own->second.hash, own->second.subject, own->second.author);
      graph_.emplace(commit.hash, own->second);
      open_.push_back(&commit);
    }
    return absl::OkStatus();
  }

  absl::Status WalkFarEnough(absl::Span<StoredCommit* const> commits) {
    std::vector<std::string> starts;
    if (!tip_.hash.empty()) starts.push_back(tip_.hash);
    for (const StoredCommit* commit : commits) starts.push_back(commit->hash);
    for (size_t i = 0; i < std::min(refs_.size(), kMostBranchesFollowed); ++i) {
      starts.push_back(refs_[i].hash);
    }
    for (size_t count = kFirstWalk;; count *= kWalkGrowth) {
      GM_ASSIGN_OR_RETURN(std::vector<GitCommit> walked, git_.Walk(starts, count));
      for (GitCommit& commit : walked) graph_[commit.hash] = std::move(commit);
      const Line& stored = lineage_.line;
      Line chain = ChainOf(graph_, tip_.hash);
      Splice splice = SpliceOf(stored, chain, tip_.may_rewind);
      if (tip_.is_guess && DropsAny(chain, splice)) {
        tip_ = {};
        chain.clear();
        splice = SpliceOf(stored, chain, false);
      }
      Line line = Spliced(stored, chain, splice);
      is_joined_ |= splice.is_joined;
      if (walked.size() < count || IsSettled(line, chain, splice, commits)) {
        lineage_.line = std::move(line);
        return absl::OkStatus();
      }
    }
  }

  bool DropsAny(const Line& chain, const Splice& splice) const {
    const LineIndex index = IndexOfLine(chain);
    for (size_t i = splice.head; i < splice.tail; ++i) {
      if (!index.contains(lineage_.line[i].hash)) return true;
    }
    return false;
  }

  // Whether older commits could tell nothing more.
  bool IsSettled(const Line& line, const Line& chain, const Splice& splice,
                 absl::Span<StoredCommit* const> commits) const {
    if (!tip_.hash.empty() && chain.empty()) return false;
    for (size_t i = 1; i <= splice.head && !chain.empty(); ++i) {
      if (HasGapBefore(line, i)) return false;
    }
    const LineIndex index = IndexOfLine(line);
    return std::ranges::all_of(commits, [&](const StoredCommit* commit) {
      const Ancestry ancestry = AncestryOf(graph_, index, commit->hash);
      // It may be among the commits that are omitted after its base, or branch off one of them.
      if (ancestry.base >= 0 && IsBreakBefore(line, ancestry.base + 1) &&
          !HasGapBefore(line, ancestry.base + 1))
        return false;
      // Commits come by date, so what is unseen is older than a base that has come.
      if (ancestry.base >= 0)
        return ancestry.unseen.empty() || graph_.contains(line[ancestry.base].hash);
      return ancestry.unseen.empty() &&
             (chain.empty() || line[0].parent.empty() || line[0].time < ancestry.oldest);
    });
  }

  absl::Status CheckProject(const Line& before) const {
    if (!open_.empty() || is_joined_ || lineage_.commits.empty()) return absl::OkStatus();
    if (!before.empty() && (git_.is_shallow() || !git_.Resolve(before[0].hash).empty())) {
      return absl::OkStatus();
    }
    std::vector<std::string> names;
    names.reserve(lineage_.commits.size());
    for (const StoredCommit& commit : lineage_.commits) names.push_back(commit.name);
    return BadInput(git_.path().string(), " lacks the commits ", ListSome(names, kMostNamesListed),
                    "; is it a shallow clone, or another project's?");
  }

  // A commit that was force-pushed away becomes a branch of the last one that stayed. Returns
  // whether there is any.
  bool NoteLeavers(const Line& before, std::vector<std::string>& warnings) {
    const LineIndex index = IndexOfLine(lineage_.line);
    absl::flat_hash_map<std::string, std::string> bases;
    std::string_view stayed;
    for (const LineCommit& commit : before) {
      if (index.contains(commit.hash)) {
        stayed = commit.hash;
      } else {
        bases[commit.hash] = stayed;
      }
    }
    std::vector<std::string> left;
    for (StoredCommit& commit : lineage_.commits) {
      if (bases.contains(commit.merge_base)) commit.merge_base = bases[commit.merge_base];
      if (!bases.contains(commit.hash)) continue;
      commit.off_main = true;
      commit.merge_base = bases[commit.hash];
      left.push_back(commit.name);
    }
    if (left.empty()) return false;
    warnings.push_back(absl::StrCat("the commits ", ListSome(left, kMostNamesListed),
                                    " are no longer on main, and count as a branch's"));
    return true;
  }

  // The branch of each commit off the line that a branch's tip or a merge leads to.
  absl::flat_hash_map<std::string, std::string> BranchNames(const LineIndex& index) const {
    std::vector<std::pair<std::string, std::string>> tips;
    for (const GitRef& ref : refs_) {
      if (ref.target.empty()) tips.emplace_back(ref.hash, BranchNameOf(ref));
    }
    for (const auto& [hash, commit] : graph_) {
      if (commit.parents.size() < 2 || !index.contains(hash)) continue;
      tips.emplace_back(commit.parents[1], MergedBranchOf(commit.subject));
    }
    std::erase_if(tips,
                  [&](const auto& tip) { return tip.second.empty() || index.contains(tip.first); });
    absl::flat_hash_map<std::string, std::string> names(tips.begin(), tips.end());
    for (const auto& [tip, name] : tips) {
      for (auto at = graph_.find(tip); at != graph_.end() && !at->second.parents.empty();) {
        const std::string& parent = at->second.parents[IsTestMerge(at->second) ? 1 : 0];
        if (index.contains(parent) || !names.emplace(parent, name).second) break;
        at = graph_.find(parent);
      }
    }
    return names;
  }

  // Whether a commit off the line may be one of main's that the clone cannot connect to it.
  bool MayBeMains(const Ancestry& ancestry) const {
    const Line& line = lineage_.line;
    if (tip_.hash.empty() && (ancestry.base < 0 || ancestry.base + 1 == std::ssize(line)))
      return true;
    if (ancestry.base >= 0) return IsBreakBefore(line, ancestry.base + 1);
    return git_.is_shallow() &&
           (!ancestry.unseen.empty() || line.empty() || !line[0].parent.empty());
  }

  // For a commit with no ancestor on the line: the newest that has records and counts as main's.
  std::string MeasuredAncestorOf(const std::string& hash) const {
    absl::flat_hash_map<int64_t, std::string_view> hashes;
    for (const StoredCommit& commit : lineage_.commits) {
      if (!commit.is_new) hashes[commit.key] = commit.hash;
    }
    const std::vector<Commit> main = MainCommits(lineage_);
    LineIndex index;
    for (int i = 0; i < std::ssize(main); ++i) index[hashes[main[i].key]] = i;
    const int base = AncestryOf(graph_, index, hash).base;
    return base < 0 ? "" : std::string(hashes[main[base].key]);
  }

  void PlaceOpenCommits() {
    const Line& line = lineage_.line;
    const LineIndex index = IndexOfLine(line);
    const auto names = BranchNames(index);
    for (StoredCommit* commit : open_) {
      if (index.contains(commit->hash)) continue;
      // A clone without main cannot tell that one of main's commits is not.
      if (tip_.hash.empty() && !commit->is_new && !commit->off_main) continue;
      const Ancestry ancestry = AncestryOf(graph_, index, commit->hash);
      const auto name = names.find(commit->hash);
      if (MayBeMains(ancestry) && !commit->off_main && name == names.end() &&
          !IsTestMerge(graph_.at(commit->hash))) {
        continue;
      }
      commit->off_main = true;
      if (commit->branch.empty() && name != names.end()) commit->branch = name->second;
      if (ancestry.base >= 0) commit->merge_base = line[ancestry.base].hash;
      if (commit->merge_base.empty() && commit->is_new)
        commit->merge_base = MeasuredAncestorOf(commit->hash);
      if (commit->merge_base.empty()) commit->merge_base = ancestry.unseen;
    }
  }

  void WarnOfStrays(std::vector<std::string>& warnings) const {
    const auto is_mains = [](const StoredCommit& c) { return c.key != 0 && !c.off_main; };
    if (!lineage_.commits.empty() && std::ranges::none_of(lineage_.commits, is_mains)) {
      warnings.push_back(absl::StrCat("no commit of the history is on ",
                                      lineage_.branch.empty() ? "main" : lineage_.branch,
                                      "; `gridmark history add --branch` chooses another as main"));
    }
    const LineIndex index = IndexOfLine(lineage_.line);
    std::vector<std::string> unplaced;
    for (const StoredCommit& commit : lineage_.commits) {
      if (commit.key != 0 && !commit.off_main && commit.position < 0 &&
          !index.contains(commit.hash)) {
        unplaced.push_back(commit.name);
      }
    }
    if (unplaced.empty()) return;
    if (tip_.hash.empty()) {
      return warnings.push_back(absl::StrCat(
          "the commits ", ListSome(unplaced, kMostNamesListed),
          " count as main's and are ordered by their timestamps; add a branch's with --on-branch"));
    }
    warnings.push_back(absl::StrCat(
        git_.path().string(), " lacks the commits ", ListSome(unplaced, kMostNamesListed),
        git_.is_shallow() ? " or their ancestors" : "", ", which are ordered by their timestamps"));
  }

  const Git& git_;
  const std::vector<GitRef> refs_;
  MainTip tip_;
  Lineage& lineage_;
  Graph graph_;
  std::vector<StoredCommit*> open_;  // Those that the repository has, and that need a place.
  bool is_joined_ = false;           // The repository's main shares a commit with the stored line.
};

}  // namespace

absl::Status FollowRepository(const Git& git, const std::string& branch, Lineage& lineage,
                              std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(std::vector<GitRef> refs, git.Branches());
  GM_ASSIGN_OR_RETURN(MainTip tip, FindMainTip(git, refs, branch, lineage));
  return Follower(git, std::move(refs), std::move(tip), lineage).Follow(warnings);
}

absl::StatusOr<Lineage> CurrentLineage(const SQLite::Database& database,
                                       const std::filesystem::path& repository,
                                       std::vector<std::string>& warnings) {
  Lineage lineage = ReadLineage(database);
  if (repository.empty()) return lineage;
  GM_ASSIGN_OR_RETURN(const Git git, Git::Open(repository));
  GM_RETURN_IF_ERROR(FollowRepository(git, /*branch=*/"", lineage, warnings));
  return lineage;
}

absl::StatusOr<const StoredCommit*> FindStoredCommit(const Lineage& lineage,
                                                     const std::string& name,
                                                     const std::filesystem::path& repository,
                                                     const std::string& label) {
  const auto named = std::ranges::find(lineage.commits, name, &StoredCommit::name);
  if (named != lineage.commits.end()) return &*named;
  std::string hash;
  if (!repository.empty()) {
    GM_ASSIGN_OR_RETURN(const Git git, Git::Open(repository));
    hash = git.Resolve(name);
  }
  std::vector<std::string> names;
  const StoredCommit* found = nullptr;
  for (const StoredCommit& commit : lineage.commits) {
    const bool matches = hash.empty() ? commit.name.starts_with(name) || GoesBy(commit, name)
                                      : commit.hash == hash || NameOneCommit(commit.name, hash);
    if (!matches || name.empty()) continue;
    names.push_back(commit.name);
    found = &commit;
  }
  if (names.size() > 1) {
    return BadInput("'", name, "' may mean the commits ", ListSome(names, kMostNamesListed), " of ",
                    label);
  }
  if (found != nullptr) return found;
  return BadInput(label, " has no records of the commit '", name, "'",
                  hash.empty() || hash == name ? "" : absl::StrCat(" (", hash, ")"),
                  "; `gridmark history list` shows its commits");
}

}  // namespace gridmark::store
