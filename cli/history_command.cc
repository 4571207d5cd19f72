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
  std::filesystem::path repository;
  std::string commit;
  OutputFormat format = OutputFormat::kTable;

  std::vector<std::string> files;
};

absl::StatusOr<ExitCode> Add(const HistoryFlags& flags) {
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
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::OpenOrCreate(flags.database));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const int64_t added, db.Add(entries, flags.repository, warnings));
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
  add.add_option("FILE", flags->files, "Records, or results of Google Benchmark or nvbench")
      ->required();
  add.add_option("--commit", flags->commit,
                 "Store them under this commit (default: each record's own)");
  AddRepositoryFlag(add, flags->repository);
  AddFormatFlag(add, flags->format);
  SetAction(add, [flags] { return Add(*flags); });

  AddHistoryChangesCommands(history);
}

}  // namespace gridmark
