#include "cli/compare_sides.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <set>

#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/compare/by_model.h"
#include "results/history/history_db.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

constexpr char kHowToChooseSides[] =
    "give two files, two commits with --base-commit and --new-commit, or two compilers or devices "
    "with --base-select and --new-select";

bool NamesACommit(const SideFlags& flags) {
  return !flags.base_commit.empty() || !flags.new_commit.empty();
}

// The one of `names` that `commit` is, or is the start of.
absl::StatusOr<std::string> CommitAmong(const std::set<std::string>& names,
                                        const std::string& commit) {
  if (names.contains(commit)) return commit;
  // Git shortens a hash to no fewer digits, so a shorter name is not the start of a longer one.
  constexpr size_t kShortestHash = 7;
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.starts_with(commit) || (name.size() >= kShortestHash && commit.starts_with(name)))
      found.push_back(name);
  }
  if (found.size() == 1) return found[0];
  if (found.empty())
    return BadInput(UnknownName("commit", commit, {names.begin(), names.end()}, 8));
  return BadInput("'", commit, "' may be any of the commits ", ListSome(found, 8));
}

absl::StatusOr<std::vector<Record>> RecordsOfCommit(const std::string& path,
                                                    std::vector<Record> records,
                                                    const std::string& commit) {
  if (commit.empty()) return records;
  std::set<std::string> names;
  for (const Record& record : records) names.insert(record.commit);
  names.erase("");
  const absl::StatusOr<std::string> name = CommitAmong(names, commit);
  GM_RETURN_IF_ERROR(WithContext(path, name.status()));
  std::erase_if(records, [&](const Record& record) { return record.commit != *name; });
  return records;
}

std::string LastCommitOf(const std::vector<Record>& records) {
  return records.empty() ? "" : records.back().commit;
}

// Reads the file once, since it may be a pipe. Beside a side that names its commit, the other is
// the file's last commit, as in a history.
absl::StatusOr<ComparedSides> SidesOfOneFile(const std::string& path, const SideFlags& flags) {
  GM_ASSIGN_OR_RETURN(const std::vector<Record> all, ReadResultFiles({path}));
  const bool by_commit = NamesACommit(flags);
  const auto side = [&](const std::string& commit) {
    return RecordsOfCommit(path, all, by_commit && commit.empty() ? LastCommitOf(all) : commit);
  };
  ComparedSides sides;
  GM_ASSIGN_OR_RETURN(sides.base, side(flags.base_commit));
  GM_ASSIGN_OR_RETURN(sides.next, side(flags.new_commit));
  return sides;
}

}  // namespace

void AddSideFlags(CLI::App& command, SideFlags& flags) {
  command
      .add_option("--by", flags.by, "Pair cases by ID, or by model across compilers and devices")
      ->check(CLI::IsMember({"id", "model"}))
      ->capture_default_str();
  command
      .add_option("--base-select", flags.base_select,
                  "By model, the base's device, compiler, target or config, as in device=h100")
      ->type_name("[KEY=]NAME,...");
  command.add_option("--new-select", flags.new_select, "The same for the new side")
      ->type_name("[KEY=]NAME,...");
  command.add_option("--base-commit", flags.base_commit, "Take only this commit of BASE")
      ->type_name("COMMIT");
  command
      .add_option("--new-commit", flags.new_commit,
                  "Take only this commit of NEW (default: a history's last)")
      ->type_name("COMMIT");
}

absl::StatusOr<std::vector<Record>> ReadSide(const std::string& path, const std::string& commit,
                                             const std::filesystem::path& repository) {
  if (!IsDatabase(path)) {
    GM_ASSIGN_OR_RETURN(std::vector<Record> records, ReadResultFiles({path}));
    return RecordsOfCommit(path, std::move(records), commit);
  }
  GM_ASSIGN_OR_RETURN(const HistoryDb db, HistoryDb::Open(path));
  if (!commit.empty()) return db.RecordsAt(commit, repository);
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, db.LoadBefore("", repository, 1, warnings));
  PrintWarnings(warnings);
  if (history.commits.empty()) return BadInput(path, " has no commit");
  return db.RecordsAt(history.commits.back().name, repository);
}

absl::StatusOr<ComparedSides> ReadSides(const std::string& base, const std::string& next,
                                        const SideFlags& flags,
                                        const std::filesystem::path& repository) {
  const bool has_choice = flags.by_model() || NamesACommit(flags);
  if (next.empty() && !has_choice) return BadInput("NEW is required; ", kHowToChooseSides);
  std::error_code ignored;
  const bool is_one = next.empty() || std::filesystem::equivalent(base, next, ignored);
  const bool is_history = IsDatabase(base);
  ComparedSides sides = {.window_is_base =
                             is_history && flags.base_commit.empty() && !flags.by_model()};
  if (is_one && !is_history) {
    GM_ASSIGN_OR_RETURN(sides, SidesOfOneFile(base, flags));
  } else {
    if (!sides.window_is_base) {
      GM_ASSIGN_OR_RETURN(sides.base, ReadSide(base, flags.base_commit, repository));
    }
    GM_ASSIGN_OR_RETURN(sides.next, ReadSide(is_one ? base : next, flags.new_commit, repository));
  }
  if (sides.window_is_base) return sides;

  bool are_equal = is_one && LastCommitOf(sides.base) == LastCommitOf(sides.next);
  if (flags.by_model()) {
    GM_ASSIGN_OR_RETURN(ModelSides paired,
                        PairByModel(sides.base, sides.next, flags.base_select, flags.new_select));
    sides = {.base = std::move(paired.base), .next = std::move(paired.next)};
    if (!paired.base_label.empty() && !paired.next_label.empty())
      std::cerr << "Base: " << paired.base_label << ". New: " << paired.next_label << ".\n";
    are_equal &= paired.base_label.empty() && paired.next_label.empty();
  }
  // A file that is simply named twice is held against itself, as it says.
  if (are_equal && has_choice)
    return BadInput("both sides are the same records of ", base, "; ", kHowToChooseSides);
  return sides;
}

}  // namespace gridmark
