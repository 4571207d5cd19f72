#include "probe/probe.h"

#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "codegen/compile_bundle.h"
#include "definitions/target_table.h"
#include "probe/rate_cases.h"
#include "runners/drivers/backends.h"
#include "runners/run_bundle.h"
#include "runners/timing/sampler.h"
#include "support/document.h"
#include "support/file.h"
#include "support/json.h"
#include "support/process.h"
#include "support/resources.h"

namespace gridmark {
namespace {

// The rest of the budget is for PyTorch's back ends.
constexpr double kShareForRates = 0.4;

void NoteRate(const Record& record, const Program& program, Findings& findings) {
  if (!program.baseline) {
    findings.copy_bytes_per_second = record.bytes_per_second;
    return;
  }
  double ns = record.time_ns->median;
  if (record.baseline && record.baseline->time_ns)
    ns = std::min(ns, record.baseline->time_ns->median);
  findings.flops[program.precision] = 1e9 * static_cast<double>(program.flops) / ns;
}

absl::Status MeasureRates(const ProbeSettings& settings, double seconds, Findings& findings) {
  const double deadline = SteadySeconds() + seconds;
  const bool is_cpu = findings.gpu_count == 0;
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const std::filesystem::path& folder = scratch.path();
  const DeviceSpec& spec = findings.device.spec;
  const TargetSpec* target = FindTarget(spec.target);
  const bool has_tf32 =
      spec.peak_flops.contains("tf32") || (target != nullptr && target->gpu.matrix_f32_is_tf32);
  const std::set<std::string> precisions =
      is_cpu ? std::set<std::string>{"f32"}
             : std::set<std::string>{"f16", "bf16", has_tf32 ? "tf32" : "f32", "i8"};
  GM_ASSIGN_OR_RETURN(const Matrix matrix, RateCases(spec, precisions, folder));
  CompileSettings compile;
  compile.timeout_s = seconds / static_cast<double>(matrix.generations.size());
  Bundle bundle{.folder = folder / "bundle"};
  GM_ASSIGN_OR_RETURN(bundle.manifest, CompileBundle(matrix, bundle.folder, compile));

  const auto on_record = [&](const Record& record, bool) {
    const auto generation =
        std::ranges::find(bundle.manifest.generations, record.generation_id, &BundleGeneration::id);
    if (record.time_ns) NoteRate(record, *generation->program, findings);
    if (record.kind == RecordKind::kRun && !record.time_ns)
      findings.notes.push_back(absl::StrCat(record.name, " was not timed: ", record.error));
    return absl::OkStatus();
  };
  const RunSettings run{.baseline = true,
                        .gpus = is_cpu ? std::vector<int>() : std::vector{settings.gpu}};
  absl::Status status = RunBundle(bundle, run, {.on_record = on_record, .should_stop = [&] {
                                                  return SteadySeconds() > deadline;
                                                }});
  if (!absl::IsCancelled(status)) return status;
  findings.notes.emplace_back("The budget ended before all rates were measured.");
  return absl::OkStatus();
}

// The script writes a line for each result as it has it, so what came before a timeout counts.
absl::Status MeasureLibraries(const ProbeSettings& settings, double seconds, Findings& findings) {
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const std::string output = scratch.path() / "results";
  const absl::StatusOr<ProcessEnd> end =
      RunToEnd({.command = {settings.python, ResourceDir("scripts") / "probe_torch.py",
                            std::to_string(settings.gpu), output},
                .outputs = {OutputLimit()},
                .timeout_s = seconds});
  if (end.ok() && end->cause == ProcessEnd::Cause::kTimeLimit) {
    findings.notes.emplace_back("The budget ended before all libraries were timed.");
  } else if (!end.ok() || !end->Succeeded()) {
    const std::vector<std::string> said =
        absl::StrSplit(end.ok() ? end->outputs[0] : std::string(end.status().message()), '\n',
                       absl::SkipWhitespace());
    findings.notes.push_back("Libraries were not timed: " +
                             (said.empty() ? "Python crashed" : said.back()));
  }
  std::istringstream lines(ReadFile(output).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    const Json result = ParseJson(line).value_or(Json::object());
    if (result.contains("note")) findings.notes.push_back(result["note"]);
    if (result.contains("rocm")) findings.rocm_version = result["rocm"];
    if (!result.contains("label")) continue;
    const ProbeTiming timing{result["label"], result["backend"], result["median_ms"],
                             result["iterations"]};
    (timing.label.starts_with("gemm") ? findings.gemm : findings.attention).push_back(timing);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Findings> Probe(const ProbeSettings& settings) {
  const double deadline = SteadySeconds() + settings.budget_s;
  const std::vector<HostDevice> devices =
      ProbeHost({Backend::kCuda, Backend::kHip, Backend::kCpu}).devices;
  Findings findings{.gpu_count = static_cast<int>(devices.size()) - 1};
  if (settings.gpu >= std::max(findings.gpu_count, 1))
    return BadInput("there is no GPU ", settings.gpu, ": this host has ", findings.gpu_count);
  findings.hardware = devices[settings.gpu].hardware;
  GM_ASSIGN_OR_RETURN(const DeviceCatalog catalog, DeviceCatalog::Load());
  GM_ASSIGN_OR_RETURN(findings.device, DescribeHardware(findings.hardware, settings.name, catalog));
  GM_RETURN_IF_ERROR(MeasureRates(settings, kShareForRates * settings.budget_s, findings));
  GM_RETURN_IF_ERROR(
      MeasureLibraries(settings, std::max(deadline - SteadySeconds() - 0.5, 0.01), findings));
  return findings;
}

std::string FindingsFile(const Findings& findings) {
  std::string text = "# Written by `gridmark probe`. The rates are measured ones.\n";
  for (const absl::string_view line :
       absl::StrSplit(findings.device.text, '\n', absl::SkipEmpty())) {
    if (line.front() != '#' && line.substr(0, line.find(' ')) != "memory_gb_per_s")
      absl::StrAppend(&text, line, "\n");
  }
  if (findings.copy_bytes_per_second > 0)
    absl::StrAppendFormat(&text, "memory_gb_per_s = %.5g\n", findings.copy_bytes_per_second / 1e9);
  for (const auto& [precision, flops] : findings.flops)
    absl::StrAppendFormat(&text, "peak_tflops.%s = %.5g\n", precision, flops / 1e12);
  text += "\n[probe]\nnotes = [\n";
  for (const std::string& note : findings.notes)
    absl::StrAppend(&text, "  ", TomlString(note), ",\n");
  text += "]\n";
  for (const auto& [name, timings] :
       {std::pair("attention_ms", &findings.attention), {"gemm_ms", &findings.gemm}}) {
    for (const ProbeTiming& timing : *timings)
      absl::StrAppendFormat(&text, "%s.%s = %.5g\n", name, timing.backend, timing.median_ms);
  }
  return text;
}

}  // namespace gridmark
