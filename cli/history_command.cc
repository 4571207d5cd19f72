#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/history/history_db.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct HistoryFlags {
  std::filesystem::path database;
  Placement placement;
  std::string commit;
  OutputFormat format = OutputFormat::kTable;
  std::vector<std::string> files;
};

absl::StatusOr<ExitCode> Add(const HistoryFlags& flags) {
  // Without files, it only tells the history which branch is main, or what a repository says now.
  const Placement& placement = flags.placement;
  const bool may_create = !flags.files.empty() || !placement.main_branch.empty();
  if (!may_create && placement.repository.empty())
    return BadInput("FILE is required, unless --repo or --branch is given");
  if (flags.files.empty() && (!flags.commit.empty() || !placement.on_branch.empty()))
    return BadInput("FILE is required with --commit and --on-branch");
  std::vector<HistoryEntry> entries;
  for (const std::string& file : flags.files) {
    GM_ASSIGN_OR_RETURN(std::vector<Record> records, ReadResultFiles({file}));
    for (Record& record : records) {
      if (!flags.commit.empty()) record.commit = flags.commit;
      absl::StatusOr<HistoryEntry> entry = ToHistoryEntry(record);
      GM_RETURN_IF_ERROR(WithContext(file, entry.status()));
      entries.push_back(*std::move(entry));
    }
  }
  GM_ASSIGN_OR_RETURN(HistoryDb db, may_create ? HistoryDb::OpenOrCreate(flags.database)
                                               : HistoryDb::Open(flags.database));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const int64_t added, db.AddAt(entries, placement, warnings));
  PrintWarnings(warnings);
  const int64_t known = std::ssize(entries) - added;
  if (flags.format == OutputFormat::kJson) {
    std::cout << DumpJson({{"added", added}, {"known", known}}, 2) << "\n";
  } else {
    std::cout << "Records added: " << added << "; there already: " << known << "\n";
  }
  return ExitCode::kOk;
}

}  // namespace

void AddHistoryCommand(CLI::App& app) {
  const auto flags = std::make_shared<HistoryFlags>();
  CLI::App& history =
      *app.add_subcommand("history", "Keep records, and find the commits that changed them");
  history.require_subcommand(1);

  CLI::App& add = *history.add_subcommand("add", "Store records: all of them, or none");
  add.add_option("DB", flags->database, "The history, which is created if it is missing")
      ->required();
  add.add_option("FILE", flags->files, "Records, or other tools' results");
  add.add_option("--commit", flags->commit,
                 "Store them under this commit (default: each record's own)");
  Placement& placement = flags->placement;
  AddRepositoryFlag(add, placement.repository);
  add.add_option(
         "--branch", placement.main_branch,
         "Main's branch, which the history remembers (default: origin/HEAD, main or master)")
      ->type_name("NAME");
  CLI::Option* on_branch =
      add.add_option("--on-branch", placement.on_branch, "The branch that these records are of")
          ->type_name("NAME");
  add.add_option("--merge-base", placement.merge_base,
                 "Main's commit that this branch started from")
      ->type_name("COMMIT")
      ->needs(on_branch);
  AddFormatFlag(add, flags->format);
  SetAction(add, [flags] { return Add(*flags); });

  AddHistoryChangesCommands(history);
  AddHistoryUpkeepCommands(history);
}

}  // namespace gridmark
