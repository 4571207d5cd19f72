#include "cli/run_and_report.h"

#include <csignal>
#include <iostream>

#include "absl/strings/numbers.h"
#include "cli/run_against.h"
#include "cli/why_measure.h"
#include "definitions/record_reader.h"
#include "definitions/record_writer.h"
#include "experiments/why/measure_sides.h"
#include "runners/counters/count_cases.h"
#include "runners/interleave.h"
#include "runners/python/python_runner.h"
#include "runners/results_table.h"
#include "runners/run_bundle.h"
#include "runners/timing/profile.h"
#include "support/interrupt.h"
#include "support/json.h"
#include "support/progress.h"

namespace gridmark {
namespace {

absl::StatusOr<RunSettings> SettingsOf(const RunFlags& flags) {
  RunSettings settings = flags.settings;
  if (settings.commit.empty()) settings.commit = CommitFromEnvironment();
  if (!settings.baseline_libraries.empty()) settings.baseline = true;
  settings.all_gpus = flags.gpus == std::vector<std::string>{"all"};
  if (settings.all_gpus) return settings;
  for (const std::string& gpu : flags.gpus) {
    if (!absl::SimpleAtoi(gpu, &settings.gpus.emplace_back())) {
      return BadInput("--gpus takes `all` or numbers such as 0,2, not '", gpu, "'");
    }
  }
  return settings;
}

absl::StatusOr<PriorWork> PriorWorkOf(const RunFlags& flags) {
  PriorWork prior;
  if (!flags.changed_since.empty()) {
    GM_ASSIGN_OR_RETURN(prior.unchanged_in, ReadBundle(flags.changed_since));
  }
  if (std::error_code ignored;
      flags.resume && std::filesystem::is_regular_file(flags.output, ignored)) {
    GM_ASSIGN_OR_RETURN(RecordFile file, ReadRecords(flags.output));
    PrintWarnings(file.warnings);
    prior.records = std::move(file.records);
  }
  return prior;
}

absl::StatusOr<Bundle> ReadSelected(const std::filesystem::path& path,
                                    const SelectionFlags& selection) {
  GM_ASSIGN_OR_RETURN(Bundle bundle, ReadBundle(path));
  if (!bundle.manifest.generations.empty()) {  // An empty shard has none to select from.
    GM_ASSIGN_OR_RETURN(bundle.manifest, SelectFromBundle(std::move(bundle.manifest), selection));
  }
  return bundle;
}

absl::StatusOr<Bundle> ReadBase(const Bundle& bundle, const SelectionFlags& selection,
                                const RunFlags& flags) {
  if (!flags.judge) return ReadSelected(flags.against, selection);
  const SelectionFlags& chosen = flags.compiled_selection ? *flags.compiled_selection : selection;
  // Only a requirement has a use for the cases that the new side lacks.
  return flags.gate.required.empty()
             ? ReadPartners(flags.against, chosen, RunIdsOf(bundle.manifest))
             : ReadSelected(flags.against, chosen);
}

bool ShareARun(const Bundle& base, const Bundle& bundle) {
  const std::set<std::string> ids = RunIdsOf(base.manifest);
  return std::ranges::any_of(bundle.manifest.runs,
                             [&](const BundleRun& run) { return ids.contains(run.id); });
}

// Whether the selection, such as a shard, happens to hold only cases that the base lacks.
absl::StatusOr<bool> HasOnlyNewCases(const Bundle& base, const Bundle& bundle,
                                     const RunFlags& flags) {
  if (!flags.judge || ShareARun(base, bundle)) return false;
  GM_ASSIGN_OR_RETURN(const Bundle whole_base, ReadBundle(flags.against));
  GM_ASSIGN_OR_RETURN(const Bundle whole, ReadBundle(bundle.folder));
  return ShareARun(whole_base, whole);
}

absl::Status CheckBase(const Bundle& base, const Bundle& bundle, bool has_only_new_cases,
                       const RunFlags& flags) {
  if (!flags.against_output.empty()) {
    GM_RETURN_IF_ERROR(RecordWriter::Open(flags.against_output).status());
    if (std::error_code ignored;
        std::filesystem::equivalent(flags.against_output, flags.output, ignored)) {
      return BadInput("--against-output must be another file than --output");
    }
  }
  // A bundle may be one shard, whose records are wanted even if all its cases are new.
  const bool keeps_records = flags.judge && !flags.output.empty();
  if (bundle.manifest.runs.empty() || ShareARun(base, bundle) || has_only_new_cases ||
      keeps_records)
    return absl::OkStatus();
  return BadInput(
      "the bundles have no run in common; `gridmark ab --compile-only` writes two that do");
}

absl::Status RunAgainst(const Bundle& base, const Bundle& bundle, const RunFlags& flags,
                        const RunSettings& settings, const RunEvents& events) {
  GM_ASSIGN_OR_RETURN(const auto writer, RecordWriter::Open(flags.against_output));
  const auto append = [&](const Record& record, bool) { return writer->Append(record); };
  return RunInterleaved(base, bundle, settings, {append}, events);
}

absl::Status AppendCounters(const std::vector<const Bundle*>& bundles,
                            const std::set<std::string>& run_ids, const RunFlags& flags) {
  if (flags.counters.empty()) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const RunSettings settings, SettingsOf(flags));
  GM_ASSIGN_OR_RETURN(const auto writer, RecordWriter::Open(flags.counters));
  std::vector<Record> all;
  for (const Bundle* bundle : bundles) {
    GM_ASSIGN_OR_RETURN(const auto records, CountCases(*bundle, run_ids, settings, PrintNote));
    for (const Record& record : records)
      GM_RETURN_IF_ERROR(writer->Append(all.emplace_back(record)));
  }
  PrintWarnings(CountingProblems(all));
  return absl::OkStatus();
}

// A record of counters has no time, and would stand in for the one that has.
absl::Status CheckCountersFile(const RunFlags& flags) {
  if (flags.counters.empty()) return absl::OkStatus();
  GM_RETURN_IF_ERROR(RecordWriter::Open(flags.counters).status());
  for (const std::string& records : {flags.output, flags.against_output}) {
    if (std::error_code ignored; std::filesystem::equivalent(flags.counters, records, ignored))
      return BadInput("--counters must be another file than those of the times");
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> JudgeAgainst(const Bundle& base, const Bundle& bundle,
                                      bool has_only_new_cases, const RunFlags& flags) {
  if (flags.profile) return BadInput("--profile takes one bundle; leave out --against");
  GM_ASSIGN_OR_RETURN(const RunSettings settings, SettingsOf(flags));
  GM_ASSIGN_OR_RETURN(CompareOptions options, CompareOptionsOf(flags.gate));
  options.may_all_be_new = has_only_new_cases;
  // An empty shard has nothing to judge, and the other shards have the cases.
  if (bundle.manifest.generations.empty()) return ExitCode::kOk;
  GM_ASSIGN_OR_RETURN(const Comparison comparison,
                      HoldContest(base, bundle, settings, options, flags.gate.rules,
                                  {flags.against_output, flags.output}));
  const ExitCode code = ReportComparison(comparison, flags.format);
  GM_RETURN_IF_ERROR(AppendCounters({&base, &bundle}, SlowerCases(comparison), flags));
  return code;
}

absl::Status RunAndAppend(const Bundle& bundle, const std::optional<Bundle>& base,
                          const RunFlags& flags, std::vector<Record>& records) {
  GM_ASSIGN_OR_RETURN(const RunSettings settings, SettingsOf(flags));
  GM_ASSIGN_OR_RETURN(const PriorWork prior, PriorWorkOf(flags));
  std::unique_ptr<RecordWriter> writer;
  if (!flags.output.empty()) {
    GM_ASSIGN_OR_RETURN(writer, RecordWriter::Open(flags.output));
  }
  Progress progress("run", std::ssize(bundle.manifest.runs));
  const auto on_record = [&](const Record& record, bool is_new) {
    records.push_back(record);
    if (is_new && writer != nullptr) GM_RETURN_IF_ERROR(writer->Append(record));
    if (record.kind == RecordKind::kRun) {
      progress.Advance(absl::StrCat(record.name, ": ", RecordStatusName(record.status),
                                    is_new ? "" : " (recorded earlier)"));
    }
    return absl::OkStatus();
  };
  const DeferredInterrupt interrupt;
  // Passing a limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const RunEvents events = {on_record, [&](absl::string_view note) { progress.Note(note); },
                            [] { return DeferredInterrupt::Signal() != 0; }};
  return base ? RunAgainst(*base, bundle, flags, settings, events)
              : RunBundle(bundle, settings, events, prior);
}

// Executes the case of `record` once, in the process that it starts.
std::vector<std::string> ProfiledCommand(const Bundle& bundle, const SelectionFlags& selection,
                                         const RunFlags& flags, const Record& record) {
  std::vector<std::string> command = flags.own_command;
  command.insert(command.end(), {absolute(bundle.folder).string(), "--in-process", "--check-only"});
  const auto add = [&](const char* flag, const std::string& value) {
    command.insert(command.end(), {flag, value});
  };
  if (!flags.python.empty()) add("--python", flags.python);
  add("--seed", absl::StrCat(flags.settings.seed));
  for (const std::string& gpu : flags.gpus) add("--gpus", gpu);
  // A run that was moved has an ID that the bundle does not know.
  add("--id", selection.on_device.empty() ? record.id : record.generation_id);
  if (!selection.on_device.empty()) add("--on-device", selection.on_device);
  for (const std::string& folder : selection.device_specs) add("--device-specs", folder);
  return command;
}

absl::Status ProfileCases(const Bundle& bundle, const SelectionFlags& selection,
                          const RunFlags& flags, const std::vector<Record>& records) {
  bool any = false;
  for (const Record& record : records) {
    if (record.kind != RecordKind::kRun || record.status != RecordStatus::kOk) continue;
    const absl::StatusOr<std::filesystem::path> report =
        Profile(record, ProfiledCommand(bundle, selection, flags, record), flags.profile_dir);
    GM_RETURN_IF_ERROR(WithContext(record.name, report.status()));
    std::cerr << "Profile of " << record.name << ": " << report->string() << "\n";
    any = true;
  }
  return any ? absl::OkStatus() : BadInput("there is nothing to profile: no case passed");
}

}  // namespace

absl::StatusOr<ExitCode> RunAndReport(const std::filesystem::path& path,
                                      const SelectionFlags& selection, const RunFlags& flags) {
  GM_ASSIGN_OR_RETURN(Bundle bundle, ReadSelected(path, selection));
  if (!flags.python.empty())
    GM_RETURN_IF_ERROR(UsePythonEnvironment(flags.python, bundle.manifest));
  PrintWarnings(CompileWarnings(bundle.manifest));
  GM_RETURN_IF_ERROR(CheckCountersFile(flags));
  std::optional<Bundle> base;
  if (!flags.against.empty()) {
    GM_ASSIGN_OR_RETURN(base, ReadBase(bundle, selection, flags));
    for (const std::string& warning : CompileWarnings(base->manifest))
      PrintWarnings({"the base side: " + warning});
    GM_ASSIGN_OR_RETURN(const bool has_only_new_cases, HasOnlyNewCases(*base, bundle, flags));
    GM_RETURN_IF_ERROR(CheckBase(*base, bundle, has_only_new_cases, flags));
    if (flags.judge) return JudgeAgainst(*base, bundle, has_only_new_cases, flags);
  }
  std::vector<Record> records;
  const absl::Status status = RunAndAppend(bundle, base, flags, records);
  if (status.ok() || !records.empty()) {
    std::cout << (flags.format == OutputFormat::kJson ? DumpJson({{"records", records}}) + "\n"
                                                      : ResultsTable(records))
              << std::flush;
  }
  if (absl::IsCancelled(status)) {
    std::cerr << "Interrupted." << (flags.output.empty() ? "" : " --resume runs the rest.") << "\n";
    return static_cast<ExitCode>(128 + DeferredInterrupt::Signal());
  }
  if (absl::IsUnavailable(status)) {
    std::cerr << "error: " << status.message() << "\n";
    return ExitCode::kPipeFailed;
  }
  GM_RETURN_IF_ERROR(status);
  std::set<std::string> passed;
  for (const Record& record : records) {
    if (record.status == RecordStatus::kOk) passed.insert(record.id);
  }
  GM_RETURN_IF_ERROR(AppendCounters(
      base ? std::vector<const Bundle*>{&*base, &bundle} : std::vector<const Bundle*>{&bundle},
      passed, flags));
  const absl::Status profiled =
      flags.profile ? ProfileCases(bundle, selection, flags, records) : status;
  for (const Record& record : records) {
    if (ExitCodeOf(record.status) == ExitCode::kOk) continue;
    if (!profiled.ok()) std::cerr << "error: " << profiled.message() << "\n";
    return ExitCodeOf(record.status);
  }
  GM_RETURN_IF_ERROR(profiled);
  return MeetsRequirements(flags.gate, records) ? ExitCode::kOk : ExitCode::kCheckFailed;
}

}  // namespace gridmark
