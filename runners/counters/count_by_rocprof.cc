#include "runners/counters/count_by_rocprof.h"

#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "definitions/json_fields.h"
#include "runners/counters/amd_counters.h"
#include "runners/drivers/shared_library.h"
#include "runners/rocprof_table.h"
#include "runners/run_bundle.h"
#include "support/process.h"
#include "support/resources.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownOutputBytes = 1000;

// The case's manifest travels with it, since the caller's may differ from the bundle's own.
struct CountedCaseJob {
  std::string folder;
  Manifest manifest;
  uint32_t seed = 0;
  std::vector<int> gpus;
};

template <typename F>
void Fields(F& f, CountedCaseJob& v) {
  f("folder", v.folder);
  f("manifest", v.manifest);
  f("seed", v.seed);
  f("gpus", v.gpus);
}
GM_DEFINE_JSON(CountedCaseJob)

// Each kernel's launches, by their dispatch IDs.
using RocprofLaunches = std::map<std::string, std::map<int64_t, AmdLaunchCounts>>;

void AddCounterRow(RocprofRow& row, RocprofLaunches& launches) {
  // A mangled name is that of the kernel's descriptor.
  const std::string kernel(absl::StripSuffix(row.Text("kernel_name"), ".kd"));
  AmdLaunchCounts& launch = launches[kernel][row.Number({"dispatch_id"}).value_or(0)];
  const std::string counter = row.Text("counter_name");
  const std::string text = row.Text("counter_value");
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || value < 0)
    return row.error.Update(BadInput("counter_value is not a count: '", text, "'"));
  // A derived counter may have divided by zero.
  if (std::isfinite(value)) launch.values[counter] += value;
  launch.has_scratch = row.Number({"scratch_size"}).value_or(1) > 0;
  const int64_t start = row.Number({"start_timestamp"}).value_or(0);
  const int64_t end = row.Number({"end_timestamp"}).value_or(0);
  if (end > start) launch.pass_ns[counter] = static_cast<double>(end - start);
}

class RocprofCounting {
 public:
  RocprofCounting(const Case& subject, const RunSettings& settings, CaseCounters& counters)
      : subject_(subject), settings_(settings), counters_(counters) {}

