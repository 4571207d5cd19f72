// What `ab` and `bisect` share.
#pragma once

#include "cli/compile_flags.h"
#include "cli/gate_flags.h"
#include "cli/program_commands.h"
#include "cli/suite_flags.h"
#include "experiments/bisect.h"
#include "experiments/build_side.h"
#include "experiments/why/why_folder.h"

namespace gridmark {

struct ContestFlags {
  SuiteFlags suite;
  CompileFlags compile;
  RunSettings settings = {.retries = kDefaultRetries};
  GateFlags gate;
  bool force = false;
  OutputFormat format = OutputFormat::kTable;
};

inline constexpr char kBuildHelp[] =
    "a compiler's name, a build of its program, an llc or ptxas, a Python environment, or a bundle";

void AddContestFlags(CLI::App& command, ContestFlags& flags);

// Makes their --format take "markdown" too.
void ReplaceFormatFlag(CLI::App& command, std::string& format);

// `program`, with the flags that it shares with a suite.
ProgramFlags WithContestFlags(ProgramFlags program, const ContestFlags& flags);

// Adds --NAME, --NAME-flag and --NAME-options.
void AddSideFlags(CLI::App& command, const std::string& name, Side& side);

// Adds --NAME-env, for a command that takes no program.
void AddSideEnvFlag(CLI::App& command, const std::string& name, Side& side);

bool IsGiven(const Side& side);

// Gives the sides of a suite the variables of --env, --base-env and --new-env.
void AddEnvironments(const ProgramFlags& flags, Side& base, Side& next);

absl::Status CheckBothSides(const Workload& workload, const std::array<Side, 2>& sides);

// Checks the sides, leaves out the cases that they have no part in, and compiles both into the
// folder.
absl::StatusOr<std::array<Bundle, 2>> BuildBothSides(Workload& workload,
                                                     const std::array<Side, 2>& sides,
                                                     const WhyFolder& folder);

// A model file that names no device gets those of this host, or else the targets of `compile`.
absl::StatusOr<Workload> LoadWorkload(const ContestFlags& flags);
absl::StatusOr<Workload> LoadWorkloadForAnyDevice(const ContestFlags& flags);
absl::StatusOr<Referee> RefereeOf(const ContestFlags& flags);

}  // namespace gridmark
