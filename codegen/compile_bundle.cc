#include "codegen/compile_bundle.h"

#include <algorithm>
#include <cstdlib>

#include "codegen/bundle/bundle_writer.h"
#include "codegen/bundle/compile_cache.h"
#include "codegen/bundle/compile_jobs.h"
#include "codegen/bundle/describe_operation.h"
#include "codegen/compilers/builtin_compiler.h"
#include "definitions/definition_hash.h"
#include "definitions/device_plans.h"
#include "definitions/kernel_model.h"
#include "definitions/python_case.h"
#include "support/hash.h"
#include "support/progress.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// Whether a program or a pass of the user's takes part, which may read anything.
bool IsOpenEnded(const CompileConfig& config) {
  return !IsPlainBuiltin(config) ||
         (config.target.starts_with("sm_") && std::getenv("GRIDMARK_PTXAS") != nullptr);
}

// Gathering a function's files takes no longer than finding out whether they have changed.
bool IsWorthCaching(const CompileConfig& config) {
  return config.compiler_spec.kind != CompilerKind::kPython;
}

// Null for a generated model.
const ModelFile* FileOf(const GenerationConfig& generation) {
  return std::get_if<ModelFile>(&generation.model->source);
}

// A compiler's identity has the content of its files but not their paths, and two copies of a
// script may read different files beside them. A command is also told the model's name.
std::string ContextOf(const GenerationConfig& generation, ModelImporter& importer) {
  const CompilerSpec& spec = generation.compile->compiler_spec;
  const ModelFile* file = FileOf(generation);
  // A file of kernels includes those beside it, and IREE's code may name the file that it was
  // given.
  const bool is_read_in_place =
      KernelOf(*generation.model) != nullptr || importer.IsTakenAsItIs(generation);
  return SurroundingsOf(spec.directory) +
         (is_read_in_place ? DumpJson({fs::absolute(file->path).string(), file->parameters}) : "") +
         (spec.llc.empty() && spec.ptxas.empty() ? ""
                                                 : DumpJson(Json::array({spec.llc, spec.ptxas}))) +
         DumpJson(Json::array({spec.command, spec.plugins, spec.transform, spec.depends,
                               spec.command.empty() ? "" : generation.model->name}));
}

// A side of a comparison may give one compiler other programs for some targets.
std::string CompilerKey(const CompileConfig& config) {
  const CompilerSpec& spec = config.compiler_spec;
  return DumpJson(Json::array({config.compiler, spec.command, spec.llc, spec.ptxas, spec.env}));
}

class MatrixCompiler {
 public:
  MatrixCompiler(const Matrix& matrix, const CompileSettings& settings, CompileCache& cache,
                 BundleWriter& writer, Progress& progress)
      : matrix_(matrix),
        settings_(settings),
        cache_(cache),
        writer_(writer),
        progress_(progress),
        importer_(query_timeout_s_),
        results_(matrix.generations.size()) {}

  absl::StatusOr<std::vector<BundleGeneration>> Run() && {
    GM_ASSIGN_OR_RETURN(imported_, ImportModels(matrix_, settings_, importer_, cache_));
    for (size_t i = 0; i < results_.size(); ++i) GM_RETURN_IF_ERROR(Prepare(i));
    GM_RETURN_IF_ERROR(RunCompileJobs(
        {.count = jobs_.size(),
         .is_traced =
             [&](size_t job) {
               return cache_.enabled() && IsOpenEnded(ConfigOf(job)) &&
                      IsWorthCaching(ConfigOf(job));
             },
         .run = [&](size_t job) { return Work(job); },
         .finish = [&](size_t job, const CompileJobEnd& end) { return Finish(job, end); }},
        settings_));
    return std::move(results_);
  }

 private:
  // The generations of one key.
  struct Job {
    std::string key;
    std::string definition;  // The hash of the generation as it is compiled, after any import.
    FileStamp model;         // From before that hash was taken.
    std::vector<size_t> generations;
  };

  const CompileConfig& ConfigOf(size_t job) const {
    return *matrix_.generations[jobs_[job].generations.front()]->compile;
  }
  bool IsImported(size_t i) const { return imported_[i]->model != matrix_.generations[i]->model; }
  fs::path ResultFile(size_t job) const { return cache_.scratch() / absl::StrCat(job); }

