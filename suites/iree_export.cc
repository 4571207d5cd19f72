#include "suites/iree_export.h"

#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "definitions/compile_target.h"
#include "definitions/identity.h"
#include "definitions/weights.h"
#include "support/json.h"
#include "support/table_reader.h"

namespace gridmark {
namespace {

using Strings = std::vector<std::string>;

// How IREE imports a type of source.
struct Importer {
  const char* source_type;
  const char* name;
  const char* tool;
  const char* dialect;
  const char* saved_model;  // Null if it is none.
};
constexpr Importer kImporters[] = {
    {"exported_linalg_mlir", "linalg", "NONE", "none", nullptr},
    {"exported_tf_v1", "tf_v1", "TF_IMPORTER", "mhlo", "savedmodel_v1"},
    {"exported_tf_v2", "tf_v2", "TF_IMPORTER", "mhlo", "savedmodel_v2"},
};

struct ModelFacts {
  Strings tags;
  const Importer* importer = nullptr;
  std::string source_url;
  std::string entry_function;
  Strings input_types;
};

struct ConfigFacts {
  Strings tags;
  Strings extra_flags;
};

absl::StatusOr<ModelFacts> ReadModelFacts(const Node& table) {
  const Node* iree = table.Find("iree");
  if (iree == nullptr)
    return table.Error("to be exported, '", table.key, "' needs an 'iree' table");
  ModelFacts facts;
  Strings source_types;
  for (const Importer& importer : kImporters) source_types.emplace_back(importer.source_type);
  size_t importer = 0;
  TableReader reader(*iree, "a model's 'iree' table");
  for (const char* key : {"source_type", "entry_function"}) reader.Require(key);
  reader.Strings("tags", facts.tags);
  reader.Choice("source_type", importer, source_types);
  reader.String("source_url", facts.source_url);
  reader.String("entry_function", facts.entry_function);
  reader.Strings("input_types", facts.input_types);
  GM_RETURN_IF_ERROR(reader.Finish());
  facts.importer = &kImporters[importer];
  return facts;
}

absl::StatusOr<ConfigFacts> ReadConfigFacts(const Node& table) {
  ConfigFacts facts;
  const Node* iree = table.Find("iree");
  if (iree == nullptr) return facts;
  TableReader reader(*iree, "a config's 'iree' table");
  reader.Strings("tags", facts.tags);
  reader.Strings("extra_flags", facts.extra_flags);
  GM_RETURN_IF_ERROR(reader.Finish());
  return facts;
}

std::string Bracketed(const Strings& tags) { return "[" + absl::StrJoin(tags, ",") + "]"; }

// The enumerator's identifier: "linux-x86_64" gives "LINUX_X86_64".
std::string KeyOf(absl::string_view value) {
  return absl::StrReplaceAll(absl::AsciiStrToUpper(value), {{"-", "_"}});
}

void Append(const Strings& more, Strings& strings) {
  strings.insert(strings.end(), more.begin(), more.end());
}

// A kind, and an object whose first field is its ID.
using Objects = std::vector<std::pair<const char*, Json>>;

// Root objects and all that they refer to. Of two objects with one ID, the first is kept.
class Pack {
 public:
  void AddRoot(const Objects& objects, const std::string& module_dir) {
    roots_.push_back(objects.front().second.front());
    module_dirs_.insert(module_dir);
    for (const auto& [kind, object] : objects) {
      std::string key = absl::StrCat(kind, ":", object.front().get<std::string>());
      // Appended directly, because an ordered object's own insertion searches all of it.
      if (keys_.insert(key).second) objects_.emplace_back(std::move(key), object);
    }
  }

  void WriteTo(const char* key, Json& json) const {
    json["module_dir_paths"] = module_dirs_;
    json[key] = {{"root_obj", roots_}, {"keyed_obj_map", objects_}};
  }

