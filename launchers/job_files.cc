#include "launchers/job_files.h"

#include "support/file.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr char kBundleFolder[] = "models";

absl::StatusOr<Json> ResultOf(const Fleet& fleet, int job) {
  const fs::path file =
      fleet.place().Output({job, fleet.jobs()[job].attempts - 1, ""}) / "result.json";
  absl::StatusOr<Json> result = ParseJson(ReadFile(file).value_or(""));
  if (result.ok() && result->contains("runs")) return result;
  return BadInput(fleet.Trouble(job));
}

}  // namespace

absl::StatusOr<std::vector<absl::StatusOr<Json>>> RunJobFiles(std::vector<Json> jobs,
                                                              const DeviceSpec& device,
                                                              const FleetSettings& settings) {
  GM_ASSIGN_OR_RETURN(const std::string launcher, LauncherFor(device, settings.launcher));
  GM_ASSIGN_OR_RETURN(Fleet fleet, Fleet::Create(settings.place));
  const fs::path& folder = fleet.place().folder;
  const fs::path tasks = fleet.Payload() / "tasks";
  GM_RETURN_IF_ERROR(CreateDirectories(tasks));
  std::error_code error;
  fs::permissions(folder, fs::perms::owner_all, error);  // It holds the secret seed.
  const std::string bundle = jobs.front().value("bundle", "");
  if (!error && !bundle.empty())
    fs::copy(bundle, tasks / kBundleFolder, fs::copy_options::recursive, error);
  if (error) return BadInput("cannot prepare ", folder.string(), ": ", error.message());
  for (Json& job : jobs) {
    if (!bundle.empty()) job["bundle"] = kBundleFolder;
    const std::string mode = job["mode"];
    GM_RETURN_IF_ERROR(WriteFileAtomically(tasks / (mode + ".json"), DumpJson(job)));
    fleet.Add({.name = mode, .device = device, .launcher = launcher},
              absl::StrCat("gridmark-run --job tasks/", mode, ".json > \"$out/result.json\""));
  }
  GM_RETURN_IF_ERROR(fleet.Start());
  GM_RETURN_IF_ERROR(fleet.Wait(settings.limits, [](int) { return absl::OkStatus(); }));
  std::vector<absl::StatusOr<Json>> results;
  results.reserve(jobs.size());
  for (int i = 0; i < std::ssize(jobs); ++i) results.push_back(ResultOf(fleet, i));
  const auto was_judged = [](const absl::StatusOr<Json>& result) {
    return result.ok() && result->value("success", Json()) == true;
  };
  if (std::ranges::all_of(results, was_judged)) fs::remove_all(folder, error);
  return results;
}

}  // namespace gridmark
