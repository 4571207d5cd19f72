// Questions to a Git repository. None of them changes it or uses the network.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark::store {

struct GitCommit {
  std::string hash;
  std::vector<std::string> parents;  // Even those that a shallow clone lacks.
  int64_t time = 0;                  // When it was committed, in seconds since 1970.
  std::string author;
  std::string subject;
};

struct GitRef {
  std::string name;  // "refs/heads/main"
  std::string hash;
  std::string target;  // The ref that a symbolic one stands for.
};

// Of SHA-1. Those of SHA-256 are longer.
inline constexpr size_t kWholeHashDigits = 40;

// Whether `name` could be a commit's hash, or the start of one with at least `digits`.
bool LooksLikeHash(const std::string& name, size_t digits);

// The start of a whole hash, for people. Any other name stays as it is.
std::string ShortHash(const std::string& name);

class Git {
 public:
  static absl::StatusOr<Git> Open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  bool is_shallow() const { return is_shallow_; }

  // The commit of any revision, such as HEAD~3 or a tag. Empty if there is none.
  std::string Resolve(const std::string& revision) const;
  bool IsAncestor(const std::string& ancestor, const std::string& commit) const;

  // Branches, remote branches and pull requests, the newest first.
  absl::StatusOr<std::vector<GitRef>> Branches() const;

  // Those of `names` that the repository has, as a hash, the start of one, or a tag. Names that
  // move, such as a branch's, stand for no commit here.
  absl::StatusOr<std::map<std::string, GitCommit>> Find(
      const std::vector<std::string>& names) const;

  // The newest `count` commits among `starts` and their ancestors. It reads no others.
  absl::StatusOr<std::vector<GitCommit>> Walk(const std::vector<std::string>& starts,
                                              size_t count) const;

 private:
  absl::StatusOr<std::string> Ask(std::vector<std::string> words) const;
  absl::StatusOr<std::vector<GitCommit>> List(const std::string& option,
                                              const std::vector<std::string>& commits) const;

  std::filesystem::path path_;
  bool is_shallow_ = false;
};

// So many hashes fit into one command line of any system.
inline constexpr size_t kMostHashesAtOnce = 2000;

}  // namespace gridmark::store
