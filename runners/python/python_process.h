// A Python beside the worker, in which the package `gridmark` answers requests.
//
// The program carries that package, so the environment needs nothing of Gridmark's.
// python/gridmark/_worker.py is the other end, and lists the requests.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runners/child_process.h"
#include "runners/drivers/driver.h"
#include "support/file.h"
#include "support/json.h"
#include "support/python_environment.h"

namespace gridmark {

// The package as a ZIP archive. python/CMakeLists.txt defines it for the programs.
extern "C" [[gnu::weak]] const char gridmark_python_package[];
extern "C" [[gnu::weak]] const char gridmark_python_package_end[];

struct PythonLaunch {
  PythonEnvironment environment;
  std::vector<std::string> flags;  // For the interpreter.
  std::map<std::string, std::string> variables;
  const HostDevice* card = nullptr;  // The only GPU that it sees. With none, it sees no GPU.
  bool cupti = true;
};

class PythonProcess {
 public:
  using OnPhase = std::function<void(absl::string_view)>;

  static absl::StatusOr<std::unique_ptr<PythonProcess>> Start(const PythonLaunch& launch);

  // How many of this process's own hold a GPU, and so are not others that share it.
  static int CountOnGpu();

  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess();

  // Waits for the answer, however long that takes. The errors are ResourceExhausted for a lack of
  // memory, InvalidArgument for code that does not load, NotFound for work that leaves the GPU
  // idle, and Internal for the rest.
  absl::StatusOr<Json> Ask(const std::string& request, Json arguments,
                           const OnPhase& on_phase = {});

  // The work that was loaded into `slot`, as a step that takes its own samples. It must not outlive
  // the process.
  Step TimedStep(std::string name, int slot);

  bool IsAlive() const { return process_ != nullptr; }

  // "Python 3.12.3, torch 2.11.0, packages 1f0c9a2e"
  const std::string& version() const { return version_; }

  // A folder for the files that the two exchange.
  const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  PythonProcess(int fd, TempDir folder);

  absl::Status ExplainEnd();

  TempDir folder_;
  LineChannel channel_;
  std::unique_ptr<Process> process_;
  std::string version_;
  bool holds_gpu_ = false;
};

// Takes this process's own Pythons out of the count of those that shared the card.
void DiscountOwnProcesses(int count, std::optional<Conditions>& conditions);

// A sample as the package sends it.
Json SampleJson(const Sample& sample);

}  // namespace gridmark
