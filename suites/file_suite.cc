#include "suites/file_suite.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "definitions/identity.h"
#include "definitions/kernel_model.h"
#include "definitions/target_names.h"
#include "device_specs/architecture.h"
#include "device_specs/device_file.h"
#include "device_specs/hardware_match.h"
#include "suites/internal/kernel_files.h"
#include "suites/internal/logs/shape_log.h"
#include "suites/internal/python_table.h"
#include "suites/internal/tables.h"
#include "support/file.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

struct Placement {
  std::string target;
  Leaves<DeviceSpec> devices;
};

// Compressing a file does not rename its models.
std::string TableNameOf(const fs::path& path) {
  return (path.extension() == ".gz" ? path.stem() : path).stem().string();
}

// Spares a large generated list from being parsed only to learn what it is.
bool IsPlainlyListOfModels(const fs::path& file) {
  static const RE2 model(R"((?m)^\[models\.)", RE2::Latin1);
  static const RE2 other(R"((?m)^[ \t\["']*(benchmarks|compile|include))", RE2::Latin1);
  const std::string text = ReadFile(file, kMaxTomlBytes).value_or("");
  return !text.starts_with("\xEF\xBB\xBF") && RE2::PartialMatch(text, model) &&
         !RE2::PartialMatch(text, other);
}

Node StringNode(std::string key, std::string text) {
  return {.kind = Node::Kind::kString, .key = std::move(key), .text = std::move(text)};
}

// A whole number, another number, true or false as TOML or Python spells it, or else text.
Node ValueNode(const std::string& key, absl::string_view text) {
  Node node = StringNode(key, std::string(text));
  const std::string lower = absl::AsciiStrToLower(text);
  if (absl::SimpleAtod(text, &node.number)) {
    node.kind = absl::SimpleAtoi(text, &node.integer) ? Node::Kind::kInteger : Node::Kind::kFloat;
  } else if (lower == "true" || lower == "false") {
    node.kind = Node::Kind::kBool;
    node.boolean = lower == "true";
  }
  return node;
}

absl::StatusOr<Node> DimsNode(const std::vector<std::string>& bindings, bool only_sizes = true) {
  std::map<std::string, std::vector<Node>> sizes;
  for (const absl::string_view binding : bindings) {
    const size_t equals = binding.rfind('=');
    const std::string name(absl::StripAsciiWhitespace(binding.substr(0, equals)));
    Node size = ValueNode(name, absl::StripAsciiWhitespace(binding.substr(equals + 1)));
    if (equals == binding.npos || name.empty() || size.text.empty() ||
        (only_sizes && size.kind != Node::Kind::kInteger)) {
      return BadInput("--dims takes NAME=N, such as batch=8, not '", binding, "'");
    }
    sizes[name].push_back(std::move(size));
  }
  Node dims{.key = "dims"};
  for (auto& [name, values] : sizes) {
    dims.children.push_back({.kind = Node::Kind::kArray, .key = name, .children = values});
  }
  return dims;
}

// --dims gives a Python function its params.
absl::StatusOr<Node> WithParams(Node table, const FileSuiteOptions& options) {
  if (!options.entry.empty()) return BadInput("--entry does not apply to Python");
  if (options.dims.empty()) return table;
  if (table.Find("problem") != nullptr)
    return BadInput("a problem's workloads give its sizes; choose among them with --filter");
  GM_ASSIGN_OR_RETURN(table.children.emplace_back(), DimsNode(options.dims, /*only_sizes=*/false));
  table.children.back().key = "params";
  return table;
}

absl::StatusOr<Leaves<DeviceSpec>> FindDevices(const std::vector<std::string>& names,
                                               const DeviceCatalog& catalog) {
  Leaves<DeviceSpec> devices;
  for (const std::string& name : names) {
    GM_ASSIGN_OR_RETURN(const DeviceCatalog::Entry entry, catalog.FindOrRead(name));
    if (entry.spec->target.empty()) {
      return BadInput("nothing runs on the imagined device '", name, "'; use `gridmark estimate`");
    }
    const auto is_same = [&](const auto& other) { return other->name == entry.spec->name; };
    if (std::ranges::none_of(devices, is_same)) devices.push_back(entry.spec);
  }
  return devices;
}

// For a target without a built-in device, it is any card of that chip, under the target's name.
absl::StatusOr<std::shared_ptr<const DeviceSpec>> TypicalDevice(const std::string& target,
                                                                const DeviceCatalog& catalog) {
  for (const Architecture& known : AllArchitectures()) {
    if (!IsSameChip(known.target, target)) continue;
    GM_ASSIGN_OR_RETURN(const auto* typical, catalog.Find(known.typical_device));
    if (DeviceExecutes(*typical->spec, target)) return typical->spec;
  }
  GM_ASSIGN_OR_RETURN(DeviceSpec spec,
                      ParseDevice({.children = {StringNode("target", target)}}, target, nullptr));
  return std::make_shared<const DeviceSpec>(std::move(spec));
}

absl::StatusOr<std::vector<Placement>> Place(const FileSuiteOptions& options,
                                             const DeviceCatalog& catalog) {
  const bool has_devices = !options.devices.empty();
  GM_ASSIGN_OR_RETURN(
      const Leaves<DeviceSpec> devices,
      FindDevices(has_devices ? catalog.Rejoin(options.devices) : options.default_devices,
                  catalog));
  std::vector<Placement> placements;
  std::vector<std::string> targets = options.targets;
  if (targets.empty()) {
    for (const auto& device : devices) placements.push_back({device->target, {device}});
    if (!placements.empty()) return placements;
    targets = {"sm_80", "sm_90a", "gfx942", "cpu"};
  }
  for (const std::string& name : targets) {
    GM_ASSIGN_OR_RETURN(std::string target, TargetNamed("target", name));
    Placement placement{std::move(target), devices};
    std::erase_if(placement.devices,
                  [&](const auto& device) { return !DeviceExecutes(*device, placement.target); });
    if (placement.devices.empty() && !has_devices) {
      GM_ASSIGN_OR_RETURN(placement.devices.emplace_back(),
                          TypicalDevice(placement.target, catalog));
    }
    placements.push_back(std::move(placement));
  }
  for (const auto& device : has_devices ? devices : Leaves<DeviceSpec>()) {
    const auto runs = [&](const Placement& p) { return DeviceExecutes(*device, p.target); };
    if (std::ranges::none_of(placements, runs)) {
      return BadInput(device->name, " cannot execute ", ListSome(targets), "; its own target is ",
                      device->target);
    }
  }
  return placements;
}

// Source that is surely no suite, and that no compiler is chosen for.
bool IsOtherCppFile(const fs::path& path) {
  const std::vector<std::string> extensions = {".cuh", ".h", ".hpp", ".c", ".cc", ".cpp", ".cxx"};
  return std::ranges::count(extensions, absl::AsciiStrToLower(path.extension().string())) > 0;
}

bool IsKernelFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && FindSuite(path).value_or("") == path;
}

