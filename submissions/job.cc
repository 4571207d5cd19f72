#include "submissions/job.h"

#include <filesystem>

#include "definitions/json_fields.h"

namespace gridmark {

template <typename F>
static void Fields(F& f, SandboxSettings& v) {
  f("enabled", v.enabled);
  f("memory_gib", v.memory_gib);
}
GM_DEFINE_JSON(SandboxSettings)

template <typename F>
static void Fields(F& f, Job& v) {
  f("lang", v.lang);
  f("mode", v.mode);
  f.Optional("arch", v.arch);
  f("tests", v.tests);
  f("benchmarks", v.benchmarks);
  f("test_timeout", v.test_timeout);
  f("benchmark_timeout", v.benchmark_timeout);
  f("ranked_timeout", v.ranked_timeout);
  f("ranking_by", v.ranking_by);
  f.Optional("seed", v.seed);
  f("multi_gpu", v.multi_gpu);
  f("sources", v.sources);
  f.Optional("main", v.main);
  f.Optional("headers", v.headers);
  f.Optional("defines", v.defines);
  f.Optional("compile_flags", v.compile_flags);
  f.Optional("include_dirs", v.include_dirs);
  f.Optional("libraries", v.libraries);
  f.Optional("bundle", v.bundle);
  f("device", v.device);
  f("sandbox", v.sandbox);
}
GM_DEFINE_JSON(Job)

std::vector<std::string> HostIncludeDirs(const Job& job) {
  std::vector<std::string> folders = job.include_dirs;
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return folders;
}

bool IsInnerPath(const std::string& name) {
  const std::filesystem::path path = std::filesystem::path(name).lexically_normal();
  return path.has_filename() && path.is_relative() && *path.begin() != ".." && path != "." &&
         name.front() != '-' && name.find('\0') == std::string::npos;
}

}  // namespace gridmark
