#include "runners/python/python_process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "runners/python/python_outcome.h"
#include "support/process.h"
#include "support/resources.h"

namespace gridmark {
namespace {

// Its arguments are the folder of the archive and the descriptor to talk on. The working folder is
// taken out of the path first, where a file of the user's could hide a module of Python's.
constexpr char kBootstrap[] =
    "import sys\n"
    "if sys.version_info < (3, 10): sys.exit('Gridmark needs Python 3.10 or later')\n"
    "sys.path[:] = [p for p in sys.path if p]\n"
    "import zipfile\n"
    "zipfile.ZipFile(sys.argv[1] + '/package.zip').extractall(sys.argv[1] + '/package')\n"
    "sys.path.insert(0, sys.argv[1] + '/package')\n"
    "from gridmark._worker import main\n"
    "main(int(sys.argv[2]))\n";

int processes_on_gpu = 0;

// The card's entry in a list of visible devices, such as CUDA_VISIBLE_DEVICES.
std::string OnlyVisible(const char* variable, int ordinal) {
  const char* inherited = std::getenv(variable);
  const std::vector<std::string> entries =
      absl::StrSplit(inherited == nullptr ? "" : inherited, ',', absl::SkipEmpty());
  return absl::StrCat(variable, "=",
                      ordinal < std::ssize(entries) ? entries[ordinal] : absl::StrCat(ordinal));
}

std::vector<std::string> VariablesOf(const PythonLaunch& launch) {
  std::map<std::string, std::string> by_name;
  const auto set = [&](const std::string& entry) {
    by_name[entry.substr(0, entry.find('='))] = entry;
  };
  std::ranges::for_each(launch.environment.Variables(), set);
  if (launch.card == nullptr) {
    for (const char* entry :
         {"CUDA_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=-1", "JAX_PLATFORMS=cpu"})
      set(entry);
  } else {
    const bool is_cuda = launch.card->backend == Backend::kCuda;
    set(OnlyVisible(is_cuda ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES",
                    launch.card->ordinal));
  }
  // The threads of a library that spin while they wait would slow the other side of a pair. JAX
  // would take most of the card's memory at once.
  for (const auto& [name, value] :
       {std::pair("OPENBLAS_THREAD_TIMEOUT", "18"), std::pair("GOMP_SPINCOUNT", "10000"),
        std::pair("KMP_BLOCKTIME", "0"), std::pair("XLA_PYTHON_CLIENT_PREALLOCATE", "false")}) {
    if (std::getenv(name) == nullptr) set(absl::StrCat(name, "=", value));
  }
  for (const auto& [name, value] : launch.variables) set(absl::StrCat(name, "=", value));
  std::vector<std::string> variables;
  variables.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) variables.push_back(entry);
  return variables;
}

absl::StatusOr<Sample> ParseSample(const Json& json) {
  using Parts = std::vector<std::pair<std::string, double>>;
  GM_ASSIGN_OR_RETURN(auto stored, FromJson<std::pair<double, Parts>>(json));
  Sample sample = {.span_ns = stored.first};
  for (auto& [name, ns] : stored.second) sample.parts.push_back({std::move(name), ns});
  return sample;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PythonProcess>> PythonProcess::Start(const PythonLaunch& launch) {
  if (gridmark_python_package == nullptr)
    return absl::InternalError("this program was built without Gridmark's Python package");
  GM_ASSIGN_OR_RETURN(TempDir folder, TempDir::Create());
  const size_t size = gridmark_python_package_end - gridmark_python_package;
  GM_RETURN_IF_ERROR(
      WriteFileAtomically(folder.path() / "package.zip", {gridmark_python_package, size}));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return absl::ErrnoToStatus(errno, "cannot start Python");
  fcntl(ends[1], F_SETFD, 0);
  std::unique_ptr<PythonProcess> python(new PythonProcess(ends[0], std::move(folder)));

  // Ctrl-Z must suspend it too.
  ProcessSpec spec = {.command = {launch.environment.interpreter, "-B"},
                      .environment = VariablesOf(launch),
                      .outputs = {},
                      .grace_s = 0,
                      .shares_terminal = true};
  spec.command.insert(spec.command.end(), launch.flags.begin(), launch.flags.end());
  spec.command.insert(spec.command.end(),
                      {"-c", kBootstrap, absolute(python->folder()), absl::StrCat(ends[1])});
  absl::StatusOr<std::unique_ptr<Process>> process = Process::Start(std::move(spec));
  close(ends[1]);
  GM_ASSIGN_OR_RETURN(python->process_, std::move(process));

  const Backend backend = launch.card == nullptr ? Backend::kCpu : launch.card->backend;
  const absl::StatusOr<Json> version = python->Ask(
      "start",
      {{"backend", std::ranges::find(kBackendsByName, backend, &NamedBackend::backend)->name},
       {"cupti", launch.cupti},
       {"resources", ResourceDir("").string()},
       {"declared", launch.variables}});
  GM_RETURN_IF_ERROR(WithContext(launch.environment.interpreter.string(), version.status()));
  GM_ASSIGN_OR_RETURN(python->version_, FromJson<std::string>(*version));
  return python;
}

int PythonProcess::CountOnGpu() { return processes_on_gpu; }

PythonProcess::PythonProcess(int fd, TempDir folder) : folder_(std::move(folder)), channel_(fd) {}

PythonProcess::~PythonProcess() { processes_on_gpu -= holds_gpu_; }

absl::StatusOr<Json> PythonProcess::Ask(const std::string& request, Json arguments,
                                        const OnPhase& on_phase) {
  if (!IsAlive()) return absl::InternalError("Python has ended");
  channel_.Send(DumpJson({{"request", request}, {"arguments", std::move(arguments)}}));
  while (const std::optional<std::string> line = channel_.Receive(-1)) {
    Json answer = ParseJson(*line).value_or(Json());
    if (!answer.is_object()) return absl::InternalError("Python's answer is garbled");
    const auto text = [&](const char* key) {
      return FromJson<std::string>(answer[key]).value_or("");
    };
    if (answer.contains("holds_gpu") && !std::exchange(holds_gpu_, true)) ++processes_on_gpu;
    if (answer.contains("result")) return std::move(answer["result"]);
    if (answer.contains("error")) {
      const std::string kind = text("kind");
      return absl::Status(kind == "memory" ? absl::StatusCode::kResourceExhausted
                          : kind == "load" ? absl::StatusCode::kInvalidArgument
                          : kind == "idle" ? absl::StatusCode::kNotFound
                                           : absl::StatusCode::kInternal,
                          text("error"));
    }
    if (on_phase && answer.contains("phase")) on_phase(text("phase"));
  }
  return ExplainEnd();
}

absl::Status PythonProcess::ExplainEnd() {
  const std::unique_ptr<Process> process = std::move(process_);
  processes_on_gpu -= std::exchange(holds_gpu_, false);
  const absl::StatusOr<ProcessEnd> end = process->Wait();
  if (!end.ok()) return absl::InternalError(end.status().message());
  return absl::InternalError("Python " + DescribeEnd(*end));
}

Step PythonProcess::TimedStep(std::string name, int slot) {
  const auto take = [this, slot](CacheState cache, int repeat_count) -> absl::StatusOr<Sample> {
    GM_ASSIGN_OR_RETURN(
        const Json sample,
        Ask("sample", {{"slot", slot}, {"cache", cache}, {"repeat_count", repeat_count}}));
    return ParseSample(sample);
  };
  return {.name = std::move(name), .take_sample = take};
}

void DiscountOwnProcesses(int count, std::optional<Conditions>& conditions) {
  if (conditions && conditions->other_processes)
    conditions->other_processes = std::max(*conditions->other_processes - count, 0);
}

Json SampleJson(const Sample& sample) {
  Json parts = Json::array();
  for (const Sample::Part& part : sample.parts) parts.push_back(Json::array({part.name, part.ns}));
  return Json::array({sample.span_ns, parts});
}

}  // namespace gridmark
