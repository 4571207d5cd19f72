#include "runners/capture/capture.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runners/capture/hook_files.h"
#include "runners/drivers/cuda/cuda_driver.h"
#include "support/file.h"
#include "support/interrupt.h"
#include "support/json.h"
#include "support/pass_through.h"
#include "support/python_environment.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr char kCapturedSuite[] = "suite.toml";
constexpr char kCaptureHeading[] =
    "# Written by `gridmark capture`. Another capture into this folder replaces it.\n";
// Inductor names a kernel for all that was fused into it.
constexpr size_t kMaxCapturedName = 100;

// What gridmark_capture/recorder.py writes for a launch.
struct RecordedLaunch {
  CapturedModel model;
  int64_t time_ns = 0;
  std::string table;
  std::vector<std::string> files;
};

void from_json(const Json& json, RecordedLaunch& launch) {  // NOLINT(readability-identifier-naming)
  json.at("name").get_to(launch.model.kernel);
  // Triton knows NVIDIA's cards by their compute capability, and AMD's by name.
  const Json& card = json.at("architecture");
  launch.model.target = card.is_number() ? CudaTargetFor(card) : card.get<std::string>();
  json.at("time_ns").get_to(launch.time_ns);
  json.at("table").get_to(launch.table);
  json.at("files").get_to(launch.files);
}

// The text of the earlier capture in the folder, or nothing if that is new or empty.
absl::StatusOr<std::string> EarlierCapture(const fs::path& folder) {
  if (std::error_code ignored; fs::exists(folder, ignored) && !fs::is_directory(folder, ignored))
    return BadInput(folder.string(), " is not a folder");
  if (PathsIn(folder).empty()) return "";
  std::string text = ReadFile(folder / kCapturedSuite).value_or("");
  if (text.starts_with(kCaptureHeading)) return text;
  return BadInput(folder.string(), " is not empty, and not an earlier capture; name a new folder");
}

absl::StatusOr<ProcessEnd> RunHooked(const CaptureSettings& settings, const fs::path& work) {
  for (const char* folder : {"launches", "kernels", "data", "notes"})
    GM_RETURN_IF_ERROR(CreateDirectories(work / folder));
  for (const EmbeddedFile& file : CaptureHookFiles())
    GM_RETURN_IF_ERROR(WriteFileAtomically(work / "hook" / file.path, file.content));
  ProcessSpec spec = PassingThrough(settings.command);
  spec.environment.insert(
      spec.environment.end(),
      {InFrontOf("PYTHONPATH", work / "hook"), "GRIDMARK_CAPTURE=" + work.string(),
       absl::StrCat("GRIDMARK_CAPTURE_VARIANTS=", settings.variants)});
  return settings.output_aside ? RunWithOutputAside(spec) : RunToEnd(spec);
}

absl::StatusOr<std::vector<RecordedLaunch>> ReadRecordedLaunches(const fs::path& work) {
  std::vector<RecordedLaunch> launches;
  for (const fs::path& path : PathsIn(work / "launches")) {
    GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
    GM_ASSIGN_OR_RETURN(const Json json, ParseJson(text));
    GM_ASSIGN_OR_RETURN(launches.emplace_back(), FromJson<RecordedLaunch>(json));
  }
  std::ranges::sort(launches, {}, &RecordedLaunch::time_ns);
  std::set<std::string> taken;
  for (RecordedLaunch& launch : launches) {
    std::string stem = launch.model.kernel.substr(0, kMaxCapturedName);
    std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    launch.model.name = stem;
    for (int n = 2; !taken.insert(launch.model.name).second; ++n)
      launch.model.name = absl::StrCat(stem, "-", n);
  }
  return launches;
}

std::string CapturedSuiteText(const std::vector<RecordedLaunch>& launches) {
  std::set<std::string> targets;
  std::string models;
  std::string tables;
  for (const RecordedLaunch& launch : launches) {
    targets.insert(DumpJson(launch.model.target));
    absl::StrAppend(&models, "  \"", launch.model.name, "\",\n");
    absl::StrAppend(&tables, "\n[models.", launch.model.name, "]\n", launch.table);
  }
  const auto query = [](std::string* out, const std::string& target) {
    absl::StrAppend(out, "{ target = ", target, " }");
  };
  return absl::StrCat(kCaptureHeading, "schema = 1\n\n[compile.default]\ntargets = [",
                      absl::StrJoin(targets, ", "), "]\n\n[[benchmarks]]\nmodels = [\n", models,
                      "]\ncompile = [\"default\"]\ndevices = [",
                      absl::StrJoin(targets, ", ", query), "]\n", tables);
}

// The suite is replaced at once, when its files are there. Only then do the earlier one's go.
absl::Status WriteCapture(const std::vector<RecordedLaunch>& launches, const fs::path& work,
                          const fs::path& folder, const std::string& earlier) {
  std::set<std::string> files;
  for (const RecordedLaunch& launch : launches)
    files.insert(launch.files.begin(), launch.files.end());
  for (const std::string& file : files) {
    GM_ASSIGN_OR_RETURN(const std::string content, ReadFile(work / file));
    GM_RETURN_IF_ERROR(WriteFileAtomically(folder / file, content));
  }
  GM_RETURN_IF_ERROR(WriteFileAtomically(folder / kCapturedSuite, CapturedSuiteText(launches)));
  for (const char* kind : {"kernels", "data"}) {
    for (const fs::path& path : PathsIn(folder / kind)) {
      const std::string file = kind / path.filename();
      std::error_code ignored;
      if (!files.contains(file) && path.has_extension() && absl::StrContains(earlier, file))
        fs::remove(path, ignored);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Capture> CaptureKernels(const CaptureSettings& settings) {
  // The program may run for hours, so a folder that will not do is refused first.
  GM_ASSIGN_OR_RETURN(const std::string earlier, EarlierCapture(settings.folder));
  GM_RETURN_IF_ERROR(CreateDirectories(settings.folder));
  GM_RETURN_IF_ERROR(TempDir::Create(settings.folder).status());
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const fs::path work = fs::absolute(scratch.path());

  const DeferredInterrupt deferred;
  Capture capture = {.suite = settings.folder / kCapturedSuite};
  GM_ASSIGN_OR_RETURN(capture.end, RunHooked(settings, work));
  GM_ASSIGN_OR_RETURN(const auto launches, ReadRecordedLaunches(work));
  if (!launches.empty()) GM_RETURN_IF_ERROR(WriteCapture(launches, work, settings.folder, earlier));
  for (const RecordedLaunch& launch : launches) capture.models.push_back(launch.model);
  for (const fs::path& path : PathsIn(work / "notes")) {
    GM_ASSIGN_OR_RETURN(capture.notes.emplace_back(), ReadFile(path));
  }
  std::ranges::sort(capture.notes);
  return capture;
}

}  // namespace gridmark
