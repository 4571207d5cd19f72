#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "cli/commands.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/history/upkeep.h"
#include "results/timestamp.h"
#include "support/file.h"
#include "support/json.h"
#include "support/units.h"

namespace gridmark {
namespace {

struct UpkeepFlags {
  std::filesystem::path database;
  CommitChoice commits;
  OutputFormat format = OutputFormat::kTable;
  bool dry_run = false;

  Listing listing = Listing::kCommits;
  size_t limit = 0;

  std::filesystem::path output;
  bool force = false;

  RecordChoice records;
  PruneRules rules;
};

// A time, or a number of days before now.
std::optional<int64_t> ParseAge(absl::string_view text) {
  if (const std::optional<int64_t> time = ParseTimestamp(text)) return time;
  constexpr double kMicrosecondsInDay = 86'400e6;
  constexpr double kMostDays = 36'500;  // More is a date without its dashes.
  double days = 0;
  if (!absl::SimpleAtod(absl::StripSuffix(text, "d"), &days) || !(days >= 0 && days <= kMostDays)) {
    return std::nullopt;
  }
  return MicrosecondsNow() - static_cast<int64_t>(days * kMicrosecondsInDay);
}

void AddAgeFlag(CLI::App& command, const std::string& name, std::optional<int64_t>& time,
                const std::string& help) {
  const auto parse = [name, &time](const std::string& text) {
    time = ParseAge(text);
    if (time) return;
    throw CLI::ValidationError(
        name, "expected a number of days or a time like 2026-12-25T04:10Z, not '" + text + "'");
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("DAYS|TIME");
}

absl::StatusOr<HistoryUpkeep> OpenForUpkeep(const UpkeepFlags& flags) {
  GM_ASSIGN_OR_RETURN(HistoryDb db, flags.dry_run ? HistoryDb::OpenToRead(flags.database)
                                                  : HistoryDb::Open(flags.database));
  return HistoryUpkeep(std::move(db));
}

ExitCode PrintUpkeep(const UpkeepFlags& flags, const Json& json, const std::string& text) {
  std::cout << (flags.format == OutputFormat::kJson ? DumpJson(json, 2) + "\n" : text);
  return ExitCode::kOk;
}

double BytesOfFile(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : static_cast<double>(bytes);
}

absl::StatusOr<ExitCode> ListHistory(const UpkeepFlags& flags) {
  constexpr std::array kKeys = {"commits", "cases", "branches", "runs"};
  GM_ASSIGN_OR_RETURN(const HistoryUpkeep upkeep, OpenForUpkeep(flags));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(Json rows, upkeep.List(flags.listing, flags.commits, warnings));
  PrintWarnings(warnings);
  if (flags.limit > 0 && rows.size() > flags.limit) {
    rows.erase(rows.begin(), rows.end() - static_cast<ptrdiff_t>(flags.limit));
  }
  return PrintUpkeep(flags, {{kKeys[static_cast<size_t>(flags.listing)], rows}},
                     ListingTable(flags.listing, rows));
}

absl::StatusOr<int64_t> ExportTo(const UpkeepFlags& flags, int fd, const std::string& label) {
  GM_ASSIGN_OR_RETURN(const HistoryUpkeep upkeep, OpenForUpkeep(flags));
  std::vector<std::string> warnings;
  const auto write = [&](const std::string& text) {
    return WithContext(label, WriteAll(fd, text));
  };
  absl::StatusOr<int64_t> count = upkeep.Export(flags.commits, write, warnings);
  PrintWarnings(warnings);
  return count;
}

// The records may not fit into memory, which WriteOutput needs.
absl::StatusOr<ExitCode> ExportHistory(const UpkeepFlags& flags) {
  const std::filesystem::path& output = flags.output;
  if (output.empty() || output == "-") {
    GM_RETURN_IF_ERROR(ExportTo(flags, STDOUT_FILENO, "standard output").status());
    return ExitCode::kOk;
  }
  if (IsDatabase(output))
    return BadInput(output.string(), " is a database, and would be overwritten");
  std::error_code error;
  std::optional<TempDir> scratch;
  if (!is_symlink(output, error) && !is_other(output, error)) {
    GM_RETURN_IF_ERROR(CreateDirectories(("." / output).parent_path()));
    GM_ASSIGN_OR_RETURN(scratch, TempDir::Create(("." / output).parent_path()));
  }
  const std::filesystem::path written = scratch ? scratch->path() / "records" : output;
  const int fd = open(written.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return absl::ErrnoToStatus(errno, output.string());
  const absl::Cleanup closer = [fd] { close(fd); };
  GM_ASSIGN_OR_RETURN(const int64_t count, ExportTo(flags, fd, output.string()));
  if (scratch && (fsync(fd) != 0 || std::rename(written.c_str(), output.c_str()) != 0)) {
    return absl::ErrnoToStatus(errno, output.string());
  }
  return PrintUpkeep(flags, {{"records", count}}, absl::StrCat("Records exported: ", count, "\n"));
}

Json RemovalJson(const UpkeepFlags& flags, const Removal& removal) {
  return {{"records", removal.records}, {"commits", removal.commits}, {"dry_run", flags.dry_run}};
}

std::string RemovalText(const UpkeepFlags& flags, const Removal& removal) {
  return absl::StrCat(flags.dry_run ? "Records that would be removed: " : "Records removed: ",
                      removal.records, "; commits with none left: ", removal.commits);
}

absl::StatusOr<ExitCode> RemoveFromHistory(const UpkeepFlags& flags) {
  GM_ASSIGN_OR_RETURN(HistoryUpkeep upkeep, OpenForUpkeep(flags));
  GM_ASSIGN_OR_RETURN(
      const Removal removal,
      upkeep.Remove(flags.commits.commit, flags.commits.repository, flags.records, flags.dry_run));
  return PrintUpkeep(flags, RemovalJson(flags, removal), RemovalText(flags, removal) + "\n");
}

absl::StatusOr<ExitCode> PruneHistory(const UpkeepFlags& flags) {
  const double before = BytesOfFile(flags.database);
  GM_ASSIGN_OR_RETURN(HistoryUpkeep upkeep, OpenForUpkeep(flags));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const Removal removal,
                      upkeep.Prune(flags.rules, flags.commits.repository, flags.dry_run, warnings));
  PrintWarnings(warnings);
  const double after = BytesOfFile(flags.database);
  Json json = RemovalJson(flags, removal);
  json["commits_without_samples"] = removal.commits_without_samples;
  json["bytes_before"] = static_cast<int64_t>(before);
  json["bytes"] = static_cast<int64_t>(after);
  std::string text = RemovalText(flags, removal);
  if (flags.rules.drop_samples_before) {
    absl::StrAppend(&text, "; commits that lose their samples: ", removal.commits_without_samples);
  }
  if (!flags.dry_run)
    absl::StrAppend(&text, "; size: ", FormatBytes(before), " to ", FormatBytes(after));
  return PrintUpkeep(flags, json, text + "\n");
}

absl::StatusOr<ExitCode> BackUp(const UpkeepFlags& flags) {
  GM_RETURN_IF_ERROR(BackUpHistory(flags.database, flags.output, flags.force));
  const double bytes = BytesOfFile(flags.output);
  return PrintUpkeep(
      flags, {{"file", flags.output.string()}, {"bytes", static_cast<int64_t>(bytes)}},
      absl::StrCat("Wrote ", FormatBytes(bytes), " to ", flags.output.string(), "\n"));
}

void AddCommitChoiceFlags(CLI::App& command, CommitChoice& choice) {
  command.add_option("--commit", choice.commit, "Only this commit")->type_name("COMMIT");
  command.add_option("--on-branch", choice.branch, "Only this branch's commits")->type_name("NAME");
  AddRepositoryFlag(command, choice.repository);
}

void AddListingFlags(CLI::App& list, UpkeepFlags& flags) {
  const auto add = [&](const char* name, Listing listing, const char* help) {
    return list.add_flag_callback(name, [&flags, listing] { flags.listing = listing; }, help);
  };
  CLI::Option* cases = add("--cases", Listing::kCases, "List the cases");
  CLI::Option* branches =
      add("--branches", Listing::kBranches, "List the branches")->excludes(cases);
  add("--runs", Listing::kRuns, "List the runs, by device and card")->excludes(cases, branches);
  AddCommitChoiceFlags(list, flags.commits);
  list.add_option("--limit", flags.limit, "Only the last N rows")
      ->type_name("N")
      ->check(CLI::PositiveNumber);
}

void AddRecordChoiceFlags(CLI::App& remove, RecordChoice& choice) {
  const auto add = [&](const char* name, auto& values, const char* type, const char* help) {
    remove.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  add("--run", choice.runs, "N", "Only this run, as `history list --runs` numbers them");
  add("--device", choice.devices, "NAME", "Only this device's records");
  add("--card", choice.cards, "UUID", "Only this card's records");
  add("--case", choice.cases, "NAME", "Only this case's records, by name or ID");
  AddAgeFlag(remove, "--since", choice.since, "Only records from this time on");
  AddAgeFlag(remove, "--before", choice.before, "Only records before this time");
}

void AddPruneFlags(CLI::App& prune, PruneRules& rules) {
  AddAgeFlag(prune, "--older-than", rules.remove_before, "Remove older commits");
  AddAgeFlag(prune, "--branches-older-than", rules.remove_branches_before,
             "Remove older commits that are not on main");
  AddAgeFlag(prune, "--thin-older-than", rules.thin_before,
             "Of older commits on main, keep each case's last of each day");
  AddAgeFlag(prune, "--samples-older-than", rules.drop_samples_before,
             "Of older commits' samples, keep the median and its interval");
}

}  // namespace

void AddHistoryUpkeepCommands(CLI::App& history) {
  const auto flags = std::make_shared<UpkeepFlags>();
  const auto add = [&](const char* name, const char* help, auto action) -> CLI::App& {
    CLI::App& command = *history.add_subcommand(name, help);
    command.add_option("DB", flags->database, "The history")->required();
    AddFormatFlag(command, flags->format);
    SetAction(command, [flags, action] { return action(*flags); });
    return command;
  };
  AddListingFlags(add("list", "List the commits, cases, branches or runs", ListHistory), *flags);

  CLI::App& exported = add("export", "Write the records as JSON Lines", ExportHistory);
  AddCommitChoiceFlags(exported, flags->commits);
  exported.add_option("-o,--output", flags->output, "Write them to this file")->type_name("FILE");

  CLI::App& remove = add("remove", "Remove a commit's records, or some of them", RemoveFromHistory);
  remove.add_option("COMMIT", flags->commits.commit, "The commit, or its start")->required();
  AddRecordChoiceFlags(remove, flags->records);

  CLI::App& prune = add("prune", "Remove old records, and shrink the file", PruneHistory);
  AddPruneFlags(prune, flags->rules);
  for (CLI::App* command : {&remove, &prune}) {
    AddRepositoryFlag(*command, flags->commits.repository);
    command->add_flag("--dry-run", flags->dry_run, "Only count what would go");
  }

  CLI::App& backup = add("backup", "Copy the history, even while it is written", BackUp);
  backup.add_option("COPY", flags->output, "The new file")->required();
  backup.add_flag("--force", flags->force, "Replace a history of that name");
}

}  // namespace gridmark