  // Takes a generation from the cache, or queues it.
  absl::Status Prepare(size_t i) {
    const GenerationConfig& generation = *matrix_.generations[i];
    results_[i] = {.id = generation.id,
                   .name = generation.name,
                   .target = generation.compile->target,
                   .compiler = {.name = generation.compile->compiler},
                   .limits = generation.compile->limits,
                   .variant_of = generation.variant_of};
    absl::StatusOr<Job> job = Identify(i);
    if (!job.ok()) {
      Fail(i, job.status());
      return absl::OkStatus();
    }
    if (settings_.dump_ir.empty() && IsWorthCaching(*generation.compile)) {
      if (const std::optional<Compilation> cached = cache_.Find(job->key)) {
        results_[i].cached = true;
        return Succeed(i, *cached);
      }
      if (const auto [same, is_new] = job_of_key_.emplace(job->key, jobs_.size()); !is_new) {
        jobs_[same->second].generations.push_back(i);
        return absl::OkStatus();
      }
    }
    jobs_.push_back(*std::move(job));
    return absl::OkStatus();
  }

  // Also sets the result's compiler and fingerprint.
  absl::StatusOr<Job> Identify(size_t i) {
    const GenerationConfig& generation = *matrix_.generations[i];
    const CompileConfig& config = *generation.compile;
    BundleGeneration& result = results_[i];
    if (PythonFileOf(*generation.model) && config.compiler_spec.kind != CompilerKind::kPython)
      return BadInput("Python needs a compiler of the kind python, and not '", config.compiler,
                      "'");
    std::unique_ptr<Compiler>& compiler = compilers_[CompilerKey(config)];
    if (compiler == nullptr) compiler = CreateCompiler(config, query_timeout_s_);
    GM_ASSIGN_OR_RETURN(result.compiler, compiler->Identify(config));
    Job job{.generations = {i}};
    if (imported_[i].ok() && FileOf(generation) != nullptr)
      job.model = FileStamp::Of(FileOf(*imported_[i])->path);
    GM_ASSIGN_OR_RETURN(job.definition, DefinitionHash(generation));
    std::string importer;
    if (!imported_[i].ok() || IsImported(i)) {
      GM_ASSIGN_OR_RETURN(importer, importer_.Identify(*generation.model));
    }
    job.key = result.fingerprint =
        Sha256Hex(absl::StrCat(job.definition, ":", result.compiler.version, importer));
    GM_RETURN_IF_ERROR(imported_[i].status());
    if (IsImported(i)) {
      GM_ASSIGN_OR_RETURN(job.definition, DefinitionHash(*imported_[i]));
      job.key = Sha256Hex(job.key + job.definition);
    }
    if (IsOpenEnded(config)) job.key = Sha256Hex(job.key + ContextOf(generation, importer_));
    return job;
  }

  // Runs in the worker.
  absl::Status Work(size_t job) {
    const size_t i = jobs_[job].generations.front();
    const GenerationConfig& generation = *matrix_.generations[i];
    const fs::path dump_dir =
        settings_.dump_ir.empty() ? fs::path() : settings_.dump_ir / FolderName(generation.name);
    absl::StatusOr<Compilation> compilation =
        compilers_.at(CompilerKey(*generation.compile))->Compile(*imported_[i], dump_dir);
    if (const std::string note = IsImported(i) ? importer_.NoteOn(*generation.model) : "";
        !note.empty()) {
      // An error may name only the converted file, which is in the cache.
      GM_RETURN_IF_ERROR(WithContext(FileOf(generation)->path, compilation.status()));
      compilation->program.notes.insert(compilation->program.notes.begin(), note);
    }
    GM_RETURN_IF_ERROR(compilation.status());
    GM_RETURN_IF_ERROR(CheckLaunchLimits(compilation->program, compilation->statistics,
                                         generation.compile->target, generation.compile->limits));
    GM_RETURN_IF_ERROR(DescribeOperation(*imported_[i], *compilation));
    return WriteCompilation(ResultFile(job), *compilation);
  }

