#include "submissions/sandbox.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "definitions/exit_code.h"
#include "support/resources.h"
#include "support/tools.h"
#include "support/units.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr double kGib = 1 << 30;
constexpr OutputLimit kCaptured = {.head_bytes = 64 << 20, .tail_bytes = 0};

// What a command needs of the caller's environment.
constexpr std::array kKeptVariables = {
    "LANG",      "LD_LIBRARY_PATH",     "CUDA_HOME",           "CUDA_VISIBLE_DEVICES",
    "ROCM_PATH", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};

std::vector<std::string> PythonAnswers(const char* expression) {
  const auto said =
      RunTool({"python3", "-c", absl::StrCat("import sys; print(*", expression, ", sep='\\n')")});
  return absl::StrSplit(said.value_or(""), '\n', absl::SkipEmpty());
}

std::vector<std::string> GpuFiles() {
  std::vector<std::string> files = {"/dev/kfd", "/dev/dri"};
  std::error_code error;
  for (fs::directory_iterator it("/dev", error); !error && it != end(it); it.increment(error)) {
    // All but the first are a Jetson's.
    for (const char* prefix : {"nvidia", "nvgpu", "nvhost", "nvmap"}) {
      if (it->path().filename().string().starts_with(prefix)) files.push_back(it->path());
    }
  }
  return files;
}

}  // namespace

