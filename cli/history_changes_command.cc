#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/gate_flags.h"
#include "cli/results_flags.h"
#include "cli/selection_flags.h"
#include "results/compare/compare_output.h"
#include "results/history/csv_series.h"
#include "results/history/history_changes.h"
#include "results/history/history_changes_news.h"
#include "results/history/history_db.h"
#include "support/json.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

struct ChangesFlags {
  std::filesystem::path database;
  std::filesystem::path repository;
  std::string format = "table";
  std::vector<std::string> min_effects;
  std::vector<std::string> metrics;
  bool compile_time = false;
  bool check = false;
  std::optional<std::string> channel;  // With --new. Empty for the default one.
  CsvSeriesOptions csv;
};

struct MarkFlags {
  std::filesystem::path database;
  std::string commit;
  std::vector<std::string> cases;
  std::optional<std::string> state;
  std::optional<std::string> note;
  std::optional<std::string> link;
  bool undo = false;
  OutputFormat format = OutputFormat::kTable;
};

absl::StatusOr<std::set<ChangeMetric>> ChosenMetrics(const ChangesFlags& flags) {
  std::vector<std::string> known = {"all"};
  for (const ChangeMetric metric : kChangeMetrics) known.emplace_back(ChangeMetricName(metric));
  std::set<ChangeMetric> metrics;
  if (flags.compile_time) metrics.insert(ChangeMetric::kCompileTime);
  for (std::string name : flags.metrics) {
    std::ranges::replace(name, '-', '_');
    if (std::ranges::count(known, name) == 0) return BadInput(UnknownName("metric", name, known));
    for (const ChangeMetric metric : kChangeMetrics) {
      if (name == "all" || name == ChangeMetricName(metric)) metrics.insert(metric);
    }
  }
  return metrics.empty() ? ChangeOptions().metrics : metrics;
}

absl::StatusOr<ChangeOptions> ChosenChangeOptions(const ChangesFlags& flags) {
  GM_ASSIGN_OR_RETURN(MinEffect min_effect, ParseMinEffect(flags.min_effects));
  // Unless one is given for all cases, each metric has its own.
  if (std::ranges::all_of(flags.min_effects, [](const std::string& value) {
        return value.find('=') != std::string::npos;
      })) {
    min_effect.general = -1;
  }
  ChangeOptions options;
  GM_ASSIGN_OR_RETURN(options.min_step, CompileMinEffect(min_effect));
  GM_ASSIGN_OR_RETURN(options.metrics, ChosenMetrics(flags));
  return options;
}

// Prints the changes. Markdown leaves in `found` only those that it had room for.
void PrintChanges(const ChangesFlags& flags, const History& history, bool in_nanoseconds,
                  HistoryChanges& found) {
  PrintWarnings(found.warnings);
  if (flags.format == "json") {
    std::cout << DumpJson(ChangesJson(history, found), 2) << "\n";
  } else if (flags.format == "markdown") {
    std::cout << ChangesMarkdown(history, found, in_nanoseconds, kMaxMarkdownBytes);
  } else {
    std::cout << ChangesTable(history, found, in_nanoseconds);
  }
}

ExitCode CheckChanges(const ChangesFlags& flags, const HistoryChanges& found) {
  const bool fails = flags.check && std::ranges::any_of(found.changes, &SeriesChange::is_open);
  return fails ? ExitCode::kCheckFailed : ExitCode::kOk;
}

bool HasValueOf(ChangeMetric metric, const Series& series) {
  return std::ranges::any_of(series.points, [&](const Point& point) {
    if (metric == ChangeMetric::kFailures) return point.status != RecordStatus::kSkipped;
    if (metric == ChangeMetric::kTime) return series.kind == RecordKind::kRun && point.value > 0;
    if (series.kind != RecordKind::kCompile) return false;
    return metric == ChangeMetric::kCompileTime ? point.value > 0 : point.registers >= 0;
  });
}

// Empty if the history has something in which a change could show.
std::string WhyNothingIsJudged(const History& history, const std::set<ChangeMetric>& metrics) {
  if (history.commits.empty()) {
    return "no commit is on main; `gridmark history list --branches` shows the branches, and "
           "`gridmark history add --branch NAME` makes one of them main";
  }
  std::vector<std::string> names;
  for (const ChangeMetric metric : metrics) {
    const auto has_value = [&](const Series& series) { return HasValueOf(metric, series); };
    if (std::ranges::any_of(history.series, has_value)) return "";
    names.emplace_back(ChangeMetricName(metric));
  }
  return "main's records are all skips, or say nothing of " + ListSome(names, names.size());
}

