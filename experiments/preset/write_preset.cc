#include "experiments/preset/write_preset.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "definitions/identity.h"
#include "suites/expansion.h"
#include "suites/file_suite.h"
#include "suites/generate/write_suite.h"
#include "suites/selection.h"
#include "support/file.h"
#include "support/resources.h"
#include "support/table_reader.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr char kPresetHeading[] = "# Written by `gridmark generate preset`.\n";

fs::path FolderOfPreset(const PresetFile& file) { return fs::absolute(file.path).parent_path(); }

// The last name stays, even if it is a link: models are named after it.
std::string PathFromPreset(const PresetFile& file, const fs::path& path) {
  fs::path whole = fs::absolute(path);
  if (!whole.has_filename()) whole = whole.parent_path();
  std::error_code error;
  const fs::path folder = fs::relative(whole.parent_path(), FolderOfPreset(file), error);
  return error || folder.empty() ? whole : (folder / whole.filename()).lexically_normal();
}

// A value of the table that stands for a file on the command line.
std::string PresetValue(const PresetFile& file, const Node& node, bool is_path) {
  if (node.kind == Node::Kind::kString && is_path) {
    // A file of parameters may be SCOPE=FILE.
    const size_t equals = node.key == "parameters" ? node.text.find('=') : std::string::npos;
    const size_t start = equals < node.text.find('/') ? equals + 1 : 0;
    return TomlString(node.text.substr(0, start) + PathFromPreset(file, node.text.substr(start)));
  }
  const bool is_table = node.kind == Node::Kind::kTable;
  if (!is_table && node.kind != Node::Kind::kArray) return node.Describe();
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    items.push_back((is_table ? TomlKey(child.key) + " = " : "") +
                    PresetValue(file, child, is_path && !is_table));
  }
  return absl::StrCat(is_table ? "{ " : "[", absl::StrJoin(items, ", "), is_table ? " }" : "]");
}

// A suite file is included. A model, a shape list or a file of kernels gets its table.
std::string SourceOfCases(const PresetFile& file, const Suite& suite) {
  if (!suite.is_of_file || IsListOfModels(suite.path)) {
    std::error_code ignored;
    std::string name = PathFromPreset(file, suite.path);
    if (fs::equivalent(suite.path.parent_path(), ResourceDir("suites"), ignored))
      name = suite.path.stem();
    return absl::StrCat("include = [", TomlString(name), "]\n");
  }
  const std::set<std::string> keys_of_paths = {"file",   "shapes",  "source",
                                               "python", "problem", "parameters"};
  std::string text;
  for (const auto& [name, family] : suite.models) {
    absl::StrAppend(&text, "\n[models.", TomlKey(name), "]\n");
    for (const Node& entry : family.table.children) {
      absl::StrAppend(&text, TomlKey(entry.key), " = ",
                      PresetValue(file, entry, keys_of_paths.contains(entry.key)), "\n");
    }
  }
  return text;
}

// What the command line has said in place of tables, for a suite that has no benchmarks.
std::string PlacementTables(const Suite& suite, const std::vector<const RunConfig*>& runs) {
  std::set<std::string> targets;
  std::set<std::string> chips;
  for (const RunConfig* run : runs) {
    targets.insert(TomlString(run->generation->compile->target));
    // A target without a built-in device runs on any card of its chip, which no file declares.
    const auto entry = suite.devices.Find(run->device->name);
    if (entry.ok() && (*entry)->table.children.empty() && run->device->name == run->device->target)
      chips.insert(run->device->name);
  }
  std::string text =
      absl::StrCat("\n[compile.default]\ntargets = [", absl::StrJoin(targets, ", "), "]\n");
  for (const std::string& chip : chips)
    absl::StrAppend(&text, "\n[devices.", TomlKey(chip), "]\ntarget = ", TomlString(chip), "\n");
  return text;
}

