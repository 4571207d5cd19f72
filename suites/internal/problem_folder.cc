#include "suites/internal/problem_folder.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "definitions/python_case.h"
#include "support/hash.h"
#include "support/text_file.h"

namespace gridmark::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxProblemBytes = 64 << 20;
// The data set has a folder for each level, and in it one for each problem.
constexpr int kDeepestProblem = 3;

bool Holds(const fs::path& folder, const char* name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

bool IsTraceSet(const fs::path& folder) {
  return Holds(folder, "definitions") && Holds(folder, "workloads");
}

// Empty unless the path is in the `definitions` of one.
fs::path TraceSetAround(const fs::path& path) {
  for (fs::path folder = fs::absolute(path).lexically_normal(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename() == "definitions" && IsTraceSet(folder.parent_path()))
      return folder.parent_path();
  }
  return {};
}

// Sorted, and without hidden ones, such as those that macOS leaves in archives.
std::vector<fs::path> FilesUnder(const fs::path& folder, absl::string_view extension, int depth) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied,
                                           error);
       !error && it != end(it); it.increment(error)) {
    const bool is_hidden = it->path().filename().string().starts_with('.');
    if (is_hidden || it.depth() >= depth) it.disable_recursion_pending();
    if (!is_hidden && it->path().extension().string() == extension) files.push_back(it->path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> SolDefinitions(const fs::path& path) {
  const fs::path folder = path.filename() == "definition.json" ? path.parent_path() / "." : path;
  std::vector<fs::path> found =
      FilesUnder(folder, ".json", Holds(folder, "definition.json") ? 0 : kDeepestProblem);
  std::erase_if(found, [](const fs::path& file) { return file.filename() != "definition.json"; });
  return found;
}

// The strings at `keys` of the object that the file holds.
absl::StatusOr<std::vector<std::string>> ReadNames(const fs::path& file,
                                                   const std::vector<const char*>& keys) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxProblemBytes));
  const absl::StatusOr<Json> json = ParseJson(text);
  GM_RETURN_IF_ERROR(WithContext(file.string(), json.status()));
  std::vector<std::string> names;
  for (const char* key : keys) {
    if (!json->contains(key) || !(*json)[key].is_string() ||
        (*json)[key].get<std::string>().empty())
      return BadInput(file.string(), ":1: '", key, "' is missing");
    names.push_back((*json)[key]);
  }
  return names;
}

// Adds each line under the definition that it names, or else under `definition`.
absl::Status ReadWorkloads(const fs::path& file, const std::string& definition,
                           std::map<std::string, std::vector<Json>>& workloads) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxProblemBytes));
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string where = absl::StrCat(file.string(), ":", ++number);
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    absl::StatusOr<Json> parsed = ParseJson(line);
    if (!parsed.ok())
      return BadInput(where, ": ",
                      absl::StrReplaceAll(parsed.status().message(), {{"line 1, ", ""}}));
    Json workload = parsed->contains("workload") ? (*parsed)["workload"] : *parsed;
    if (!workload.is_object() || !workload["axes"].is_object() ||
        !std::ranges::all_of(workload["axes"], &Json::is_number_unsigned))
      return BadInput(where, ": a workload needs 'axes', each a whole number");
    if (!workload["uuid"].is_string()) workload["uuid"] = Sha256Hex(DumpJson(workload));
    const bool is_named = definition.empty() && parsed->contains("definition");
    workloads[is_named ? FromJson<std::string>((*parsed)["definition"]).value_or("") : definition]
        .push_back(std::move(workload));
  }
  return absl::OkStatus();
}

absl::StatusOr<ProblemFiles> ReadSolProblem(const fs::path& definition) {
  const fs::path folder = definition.parent_path();
  GM_ASSIGN_OR_RETURN(const std::vector<std::string> names, ReadNames(definition, {"name"}));
  std::map<std::string, std::vector<Json>> workloads;
  GM_RETURN_IF_ERROR(ReadWorkloads(folder / "workload.jsonl", names[0], workloads));
  ProblemFiles problem = {names[0], kSolExecBench, definition, std::move(workloads[names[0]])};
  for (const fs::path& file : FilesUnder(folder, ".json", 0)) {
    if (!file.filename().string().starts_with("solution")) continue;
    GM_ASSIGN_OR_RETURN(const std::vector<std::string> name, ReadNames(file, {"name"}));
    problem.solutions.emplace_back(name[0], file);
  }
  if (problem.solutions.empty() && Holds(folder, "solution.py"))
    problem.solutions.emplace_back("solution", folder / "solution.py");
  return problem;
}

// `chosen` is one of its definitions or a folder of them.
absl::StatusOr<std::vector<ProblemFiles>> ReadTraceSet(const fs::path& root,
                                                       const fs::path& chosen) {
  std::map<std::string, std::vector<Json>> workloads;
  for (const fs::path& file : FilesUnder(root / "workloads", ".jsonl", kDeepestProblem))
    GM_RETURN_IF_ERROR(ReadWorkloads(file, "", workloads));
  std::map<std::string, decltype(ProblemFiles::solutions)> solutions;
  // The data set has folders for the author, the kind of operation and the definition.
  for (const fs::path& file : FilesUnder(root / "solutions", ".json", kDeepestProblem + 1)) {
    GM_ASSIGN_OR_RETURN(const auto names, ReadNames(file, {"definition", "name"}));
    solutions[names[0]].emplace_back(names[1], file);
  }
  std::vector<ProblemFiles> problems;
  for (const fs::path& file : chosen.extension() == ".json"
                                  ? std::vector{chosen}
                                  : FilesUnder(chosen, ".json", kDeepestProblem)) {
    GM_ASSIGN_OR_RETURN(const std::vector<std::string> names, ReadNames(file, {"name"}));
    problems.push_back(
        {names[0], kFlashInferBench, file, workloads[names[0]], solutions[names[0]]});
  }
  return problems;
}

}  // namespace

bool IsProblemPath(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored) && path.extension() != ".json") return false;
  return fs::exists(path, ignored) && !Holds(path, "suite.toml") &&
         (IsTraceSet(path) || !TraceSetAround(path).empty() || !SolDefinitions(path).empty());
}

absl::StatusOr<std::vector<ProblemFiles>> ReadProblems(const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored))
    return BadInput(path.string(), ": there is no such folder");
  std::vector<ProblemFiles> problems;
  if (IsTraceSet(path)) {
    GM_ASSIGN_OR_RETURN(problems, ReadTraceSet(path, path / "definitions"));
  } else if (const fs::path root = TraceSetAround(path); !root.empty()) {
    GM_ASSIGN_OR_RETURN(problems, ReadTraceSet(root, path));
  } else {
    for (const fs::path& definition : SolDefinitions(path)) {
      GM_ASSIGN_OR_RETURN(problems.emplace_back(), ReadSolProblem(definition));
    }
  }
  for (ProblemFiles& problem : problems) {
    std::set<std::string> seen;
    std::erase_if(problem.workloads,
                  [&](const Json& workload) { return !seen.insert(workload["uuid"]).second; });
  }
  std::erase_if(problems, [](const ProblemFiles& problem) { return problem.workloads.empty(); });
  if (!problems.empty()) return problems;
  return BadInput(path.string(), " has no problem with a workload: neither definition.json and ",
                  "workload.jsonl, nor the folders definitions and workloads");
}

}  // namespace gridmark::internal
