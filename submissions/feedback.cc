#include "submissions/feedback.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "support/table.h"
#include "support/units.h"

namespace gridmark {
namespace {

ExitCode ExitCodeOfRun(const std::string& name, const Json& entry) {
  const Json& run = entry["run"];
  if (run.is_null()) {
    const bool timed_out = entry["compilation"]["exit_code"] == ExitCode::kTimeout;
    return timed_out ? ExitCode::kTimeout : ExitCode::kCheckFailed;
  }
  const auto code = static_cast<ExitCode>(run["exit_code"].get<int>());
  if (code == ExitCode::kOk)
    return run["passed"] == true || name.starts_with("profile") ? code : ExitCode::kWrongResult;
  return code >= ExitCode::kCrash && code <= ExitCode::kTimeout ? code : ExitCode::kCrash;
}

// A submission's output must not steer the terminal.
std::string Printable(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return absl::ascii_iscntrl(c) && c != '\n' && c != '\t'; }, ' ');
  return text;
}

// Returns whether there was any.
bool AddCases(const std::string& name, const Json& report, Table& table) {
  bool any = false;
  for (const char* kind : {"test", "benchmark"}) {
    for (int i = 0;; ++i) {
      const auto field = [&](const char* key) {
        return report.value(absl::StrCat(kind, ".", i, ".", key), "");
      };
      if (field("spec").empty() && field("status").empty()) break;
      double mean = 0;
      const bool is_timed = absl::SimpleAtod(field("mean"), &mean) && mean > 0 && mean < 1e18;
      table.AddRow({name, field("spec"),
                    field("status").empty() && is_timed ? "pass" : field("status"),
                    is_timed ? FormatNanoseconds(mean) : "", field("error") + field("message")});
      any = true;
    }
  }
  return any;
}

std::string HowItEnded(const Json& process) {
  if (process["exit_code"] != ExitCode::kTimeout)
    return "failed with exit code " + DumpJson(process["exit_code"]);
  if (!process.contains("duration")) return "timed out";
  return absl::StrCat("timed out after ", Significant(process["duration"].get<double>(), 2),
                      " s. The submission hangs or is too slow, or it crashed in a process that "
                      "the harness waits for");
}

}  // namespace

ExitCode ExitCodeOfResult(const Json& result) {
  if (result["success"] != true) return ExitCode::kBadInput;
  for (const auto& [name, entry] : result["runs"].items()) {
    if (const ExitCode code = ExitCodeOfRun(name, entry); code != ExitCode::kOk) return code;
  }
  return result.contains("score") && result["score"].is_null() ? ExitCode::kWrongResult
                                                               : ExitCode::kOk;
}

std::string DescribeResult(const Json& result) {
  Table table({{"run"}, {"case"}, {"status"}, {"mean", Table::Align::kRight}, {""}});
  std::string text;
  bool has_cases = false;
  for (const auto& [name, entry] : result["runs"].items()) {
    const bool has_run = !entry["run"].is_null();
    if (has_run) has_cases |= AddCases(name, entry["run"]["result"], table);
    if (ExitCodeOfRun(name, entry) == ExitCode::kOk) continue;
    const Json& process = entry[has_run ? "run" : "compilation"];
    absl::StrAppend(&text, has_run ? "The run '" + name + "'" : "Compiling", " ",
                    HowItEnded(process), ".\n",
                    Printable(process.value("stdout", "") + process.value("stderr", "")), "\n");
  }
  if (result.contains("private")) {
    absl::StrAppend(&text, "The private run ",
                    result["private"]["passed"] == true ? "passed" : "failed", ". Submission ",
                    DumpJson(result["submission"]),
                    result["score"].is_null()
                        ? " is not ranked"
                        : " scores " + FormatNanoseconds(1e9 * result["score"].get<double>()),
                    ".\n");
  }
  return has_cases ? table.ToString() + text : text;
}

}  // namespace gridmark