std::string PresetTables(const PresetFile& file, const Matrix& matrix, const PresetChoice& choice) {
  std::map<std::string, std::string> models;  // By the table's other lines.
  for (const PresetCase& one : choice.cases) {
    const RunConfig& run = matrix.runs[one.run];
    const auto line = [](const char* key, const std::string& name) {
      return absl::StrCat(key, " = [", TomlString(name), "]\n");
    };
    const std::string lines = absl::StrCat(
        line("devices", run.device->name), line("compile", run.generation->compile->name),
        line("targets", run.generation->compile->target),
        run.execution->name == kDefaultName ? "" : line("execution", run.execution->name),
        run.input->name == kDefaultName ? "" : line("inputs", run.input->name),
        line("presets", file.preset));
    absl::StrAppend(&models[lines], "  ", TomlString(run.generation->model->name), ",  # Runs in ",
                    FormatBudget(one.run_s),
                    one.caught > 0 ? absl::StrCat(", and caught ", one.caught) : "", ".\n");
  }
  std::string text;
  for (const auto& [lines, list] : models)
    absl::StrAppend(&text, "\n[[benchmarks]]\n", lines, "models = [\n", list, "]\n");
  return text;
}

absl::Status CheckReadsBack(const PresetFile& file, const std::string& text,
                            const std::vector<const RunConfig*>& runs) {
  // Beside the real one, since its paths are relative.
  const fs::path draft = file.path.parent_path() / absl::StrCat(".preset-", getpid(), ".toml");
  const absl::Cleanup remover = [&] {
    std::error_code ignored;
    fs::remove(draft, ignored);
  };
  GM_RETURN_IF_ERROR(WriteFileAtomically(draft, text));
  GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuiteFile(draft, file.device_folders));
  GM_ASSIGN_OR_RETURN(Matrix matrix, Expand(suite));
  GM_RETURN_IF_ERROR(Select({.presets = {file.preset}}, matrix));
  std::set<absl::string_view> ids;
  for (const RunConfig& run : matrix.runs) ids.insert(run.id);
  for (const RunConfig* run : runs) {
    if (ids.erase(run->id) == 0) return BadInput("it cannot name '", run->name, "'");
  }
  return ids.empty() ? absl::OkStatus() : BadInput("a model has the name of a table or a group");
}

}  // namespace

absl::Status CheckPresetFile(const PresetFile& file, const Suite& suite) {
  GM_RETURN_IF_ERROR(CheckName({.key = "--name"}, file.preset));
  if (!absl::EqualsIgnoreCase(file.path.extension().string(), ".toml"))
    return BadInput(file.path.string(), ": a preset is a suite file, whose name ends in .toml");
  std::error_code ignored;
  const auto is_it = [&](const fs::path& other) {
    return fs::equivalent(file.path, other, ignored);
  };
  const auto declares = [&](const Benchmark& one) {
    return is_it(one.where.substr(0, one.where.rfind(':')));
  };
  if (is_it(suite.path) || std::ranges::any_of(suite.benchmarks, declares))
    return BadInput(file.path.string(), " is an input, and would be overwritten");
  for (const Benchmark& benchmark : suite.benchmarks) {
    if (std::ranges::count(benchmark.presets, file.preset) > 0) {
      return BadInput(benchmark.where, ": the suite has a preset '", file.preset,
                      "' already; give this one another with --name");
    }
  }
  if (!fs::exists(file.path, ignored)) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const std::string old, ReadFile(file.path, kMaxTomlBytes));
  if (old.empty() || absl::StrContains(old, absl::StripAsciiWhitespace(kPresetHeading)))
    return absl::OkStatus();
  return BadInput(file.path.string(), " exists, and is no preset that this command wrote");
}

absl::Status WritePresetFile(const PresetFile& file, const Suite& suite, const Matrix& matrix,
                             const PresetChoice& choice) {
  GM_RETURN_IF_ERROR(CreateDirectories(FolderOfPreset(file)));
  std::vector<const RunConfig*> runs;
  runs.reserve(choice.cases.size());
  for (const PresetCase& one : choice.cases) runs.push_back(&matrix.runs[one.run]);
  std::string text = kPresetHeading;
  const std::string summary = PresetSummary(choice);
  for (const absl::string_view line : absl::StrSplit(summary, '\n', absl::SkipEmpty()))
    absl::StrAppend(&text, "# ", line, "\n");
  absl::StrAppend(&text, "schema = 1\n", SourceOfCases(file, suite),
                  suite.is_of_file ? PlacementTables(suite, runs) : "",
                  PresetTables(file, matrix, choice));
  GM_RETURN_IF_ERROR(WithContext(file.path.string() + " is not written, as it would not read back",
                                 CheckReadsBack(file, text, runs)));
  return WriteFileAtomically(file.path, text);
}

}  // namespace gridmark
