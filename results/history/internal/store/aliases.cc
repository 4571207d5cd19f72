#include "results/history/internal/store/aliases.h"

#include <set>

#include "absl/strings/ascii.h"
#include "results/history/internal/store/entry_writer.h"
#include "results/history/internal/store/git.h"

namespace gridmark::store {
namespace {

struct Alias {
  size_t first = 0;  // Both are indexes into Lineage::commits.
  size_t later = 0;
  std::string hash;
};

// The whole hash, or else the start of one, or else nothing.
std::string SureHashOf(const StoredCommit& commit) {
  if (LooksLikeHash(commit.name, 1) && commit.name.size() < kUsualAbbreviation) return "";
  if (!commit.hash.empty()) return commit.hash;
  return LooksLikeHash(commit.name, 1) ? absl::AsciiStrToLower(commit.name) : "";
}

std::vector<Alias> AliasesOf(const Lineage& lineage) {
  std::set<std::string> whole;
  for (const StoredCommit& commit : lineage.commits) {
    if (std::string hash = SureHashOf(commit); hash.size() >= kWholeHashDigits)
      whole.insert(std::move(hash));
  }
  absl::flat_hash_map<std::string_view, size_t> firsts;
  std::vector<Alias> aliases;
  for (size_t i = 0; i < lineage.commits.size(); ++i) {
    const std::string start = SureHashOf(lineage.commits[i]);
    const auto matches = [&](auto at) { return at != whole.end() && NameOneCommit(*at, start); };
    const auto hash = whole.lower_bound(start);
    if (!matches(hash) || matches(std::next(hash))) continue;
    const auto [first, is_first] = firsts.try_emplace(*hash, i);
    if (!is_first) aliases.push_back({first->second, i, *hash});
  }
  return aliases;
}

}  // namespace

bool HasAliases(const Lineage& lineage) { return !AliasesOf(lineage).empty(); }

int64_t JoinAliases(const SQLite::Database& database, Lineage lineage) {
  EntryWriter writer(database);
  int64_t known = 0;
  for (const Alias& alias : AliasesOf(lineage)) {
    StoredCommit& first = lineage.commits[alias.first];
    StoredCommit& later = lineage.commits[alias.later];
    const int64_t copies = writer.Move(std::exchange(later.key, 0), first.name);
    if (later.is_new) known += copies;
    first.hash = alias.hash;
    if (first.position < 0) {
      first.position = later.position;
      ExecuteOnce(database, "UPDATE commits SET position = ? WHERE key = ?", later.position,
                  first.key);
    }
    for (StoredCommit& commit : lineage.commits) {
      if (commit.merge_base == later.name) commit.merge_base = first.name;
    }
    ExecuteOnce(database, "UPDATE OR IGNORE expected SET commit_name = ? WHERE commit_name = ?",
                first.name, later.name);
  }
  writer.Finish();
  std::erase_if(lineage.commits, [](const StoredCommit& commit) { return commit.key == 0; });
  WriteLineage(database, lineage);
  return known;
}

}  // namespace gridmark::store
