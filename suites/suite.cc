#include "suites/suite.h"

#include <algorithm>
#include <set>

#include "definitions/compiler_kinds.h"
#include "definitions/identity.h"
#include "definitions/kernel_model.h"
#include "suites/file_suite.h"
#include "suites/internal/kernel_files.h"
#include "suites/internal/python_table.h"
#include "suites/internal/tables.h"
#include "support/resources.h"
#include "support/spelling.h"
#include "support/table_reader.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

constexpr int kSuiteSchema = 1;
constexpr size_t kMaxIncludeDepth = 32;
constexpr std::array kSections = {"models",    "groups", "compile", "compilers",
                                  "execution", "inputs", "devices"};

// The tables of a file and of all that it includes.
class SuiteTables {
 public:
  absl::Status Read(const fs::path& path);

  std::vector<Node>& operator[](const std::string& section) { return sections_[section]; }

 private:
  absl::Status Include(const Node& name);
  absl::Status Add(const std::string& section, const Node& table);

  std::map<std::string, std::vector<Node>> sections_;
  std::map<std::pair<std::string, std::string>, std::string> places_;  // By section and name.
  std::vector<fs::path> open_files_;
  std::set<fs::path> read_files_;
};

fs::path Canonical(const fs::path& path) {
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  return error ? path : canonical;
}

absl::StatusOr<fs::path> FindBuiltinSuite(const std::string& name) {
  std::error_code ignored;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(ResourceDir("suites"), ignored)) {
    if (entry.path().extension() != ".toml") continue;
    names.push_back(entry.path().stem().string());
    if (names.back() == name) return entry.path();
  }
  std::ranges::sort(names);
  return BadInput(UnknownName("suite", name, names));
}

absl::Status SuiteTables::Read(const fs::path& path) {
  GM_ASSIGN_OR_RETURN(const Node root, ReadDocument(path));
  TableReader reader(root, "the suite");
  const Node* schema = reader.Find("schema");
  if (schema != nullptr &&
      (schema->kind != Node::Kind::kInteger || schema->integer != kSuiteSchema)) {
    return schema->Error("this release reads schema ", kSuiteSchema, ", not ", schema->Describe());
  }
  if (schema == nullptr && open_files_.empty()) {
    reader.Keep(root.Error("a suite must begin with: schema = ", kSuiteSchema));
  }
  open_files_.push_back(Canonical(path));
  read_files_.insert(open_files_.back());
  for (const Node& name : reader.Items("include")) GM_RETURN_IF_ERROR(Include(name));
  open_files_.pop_back();

  for (const char* section : kSections) {
    for (const Node& table : reader.Entries(section)) reader.Keep(Add(section, table));
  }
  for (const Node& table : reader.Items("benchmarks")) sections_["benchmarks"].push_back(table);
  return reader.Finish();
}

absl::Status SuiteTables::Include(const Node& name) {
  GM_ASSIGN_OR_RETURN(const std::string text, AsString(name));
  fs::path path = name.Resolve(text);
  // A bare name that is no file here is a built-in suite's.
  if (std::error_code ignored;
      !fs::is_regular_file(path, ignored) && text.find_first_of("./") == text.npos) {
    const absl::StatusOr<fs::path> builtin = FindBuiltinSuite(text);
    if (!builtin.ok()) return name.Error(builtin.status().message());
    path = *builtin;
  }
  if (std::ranges::find(open_files_, Canonical(path)) != open_files_.end()) {
    return name.Error("the includes go in a circle through ", path.string());
  }
  if (open_files_.size() > kMaxIncludeDepth) {
    return name.Error("includes nest deeper than ", kMaxIncludeDepth);
  }
  if (read_files_.contains(Canonical(path))) return absl::OkStatus();
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    return name.Error("cannot include ", path.string(), ": there is no such file");
  }
  return Read(path);
}

absl::Status SuiteTables::Add(const std::string& section, const Node& table) {
  GM_RETURN_IF_ERROR(CheckName(table, table.key));
  // A benchmark names models and groups in one list.
  const std::string space = section == "groups" ? "models" : section;
  const auto [first, is_new] = places_.emplace(std::pair(space, table.key), table.Where());
  if (!is_new) return table.Error("'", table.key, "' is already declared at ", first->second);
  sections_[section].push_back(table);
  return absl::OkStatus();
}