  absl::Status Run() {
    const std::string& target = subject_.generation->target;
    const std::vector<std::vector<std::string>> passes = AmdCounterPasses(target);
    if (passes.empty()) return BadInput("Gridmark knows no counters of ", target);
    GM_ASSIGN_OR_RETURN(tool_, FindToolkitProgram("rocprofv3", "ROCM_PATH", "/opt/rocm"));
    std::vector<std::string> missing;
    for (const std::vector<std::string>& pass : passes) {
      GM_ASSIGN_OR_RETURN(const RocprofLaunches launches, RunPass(pass));
      GM_RETURN_IF_ERROR(KeepLastLaunches(launches));
      for (const std::string& counter : pass) {
        if (!reported_.contains(counter)) missing.push_back(counter);
      }
    }
    for (KernelCounters& kernel : counters_.kernels) GM_RETURN_IF_ERROR(AddUp(kernel));
    if (!missing.empty()) counters_.problem = "this rocprofv3 lacks " + ListSome(missing);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<RocprofLaunches> RunPass(const std::vector<std::string>& pass) const {
    GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
    const fs::path folder = fs::absolute(scratch.path());
    const CountedCaseJob job = {
        .folder = fs::absolute(*subject_.folder),
        .manifest = {.generations = {*subject_.generation}, .runs = {*subject_.run}},
        .seed = settings_.seed,
        .gpus = settings_.gpus};
    GM_RETURN_IF_ERROR(WriteFileAtomically(folder / "job.json", DumpJson(job)));
    // Every release reads such a file, and only the later ones have --pmc.
    GM_RETURN_IF_ERROR(
        WriteFileAtomically(folder / "pass.txt", "pmc: " + absl::StrJoin(pass, " ") + "\n"));
    GM_ASSIGN_OR_RETURN(
        const ProcessEnd end,
        RunToEnd({.command = {tool_, "--input", folder / "pass.txt", "--mangled-kernels",
                              "--output-format", "csv", "--output-directory", folder, "--",
                              ProgramPath(), kCountedCaseFlag, folder / "job.json"},
                  .directory = folder,
                  .outputs = {{.head_bytes = 0, .tail_bytes = kShownOutputBytes}},
                  .timeout_s = settings_.TimeoutFor(subject_.run->execution.timeout_s)}));
    if (!end.Succeeded()) {
      return BadInput("rocprofv3 ", DescribeEnd(end), ": ",
                      absl::StripAsciiWhitespace(end.outputs[0]));
    }
    // It writes no table if it knows none of the pass's counters.
    RocprofLaunches launches;
    for (const fs::path& table : FindRocprofTables(folder, "counter_collection.csv")) {
      GM_RETURN_IF_ERROR(
          ForEachRocprofRow(table, {"dispatch_id", "kernel_name", "counter_name", "counter_value"},
                            [&](RocprofRow& row) { AddCounterRow(row, launches); }));
    }
    return launches;
  }

  // The earlier ones prepared weights or warmed up.
  absl::Status KeepLastLaunches(const RocprofLaunches& launches) {
    if (launches.empty()) return absl::OkStatus();
    for (const KernelCounters& kernel : counters_.kernels) {
      const auto own = launches.find(kernel.name);
      if (own == launches.end() || std::ssize(own->second) < kernel.launches)
        return BadInput("rocprofv3 did not count every launch of ", kernel.name);
      std::vector<AmdLaunchCounts>& kept = kept_[kernel.name];
      kept.resize(kernel.launches);
      auto next = own->second.rbegin();
      for (AmdLaunchCounts& launch : kept) {
        const AmdLaunchCounts& counted = (next++)->second;
        for (const auto& [counter, value] : counted.values) reported_.insert(counter);
        launch.values.insert(counted.values.begin(), counted.values.end());
        launch.pass_ns.insert(counted.pass_ns.begin(), counted.pass_ns.end());
        launch.has_scratch = counted.has_scratch;
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddUp(KernelCounters& kernel) {
    if (!reported_.contains(kAmdWavesCounter))
      return BadInput("rocprofv3 wrote no counters; `rocprofv3 -L` lists those of the card");
    std::map<std::string, int> launches_with;
    for (AmdLaunchCounts& launch : kept_[kernel.name]) {
      if (launch.values[kAmdWavesCounter] == 0) {
        return BadInput(
            "the card's counters stayed at zero; from RDNA 3 on they need `sudo amd-smi set -g N "
            "-l stable_std`");
      }
      for (const auto& [name, value] : TranslateAmdCounts(subject_.generation->target, launch)) {
        kernel.values[name] += value;
        ++launches_with[name];
      }
    }
    std::erase_if(kernel.values,
                  [&](const auto& one) { return launches_with[one.first] < kernel.launches; });
    return absl::OkStatus();
  }

  const Case& subject_;
  const RunSettings& settings_;
  CaseCounters& counters_;
  std::string tool_;
  std::map<std::string, std::vector<AmdLaunchCounts>> kept_;  // By kernel, the last launch first.
  std::set<std::string> reported_;
};

}  // namespace

CaseCounters CountByRocprof(const Case& subject, const RunSettings& settings,
                            CaseCounters launched) {
  const absl::Status status = RocprofCounting(subject, settings, launched).Run();
  if (status.ok()) return launched;
  return {.source = launched.source, .problem = std::string(status.message())};
}

absl::Status RunCountedCase(const fs::path& job_file) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(job_file));
  const absl::StatusOr<CountedCaseJob> job =
      FromJson<CountedCaseJob>(ParseJson(text).value_or(Json()));
  GM_RETURN_IF_ERROR(WithContext(job_file.string(), job.status()));
  const auto on_record = [](const Record& record, bool) {
    return record.status == RecordStatus::kOk ? absl::OkStatus() : BadInput(record.error);
  };
  return RunBundle({job->folder, job->manifest},
                   {.in_process = true, .seed = job->seed, .gpus = job->gpus, .counters = true},
                   {on_record});
}

}  // namespace gridmark
