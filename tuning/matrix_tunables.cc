#include "tuning/matrix_tunables.h"

#include <iostream>

#include "codegen/bundle/compile_cache.h"
#include "codegen/compilers/external/import_command.h"
#include "definitions/definition_hash.h"
#include "support/file.h"
#include "support/forked_jobs.h"
#include "support/json.h"
#include "support/processors.h"

namespace gridmark {
namespace {

absl::StatusOr<std::vector<Tunable>> Find(const GenerationConfig& generation,
                                          ModelImporter& importer) {
  const CompileConfig& config = *generation.compile;
  if (config.compiler_spec.kind == CompilerKind::kBuiltin) {
    GM_ASSIGN_OR_RETURN(const GenerationConfig imported, importer.Import(generation));
    return ListTunables(imported);
  }
  GM_ASSIGN_OR_RETURN(const std::string definition, DefinitionHash(generation));
  const Json params = {{"compiler", config.compiler},
                       {"definition", definition.substr(0, 16)},
                       {"target", config.target}};
  return std::vector<Tunable>{{kFlagsBenchmark, DumpJson(params), {}}};
}

absl::Status Write(const std::filesystem::path& path,
                   const absl::StatusOr<std::vector<Tunable>>& tunables) {
  GM_RETURN_IF_ERROR(tunables.status());
  Json list = Json::array();
  for (const Tunable& tunable : *tunables)
    list.push_back(Json::array({tunable.benchmark, tunable.params, tunable.candidates}));
  return WriteFileAtomically(path, DumpJson(list));
}

absl::StatusOr<std::vector<Tunable>> Read(const std::filesystem::path& path,
                                          const JobOutcome& outcome) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok())
    return BadInput(outcome.output.empty() ? "the compiler crashed or timed out" : outcome.output);
  std::vector<Tunable> tunables;
  for (const Json& entry : Json::parse(*text)) tunables.push_back({entry[0], entry[1], entry[2]});
  return tunables;
}

}  // namespace

absl::StatusOr<std::vector<absl::StatusOr<std::vector<Tunable>>>> TunablesOf(
    const Matrix& matrix, const CompileSettings& settings) {
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  GM_ASSIGN_OR_RETURN(CompileCache cache, settings.use_cache
                                              ? CompileCache::Open(settings.cache_dir)
                                              : CompileCache::OpenTemporary());
  ModelImporter importer(cache.imports());
  const auto file = [&](size_t i) { return scratch.path() / std::to_string(i); };
  std::vector<absl::StatusOr<std::vector<Tunable>>> found(matrix.generations.size());
  const auto run = [&](size_t i) {
    std::cerr << Write(file(i), Find(*matrix.generations[i], importer)).message();
    return 0;
  };
  const auto finish = [&](size_t i, const JobOutcome& outcome) {
    found[i] = Read(file(i), outcome);
    return absl::OkStatus();
  };
  GM_RETURN_IF_ERROR(
      RunForkedJobs({found.size(), settings.jobs > 0 ? settings.jobs : UsableProcessors(),
                     std::chrono::duration<double>(settings.timeout_s), run, finish}));
  return found;
}

}  // namespace gridmark