template <typename T, typename Parse>
absl::Status Declare(const std::vector<Node>& tables, Declarations<T>& declarations, Parse parse) {
  for (const Node& table : tables) {
    GM_ASSIGN_OR_RETURN(declarations[table.key], parse(table));
  }
  return absl::OkStatus();
}

void WarnOfSharedIds(Suite& suite) {
  std::map<std::string, const Node*> owners;
  const auto claim = [&](const std::string& id, const Node& table) {
    const auto [owner, is_new] = owners.emplace(id, &table);
    if (is_new) return;
    suite.warnings.push_back(absl::StrCat(table.Where(), ": '", table.key, "' has the same ID as '",
                                          owner->second->key, "' at ", owner->second->Where()));
  };
  const auto claim_all = [&](const auto& declarations) {
    for (const auto& [name, declaration] : declarations) {
      if (declaration.leaves.size() == 1) claim(declaration.leaves.front()->id, declaration.table);
    }
  };
  claim_all(suite.models);
  claim_all(suite.compiles);
  claim_all(suite.executions);
  claim_all(suite.inputs);
  for (const auto& [name, entry] : suite.devices.entries()) claim(entry.spec->id, entry.table);
}

}  // namespace

absl::StatusOr<Suite> internal::ReadSuiteTables(const fs::path& path,
                                                const std::vector<std::string>& device_folders) {
  SuiteTables tables;
  GM_RETURN_IF_ERROR(tables.Read(path));
  Suite suite{.path = path};
  GM_ASSIGN_OR_RETURN(suite.devices, DeviceCatalog::Load(device_folders, tables["devices"]));
  for (const Node& table : tables["compilers"]) {
    GM_ASSIGN_OR_RETURN(suite.compilers[table.key], internal::ParseCompiler(table));
  }
  GM_RETURN_IF_ERROR(Declare(tables["compile"], suite.compiles, [&](const Node& table) {
    return internal::ParseCompile(table, suite);
  }));
  GM_RETURN_IF_ERROR(Declare(tables["execution"], suite.executions, internal::ParseExecution));
  GM_RETURN_IF_ERROR(Declare(tables["inputs"], suite.inputs, internal::ParseInputs));
  GM_RETURN_IF_ERROR(internal::DeclareDefaults(suite));
  int64_t room = kMaxCases;
  GM_RETURN_IF_ERROR(Declare(tables["models"], suite.models, [&](const Node& table) {
    return internal::ParseModels(table, room, suite.warnings);
  }));
  GM_RETURN_IF_ERROR(internal::AddBenchmarks(tables["benchmarks"], tables["groups"], suite));
  WarnOfSharedIds(suite);
  return suite;
}

absl::StatusOr<Suite> LoadSuiteFile(const fs::path& path,
                                    const std::vector<std::string>& device_folders) {
  GM_ASSIGN_OR_RETURN(Suite suite, internal::ReadSuiteTables(path, device_folders));
  if (!suite.benchmarks.empty()) return suite;
  if (IsListOfModels(path)) return MakeFileSuite(path, {.device_folders = device_folders});
  return BadInput(path.string(), ":1: the suite has no [[benchmarks]] table");
}

absl::StatusOr<CompilerSpec> FindCompiler(const Suite& suite, const std::string& compiler) {
  std::map<std::string, CompilerSpec> known = suite.compilers;
  for (const CompilerKindInfo& info : kCompilerKinds) {
    if (info.is_predeclared) known.emplace(info.name(), DefaultCompilerSpec(info.kind));
  }
  if (known.contains(compiler)) return known.at(compiler);
  return BadInput(UnknownName("compiler", compiler, KeysOf(known)));
}

absl::StatusOr<fs::path> FindSuite(const std::string& argument) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(argument, ignored);
  if (!is_folder && fs::exists(argument, ignored)) return fs::path(argument);
  absl::StatusOr<fs::path> builtin = FindBuiltinSuite(argument);
  if (builtin.ok()) return builtin;
  if (internal::PythonTableFor(argument)) return fs::path(argument);
  if (is_folder) {
    fs::path inside = fs::path(argument) / "suite.toml";
    if (fs::exists(inside, ignored)) return inside;
    if (internal::HoldsKernelFiles(argument)) return fs::path(argument);
    return BadInput(argument, " is a folder, not a suite: it has no suite.toml, and no file of ",
                    "kernels (", KernelFileExtensions(), ")");
  }
  if (argument.find_first_of("./") != std::string::npos) {
    return BadInput(argument, ": there is no such file");
  }
  return builtin;
}

}  // namespace gridmark
