#include "cli/why_measure.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/run_against.h"
#include "experiments/retune/measure_retuning.h"
#include "experiments/stages/measure_stages.h"
#include "experiments/why/measure_sides.h"
#include "runners/counters/count_cases.h"
#include "support/file.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

struct MeasuringWhyFlags {
  std::filesystem::path first;
  std::filesystem::path second;
  std::filesystem::path output;
  SelectionFlags selection;
  GateFlags gate;
  RunSettings settings = {.retries = kDefaultRetries};
  size_t count_limit = kCasesThatWhyCounts;
  OutputFormat format = OutputFormat::kTable;
};

absl::StatusOr<ExitCode> MeasureForWhy(const MeasuringWhyFlags& flags) {
  const bool has_two = !flags.second.empty();
  if (has_two == flags.output.empty())
    return BadInput("give either a folder of `gridmark why -o`, or two bundles and -o DIR");
  const WhyFolder folder = {has_two ? flags.output : flags.first};
  Referee referee = {.settings = flags.settings, .rules = flags.gate.rules};
  GM_ASSIGN_OR_RETURN(referee.options, CompareOptionsOf(flags.gate));
  GM_ASSIGN_OR_RETURN(
      auto bundles,
      ReadBundlePair(has_two ? WhyFolder::Pair{flags.first, flags.second} : folder.Bundles()));
  GM_RETURN_IF_ERROR(SelectFromPair(flags.selection, bundles));
  GM_RETURN_IF_ERROR(KeepBundlesIn(folder, bundles));
  GM_ASSIGN_OR_RETURN(const Comparison comparison, TimeIntoFolder(bundles, referee, folder));
  GM_RETURN_IF_ERROR(
      CountIntoFolder(bundles, comparison, referee.settings, flags.count_limit, folder));
  GM_RETURN_IF_ERROR(MeasureSearches(folder, SlowerCases(comparison), referee));
  ReportComparison(comparison, flags.format);
  std::cerr << "For the causes, run this on any host that has the folder:\n  "
            << ShellCommand({"gridmark", "why", folder.root}) << "\n";
  return ExitCode::kOk;
}

}  // namespace

CLI::Option* AddCountLimitFlag(CLI::App& command, size_t& limit) {
  return command
      .add_option("--count-limit", limit,
                  "Read the hardware's counters for so many of the slower cases; 0 for none")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->capture_default_str();
}

void PrintNote(absl::string_view note) { std::cerr << note << "\n"; }

absl::StatusOr<std::array<Bundle, 2>> ReadBundlePair(const WhyFolder::Pair& paths) {
  std::array<Bundle, 2> bundles;
  for (const int side : {0, 1}) {
    GM_ASSIGN_OR_RETURN(bundles[side], ReadBundle(paths[side]));
    GM_RETURN_IF_ERROR(VerifyBundleFiles(bundles[side]));
  }
  AlignIds(bundles[0].manifest, bundles[1].manifest);
  return bundles;
}

absl::Status SelectFromPair(const SelectionFlags& selection, std::array<Bundle, 2>& bundles) {
  const SelectionFlags moved = {.device_specs = selection.device_specs,
                                .on_device = selection.on_device};
  Manifest& base = bundles[0].manifest;
  Manifest& next = bundles[1].manifest;
  GM_ASSIGN_OR_RETURN(base, SelectFromBundle(std::move(base), moved));
  GM_ASSIGN_OR_RETURN(next, SelectFromBundle(std::move(next), selection));
  // Moving a run to another device makes its ID anew.
  AlignIds(base, next);
  const std::set<std::string> chosen = RunIdsOf(next);
  std::erase_if(base.runs, [&](const BundleRun& run) { return !chosen.contains(run.id); });
  return absl::OkStatus();
}

absl::Status KeepBundlesIn(const WhyFolder& folder, const std::array<Bundle, 2>& bundles) {
  namespace fs = std::filesystem;
  for (const int side : {0, 1}) {
    const fs::path copy = folder.Bundles()[side];
    std::error_code error;
    if (fs::equivalent(copy, bundles[side].folder, error)) continue;
    if (fs::equivalent(copy, bundles[1 - side].folder, error))
      return BadInput(copy.string(), " is the other side; give -o another folder");
    if (fs::exists(copy, error) && !IsBundle(copy))
      return BadInput(copy.string(), " exists and is no bundle; give -o another folder");
    if (*fs::proximate(fs::absolute(copy), bundles[side].folder, error).begin() != "..")
      return BadInput(copy.string(), " lies in a bundle; give -o another folder");
    GM_RETURN_IF_ERROR(CreateDirectories(copy));
    fs::copy(bundles[side].folder, copy,
             fs::copy_options::recursive | fs::copy_options::overwrite_existing, error);
    if (error) return absl::ErrnoToStatus(error.value(), copy.string());
    GM_RETURN_IF_ERROR(
        WriteFileAtomically(copy / kManifestFileName, DumpJson(bundles[side].manifest)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Comparison> TimeIntoFolder(const std::array<Bundle, 2>& bundles,
                                          const Referee& referee, const WhyFolder& folder) {
  for (const std::filesystem::path& file : folder.Records())
    GM_RETURN_IF_ERROR(WriteRecords(file, {}));
  GM_RETURN_IF_ERROR(ForgetRetuneFindings(folder));
  return HoldContest(bundles[0], bundles[1], referee.settings, referee.options, referee.rules,
                     folder.Records());
}

absl::Status CountIntoFolder(const std::array<Bundle, 2>& bundles, const Comparison& comparison,
                             const RunSettings& settings, size_t limit, const WhyFolder& folder) {
  GM_ASSIGN_OR_RETURN(
      const std::vector<Record> records,
      CountBundles(bundles[0], bundles[1], SlowerCases(comparison, limit), settings, PrintNote));
  PrintWarnings(CountingProblems(records));
  return WriteRecords(folder.Counters(), records);
}

absl::Status MeasureSearches(const WhyFolder& folder, const std::set<std::string>& run_ids,
                             const Referee& referee) {
  GM_RETURN_IF_ERROR(MeasureStageSearch(folder, run_ids, referee, PrintNote));
  return MeasureRetuning(folder, run_ids, referee, PrintNote);
}

void AddMeasuringWhyCommand(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("why", "Time and count two bundles, for `gridmark why` to explain");
  const auto flags = std::make_shared<MeasuringWhyFlags>();
  command.add_option("BASE", flags->first, "A bundle, or a folder of `gridmark why -o` or `ab -o`")
      ->required();
  command.add_option("NEW", flags->second, "The bundle of the new build");
  command.add_option("-o,--output", flags->output, "For two bundles, the folder to write")
      ->type_name("DIR");
  AddSelectionFlags(command, flags->selection);
  AddPairFlags(command, flags->gate);
  AddCountLimitFlag(command, flags->count_limit);
  AddGpuFlag(command, flags->settings.gpus);
  AddFormatFlag(command, flags->format);
  SetAction(command, [flags] { return MeasureForWhy(*flags); });
}

}  // namespace gridmark
