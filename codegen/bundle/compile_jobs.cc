#include "codegen/bundle/compile_jobs.h"

#include <cerrno>
#include <cstring>
#include <iostream>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/processors.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// A worker's exit codes. With either, its output is the message.
constexpr int kCompileError = 3;
constexpr int kDiskFull = 4;

constexpr OutputLimit kDiagnostic = {.head_bytes = 0, .tail_bytes = 8192};

int ExitWith(const absl::Status& status) {
  std::cerr << status.message();
  if (status.ok()) return 0;
  const auto says = [&](int error) { return absl::EndsWith(status.message(), strerror(error)); };
  return absl::IsResourceExhausted(status) && (says(ENOSPC) || says(EDQUOT)) ? kDiskFull
                                                                             : kCompileError;
}

absl::Status StatusOf(const ProcessEnd& end, double timeout_s) {
  if (end.Succeeded()) return absl::OkStatus();
  if (end.cause != ProcessEnd::Cause::kItself)
    return absl::DeadlineExceededError(absl::StrCat("compiling took more than ", timeout_s, " s"));
  const absl::string_view output = absl::StripAsciiWhitespace(end.outputs[0]);
  if (end.exit_code == kCompileError) return BadInput(output);
  return BadInput("the compiler crashed (", end.signal != 0 ? strsignal(end.signal) : "it exited",
                  ")", output.empty() ? "" : ": ", output);
}

struct Import {
  const Model* model;
  std::string key;
  absl::StatusOr<fs::path> folder;
};

}  // namespace

absl::Status RunCompileJobs(const CompileJobs& jobs, const CompileSettings& settings) {
  std::vector<size_t> hindered(jobs.count);
  std::iota(hindered.begin(), hindered.end(), 0);
  // A job that fails in a way that the tracer may have caused, as a compiler built with
  // AddressSanitizer does, runs again without it.
  for (const bool may_trace : {true, false}) {
    const std::vector<size_t> queue = std::exchange(hindered, {});
    const auto spec_of = [&](size_t i) {
      return ProcessSpec{.function = [&jobs, job = queue[i]] { return ExitWith(jobs.run(job)); },
                         .outputs = {kDiagnostic},
                         .timeout_s = settings.timeout_s,
                         .traces_files = may_trace && jobs.is_traced(queue[i])};
    };
    const auto finish = [&](size_t i, ProcessEnd end) {
      if (end.exit_code == kDiskFull) return absl::UnavailableError(end.outputs[0]);
      if (end.trace.hindered && end.cause == ProcessEnd::Cause::kItself && !end.Succeeded()) {
        hindered.push_back(queue[i]);
        return absl::OkStatus();
      }
      if (!may_trace) end.trace.gap = "it does not work under ptrace";
      return jobs.finish(queue[i], {StatusOf(end, settings.timeout_s), end.peak_memory_bytes,
                                    std::move(end.trace)});
    };
    GM_RETURN_IF_ERROR(RunInParallel(
        queue.size(), settings.jobs > 0 ? settings.jobs : UsableProcessors(), spec_of, finish));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<absl::StatusOr<GenerationConfig>>> ImportModels(
    const Matrix& matrix, const CompileSettings& settings, ModelImporter& importer,
    CompileCache& cache) {
  std::vector<absl::StatusOr<GenerationConfig>> generations;
  std::map<std::string, Import> imports;  // By key.
  std::map<size_t, const Import*> import_of_generation;
  std::vector<Import*> queue;
  for (const auto& generation : matrix.generations) {
    const Model& model = *generation->model;
    const absl::StatusOr<std::string> recipe =
        importer.IsTakenAsItIs(*generation) ? "" : importer.RecipeOf(model);
    generations.push_back(recipe.ok() ? absl::StatusOr<GenerationConfig>(*generation)
                                      : recipe.status());
    if (!recipe.ok() || recipe->empty()) continue;
    const std::string key =
        Sha256Hex(*recipe + SurroundingsOf(std::get<ModelFile>(model.source).import_directory));
    const auto [known, is_new] = imports.try_emplace(key, &model, key);
    import_of_generation[generations.size() - 1] = &known->second;
    if (!is_new) continue;
    if (const std::optional<fs::path> cached = cache.FindFolder(key)) {
      known->second.folder = *cached;
    } else {
      queue.push_back(&known->second);
    }
  }

  const auto draft = [&](size_t job) { return cache.scratch() / queue[job]->key; };
  const auto finish = [&](size_t job, const CompileJobEnd& end) {
    Import& import = *queue[job];
    import.folder = end.status.ok() ? absl::StatusOr<fs::path>(draft(job)) : end.status;
    if (!end.status.ok()) return absl::OkStatus();
    const std::string maker = "importing " + std::get<ModelFile>(import.model->source).path;
    if (const std::string changed = importer.ChangedFile(); !changed.empty()) {
      cache.WarnOfChange(changed);
    } else if (const auto inputs = cache.InputsOf(maker, end.trace, /*are_declared=*/false)) {
      import.folder = cache.StoreFolder(import.key, draft(job), *inputs);
    }
    return absl::OkStatus();
  };
  GM_RETURN_IF_ERROR(RunCompileJobs(
      {.count = queue.size(),
       .is_traced = [&](size_t) { return cache.enabled(); },
       .run = [&](size_t job) { return importer.Import(*queue[job]->model, draft(job)); },
       .finish = finish},
      settings));

  for (const auto& [i, import] : import_of_generation) {
    generations[i] =
        import->folder.ok()
            ? absl::StatusOr<GenerationConfig>(importer.Imported(*generations[i], *import->folder))
            : import->folder.status();
  }
  return generations;
}

}  // namespace gridmark
