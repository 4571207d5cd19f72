#include "results/convert/export.h"

#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "definitions/time_summary.h"
#include "results/convert/formats.h"
#include "results/outcome.h"
#include "results/timestamp.h"
#include "support/json.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

std::string ToRecordLines(const std::vector<Record>& records) {
  std::string text;
  for (const Record& record : records) absl::StrAppend(&text, DumpJson(record), "\n");
  return text;
}

// A format has one of the two writers.
struct Format {
  std::string name;
  std::vector<std::string> aliases;
  std::string (*of_every_record)(const std::vector<Record>&) = nullptr;
  std::function<Json(const ExportedSet&)> of_latest_results;
  bool drops_failed_runs = false;  // Then a warning names them.
};

std::vector<Format> Formats(const ExportOptions& options) {
  return {
      {.name = "records", .aliases = {"gridmark", "jsonl"}, .of_every_record = ToRecordLines},
      {.name = "gbench", .aliases = {"google-benchmark"}, .of_latest_results = ToGoogleBenchmark},
      {.name = "bencher",
       .aliases = {"bmf"},
       .of_latest_results = ToBencher,
       .drops_failed_runs = true},
      {.name = "github-action",
       .aliases = {"github-action-benchmark"},
       .of_latest_results = ToGithubAction,
       .drops_failed_runs = true},
      {.name = "lnt",
       .of_latest_results =
           [order = options.order](const ExportedSet& set) { return ToLnt(set, order); }},
      {.name = "iree", .of_latest_results = ToIree, .drops_failed_runs = true},
      {.name = "iree-compile", .of_latest_results = ToIreeCompilation},
      {.name = "pytorch",
       .aliases = {"pytorch-v3", "pytorch-benchmark", "torch"},
       .of_latest_results = ToPytorch},
      {.name = "csv", .of_every_record = ToCsv},
  };
}

absl::StatusOr<Format> ChosenFormat(const ExportOptions& options) {
  const std::string name = absl::AsciiStrToLower(options.format);
  for (Format& format : Formats(options)) {
    if (format.name == name || std::ranges::count(format.aliases, name) > 0)
      return std::move(format);
  }
  return BadInput(UnknownName("format", options.format, ExportFormats()));
}

std::vector<ExportedCase> CasesOf(const std::vector<Record>& records, RecordKind kind,
                                  int& superseded) {
  std::vector<ExportedCase> cases;
  std::map<std::string, int> uses;
  for (const Outcome& outcome : LatestOutcomes(records, kind)) {
    ExportedCase& subject =
        cases.emplace_back(ExportedCase{.record = outcome.record, .name = outcome.record->name});
    for (const Record* repeat : outcome.repeats) {
      subject.time = *TimeOf(*repeat);
      if (repeat->samples_ns.empty()) subject.samples.push_back(subject.time.median);
      subject.samples.insert(subject.samples.end(), repeat->samples_ns.begin(),
                             repeat->samples_ns.end());
    }
    if (outcome.repeats.size() > 1) subject.time = Summarize(subject.samples);
    superseded += outcome.superseded;
    ++uses[subject.name];
  }
  for (ExportedCase& subject : cases) {
    if (uses[subject.name] > 1) subject.name += " [" + subject.record->id + "]";
  }
  return cases;
}

ExportedSet SetOf(const std::vector<Record>& records, std::vector<std::string>& warnings) {
  int superseded = 0;
  ExportedSet set = {.runs = CasesOf(records, RecordKind::kRun, superseded),
                     .compilations = CasesOf(records, RecordKind::kCompile, superseded),
                     .commit = records.back().commit};
  if (superseded > 0) {
    warnings.push_back(absl::StrCat(
        "this format has one result for each case; earlier records left out: ", superseded));
  }
  std::vector<int64_t> times;
  for (const Record& record : records) {
    const std::optional<int64_t> time = ParseTimestamp(record.timestamp);
    if (time && record.commit == set.commit) times.push_back(*time);
  }
  if (times.empty()) times.push_back(MicrosecondsNow());
  set.start = std::ranges::min(times);
  set.end = std::ranges::max(times);
  return set;
}

void WarnOfFailedRuns(const ExportedSet& set, std::vector<std::string>& warnings) {
  std::vector<std::string> failed;
  for (const ExportedCase& run : set.runs) {
    if (IsFailure(run.record->status)) failed.push_back(run.name);
  }
  if (!failed.empty())
    warnings.push_back("this format has no place for the failures of " + ListSome(failed, 5));
}

}  // namespace

std::vector<std::string> ExportFormats() {
  std::vector<std::string> names;
  for (const Format& format : Formats({})) names.push_back(format.name);
  return names;
}

absl::StatusOr<std::string> Export(std::vector<Record> records, const ExportOptions& options,
                                   std::vector<std::string>& warnings) {
  GM_ASSIGN_OR_RETURN(const Format format, ChosenFormat(options));
  const RE2 filter(options.filter, RE2::Quiet);
  if (!filter.ok()) return BadInput("--filter is no regular expression: ", filter.error());
  std::erase_if(records, [&](const Record& record) {
    return !RE2::PartialMatch(record.name, filter) ||
           (options.only_ok && record.status != RecordStatus::kOk);
  });
  if (records.empty()) return BadInput("there is no record to convert");
  if (format.of_every_record != nullptr) return format.of_every_record(records);
  const ExportedSet set = SetOf(records, warnings);
  if (format.drops_failed_runs) WarnOfFailedRuns(set, warnings);
  return DumpJson(format.of_latest_results(set), 2) + "\n";
}

}  // namespace gridmark
