#include <re2/re2.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/code_flags.h"
#include "cli/commands.h"
#include "cli/why_measure.h"
#include "cli/why_sides.h"
#include "device_specs/hardware_match.h"
#include "experiments/repro/origin.h"
#include "experiments/retune/prepare_retuning.h"
#include "experiments/stages/prepare_stages.h"
#include "experiments/why/measure_sides.h"
#include "experiments/why/search_request.h"
#include "experiments/why/why_text.h"
#include "results/compare/compare_output.h"
#include "results/compare/explained.h"
#include "runners/bundle/case.h"
#include "runners/drivers/backends.h"
#include "support/file.h"
#include "support/json.h"
#include "support/shell.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

struct WhyFlags {
  ContestFlags contest;  // Its suite is the first argument.
  std::string second;
  std::array<Side, 2> sides;
  ProgramFlags program;
  fs::path output;
  std::vector<fs::path> records;
  fs::path counters;
  bool stages = false;
  int stage_builds = kDefaultStageBuilds;
  bool compile_only = false;
  bool no_measure = false;
  bool retune = false;
  RetuneOptions retuning;
  size_t count_limit = kCasesThatWhyCounts;
  WhyTextOptions text;
  std::string format = "table";
};

// Compiles the builds that the searches of these flags need.
absl::Status PrepareSearches(const WhyFlags& flags, const SearchRequest& request) {
  if (flags.stages) GM_RETURN_IF_ERROR(PrepareStageSearch(request, flags.stage_builds));
  if (flags.retune) GM_RETURN_IF_ERROR(PrepareRetuning(request, flags.retuning));
  return absl::OkStatus();
}

bool IsTraceFile(const fs::path& path) {
  return path.extension() == ".jsonl" || (path.extension() == ".json" && !IsBundle(path));
}

bool CanRunAny(const Manifest& manifest) {
  const std::vector<DetectedDevice> present = DetectDevices();
  return std::ranges::any_of(manifest.runs, [&](const BundleRun& run) {
    return std::ranges::any_of(present, [&](const DetectedDevice& hardware) {
      return CheckHardwareMatches(run.device, hardware).ok();
    });
  });
}

class WhyRun {
 public:
  WhyRun(const CLI::App& command, WhyFlags flags, Referee referee, const fs::path& scratch)
      : command_(command),
        flags_(std::move(flags)),
        referee_(std::move(referee)),
        scratch_{scratch},
        folder_{flags_.output.empty() ? scratch : flags_.output} {}

  absl::StatusOr<ExitCode> Run() {
    GM_ASSIGN_OR_RETURN(const std::optional<WhyReport> report, Explain());
    if (!report) return ExitCode::kOk;
    if (!flags_.output.empty()) GM_RETURN_IF_ERROR(KeepReport(*report, {flags_.output}));
    PrintWarnings(report->warnings);
    std::cout << (flags_.format == "json"       ? DumpJson(*report, 2) + "\n"
                  : flags_.format == "markdown" ? CausesMarkdown(*report, kMaxMarkdownBytes)
                                                : WhyText(*report, flags_.text));
    return ExitCode::kOk;
  }

 private:
  // Nothing if it only compiles.
  using Result = absl::StatusOr<std::optional<WhyReport>>;

  Result Explain() {
    std::string& first = flags_.contest.suite.suite;
    std::vector<std::string>& words = flags_.program.program.command;
    if (first.empty() && words.empty())
      return BadInput("give BASE and NEW, a suite with --base or --new, or a program after --");
    GM_ASSIGN_OR_RETURN(const bool is_program, TakesProgram(command_, first, words));
    if (is_program) return OfProgram();
    if (!words.empty()) return BadInput("give two sides or a program, not both");
    AddEnvironments(flags_.program, flags_.sides[0], flags_.sides[1]);
    const bool has_builds = std::ranges::any_of(flags_.sides, IsGiven);
    if (has_builds && !flags_.second.empty())
      return BadInput("give either BASE and NEW, or a suite with --base or --new");
    if (has_builds) return OfSuite();
    return flags_.second.empty() ? OfFolder({first}) : OfTwo({first, flags_.second});
  }