absl::StatusOr<ExitCode> ChangesOfCsv(const ChangesFlags& flags, ChangeOptions options) {
  std::vector<std::string> warnings;
  if (!flags.repository.empty() || flags.compile_time || flags.channel ||
      !options.metrics.contains(ChangeMetric::kTime)) {
    return BadInput("--repo, --compile-time, --metric and --new need a history, and ",
                    flags.database.string(), " is none");
  }
  GM_ASSIGN_OR_RETURN(const CsvSeries read, ReadCsvSeriesWith(flags.database, flags.csv, warnings));
  options.rates = read.rates;
  HistoryChanges found = FindChanges(read.history, options);
  found.times = read.times;
  found.warnings.insert(found.warnings.end(), warnings.begin(), warnings.end());
  const ExitCode code = CheckChanges(flags, found);
  PrintChanges(flags, read.history, /*in_nanoseconds=*/false, found);
  return code;
}

absl::StatusOr<ExitCode> ChangesOfHistory(const ChangesFlags& flags, ChangeOptions options) {
  if (!flags.csv.by.empty() || flags.csv.higher_is_better) {
    return BadInput("--by, --higher-is-better and --lower-is-better are for a CSV file, and ",
                    flags.database.string(), " is a history");
  }
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::Open(flags.database));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, db.Load(flags.repository, warnings));
  options.record_of = [&](const Point& point) { return db.RecordOf(point); };
  HistoryChanges found = FindChanges(history, options);
  found.warnings.insert(found.warnings.end(), warnings.begin(), warnings.end());
  // The check judges all changes, so that running a job again does not make it pass.
  ExitCode code = CheckChanges(flags, found);
  if (const std::string why = WhyNothingIsJudged(history, options.metrics); !why.empty()) {
    found.warnings.push_back(absl::StrCat(flags.check ? "the check fails, since " : "",
                                          "there is nothing to judge: ", why));
    if (flags.check) code = ExitCode::kCheckFailed;
  }
  std::vector<std::string> keys;
  if (flags.channel) {
    GM_ASSIGN_OR_RETURN(const std::set<std::string> announced, db.Announced(*flags.channel));
    keys = KeepOnlyNew(history, announced, found);
  }
  PrintChanges(flags, history, /*in_nanoseconds=*/true, found);
  // What could not be written stays new. RunCommandLine reports the failure.
  if (!flags.channel || !std::cout.flush()) return code;
  std::ranges::move(AnnouncementKeys(history, found), std::back_inserter(keys));
  if (!keys.empty()) GM_RETURN_IF_ERROR(db.Announce(*flags.channel, keys));
  return code;
}

absl::StatusOr<ExitCode> Changes(ChangesFlags flags) {
  // In `--new DB`, the flag has taken the history for its channel.
  if (flags.database.empty() && flags.channel) flags.database = std::exchange(*flags.channel, "");
  if (flags.database.empty()) return BadInput("DB is required: a history, or a CSV file");
  GM_ASSIGN_OR_RETURN(const ChangeOptions options, ChosenChangeOptions(flags));
  return IsDatabase(flags.database) ? ChangesOfHistory(flags, options)
                                    : ChangesOfCsv(flags, options);
}

const std::map<std::string, ChangeState>& MarkStates() {
  static const std::map<std::string, ChangeState> kStates = {{"open", ChangeState::kOpen},
                                                             {"expected", ChangeState::kExpected},
                                                             {"fixed", ChangeState::kFixed}};
  return kStates;
}

// What the flags leave unsaid stays as the mark had it, or the commit's mark for all cases.
void FillMark(const MarkFlags& flags, const History& history, Expectation& mark) {
  const std::string id = mark.id;
  mark.state = ChangeState::kOpen;
  for (const std::string& old_id : {std::string(), id}) {
    for (const Expectation& old : history.expectations) {
      if (old.commit == mark.commit && old.id == old_id) mark = old;
    }
  }
  mark.id = id;
  if (flags.state) mark.state = MarkStates().at(*flags.state);
  mark.note = flags.note.value_or(mark.note);
  mark.link = flags.link.value_or(mark.link);
}