absl::Status CheckHidesSecrets(const std::vector<std::string>& folders,
                               const SandboxSettings& settings) {
  std::error_code ignored;
  for (const std::string& secret :
       settings.enabled ? settings.secrets : std::vector<std::string>()) {
    for (const std::string& folder : folders) {
      const fs::path inner = fs::weakly_canonical(fs::absolute(secret), ignored)
                                 .lexically_relative(fs::weakly_canonical(folder, ignored));
      if (!inner.empty() && *inner.begin() != "..")
        return BadInput(secret, " must lie outside ", folder, ", which submissions can read");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Sandbox> Sandbox::Create(const SandboxSettings& settings) {
  Sandbox sandbox;
  sandbox.settings_ = settings;
  std::vector<std::string>& system = sandbox.system_;
  system = {"/usr",
            "/bin",
            "/sbin",
            "/lib",
            "/lib64",
            "/sys",
            "/opt/rocm",
            "/opt/nvidia",
            "/etc/alternatives",
            "/etc/ld.so.cache",
            "/etc/passwd",
            "/etc/hosts",
            ProgramPath().parent_path(),
            ResourceDir("scripts")};
  if (const char* rocm = std::getenv("ROCM_PATH"); rocm != nullptr && *rocm == '/')
    system.insert(system.end(), {fs::path(rocm) / "lib", fs::path(rocm) / "share"});
  std::vector<std::string> path;
  for (const char* name : {"python3", "nvcc", "hipcc", "clang-22"}) {
    const absl::StatusOr<fs::path> tool = FindTool(name);
    if (!tool.ok()) continue;
    path.push_back(tool->parent_path());
    system.push_back(tool->parent_path());
    // A compiler's headers and libraries lie beside its folder, unless that is a user's own ~/bin.
    std::error_code ignored;
    const fs::path prefix = fs::canonical(*tool, ignored).parent_path().parent_path();
    const char* home = std::getenv("HOME");
    const bool is_home = home != nullptr && fs::equivalent(prefix, home, ignored);
    // Programs keep their user's data in ~/.local/share.
    if (prefix.filename() == ".local") {
      system.insert(system.end(), {prefix / "bin", prefix / "include", prefix / "lib"});
    } else if (prefix != "/" && !is_home) {
      system.push_back(prefix);
    }
  }
  const std::vector<std::string> modules = PythonAnswers("sys.path");
  std::ranges::copy(modules, std::back_inserter(system));
  std::ranges::copy(PythonAnswers("[sys.prefix, sys.base_prefix]"), std::back_inserter(system));
  // A folder must come before those inside it, and with it they are not needed.
  const std::set<std::string> sorted(system.begin(), system.end());
  system.clear();
  for (const std::string& folder : sorted) {
    if (std::ranges::none_of(
            system, [&](const std::string& outer) { return folder.starts_with(outer + "/"); }))
      system.push_back(folder);
  }
  GM_RETURN_IF_ERROR(CheckHidesSecrets(system, settings));

  sandbox.environment_ = {"PATH=" + absl::StrJoin(path, ":") + ":/usr/local/bin:/usr/bin:/bin",
                          "PYTHONPATH=" + absl::StrJoin(modules, ":")};
  for (const char* name : kKeptVariables) {
    if (const char* value = std::getenv(name))
      sandbox.environment_.push_back(absl::StrCat(name, "=", value));
  }
  if (!settings.enabled) return sandbox;
  sandbox.bubblewrap_ = FindTool("bwrap").value_or("bwrap");
  std::vector<std::string> trial = sandbox.Prefix({});
  trial.emplace_back("/bin/true");
  if (const absl::Status status = RunTool(trial).status(); !status.ok()) {
    return BadInput(
        "no sandbox can be made (", status.message(),
        "). It needs bubblewrap 0.7 or later, and a host or container that allows user namespaces "
        "and a new /proc. Pass --no-sandbox only for code that you trust");
  }
  return sandbox;
}

std::vector<std::string> Sandbox::Prefix(const Exposure& exposure) const {
  if (!settings_.enabled) return {};
  const std::string size = absl::StrCat(static_cast<int64_t>(settings_.memory_gib * kGib / 4));
  std::vector<std::string> words = {bubblewrap_,
                                    "--unshare-all",
                                    "--die-with-parent",
                                    "--new-session",
                                    "--cap-drop",
                                    "ALL",
                                    "--proc",
                                    "/proc",
                                    "--dev",
                                    "/dev",
                                    "--size",
                                    size,
                                    "--tmpfs",
                                    "/dev/shm",
                                    "--size",
                                    size,
                                    "--tmpfs",
                                    "/tmp"};
  const auto bind = [&](const char* how, const std::vector<std::string>& paths) {
    for (const std::string& path : paths) words.insert(words.end(), {how, path, path});
  };
  // For root, the kernel's settings need no capability.
  bind("--ro-bind-try", {"/proc/sys"});
  bind("--ro-bind-try", system_);
  bind("--ro-bind", exposure.readable);
  bind("--bind", exposure.writable);
  if (exposure.gpus) bind("--dev-bind-try", GpuFiles());
  words.insert(words.end(), {"--remount-ro", "/dev", "--remount-ro", "/", "--"});
  return words;
}

absl::StatusOr<ProcessOutcome> Sandbox::Run(std::vector<std::string> command,
                                            const Exposure& exposure, const fs::path& folder,
                                            double timeout_s,
                                            std::vector<std::string> variables) const {
  GM_ASSIGN_OR_RETURN(command[0], FindTool(command[0], folder));
  const std::vector<std::string> prefix = Prefix(exposure);
  command.insert(command.begin(), prefix.begin(), prefix.end());
  variables.insert(variables.end(), environment_.begin(), environment_.end());
  const auto memory_bytes = static_cast<int64_t>(settings_.memory_gib * kGib);
  GM_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process,
                      Process::Start({.command = std::move(command),
                                      .directory = folder,
                                      .environment = std::move(variables),
                                      .inherits = false,
                                      .outputs = std::vector(kResultDescriptor, kCaptured),
                                      .timeout_s = timeout_s,
                                      .memory_bytes = memory_bytes,
                                      .grace_s = 0,
                                      .private_temp_dir = !settings_.enabled}));
  absl::StatusOr<ProcessEnd> end = process->Wait();
  if (!end.ok())
    return ProcessOutcome{.exit_code = 127, .err = std::string(end.status().message())};
  ProcessOutcome outcome{end->ShellCode(), end->seconds, std::move(end->outputs[0]),
                         std::move(end->outputs[1]), std::move(end->outputs[2])};
  if (end->cause == ProcessEnd::Cause::kMemoryLimit)
    outcome.err.insert(0, "It took more than " + FormatBytes(memory_bytes) + " of memory.\n");
  if (outcome.seconds >= timeout_s) {
    outcome.exit_code = static_cast<int>(ExitCode::kTimeout);
    outcome.seconds = timeout_s;
    outcome.result.clear();
  }
  return outcome;
}

}  // namespace gridmark
