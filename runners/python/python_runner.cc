#include "runners/python/python_runner.h"

#include <algorithm>
#include <cmath>

#include "definitions/python_case.h"
#include "runners/python/python_outcome.h"
#include "runners/timing/case_timing.h"
#include "support/hash.h"
#include "support/processors.h"

namespace gridmark {
namespace {

// A paired run comes back to each case in later rounds, and importing a framework takes seconds.
// But each Python that waits holds about half a gigabyte of the card.
constexpr size_t kMostIdleInPairs = 8;

// The folder that the files came from if they are all unchanged there, since the function may read
// others beside them. Otherwise the bundle's.
std::filesystem::path FolderToRunIn(const Case& subject, const PythonProgram& program) {
  const auto is_unchanged = [&](const auto& file) {
    const absl::StatusOr<std::string> content =
        ReadFile(std::filesystem::path(program.origin) / file.first);
    return content.ok() && Sha256Hex(*content) == file.second;
  };
  if (!program.origin.empty() && std::ranges::all_of(subject.generation->files, is_unchanged))
    return program.origin;
  return absolute(subject.GenerationFolder());
}

absl::StatusOr<PythonEnvironment> EnvironmentOf(const PythonProgram& program) {
  if (program.environment.empty()) return DefaultPythonEnvironment();
  absl::StatusOr<PythonEnvironment> environment = FindPythonEnvironment(program.environment);
  if (environment.ok()) return environment;
  return BadInput(environment.status().message(), "; name one of this host with --python");
}

}  // namespace

absl::Status UsePythonEnvironment(const std::string& name, Manifest& manifest) {
  GM_ASSIGN_OR_RETURN(const PythonEnvironment environment, FindPythonEnvironment(name));
  for (BundleGeneration& generation : manifest.generations) {
    if (!generation.program || generation.program->python.empty()) continue;
    GM_ASSIGN_OR_RETURN(auto program, ParsePythonText<PythonProgram>(generation.program->python));
    program.environment =
        environment.packages.empty() ? environment.interpreter : environment.packages;
    generation.program->python = DumpJson(program);
    generation.fingerprint = Sha256Hex(generation.fingerprint + program.environment);
  }
  return absl::OkStatus();
}

struct PythonRunner::Entrant {
  bool IsOk() const { return record.status == RecordStatus::kOk; }