absl::StatusOr<ExitCode> MarkChanges(const MarkFlags& flags) {
  if (!flags.undo && !flags.state && !flags.note && !flags.link)
    return BadInput("nothing to mark; give --state, --note, --link or --undo");
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::Open(flags.database));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, db.Load(/*repository=*/{}, warnings));
  GM_ASSIGN_OR_RETURN(std::vector<Expectation> marks,
                      MakeExpectations(history, flags.commit, flags.cases, ""));
  for (Expectation& mark : marks) FillMark(flags, history, mark);
  GM_RETURN_IF_ERROR(flags.undo ? db.Forget(marks) : db.Expect(marks));
  const auto state = [](const Expectation& mark) {
    return std::ranges::find_if(MarkStates(),
                                [&](const auto& entry) { return entry.second == mark.state; })
        ->first;
  };
  if (flags.format == OutputFormat::kJson) {
    Json list = Json::array();
    for (const Expectation& mark : marks) {
      list.push_back({{"commit", mark.commit},
                      {"id", mark.id},
                      {"state", state(mark)},
                      {"note", mark.note},
                      {"link", mark.link}});
    }
    std::cout << DumpJson({{flags.undo ? "removed" : "marks", list}}, 2) << "\n";
  } else {
    std::cout << "Changes of " << (flags.cases.empty() ? "all cases" : "these cases") << " at "
              << marks[0].commit << (flags.undo ? " are no longer " : " are ")
              << (flags.undo ? flags.state.value_or("marked") : state(marks[0])) << ".\n";
  }
  return ExitCode::kOk;
}

void AddChangesCommand(CLI::App& history) {
  const auto flags = std::make_shared<ChangesFlags>();
  CLI::App& changes =
      *history.add_subcommand("changes", "Find lasting steps, slow drift and failures");
  changes.add_option("DB", flags->database, "A history, or a CSV file with a value in each row");
  AddRepositoryFlag(changes, flags->repository);
  AddMinEffectFlag(changes, flags->min_effects,
                   "1, or 10 for compile time, or 5 for registers, spills and size");
  changes
      .add_option("--metric", flags->metrics,
                  "time, compile_time, registers, spills, size, failures or all (default: "
                  "time,failures)")
      ->delimiter(',')
      ->allow_extra_args(false);
  changes.add_flag("--compile-time", flags->compile_time, "The same as --metric compile_time");
  changes.add_flag("--check", flags->check,
                   "Exit with 1 if a regression lasts and is neither expected nor fixed, or if "
                   "there is nothing to judge");
  changes
      .add_option_function<std::string>(
          "--new", [flags](const std::string& channel) { flags->channel = channel; },
          "Print only what no earlier call with this channel has printed")
      ->expected(0, 1)
      ->type_name("[CHANNEL]");
  changes.add_option("--column", flags->csv.column,
                     "The values' column in a CSV file (default: value)");
  changes
      .add_option("--by", flags->csv.by,
                  "The columns that tell a CSV file's series apart (default: any that does)")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* const higher = changes.add_flag_callback(
      "--higher-is-better", [flags] { flags->csv.higher_is_better = true; },
      "A CSV file's values are rates (default: if their title or unit says so)");
  changes
      .add_flag_callback(
          "--lower-is-better", [flags] { flags->csv.higher_is_better = false; },
          "They are not rates, whatever their title says")
      ->excludes(higher);
  changes.add_option("--format", flags->format, "What to print")
      ->check(CLI::IsMember({"table", "json", "markdown"}))
      ->capture_default_str();
  SetAction(changes, [flags] { return Changes(*flags); });
}

void AddMarkFlags(CLI::App& command, const std::shared_ptr<MarkFlags>& flags) {
  command.add_option("DB", flags->database, "The history")->required();
  command.add_option("COMMIT", flags->commit, "The first commit after the change, or its start")
      ->required();
  command.add_option("CASE", flags->cases, "Names or IDs (default: all cases)");
  command.add_option_function<std::string>(
      "--note", [flags](const std::string& note) { flags->note = note; }, "What is known of them");
  command.add_option_function<std::string>(
      "--link", [flags](const std::string& link) { flags->link = link; },
      "The address of an issue or a fix");
  command.add_flag("--undo", flags->undo, "Remove the marks");
  AddFormatFlag(command, flags->format);
  SetAction(command, [flags] { return MarkChanges(*flags); });
}

}  // namespace

void AddHistoryChangesCommands(CLI::App& history) {
  AddChangesCommand(history);

  const auto flags = std::make_shared<MarkFlags>();
  CLI::App& mark =
      *history.add_subcommand("mark", "Mark the changes at a commit as open, expected or fixed");
  mark.add_option("--state", flags->state, "What they are (default: as before, or open)")
      ->check(CLI::IsMember(KeysOf(MarkStates())));
  AddMarkFlags(mark, flags);

  AddMarkFlags(*history.add_subcommand("expect", "Mark the changes at a commit as expected"),
               std::make_shared<MarkFlags>(MarkFlags{.state = "expected"}));
}

}  // namespace gridmark