// Adds a benchmark of `models` for each placement. Their targets must be declared.
void AddPlacedBenchmarks(const Leaves<Model>& models, const std::vector<Placement>& placements,
                         Suite& suite) {
  for (const Placement& placement : placements) {
    // One that was given by its path is not in the catalog yet.
    for (const auto& device : placement.devices) suite.devices.Adopt(*device);
    Leaves<CompileConfig> compiles = suite.compiles[kDefaultName].leaves;
    std::erase_if(compiles, [&](const auto& config) { return config->target != placement.target; });
    suite.benchmarks.push_back({.where = suite.path.string(),
                                .models = models,
                                .compiles = std::move(compiles),
                                .executions = suite.executions[kDefaultName].leaves,
                                .inputs = suite.inputs[kDefaultName].leaves,
                                .devices = placement.devices});
  }
}

absl::Status DeclareTargets(const std::vector<Placement>& placements, Suite& suite) {
  Node targets{.kind = Node::Kind::kArray, .key = "targets"};
  for (const Placement& placement : placements) {
    targets.children.push_back(StringNode(targets.key, placement.target));
  }
  suite.is_of_file = true;
  GM_ASSIGN_OR_RETURN(suite.compiles[kDefaultName],
                      internal::ParseCompile({.key = kDefaultName, .children = {targets}}, suite));
  return absl::OkStatus();
}

