// Checks and times the cases that are Python functions, each in a Python of its environment.
#pragma once

#include <list>

#include "runners/bundle/case.h"
#include "runners/python/python_process.h"
#include "runners/run_settings.h"

namespace gridmark {

// Makes the bundle's Python cases run in the environment `name`, whichever they were compiled for.
absl::Status UsePythonEnvironment(const std::string& name, Manifest& manifest);

class PythonRunner {
 public:
  using Report = std::function<void(absl::string_view)>;

  // The first two must outlive it.
  PythonRunner(const HostDevice& device, const RunSettings& settings, Report on_phase,
               Report on_warning)
      : device_(device),
        settings_(settings),
        on_phase_(std::move(on_phase)),
        on_warning_(std::move(on_warning)) {}

  // As CaseRunner::Run. A rival is a Python case too. `holds_gpu` says whether this process does.
  Record Run(const Case& subject, bool holds_gpu);

  // Ends the Pythons that wait for further cases.
  void Release() { idle_.clear(); }

 private:
  struct Entrant;
  struct Kept {
    std::string key;
    std::unique_ptr<PythonProcess> python;
  };

  absl::Status Load(Entrant& entrant, bool checks);
  absl::Status Time(const std::vector<Entrant*>& entrants, double ratio_error, bool holds_gpu);
  void Fail(const absl::Status& status, Record& record) const;
  void Enter(absl::string_view phase);

  const HostDevice& device_;
  const RunSettings& settings_;
  const Report on_phase_;
  const Report on_warning_;
  std::string phase_;
  std::list<Kept> idle_;  // The one that was used last comes first.
};

}  // namespace gridmark