  absl::Status Finish(size_t job, const CompileJobEnd& end) {
    const std::string changed = ChangedFile(job);
    if (!changed.empty()) cache_.WarnOfChange(changed);
    if (!end.status.ok()) {
      for (const size_t i : jobs_[job].generations) Fail(i, end.status);
      return absl::OkStatus();
    }
    GM_ASSIGN_OR_RETURN(Compilation compilation, ReadCompilation(ResultFile(job)));
    std::error_code ignored;
    fs::remove(ResultFile(job), ignored);
    compilation.statistics.peak_memory_bytes = end.peak_memory_bytes;
    if (changed.empty()) Store(job, compilation, end.trace);
    for (const size_t i : jobs_[job].generations) GM_RETURN_IF_ERROR(Succeed(i, compilation));
    return absl::OkStatus();
  }

  // A file that no longer is what the job's key says. Empty if there is none.
  std::string ChangedFile(size_t job) const {
    const GenerationConfig& generation = *imported_[jobs_[job].generations.front()];
    // The hash covers the files of weights too.
    if (const ModelFile* file = FileOf(generation);
        file != nullptr && (FileStamp::Of(file->path) != jobs_[job].model ||
                            DefinitionHash(generation).value_or("") != jobs_[job].definition))
      return file->path;
    return compilers_.at(CompilerKey(*generation.compile))->ChangedFile();
  }

  void Store(size_t job, const Compilation& compilation, const FileTrace& trace) {
    const CompileConfig& config = ConfigOf(job);
    if (!IsWorthCaching(config)) return;
    if (!IsOpenEnded(config)) return cache_.Store(jobs_[job].key, compilation, nullptr);
    const bool are_declared = !config.compiler_spec.depends.empty();
    if (const auto inputs =
            cache_.InputsOf("compiler '" + config.compiler + "'", trace, are_declared))
      cache_.Store(jobs_[job].key, compilation, *inputs);
  }

  absl::Status Succeed(size_t i, const Compilation& compilation) {
    BundleGeneration& result = results_[i];
    GM_RETURN_IF_ERROR(writer_.AddGeneration(compilation, result));
    // What such a program reads has no name that holds on another host, so its output stands in.
    if (IsImported(i) || IsOpenEnded(*matrix_.generations[i]->compile)) {
      result.fingerprint =
          Sha256Hex(result.fingerprint + result.binary_hash + DumpJson(result.files));
    }
    progress_.Advance(absl::StrCat(result.name, result.cached ? " (cached)" : ""));
    return absl::OkStatus();
  }

  void Fail(size_t i, const absl::Status& status) {
    results_[i].error = std::string(status.message());
    results_[i].timed_out = absl::IsDeadlineExceeded(status);
    progress_.Advance(absl::StrCat(results_[i].name, " (failed)"));
  }

  const Matrix& matrix_;
  const CompileSettings& settings_;
  const double query_timeout_s_ = std::min(settings_.timeout_s, kQueryTimeoutSeconds);
  CompileCache& cache_;
  BundleWriter& writer_;
  Progress& progress_;
  ModelImporter importer_;
  std::vector<absl::StatusOr<GenerationConfig>> imported_;
  std::vector<BundleGeneration> results_;
  std::map<std::string, std::unique_ptr<Compiler>> compilers_;
  std::vector<Job> jobs_;
  std::map<std::string, size_t> job_of_key_;
};

}  // namespace

absl::StatusOr<Manifest> CompileBundle(const Matrix& matrix, const fs::path& dir,
                                       const CompileSettings& settings) {
  const Matrix planned = PlanForDevices(matrix);
  GM_ASSIGN_OR_RETURN(BundleWriter writer, BundleWriter::Open(dir));
  Progress progress("compile", std::ssize(planned.generations));
  GM_ASSIGN_OR_RETURN(
      const std::unique_ptr<CompileCache> cache,
      CompileCache::Open(settings, dir, [&](const std::string& line) { progress.Note(line); }));
  Manifest manifest;
  for (const RunConfig& run : planned.runs) {
    GM_ASSIGN_OR_RETURN(BundleRun added, writer.AddRun(run));
    manifest.runs.push_back(std::move(added));
  }
  GM_ASSIGN_OR_RETURN(manifest.generations,
                      MatrixCompiler(planned, settings, *cache, writer, progress).Run());
  manifest.schema = SchemaFor(manifest);
  GM_RETURN_IF_ERROR(writer.Finish(manifest));
  return manifest;
}

}  // namespace gridmark
