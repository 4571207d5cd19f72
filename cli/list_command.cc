#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/suite_flags.h"
#include "runners/bundle/changes.h"
#include "suites/github_matrix.h"
#include "suites/iree_export.h"
#include "suites/listing.h"
#include "support/json.h"

namespace gridmark {
namespace {

struct ListFlags {
  SuiteFlags suite;
  std::string format = "table";
  int shards = 0;
  std::vector<std::filesystem::path> changed;
};

absl::StatusOr<Matrix> SelectListed(const Suite& suite, const ListFlags& flags) {
  GM_ASSIGN_OR_RETURN(Matrix matrix, SelectMatrix(suite, flags.suite));
  if (flags.changed.empty()) return matrix;
  GM_ASSIGN_OR_RETURN(const Bundle base, ReadBundle(flags.changed[0]));
  GM_ASSIGN_OR_RETURN(const Bundle next, ReadBundle(flags.changed[1]));
  const std::set<std::string> unchanged = UnchangedRuns(base, next);
  std::erase_if(matrix.runs, [&](const RunConfig& run) { return unchanged.contains(run.id); });
  DropGenerationsWithoutRuns(matrix);
  return matrix;
}

// Here a shard is one of each device's runs, and not of the whole selection.
absl::Status PrintGithubMatrix(const Suite& suite, ListFlags flags) {
  SelectionFlags& selection = flags.suite.selection;
  std::optional<int> only;
  if (!selection.shard.empty()) {
    GM_ASSIGN_OR_RETURN(const Shard shard, ParseShard(std::exchange(selection.shard, "")));
    flags.shards = shard.count;
    only = shard.index;
  }
  if (!flags.changed.empty() && !(flags.suite.compiler.empty() && selection.balance.empty()))
    return BadInput("with --format github, --changed takes neither --compiler nor --balance");
  flags.suite.compiler.clear();  // It applies after sharding.
  GM_ASSIGN_OR_RETURN(const Matrix matrix, SelectListed(suite, flags));
  GM_ASSIGN_OR_RETURN(const MeasuredTimes times, ReadBalance(selection));
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const Json json,
                      GithubMatrix(matrix, std::max(flags.shards, 1), only, times, warnings));
  PrintWarnings(warnings);
  std::cout << DumpJson(json) << "\n";
  return absl::OkStatus();
}

absl::StatusOr<Json> IreeExport(const Suite& suite, const Matrix& matrix,
                                const std::string& format) {
  if (format == "iree-execution") return IreeExecutionExport(suite, matrix);
  if (format == "iree-compilation") return IreeCompilationExport(suite, matrix);
  GM_ASSIGN_OR_RETURN(const Json execution, IreeExecutionExport(suite, matrix));
  GM_ASSIGN_OR_RETURN(const Json compilation, IreeCompilationExport(suite, matrix));
  return Json{{"execution", execution}, {"compilation", compilation}};
}

absl::Status List(const ListFlags& flags) {
  GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuite(flags.suite));
  if (flags.format == "github") return PrintGithubMatrix(suite, flags);
  if (flags.shards > 0) return BadInput("--shards is for --format github; --shard I/N selects one");
  GM_ASSIGN_OR_RETURN(const Matrix matrix, SelectListed(suite, flags));
  if (flags.format == "table") {
    WriteListingTable(matrix, std::cout);
  } else if (flags.format == "json") {
    WriteListingJson(matrix, std::cout);
  } else {
    GM_ASSIGN_OR_RETURN(const Json json, IreeExport(suite, matrix, flags.format));
    std::cout << DumpJson(json, 2) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

void AddListCommand(CLI::App& app) {
  const auto flags = std::make_shared<ListFlags>();
  CLI::App& command = *app.add_subcommand("list", "Print a suite's generations and runs");
  AddSuiteFlags(command, flags->suite);
  command.add_option("--format", flags->format, "What to print")
      ->check(
          CLI::IsMember({"table", "json", "github", "iree", "iree-execution", "iree-compilation"}))
      ->capture_default_str();
  command.add_option("--shards", flags->shards, "With --format github: shards per device")
      ->check(CLI::Range(1, kMaxShards).description(""))
      ->default_str("1")
      ->excludes("--shard");
  command
      .add_option("--changed", flags->changed,
                  "Leave out the runs whose code and settings are the same in these two bundles")
      ->option_text("BASE NEW")
      ->expected(2)
      ->allow_extra_args(false);
  SetAction(command, [flags]() -> absl::StatusOr<ExitCode> {
    GM_RETURN_IF_ERROR(List(*flags));
    return ExitCode::kOk;
  });
}

}  // namespace gridmark