  Result OfProgram() {
    if (flags_.retune) return BadInput("--retune takes a suite; `capture` makes one of a program");
    ProgramFlags program = WithContestFlags(flags_.program, flags_.contest);
    for (const int side : {0, 1}) program.sides[side].build = flags_.sides[side].build;
    program.output = folder_.root;
    program.count_limit = flags_.count_limit;
    GM_ASSIGN_OR_RETURN(const Comparison comparison, CompareProgram(command_, program));
    if (comparison.programs.empty())
      return BadInput("the new side fails, so there is no time to explain");
    return ExplainTraceFiles(folder_.Records(), folder_.Counters(), referee_.options);
  }

  Result OfSuite() {
    GM_ASSIGN_OR_RETURN(workload_, LoadWorkloadForWhy(flags_.contest));
    GM_ASSIGN_OR_RETURN(bundles_, BuildBothSides(*workload_, flags_.sides, folder_));
    return OfBundles(/*is_fresh=*/true);
  }

  Result OfFolder(const WhyFolder& folder) {
    std::error_code ignored;
    if (!IsBundle(folder.Bundles()[0])) {
      if (fs::exists(folder.Records()[0], ignored))
        return OfTraces(folder.Records(), folder.Counters());
      return BadInput(
          folder.root.string(),
          " is no folder of `why -o` or `ab -o`; give a second side, or --base and --new");
    }
    if (!flags_.output.empty() && !fs::equivalent(flags_.output, folder.root, ignored))
      return BadInput("a folder of `why -o` keeps its own results, and takes no -o");
    folder_ = folder;
    flags_.output = folder.root;
    GM_ASSIGN_OR_RETURN(bundles_, ReadBundlePair(folder.Bundles()));
    GM_RETURN_IF_ERROR(SelectFromPair(flags_.contest.suite.selection, bundles_));
    return OfBundles(/*is_fresh=*/false);
  }

  Result OfTwo(const WhyFolder::Pair& given) {
    if (std::ranges::all_of(given, IsTraceFile)) return OfTraces(given, flags_.counters);
    // The folder changes only once both sides are built.
    WhyFolder::Pair paths = given;
    for (const int side : {0, 1}) {
      if (!NeedsCompiling(given[side])) continue;
      ContestFlags own = flags_.contest;
      own.suite.suite = given[side];
      paths[side] = scratch_.Bundles()[side];
      GM_ASSIGN_OR_RETURN(const Workload workload, LoadWorkloadForWhy(own));
      GM_RETURN_IF_ERROR(BuildSide(workload, {}, paths[side]).status());
    }
    if (std::ranges::all_of(paths, IsBundle)) {
      GM_ASSIGN_OR_RETURN(bundles_, ReadBundlePair(paths));
      if (paths == given)
        GM_RETURN_IF_ERROR(SelectFromPair(flags_.contest.suite.selection, bundles_));
      if (std::error_code ignored; !fs::equivalent(paths[1], folder_.Bundles()[1], ignored))
        ForgetOrigin(folder_.root);
      if (!flags_.output.empty()) GM_RETURN_IF_ERROR(KeepBundlesIn(folder_, bundles_));
      const bool has_launches = std::ranges::any_of(
          bundles_[1].manifest.generations,
          [](const BundleGeneration& one) { return !one.program || !one.program->compile_only; });
      if (has_launches) return OfBundles(/*is_fresh=*/true);
    }
    GM_ASSIGN_OR_RETURN(CodeSide base, OpenCodeSide(paths[0], flags_.contest, scratch_.root));
    GM_ASSIGN_OR_RETURN(CodeSide next, OpenCodeSide(paths[1], flags_.contest, scratch_.root));
    return ExplainCode(std::move(base), std::move(next));
  }

  Result OfTraces(const WhyFolder::Pair& traces, const fs::path& counters) const {
    SelectionFlags others = flags_.contest.suite.selection;
    const RE2 filter(std::exchange(others.filter, ""), RE2::Quiet);
    if (!filter.ok()) return BadInput("--filter: ", filter.error());
    if (ChoosesCases(others) || flags_.stages || flags_.retune)
      return BadInput(
          "of traces, only --filter chooses cases, and there is nothing to compile anew");
    GM_ASSIGN_OR_RETURN(WhyReport report, ExplainTraceFiles(traces, counters, referee_.options));
    const size_t others_count = std::erase_if(report.cases, [&](const CaseExplanation& one) {
      return !RE2::PartialMatch(one.name, filter);
    });
    if (others_count > 0 && report.cases.empty())
      return BadInput("no changed case matches --filter ", filter.pattern());
    return report;
  }

