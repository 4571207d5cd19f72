// All that a GPU host needs to judge one submission, under KernelBot's keys.
#pragma once

#include <map>
#include <optional>

#include "definitions/device_spec.h"
#include "definitions/json_fwd.h"

namespace gridmark {

inline constexpr double kCompileTimeoutSeconds = 120;

struct SandboxSettings {
  bool enabled = true;
  double memory_gib = 16;
  std::vector<std::string> secrets;  // Paths that a submission must not see.
};

struct Job {
  std::string lang;                // "cu", "py", or "model" for a bundle.
  std::string mode;                // "test", "benchmark", "profile", "leaderboard" or "private".
  std::string arch;                // "90a". Empty means the host's own.
  std::vector<std::string> tests;  // Case lines, as are the next.
  std::vector<std::string> benchmarks;
  double test_timeout = 180;
  double benchmark_timeout = 180;
  double ranked_timeout = 180;
  std::string ranking_by = "last";
  std::optional<int64_t> seed;
  bool multi_gpu = false;
  std::map<std::string, std::string> sources;  // Text by file name, as are the headers.
  std::string main;
  std::map<std::string, std::string> headers;
  std::map<std::string, std::string> defines;  // An empty value defines only the name.
  std::vector<std::string> compile_flags;
  std::vector<std::string> include_dirs;
  std::vector<std::string> libraries;

  std::string bundle;  // From the job file's folder.
  DeviceSpec device;
  SandboxSettings sandbox;
};
GM_DECLARE_JSON(Job);

// The include folders that are the host's. The others lie among the job's own files.
std::vector<std::string> HostIncludeDirs(const Job& job);

// Whether a file of this name stays inside the folder that it is written to.
bool IsInnerPath(const std::string& name);

}  // namespace gridmark
