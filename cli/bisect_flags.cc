#include "cli/bisect_flags.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "support/json.h"

namespace gridmark {
namespace {

// What `git bisect run` reads. It takes any other code up to 127 for a bad commit.
constexpr int kGitSkip = 125;
constexpr int kGitAbort = 128;

}  // namespace

void AddBuildFlags(CLI::App& command, BuildFlags& flags, const std::string& what) {
  auto* builds =
      command.add_option("--builds", flags.builds, "The builds, oldest first: each " + what)
          ->type_name("BUILD");
  auto* list = command.add_option("--builds-from", flags.builds_from, "The same, one on each line")
                   ->type_name("FILE")
                   ->excludes(builds);
  auto* good = command.add_option("--good", flags.good, "For `git bisect run`: a fast build")
                   ->type_name("BUILD")
                   ->excludes(builds, list);
  auto* bad =
      command.add_option("--bad", flags.bad, "And a slow one")->type_name("BUILD")->needs(good);
  good->needs(bad);
  command.add_option("--test", flags.test, "The checkout's build (default: as declared)")
      ->type_name("BUILD")
      ->needs(good);
}

absl::StatusOr<std::vector<std::string>> ListedBuilds(const BuildFlags& flags) {
  std::vector<std::string> builds = flags.builds;
  if (!flags.builds_from.empty()) {
    GM_ASSIGN_OR_RETURN(builds, ReadBuildList(flags.builds_from));
  }
  if (builds.size() >= 2) return builds;
  return BadInput(
      "give two or more builds with --builds or --builds-from, or else --good and --bad");
}

ExitCode ReportBisection(const BisectionResult& result, OutputFormat format) {
  std::cout << (format == OutputFormat::kJson ? DumpJson(result.ToJson(), 2) : result.Describe())
            << "\n";
  return result.IsConfirmed() ? ExitCode::kOk : ExitCode::kCheckFailed;
}

ExitCode ReportToGit(const absl::StatusOr<Assessment>& result, OutputFormat format) {
  if (!result.ok()) {
    std::cerr << "error: " << result.status().message() << "\n";
    return static_cast<ExitCode>(kGitAbort);
  }
  const std::string quality(QualityName(result->quality));
  std::cout << (format == OutputFormat::kJson
                    ? DumpJson({{"result", quality}, {"reason", result->reason}})
                    : quality + ": " + result->reason)
            << "\n";
  if (result->quality == Quality::kUntestable) return static_cast<ExitCode>(kGitSkip);
  return result->quality == Quality::kGood ? ExitCode::kOk : ExitCode::kCheckFailed;
}

}  // namespace gridmark