  // Those that the flags name, which the folder then keeps, or else the folder's own if they are of
  // these builds.
  absl::StatusOr<Measured> EarlierMeasurements() const {
    const bool is_given = !flags_.records.empty();
    const WhyFolder::Pair records =
        is_given ? WhyFolder::Pair{flags_.records[0], flags_.records[1]} : folder_.Records();
    GM_ASSIGN_OR_RETURN(
        Measured measured,
        ReadMeasured(records, flags_.counters.empty() ? folder_.Counters() : flags_.counters,
                     referee_.options));
    for (const int side : {0, 1}) {
      absl::Status fit = CheckRecordsFit(bundles_[side], measured.records[side], records[side]);
      if (fit.ok()) continue;
      if (is_given) return fit;
      PrintWarnings({absl::StrCat(fit.message(), ", so those times are not used")});
      return Measured();
    }
    const auto keep = [&](const fs::path& given, const fs::path& own,
                          const std::vector<Record>& all) {
      std::error_code ignored;
      return given.empty() || flags_.output.empty() || fs::exists(own, ignored)
                 ? absl::OkStatus()
                 : WriteRecords(own, all);
    };
    for (const int side : {0, 1})
      GM_RETURN_IF_ERROR(
          keep(is_given ? records[side] : "", folder_.Records()[side], measured.records[side]));
    GM_RETURN_IF_ERROR(keep(flags_.counters, folder_.Counters(), measured.counters));
    return measured;
  }

  // With `is_fresh`, a device at hand measures them anew, whatever the folder holds.
  Result OfBundles(bool is_fresh) {
    const bool measures =
        !flags_.compile_only && !flags_.no_measure && CanRunAny(bundles_[1].manifest);
    Measured measured;
    if (!flags_.compile_only && !(measures && is_fresh && flags_.records.empty())) {
      GM_ASSIGN_OR_RETURN(measured, EarlierMeasurements());
    }
    if (measures && !measured.comparison && flags_.records.empty()) {
      // If nothing can be timed, as when all code is the same, the code may still tell something.
      const absl::Status timed = TimeIntoFolder(bundles_, referee_, folder_).status();
      if (!timed.ok()) PrintWarnings({absl::StrCat("nothing was timed: ", timed.message())});
      GM_ASSIGN_OR_RETURN(measured,
                          ReadMeasured(folder_.Records(), flags_.counters, referee_.options));
    }
    if (measures && measured.comparison && measured.counters.empty()) {
      GM_RETURN_IF_ERROR(CountIntoFolder(bundles_, *measured.comparison, referee_.settings,
                                         flags_.count_limit, folder_));
      GM_ASSIGN_OR_RETURN(Measured counted, ReadMeasured({}, folder_.Counters(), std::nullopt));
      measured.counters = std::move(counted.counters);
    }

    const std::set<std::string> searched =
        measured.comparison ? SlowerCases(*measured.comparison) : ChangedRuns();
    GM_RETURN_IF_ERROR(PrepareSearches(flags_, {workload_ ? &*workload_ : nullptr,
                                                flags_.sides,
                                                {bundles_.data(), &bundles_[1]},
                                                searched,
                                                folder_,
                                                PrintNote}));
    if (flags_.compile_only) return SayHowToMeasure();
    if (measures) GM_RETURN_IF_ERROR(MeasureSearches(folder_, searched, referee_));
    GM_ASSIGN_OR_RETURN(WhyReport report, ExplainBundles(bundles_[0], bundles_[1], measured));
    AddSearchResults(bundles_, folder_, report);
    return report;
  }

  // Where no GPU is at hand, a model's file is still compiled for GPUs, as `diff` has it.
  static absl::StatusOr<Workload> LoadWorkloadForWhy(const ContestFlags& flags) {
    const bool has_gpu = std::ranges::any_of(
        DetectDevices(), [](const DetectedDevice& one) { return one.target != "cpu"; });
    return has_gpu ? LoadWorkload(flags) : LoadWorkloadForAnyDevice(flags);
  }