// Those of the options that suit the file. Where the user named none, its own are the last resort.
absl::StatusOr<std::vector<Placement>> PlaceKernelFile(const fs::path& path,
                                                       FileSuiteOptions options, Suite& suite) {
  GM_ASSIGN_OR_RETURN(const internal::KernelFileTargets own, internal::TargetsOfKernelFile(path));
  const auto does_not_suit = [&](const Placement& placement) {
    const Backend backend = FindCompileTarget(placement.target)->backend;
    return backend == Backend::kCpu || backend != own.only.value_or(backend);
  };
  const bool is_named = !options.targets.empty() || !options.devices.empty();
  if (is_named || (!own.is_own && !options.default_devices.empty())) {
    GM_ASSIGN_OR_RETURN(std::vector<Placement> placements, Place(options, suite.devices));
    std::erase_if(placements, does_not_suit);
    if (is_named || !placements.empty()) return placements;
  }
  if (!own.unknown.empty()) {
    suite.warnings.push_back(absl::StrCat(path.string(), " is for ", own.unknown,
                                          ", which is no target of Gridmark's; it is compiled for ",
                                          ListSome(own.usual)));
  }
  options.targets = own.usual;
  return Place(options, suite.devices);
}

// Adds benchmarks for all of the suite's models. Each file of kernels gets the targets that suit
// it.
absl::Status PlaceEachModel(const FileSuiteOptions& options, Suite& suite) {
  std::vector<std::pair<Leaves<Model>, std::vector<Placement>>> groups;
  for (const auto& [name, family] : suite.models) {
    const auto* file =
        family.leaves.empty() ? nullptr : std::get_if<ModelFile>(&family.leaves.front()->source);
    if (file == nullptr || file->kernel == nullptr) {
      GM_ASSIGN_OR_RETURN(std::vector<Placement> placements, Place(options, suite.devices));
      groups.emplace_back(family.leaves, std::move(placements));
      continue;
    }
    for (const auto& model : family.leaves) {
      GM_ASSIGN_OR_RETURN(std::vector<Placement> placements,
                          PlaceKernelFile(std::get<ModelFile>(model->source).path, options, suite));
      groups.emplace_back(Leaves<Model>{model}, std::move(placements));
    }
  }
  std::vector<Placement> all;
  std::vector<std::string> left_out;
  for (const auto& [models, placements] : groups) {
    all.insert(all.end(), placements.begin(), placements.end());
    if (placements.empty()) left_out.push_back(models.front()->name);
  }
  if (all.empty()) {
    return BadInput(suite.path.string(), " is not written for ",
                    ListSome(options.targets.empty() ? options.devices : options.targets));
  }
  if (!left_out.empty())
    suite.warnings.push_back("left out, as they are for another vendor: " + ListSome(left_out, 5));
  GM_RETURN_IF_ERROR(DeclareTargets(all, suite));
  for (const auto& [models, placements] : groups) AddPlacedBenchmarks(models, placements, suite);
  return absl::OkStatus();
}

absl::StatusOr<Suite> MakeKernelSuite(const fs::path& path, const FileSuiteOptions& options) {
  if (!options.dims.empty()) return BadInput("--dims does not apply to files of kernels");
  if (!options.parameters.empty()) return BadInput("--parameters is for a file of MLIR");
  Suite suite{.path = path};
  GM_ASSIGN_OR_RETURN(suite.devices, DeviceCatalog::Load(options.device_folders));
  GM_RETURN_IF_ERROR(internal::DeclareDefaults(suite));
  const bool is_folder = IsKernelFolder(path);
  Node table{.key = is_folder ? "kernels" : path.stem().string(),
             .children = {StringNode("source", path.string())}};
  if (!options.entry.empty()) {
    if (is_folder) return BadInput("--entry does not apply to a folder");
    absl::StrAppend(&table.key, "_", options.entry);
    table.children.push_back(StringNode("kernel", options.entry));
  }
  int64_t room = kMaxCases;
  GM_ASSIGN_OR_RETURN(suite.models[table.key], internal::ParseModels(table, room, suite.warnings));
  GM_RETURN_IF_ERROR(PlaceEachModel(options, suite));
  return suite;
}

absl::StatusOr<Suite> MakeSuiteOfList(const fs::path& path, const FileSuiteOptions& options) {
  for (const auto& [key, is_given] : {std::pair("entry", !options.entry.empty()),
                                      {"dims", !options.dims.empty()},
                                      {"parameters", !options.parameters.empty()}}) {
    if (is_given) return FlagOfModelFile(key);
  }
  GM_ASSIGN_OR_RETURN(Suite suite, internal::ReadSuiteTables(path, options.device_folders));
  GM_RETURN_IF_ERROR(PlaceEachModel(options, suite));
  return suite;
}

}  // namespace

bool IsModelFile(const fs::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  return extension == ".mlir" || extension == ".mlirbc" || extension == ".onnx" ||
         extension == ".pt2";
}