  const Case& subject;
  bool is_paired = false;
  Record record = NewRunRecord(subject);
  Kept kept = {};
  PythonOutcome outcome = {};
};

Record PythonRunner::Run(const Case& subject, bool holds_gpu) {
  const double start = SteadySeconds();
  Rival* const rival = subject.rival;
  Entrant host = {subject, rival != nullptr};
  Entrant guest = {rival == nullptr ? subject : rival->subject, rival != nullptr};
  std::vector<Entrant*> entrants = {&host};
  if (rival != nullptr) entrants.push_back(&guest);

  const auto all_ok = [&] { return host.IsOk() && guest.IsOk(); };
  for (Entrant* entrant : entrants) {
    if (all_ok()) Fail(Load(*entrant, rival == nullptr || !rival->were_checked), entrant->record);
  }
  if (all_ok() && !settings_.check_only)
    Fail(Time(entrants, rival == nullptr ? 0 : rival->ratio_error, holds_gpu), host.record);

  for (Entrant* entrant : entrants) {
    entrant->record.wall_time_ns = std::llround(1e9 * (SteadySeconds() - start) / entrants.size());
    PythonProcess* python = entrant->kept.python.get();
    if (python != nullptr && entrant->IsOk() && python->Ask("unload", {{"slot", 0}}).ok())
      idle_.push_front(std::move(entrant->kept));
  }
  while (idle_.size() > kMostIdleInPairs) idle_.pop_back();
  if (rival != nullptr) rival->record = std::move(guest.record);
  return std::move(host.record);
}

absl::Status PythonRunner::Load(Entrant& entrant, bool checks) {
  const Case& subject = entrant.subject;
  Record& record = entrant.record;
  record.seed = settings_.seed;
  Enter("starting Python");
  if (subject.run->input.kind != InputKind::kRandom)
    return BadInput("a Python function makes its own inputs, and cannot take '",
                    subject.run->input.name, "'");
  if (settings_.challenge || !settings_.save_outputs.empty())
    on_warning_("--challenge and --save-outputs do not apply to Python cases");
  GM_ASSIGN_OR_RETURN(const auto program,
                      ParsePythonText<PythonProgram>(subject.generation->program->python));

  // The two sides of a pair each have their own, even if they are alike.
  Kept& kept = entrant.kept;
  kept.key = DumpJson(
      Json::array({absl::StrCat(reinterpret_cast<uintptr_t>(subject.folder)), program.family,
                   program.origin, program.environment, program.flags, program.variables}));
  if (const auto found = std::ranges::find(idle_, kept.key, &Kept::key); found != idle_.end()) {
    kept = std::move(*found);
    idle_.erase(found);
  } else {
    if (!entrant.is_paired) Release();
    GM_ASSIGN_OR_RETURN(const PythonEnvironment environment, EnvironmentOf(program));
    GM_ASSIGN_OR_RETURN(kept.python,
                        PythonProcess::Start({environment, program.flags, program.variables,
                                              device_.backend == Backend::kCpu ? nullptr : &device_,
                                              settings_.cupti && !settings_.in_process}));
  }
  record.compiler->version = kept.python->version();
  // Two environments may differ in what no package's version tells, as two checkouts of Triton do.
  if (!program.environment.empty() || !program.flags.empty() || !program.variables.empty()) {
    const Json setup = Json::array({program.environment, program.flags, program.variables});
    absl::StrAppend(&record.compiler->version, ", set-up ",
                    Sha256Hex(DumpJson(setup)).substr(0, 8));
  }
  GM_ASSIGN_OR_RETURN(const Json outcome,
                      kept.python->Ask("load_case",
                                       {{"slot", 0},
                                        {"program", program},
                                        {"folder", FolderToRunIn(subject, program).string()},
                                        {"seed", settings_.seed},
                                        {"checks", checks},
                                        {"profiled", settings_.in_process}},
                                       [this](absl::string_view phase) { Enter(phase); }));
  GM_ASSIGN_OR_RETURN(entrant.outcome, FromJson<PythonOutcome>(outcome));
  entrant.outcome.AddTo(record);
  return absl::OkStatus();
}

absl::Status PythonRunner::Time(const std::vector<Entrant*>& entrants, double ratio_error,
                                bool holds_gpu) {
  Enter("timing");
  const Case& subject = entrants[0]->subject;
  const ExecutionConfig& execution = subject.run->execution;
  const int repeat_count = subject.generation->program->repeat_count;
  const MeasureSettings settings =
      entrants.size() > 1 ? PairSettingsOf(execution, repeat_count, ratio_error)
                          : MeasureSettings{RulesOf(execution), execution.cache, repeat_count};
  std::vector<Contender> contenders;
  std::vector<PythonTimer> timers;
  for (Entrant* entrant : entrants) {
    PythonProcess& python = *entrant->kept.python;
    GM_ASSIGN_OR_RETURN(const Json timer, python.Ask("open_timer", Json::object()));
    GM_ASSIGN_OR_RETURN(timers.emplace_back(), FromJson<PythonTimer>(timer));
    if (!timers.back().warning.empty()) on_warning_(timers.back().warning);
    contenders.push_back({.work = {python.TimedStep("work", 0)}});
  }
  const auto read_conditions = [&]() -> std::optional<Conditions> {
    if (device_.backend == Backend::kCpu) return std::nullopt;
    const absl::StatusOr<Conditions> read = FromJson<Conditions>(
        entrants[0]->kept.python->Ask("conditions", Json::object()).value_or(Json()));
    return read.ok() ? std::optional(*read) : std::nullopt;
  };
  GM_ASSIGN_OR_RETURN(Measurement all, MeasureSelfTimed(contenders, settings, read_conditions));
  // The Python that read them has left itself out.
  DiscountOwnProcesses(PythonProcess::CountOnGpu() - 1 + holds_gpu, all.conditions);

  for (size_t i = 0; i < entrants.size(); ++i) {
    Entrant& entrant = *entrants[i];
    Record& record = entrant.record;
    record.driver = timers[i].driver;
    if (record.check) {
      Enter("checking after timing");
      GM_ASSIGN_OR_RETURN(const Json wrong, entrant.kept.python->Ask("check_again", {{"slot", 0}}));
      GM_ASSIGN_OR_RETURN(entrant.outcome.wrong, FromJson<std::string>(wrong));
      entrant.outcome.AddTo(record);
      if (!entrant.IsOk()) continue;
    }
    record.timing = {.method = timers[i].method,
                     .cache = execution.cache,
                     .repeat_count = repeat_count,
                     .target_error = settings.rules.target_error,
                     .threads = device_.backend == Backend::kCpu ? UsableProcessors() : 0};
    AddTimes(ShareOf(all, i, 0, 0), entrant.outcome.AsProgram(), entrant.subject.run->device,
             record);
  }
  return absl::OkStatus();
}

void PythonRunner::Fail(const absl::Status& status, Record& record) const {
  if (status.ok()) return;
  record.verified = false;
  record.error = std::string(status.message());
  if (absl::IsResourceExhausted(status) || (absl::IsNotFound(status) && phase_ == "timing")) {
    record.status = RecordStatus::kSkipped;
    record.skip_reason = absl::IsNotFound(status) ? kSkipNoKernels : kSkipTooLarge;
  } else if (absl::IsInvalidArgument(status)) {
    record.status = RecordStatus::kCompileError;
  } else {
    record.status = RecordStatus::kCrash;
    record.error = absl::StrCat("while ", phase_, ": ", status.message());
  }
}

void PythonRunner::Enter(absl::string_view phase) {
  phase_ = std::string(phase);
  on_phase_(phase);
}

}  // namespace gridmark
