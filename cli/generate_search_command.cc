#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/contest_flags.h"
#include "cli/present_devices.h"
#include "cli/search_flags.h"
#include "cli/sweep_flags.h"
#include "experiments/sweep/compile_shapes.h"
#include "support/file.h"

namespace gridmark {
namespace {

struct GenerateSearchFlags {
  ShapeSearchFlags search;
  size_t count = 2000;
  std::array<Side, 2> sides;
  std::string suite;
  std::string compiler;
  CompileFlags compile;
};

// The workload has one run, whose configs and device the shapes get.
absl::StatusOr<Workload> LoadSearchSetting(const GenerateSearchFlags& flags,
                                           const std::filesystem::path& folder) {
  ContestFlags contest = {.suite = {.suite = flags.suite,
                                    .selection = flags.search.selection,
                                    .compiler = flags.compiler},
                          .compile = flags.compile};
  if (flags.suite.empty()) {
    GM_ASSIGN_OR_RETURN(contest.suite.suite, WriteStandInSuite(folder));
  }
  GM_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(contest));
  GM_RETURN_IF_ERROR(CheckSuiteOutput(flags.search.output, {workload.suite.path.string()}));
  if (Matrix present = workload.matrix; KeepPresentDevices(present))
    workload.matrix = std::move(present);
  GM_RETURN_IF_ERROR(KeepOneSetting(workload));
  for (const int index : {0, 1}) {
    const Side& side = flags.sides[index];
    const absl::StatusOr<std::optional<Matrix>> matrix = MatrixOfSide(workload, side);
    GM_RETURN_IF_ERROR(WithContext(index == 0 ? "the base side" : "the new side", matrix.status()));
    if (!*matrix && !flags.suite.empty())
      return BadInput("--suite does not go with ", side.build, ", which has its own configs");
  }
  return workload;
}

absl::StatusOr<ExitCode> GenerateSearch(const CLI::App& command, const GenerateSearchFlags& flags) {
  const auto is_bundle = [](const Side& side) {
    return !side.build.empty() && IsBundle(side.build);
  };
  const auto bundle = std::ranges::find_if(flags.sides, is_bundle);
  for (const CLI::Option* option : command.get_options()) {
    if (bundle != flags.sides.end() && option->get_group() == kSweepFlagsTitle &&
        option->count() > 0)
      return BadInput(option->get_name(), " does not apply, as ", bundle->build, " has the shapes");
  }
  if (std::ranges::all_of(flags.sides, is_bundle)) {
    for (const Side& side : flags.sides) {
      if (IsGiven({"", side.flags, side.options, side.environment}) || !flags.suite.empty() ||
          !flags.compiler.empty())
        return BadInput("how ", side.build, " was compiled cannot be changed");
    }
    return SearchBundles({flags.sides[0].build, flags.sides[1].build}, flags.search);
  }

  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  GM_ASSIGN_OR_RETURN(const Workload workload, LoadSearchSetting(flags, scratch.path()));
  const SweepOptions& options = flags.search.sweep;
  const RunConfig& setting = workload.matrix.runs.front();
  ShapePool pool;
  if (bundle != flags.sides.end()) {
    BuiltShapes built;
    GM_ASSIGN_OR_RETURN(built.bundles[0], ReadBundle(bundle->build));
    Manifest& manifest = built.bundles[0].manifest;
    GM_ASSIGN_OR_RETURN(
        manifest, SelectFromBundle(manifest, {.targets = {setting.generation->compile->target},
                                              .devices = {setting.device->name}}));
    built.bundles[1] = built.bundles[0];
    GM_ASSIGN_OR_RETURN(pool, PoolOfBundles(options.op, options.seed, built));
  } else {
    GM_ASSIGN_OR_RETURN(pool.sweep, Sweep::Create(options, *setting.device));
    GM_ASSIGN_OR_RETURN(pool.shapes, pool.sweep->Draw(flags.count));
  }
  return SearchAndReport(pool, ShapeCompiler(workload, flags.sides, scratch.path()), flags.search);
}

}  // namespace

void AddGenerateSearchCommand(CLI::App& generate) {
  CLI::App& command =
      *generate.add_subcommand("search", "Find the shapes where a new compiler loses most");
  const auto flags = std::make_shared<GenerateSearchFlags>();
  AddSideFlags(command, "base", flags->sides[0]);
  AddSideEnvFlag(command, "base", flags->sides[0]);
  AddSideFlags(command, "new", flags->sides[1]);
  AddSideEnvFlag(command, "new", flags->sides[1]);
  command
      .add_option("--suite", flags->suite,
                  "Take the compilers, the configs and the device from this suite")
      ->type_name("SUITE");
  command.add_option("--compiler", flags->compiler, "Use this compiler, as `ab` would")
      ->type_name("NAME");
  AddShapeSearchFlags(command, flags->search);
  AddSweepFlags(command, flags->search.sweep, flags->count);
  AddCompileFlags(command, flags->compile);
  SetAction(command, [&command, flags] { return GenerateSearch(command, *flags); });
}

}  // namespace gridmark
