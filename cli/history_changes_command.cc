#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/history/csv_series.h"
#include "results/history/history_changes.h"
#include "results/history/history_db.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct ChangesFlags {
  std::filesystem::path database;
  std::filesystem::path repository;
  std::string commit;
  OutputFormat format = OutputFormat::kTable;

  std::vector<std::string> min_effects;
  std::string column;
  bool compile_time = false;
  bool check = false;

  std::vector<std::string> cases;
  std::string note;
  bool undo = false;
};

absl::StatusOr<History> LoadHistory(const ChangesFlags& flags, bool is_csv,
                                    std::vector<std::string>& warnings) {
  if (is_csv && (!flags.repository.empty() || flags.compile_time)) {
    return BadInput("--repo and --compile-time need a history, and ", flags.database.string(),
                    " is none");
  }
  if (is_csv) return ReadCsvSeries(flags.database, flags.column, warnings);
  GM_ASSIGN_OR_RETURN(const HistoryDb db, HistoryDb::Open(flags.database));
  return db.Load(flags.repository, warnings);
}

absl::StatusOr<ExitCode> Changes(ChangesFlags flags) {
  flags.min_effects.insert(flags.min_effects.begin(),
                           absl::StrCat(100 * kDefaultMinStep * (flags.compile_time ? 10 : 1)));
  GM_ASSIGN_OR_RETURN(const MinEffect min_effect, ParseMinEffect(flags.min_effects));
  GM_ASSIGN_OR_RETURN(const MinEffectOf min_step, CompileMinEffect(min_effect));
  const bool is_csv = !IsDatabase(flags.database);
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, LoadHistory(flags, is_csv, warnings));
  HistoryChanges found =
      FindChanges(history, flags.compile_time ? RecordKind::kCompile : RecordKind::kRun, min_step);
  found.warnings.insert(found.warnings.end(), warnings.begin(), warnings.end());
  PrintWarnings(found.warnings);
  std::cout << (flags.format == OutputFormat::kJson
                    ? DumpJson(ChangesJson(history, found), 2) + "\n"
                    : ChangesTable(history, found, !is_csv));
  const bool fails = flags.check && std::ranges::any_of(found.changes, &SeriesChange::is_open);
  return fails ? ExitCode::kCheckFailed : ExitCode::kOk;
}

absl::StatusOr<ExitCode> Expect(const ChangesFlags& flags) {
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::Open(flags.database));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, db.Load(/*repository=*/{}, warnings));
  GM_ASSIGN_OR_RETURN(const std::vector<Expectation> marks,
                      MakeExpectations(history, flags.commit, flags.cases, flags.note));
  GM_RETURN_IF_ERROR(flags.undo ? db.Forget(marks) : db.Expect(marks));
  std::cout << "Changes of " << (flags.cases.empty() ? "all cases" : "these cases") << " at "
            << marks[0].commit << (flags.undo ? " are no longer expected.\n" : " are expected.\n");
  return ExitCode::kOk;
}

}  // namespace

void AddHistoryChangesCommands(CLI::App& history) {
  const auto flags = std::make_shared<ChangesFlags>();
  CLI::App& changes = *history.add_subcommand("changes", "Find lasting steps and slow drift");
  changes.add_option("DB", flags->database, "A history, or a CSV file with a value in each row")
      ->required();
  AddRepositoryFlag(changes, flags->repository);
  AddMinEffectFlag(changes, flags->min_effects, "1, or 10 for compile time");
  changes.add_option("--column", flags->column,
                     "The values' column in a CSV file (default: value)");
  changes.add_flag("--compile-time", flags->compile_time, "Look at compile times, not run times");
  changes.add_flag("--check", flags->check, "Exit with 1 if a slowdown lasts and is not expected");
  AddFormatFlag(changes, flags->format);
  SetAction(changes, [flags] { return Changes(*flags); });

  CLI::App& expect = *history.add_subcommand("expect", "Mark the changes at a commit as expected");
  expect.add_option("DB", flags->database, "The history")->required();
  expect.add_option("COMMIT", flags->commit, "The first commit after the change, or its start")
      ->required();
  expect.add_option("CASE", flags->cases, "Names or IDs (default: all cases)");
  expect.add_option("--note", flags->note, "Why they are expected");
  expect.add_flag("--undo", flags->undo, "Remove the marks");
  SetAction(expect, [flags] { return Expect(*flags); });
}

}  // namespace gridmark
