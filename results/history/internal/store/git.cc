#include "results/history/internal/store/git.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/subprocess.h"

namespace gridmark::store {
namespace {

// Git's own minimum for the start of a hash.
constexpr size_t kShortestGitPrefix = 4;

std::vector<absl::string_view> LinesOf(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

// The parents in a commit's own text, which a shallow clone hides from all other commands.
std::vector<std::string> ParentsIn(const std::string& object) {
  std::vector<std::string> parents;
  for (absl::string_view line : absl::StrSplit(object, '\n')) {
    if (line.empty()) break;
    if (absl::ConsumePrefix(&line, "parent ")) parents.emplace_back(line);
  }
  return parents;
}

}  // namespace

bool LooksLikeHash(const std::string& name, size_t digits) {
  return name.size() >= digits && std::ranges::all_of(name, absl::ascii_isxdigit);
}

std::string ShortHash(const std::string& name) {
  constexpr size_t kShownDigits = 12;
  return LooksLikeHash(name, kWholeHashDigits) ? name.substr(0, kShownDigits) : name;
}

absl::StatusOr<std::string> Git::Ask(std::vector<std::string> words) const {
  words.insert(words.begin(), {"git", "-C", path_.string()});
  // A partial clone would otherwise ask its server for each commit that it lacks.
  GM_ASSIGN_OR_RETURN(ProcessResult result, RunProcess(words, {"GIT_NO_LAZY_FETCH=1"}));
  if (result.exit_code != 0) {
    return BadInput(path_.string(), ": ", absl::StripAsciiWhitespace(result.err));
  }
  if (result.out.ends_with('\n')) result.out.pop_back();
  return std::move(result.out);
}

absl::StatusOr<Git> Git::Open(const std::filesystem::path& path) {
  Git git;
  git.path_ = path;
  GM_ASSIGN_OR_RETURN(const std::string answer, git.Ask({"rev-parse", "--is-shallow-repository"}));
  git.is_shallow_ = answer == "true";
  return git;
}

std::string Git::Resolve(const std::string& revision) const {
  if (revision.empty() || revision.starts_with('-') || revision.starts_with('^')) return "";
  // A suffix would become a part of the pattern in ":/fix".
  const std::string object = revision.starts_with(":/") ? revision : revision + "^{commit}";
  return Ask({"rev-parse", "--quiet", "--verify", object}).value_or("");
}

bool Git::IsAncestor(const std::string& ancestor, const std::string& commit) const {
  return Ask({"merge-base", "--is-ancestor", ancestor, commit}).ok();
}

absl::StatusOr<std::vector<GitRef>> Git::Branches() const {
  GM_ASSIGN_OR_RETURN(const std::string text,
                      Ask({"for-each-ref", "--sort=-committerdate",
                           "--format=%(refname)%09%(objectname)%09%(symref)", "refs/heads",
                           "refs/remotes", "refs/pull", "refs/merge-requests"}));
  std::vector<GitRef> refs;
  for (const absl::string_view line : LinesOf(text)) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    if (fields.size() == 3) refs.push_back({fields[0], fields[1], fields[2]});
  }
  return refs;
}

absl::StatusOr<std::vector<GitCommit>> Git::List(const std::string& option,
                                                 const std::vector<std::string>& commits) const {
  std::vector<std::string> words = {"rev-list",         option,
                                    "--ignore-missing", "--missing=allow-any",
                                    "--encoding=UTF-8", "--format=%H%x00%P%x00%ct%x00%an%x00%s"};
  words.insert(words.end(), commits.begin(), commits.end());
  words.emplace_back("--");
  GM_ASSIGN_OR_RETURN(const std::string text, Ask(std::move(words)));
  std::vector<GitCommit> found;
  for (const absl::string_view line : LinesOf(text)) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, '\0');
    if (fields.size() != 5) continue;  // Each commit also has a heading.
    GitCommit& commit = found.emplace_back(
        GitCommit{std::string(fields[0]), absl::StrSplit(fields[1], ' ', absl::SkipEmpty()), 0,
                  std::string(fields[3]), std::string(fields[4])});
    if (!absl::SimpleAtoi(fields[2], &commit.time)) commit.time = 0;
    if (is_shallow_ && commit.parents.empty()) {
      GM_ASSIGN_OR_RETURN(const std::string object, Ask({"cat-file", "commit", commit.hash}));
      commit.parents = ParentsIn(object);
    }
  }
  return found;
}

absl::StatusOr<std::vector<GitCommit>> Git::Walk(const std::vector<std::string>& starts,
                                                 size_t count) const {
  if (starts.empty()) return std::vector<GitCommit>();
  return List(absl::StrCat("--max-count=", count), starts);
}

absl::StatusOr<std::map<std::string, GitCommit>> Git::Find(
    const std::vector<std::string>& names) const {
  std::map<std::string, std::string> tags;
  if (!std::ranges::all_of(
          names, [](const auto& name) { return LooksLikeHash(name, kWholeHashDigits); })) {
    GM_ASSIGN_OR_RETURN(
        const std::string text,
        Ask({"for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(*objectname)",
             "refs/tags"}));
    for (const absl::string_view line : LinesOf(text)) {
      const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
      tags[words.front()] = words.back();
    }
  }
  std::vector<std::pair<std::string, std::string>> starts;  // A name, and the start of its hash.
  for (const std::string& name : names) {
    if (tags.contains(name)) {
      starts.emplace_back(name, tags[name]);
    } else if (LooksLikeHash(name, kShortestGitPrefix)) {
      starts.emplace_back(name, absl::AsciiStrToLower(name));
    }
  }
  std::map<std::string, GitCommit> found;
  for (size_t first = 0; first < starts.size(); first += kMostHashesAtOnce) {
    const size_t end = std::min(starts.size(), first + kMostHashesAtOnce);
    std::vector<std::string> some;
    for (size_t i = first; i < end; ++i) some.push_back(starts[i].second);
    GM_ASSIGN_OR_RETURN(std::vector<GitCommit> commits, List("--no-walk=unsorted", some));
    std::ranges::sort(commits, {}, &GitCommit::hash);
    for (size_t i = first; i < end; ++i) {
      const auto& [name, start] = starts[i];
      const auto at = std::ranges::lower_bound(commits, start, {}, &GitCommit::hash);
      if (at != commits.end() && at->hash.starts_with(start)) found[name] = *at;
    }
  }
  return found;
}

}  // namespace gridmark::store