  std::set<std::string> ChangedRuns() const {
    std::map<std::string, std::string> hashes;
    for (const Case& subject : CasesOf(bundles_[0]))
      hashes[subject.run->id] = subject.generation->binary_hash;
    std::set<std::string> ids;
    for (const Case& subject : CasesOf(bundles_[1])) {
      const std::string& before = hashes[subject.run->id];
      if (!before.empty() && subject.generation->program &&
          before != subject.generation->binary_hash)
        ids.insert(subject.run->id);
    }
    return ids;
  }

  Result SayHowToMeasure() const {
    const std::string run = ShellCommand({"gridmark-run", "why", folder_.root});
    const std::string explain = ShellCommand({"gridmark", "why", folder_.root});
    std::cout << (flags_.format == "json" ? DumpJson({{"run", run}, {"explain", explain}}, 2) + "\n"
                                          : absl::StrCat("On a GPU host, and then on any:\n  ", run,
                                                         "\n  ", explain, "\n"));
    return std::nullopt;
  }

  const CLI::App& command_;
  WhyFlags flags_;
  Referee referee_;
  const WhyFolder scratch_;
  WhyFolder folder_;
  std::optional<Workload> workload_;
  std::array<Bundle, 2> bundles_;
};

}  // namespace

void AddWhyCommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("why", "Find the cause of each slower case");
  const auto flags = std::make_shared<WhyFlags>();
  AddSideFlags(command, "base", flags->sides[0]);
  AddSideFlags(command, "new", flags->sides[1]);
  CLI::Option* output = command
                            .add_option("-o,--output", flags->output,
                                        "Keep the builds, the measurements and the report here")
                            ->type_name("DIR");
  CLI::Option* compile_only = command
                                  .add_flag("--compile-only", flags->compile_only,
                                            "Only write the folder, for `gridmark-run why`")
                                  ->needs(output);
  CLI::Option* stages = command.add_flag(
      "--stages", flags->stages, "Mix the two builds, to find the stage and the pass that did it");
  command
      .add_option("--stage-builds", flags->stage_builds,
                  "Mixes to compile for each case, besides those at the ends of stages")
      ->type_name("N")
      ->check(CLI::Range(0, 10'000).description(""))
      ->capture_default_str()
      ->needs(stages);
  command.add_flag("--no-measure", flags->no_measure, "Use no device, even if there is one");
  command
      .add_option("--records", flags->records,
                  "The times of two bundles, which are then not taken anew")
      ->type_name("BASE NEW")
      ->expected(2)
      ->allow_extra_args(false)
      ->check(CLI::ExistingFile.description(""))
      ->excludes(compile_only);
  command
      .add_option("--counters", flags->counters,
                  "Their counters, as `gridmark-run --counters` wrote them")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  AddCountLimitFlag(command, flags->count_limit);
  command.add_option("--details", flags->text.detailed_cases, "Show the evidence of so many cases")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->capture_default_str();
  command
      .add_option("--loop-lines", flags->text.loop_lines,
                  "Rows of the hot loops shown for each case")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->capture_default_str();
  CLI::Option* retune = command.add_flag(
      "--retune", flags->retune, "Search both sides' options, and compare best against best");
  command.add_option("--candidates", flags->retuning.candidates, "Options to try on each side")
      ->type_name("N")
      ->check(CLI::Range(1, 10'000).description(""))
      ->capture_default_str()
      ->needs(retune);
  command.add_option("--axis", flags->retuning.axes, "A flag or macro to try with each value")
      ->type_name("FLAG[=A,B]")
      ->allow_extra_args(false)
      ->needs(retune);
  AddContestFlags(command, flags->contest);
  command.remove_option(command.get_option("SUITE"));
  ReplaceFormatFlag(command, flags->format);
  command.add_option(
      "BASE", flags->contest.suite.suite,
      "A bundle, a trace, a suite, or a file or folder of kernels or code. With --base or "
      "--new, a suite. Alone, a folder of `why -o` or `ab -o`");
  command.add_option("NEW", flags->second, "The same, of the new build");
  AddProgramAbFlags(command, flags->program);
  SetAction(command, [&command, flags]() -> absl::StatusOr<ExitCode> {
    GM_ASSIGN_OR_RETURN(Referee referee, RefereeOf(flags->contest));
    GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
    return WhyRun(command, *flags, std::move(referee), scratch.path()).Run();
  });
}

}  // namespace gridmark