 private:
  Json roots_ = Json::array();
  Json::object_t objects_;
  absl::flat_hash_set<std::string> keys_;
  std::set<std::string> module_dirs_;
};

struct Generation {
  std::string name;
  std::string module_dir;
  ModelFacts model;
  Objects objects;  // Depth first.
};

Json ImportConfig(const Model& model, const Importer& importer) {
  Strings flags;
  if (importer.saved_model != nullptr) {
    flags = {"--output-format=mlir-bytecode",
             absl::StrCat("--tf-import-type=", importer.saved_model),
             "--tf-savedmodel-exported-names=${ENTRY_FUNCTION}"};
  }
  return {{"id", model.import_id.empty() ? kNullId : model.import_id},
          {"name", importer.name},
          {"tool", importer.tool},
          {"dialect_type", KeyOf(importer.dialect)},
          {"import_flags", flags}};
}

absl::StatusOr<Generation> Describe(const Suite& suite, const GenerationConfig& generation,
                                    bool is_twin) {
  const Model& model = *generation.model;
  CompileConfig compile = *generation.compile;
  const Node& compile_table = suite.compiles.at(compile.name).table;
  GM_ASSIGN_OR_RETURN(ModelFacts facts, ReadModelFacts(suite.models.at(model.family).table));
  GM_ASSIGN_OR_RETURN(ConfigFacts config, ReadConfigFacts(compile_table));
  if (FindCompileTarget(compile.target)->backend != Backend::kCuda) {
    return compile_table.Error("only CUDA targets can be exported to IREE, not ", compile.target);
  }
  if (is_twin) {
    compile.id += "-compile-stats";
    config.tags.emplace_back("compile-stats");
    Append({"--iree-vm-emit-polyglot-zip=true", "--iree-llvmcpu-debug-symbols=false",
            "--iree-scheduling-dump-statistics-format=json",
            "--iree-scheduling-dump-statistics-file=${MODULE_DIR}/scheduling_stats.json"},
           config.extra_flags);
  }
  Strings flags = {"--iree-hal-target-backends=cuda",
                   absl::StrCat("--iree-input-type=", facts.importer->dialect),
                   "--iree-hal-cuda-llvm-target-arch=" + compile.target};
  Append(config.extra_flags, flags);

  const std::string id = GenerationId(model, compile);
  const std::string imported_name = absl::StrCat(model.name, "(", facts.importer->name, ")");
  const std::string compile_name =
      absl::StrCat("[cuda-", compile.target, "-linux_gnu-cuda]", Bracketed(config.tags));
  const std::string name = absl::StrCat(imported_name, " ", compile_name);
  const Json import_config = ImportConfig(model, *facts.importer);
  const Json target = {
      {"target_backend", "CUDA"},
      {"target_architecture", "CUDA_" + absl::StrReplaceAll(KeyOf(compile.target), {{"_", ""}})},
      {"target_abi", "LINUX_GNU"}};
  Objects objects = {{"iree_module_generation_configs",
                      {{"composite_id", id},
                       {"name", name},
                       {"imported_model", ImportedModelId(model)},
                       {"compile_config", compile.id},
                       {"compile_flags", flags}}},
                     {"iree_imported_models",
                      {{"composite_id", ImportedModelId(model)},
                       {"name", imported_name},
                       {"model", model.id},
                       {"import_config", import_config["id"]}}},
                     {"models",
                      {{"id", model.id},
                       {"name", model.name},
                       {"tags", facts.tags},
                       {"source_type", KeyOf(facts.importer->source_type)},
                       {"source_url", facts.source_url},
                       {"entry_function", facts.entry_function},
                       {"input_types", facts.input_types}}},
                     {"iree_import_configs", import_config},
                     {"iree_compile_configs",
                      {{"id", compile.id},
                       {"name", compile_name},
                       {"tags", config.tags},
                       {"compile_targets", Json::array({target})},
                       {"extra_flags", config.extra_flags}}}};
  return Generation{name, absl::StrCat("iree_", model.name, "_module_", id), std::move(facts),
                    std::move(objects)};
}

std::string HostOf(const DeviceSpec& device) {
  return device.host.empty() ? "linux-x86_64" : device.host;
}

absl::Status AddRun(const Suite& suite, const RunConfig& run, Pack& pack) {
  GM_ASSIGN_OR_RETURN(const Generation generation, Describe(suite, *run.generation, false));
  GM_ASSIGN_OR_RETURN(const ConfigFacts execution,
                      ReadConfigFacts(suite.executions.at(run.execution->name).table));
  if (run.input->kind != InputKind::kZeros) {
    return suite.inputs.at(run.input->name)
        .table.Error("IREE's runs need inputs of kind \"zeros\"");
  }
  Strings flags = {"--function=" + generation.model.entry_function};
  for (const std::string& type : generation.model.input_types) {
    flags.push_back(absl::StrCat("--input=", type, "=0"));
  }
  Append(execution.extra_flags, flags);
  flags.emplace_back("--device=cuda://${GPU_ID}");

  const DeviceSpec& device = *run.device;
  const std::string execution_name = "cuda(none)" + Bracketed(execution.tags);
  const std::string device_name = device.name + Bracketed(device.tags);
  Objects objects = {{"iree_e2e_model_run_configs",
                      {{"composite_id", run.id},
                       {"name", absl::StrCat(generation.name, " ", execution_name, " with ",
                                             run.input->name, " @ ", device_name)},
                       {"tags", SelectableTags(run.tags)},
                       {"module_generation_config", run.generation->id},
                       {"module_execution_config", run.execution->id},
                       {"target_device_spec", device.id},
                       {"input_data", run.input->id},
                       {"run_flags", flags},
                       {"tool", "IREE_BENCHMARK_MODULE"}}}};
  objects.insert(objects.end(), generation.objects.begin(), generation.objects.end());
  objects.insert(objects.end(), {{"iree_module_execution_configs",
                                  {{"id", run.execution->id},
                                   {"name", execution_name},
                                   {"tags", execution.tags},
                                   {"loader", "NONE"},
                                   {"driver", "CUDA"},
                                   {"extra_flags", execution.extra_flags}}},
                                 {"device_specs",
                                  {{"id", device.id},
                                   {"name", device_name},
                                   {"device_name", device.name},
                                   {"tags", device.tags},
                                   {"host_environment", KeyOf(HostOf(device))},
                                   {"architecture", "NVIDIA_" + KeyOf(device.architecture)},
                                   {"device_parameters", Json::array()}}},
                                 {"model_input_data",
                                  {{"id", run.input->id},
                                   {"model_id", ""},
                                   {"name", run.input->name},
                                   {"tags", Json::array()},
                                   {"data_format", "ZEROS"},
                                   {"source_url", ""}}}});
  pack.AddRoot(objects, generation.module_dir);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> IreeExecutionExport(const Suite& suite, const Matrix& matrix) {
  Json json = Json::object();
  std::map<std::string, Pack> packs;
  for (const RunConfig& run : matrix.runs) {
    const std::pair<std::string, std::string> host =
        absl::StrSplit(HostOf(*run.device), absl::MaxSplits('-', 1));
    json[run.device->name]["host_environment"] = {{"platform", host.first},
                                                  {"architecture", host.second}};
    GM_RETURN_IF_ERROR(AddRun(suite, run, packs[run.device->name]));
  }
  for (const auto& [device, pack] : packs) pack.WriteTo("run_configs", json[device]);
  return json;
}

absl::StatusOr<Json> IreeCompilationExport(const Suite& suite, const Matrix& matrix) {
  Pack pack;
  for (const auto& generation : matrix.generations) {
    GM_ASSIGN_OR_RETURN(const Generation twin, Describe(suite, *generation, true));
    pack.AddRoot(twin.objects, twin.module_dir);
  }
  Json json;
  pack.WriteTo("generation_configs", json);
  return json;
}

}  // namespace gridmark