bool IsListOfModels(const fs::path& path) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? path / "suite.toml" : path;
  // A pipe can be read only once.
  if (absl::AsciiStrToLower(file.extension().string()) != ".toml" ||
      !fs::is_regular_file(file, ignored))
    return false;
  if (IsPlainlyListOfModels(file)) return true;
  const absl::StatusOr<Node> root = ReadDocument(file);
  const auto has = [&](const char* key) { return root->Find(key) != nullptr; };
  return root.ok() && has("models") && !root->Find("models")->children.empty() &&
         !has("benchmarks") && !has("compile") && !has("include");
}

std::vector<fs::path> KernelFilesIn(const fs::path& folder) {
  return internal::FindKernelFiles(folder).value_or(std::vector<fs::path>());
}

absl::Status FlagOfModelFile(absl::string_view key) {
  return BadInput("--", key, " is for a model file; in a suite, set '", key,
                  "' in the model's table");
}

bool IsModelOrShapeFile(const fs::path& path) {
  return internal::PythonTableFor(path) || IsModelFile(path) || internal::HasListExtension(path) ||
         LanguageOfFile(path) || IsKernelFolder(path) || HasShapesByContent(path) ||
         IsListOfModels(path) || IsOtherCppFile(path);
}

bool HasShapesByContent(const fs::path& path) {
  return !IsModelFile(path) && !internal::HasListExtension(path) && !LanguageOfFile(path) &&
         path.extension() != ".py" &&
         internal::KindOfShapeFile(path) != internal::ShapeFileKind::kNone;
}

bool IsLogWithoutShapes(const fs::path& path) {
  return internal::KindOfShapeFile(path) == internal::ShapeFileKind::kEmptyLog;
}

absl::StatusOr<Suite> MakeFileSuite(const fs::path& path, const FileSuiteOptions& options) {
  const bool has_shapes = internal::HasListExtension(path) || HasShapesByContent(path);
  if (!has_shapes && IsOtherCppFile(path) && !IsKernelFolder(path)) {
    return BadInput(path.string(), ": a file of kernels ends in one of ", KernelFileExtensions(),
                    "; give a .cu or .hip file that has the line #include \"",
                    path.filename().string(), "\"");
  }
  if (!has_shapes && IsListOfModels(path)) return MakeSuiteOfList(path, options);
  std::optional<Node> python = internal::PythonTableFor(path);
  if (!python && (LanguageOfFile(path) || IsKernelFolder(path)))
    return MakeKernelSuite(path, options);
  Suite suite{.path = path};
  GM_ASSIGN_OR_RETURN(suite.devices, DeviceCatalog::Load(options.device_folders));
  GM_ASSIGN_OR_RETURN(const std::vector<Placement> placements, Place(options, suite.devices));
  GM_RETURN_IF_ERROR(internal::DeclareDefaults(suite));

  Node model{.key = TableNameOf(path),
             .children = {StringNode(has_shapes ? "shapes" : "file", path.string())}};
  if (!options.entry.empty()) {
    if (has_shapes) return BadInput("--entry does not apply to a list of shapes");
    absl::StrAppend(&model.key, "_", options.entry);
    model.children.push_back(StringNode("entry", options.entry));
  }
  if (!options.dims.empty() && !python) {
    if (has_shapes) return BadInput("--dims does not apply to a list of shapes");
    GM_ASSIGN_OR_RETURN(model.children.emplace_back(), DimsNode(options.dims));
  }
  if (!options.parameters.empty()) {
    if (has_shapes || python) return BadInput("--parameters is for a file of MLIR");
    Node& files =
        model.children.emplace_back(Node{.kind = Node::Kind::kArray, .key = "parameters"});
    for (const std::string& file : options.parameters)
      files.children.push_back(StringNode(files.key, file));
  }
  if (!options.random_weights) model.children.push_back(ValueNode("random_weights", "false"));
  if (python) {
    GM_ASSIGN_OR_RETURN(model, WithParams(*std::move(python), options));
  }
  int64_t room = kMaxCases;
  GM_ASSIGN_OR_RETURN(suite.models[model.key], internal::ParseModels(model, room, suite.warnings));

  GM_RETURN_IF_ERROR(DeclareTargets(placements, suite));
  AddPlacedBenchmarks(suite.models[model.key].leaves, placements, suite);
  return suite;
}

}  // namespace gridmark
