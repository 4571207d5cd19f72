#include "runners/case_runner.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "definitions/counters.h"
#include "runners/bundle/given_values.h"
#include "runners/check/against_base.h"
#include "runners/check/challenge.h"
#include "runners/drivers/backends.h"
#include "runners/drivers/load_executable.h"
#include "runners/timing/measure.h"
#include "support/json.h"
#include "support/processors.h"

namespace gridmark {
namespace {

// More would gain little, and would take processors from the workers of other cards.
constexpr int kMostHostThreads = 16;
// A candidate this much slower than the best so far gets only a few samples.
constexpr double kHopeless = 1.05;

std::string Gibibytes(int64_t bytes) {
  return absl::StrFormat("%.2f GiB", static_cast<double>(bytes) / (1 << 30));
}

// Marks the record as wrong if the result is.
bool Reject(const CheckResult& result, Record& record) {
  if (!result.IsWrong()) return false;
  record.status = RecordStatus::kWrongResult;
  record.error = result.why;
  if (record.check && record.check->sample_seed) {
    absl::StrAppend(&record.error, " (with --sample-seed ", *record.check->sample_seed, ")");
  }
  record.verified = false;
  return true;
}

// A baseline that is missing, fails or is wrong costs the case only its comparison.
std::optional<Candidate> CheckedBaseline(LoadedCase& loaded, absl::StatusOr<Candidate> candidate,
                                         BaselineResult& result) {
  CheckFigures unused;
  const absl::StatusOr<CheckResult> check =
      candidate.ok() ? loaded.RunAndCheck(*candidate, unused) : candidate.status();
  if (!check.ok()) {
    result.error = std::string(check.status().message());
  } else if (check->IsWrong()) {
    result.error = "its result is wrong: " + check->why;
  }
  result.verified = check.ok() && check->IsRight();
  if (!result.error.empty()) return std::nullopt;
  return *std::move(candidate);
}

// Equal for programs whose references compute the same.
std::string ReferenceOf(const Case& subject) {
  const Reference& reference = subject.generation->program->reference;
  const std::map<std::string, std::string>& files = subject.generation->files;
  Json hashes = {files.at(reference.executable.binary)};
  for (const Buffer& buffer : reference.executable.buffers) {
    if (files.contains(buffer.file)) hashes.push_back(files.at(buffer.file));
  }
  return DumpJson({reference, hashes});
}

bool IsOk(const Record& record) { return record.status == RecordStatus::kOk; }

}  // namespace

Record CaseRunner::Run(const Case& subject) {
  if (IsPythonCase(subject)) return python_.Run(subject, /*holds_gpu=*/driver_ != nullptr);
  if (subject.rival == nullptr) python_.Release();
  if (const absl::Status status = Open(); !status.ok()) {
    Record record = NewRunRecord(subject);
    Fail(status, record);
    return record;
  }
  return subject.rival == nullptr ? RunAlone(subject) : RunPair(subject, *subject.rival);
}

CaseRunner::Entrant CaseRunner::Begin(const Case& subject) const {
  Record record = NewRunRecord(subject);
  record.driver = driver_->Description();
  record.seed = settings_.seed;
  record.notes = subject.generation->program->notes;
  return {.subject = subject, .record = std::move(record)};
}

void CaseRunner::Fail(const absl::Status& status, Record& record) const {
  if (status.ok()) return;
  record.verified = false;
  if (absl::IsResourceExhausted(status)) {
    record.status = RecordStatus::kSkipped;
    record.skip_reason = kSkipTooLarge;
    record.error = std::string(status.message());
  } else {
    record.status = RecordStatus::kCrash;
    record.error = absl::StrCat("while ", phase_, ": ", status.message());
  }
}

Record CaseRunner::RunAlone(const Case& subject) {
  const double start = SteadySeconds();
  const std::optional<Trial>& trial = subject.run->execution.trial;
  const std::string sought = trial ? trial->benchmark + trial->params : "";
  if (sought != search_.subject) search_ = {sought, trial ? start + trial->budget_s : 0};
  if (search_.best_ns > 0 && start > search_.deadline) {
    return SkippedRecord(subject, kSkipBudget, "the search has used its budget");
  }
  Entrant entrant = Begin(subject);
  Record& record = entrant.record;
  absl::Status status = settings_.counters ? Count(entrant) : Check(entrant);
  if (status.ok() && IsOk(record) && IsTiming()) status = Time(entrant);
  Fail(status, record);
  if (trial && record.time_ns) {
    kept_ = std::move(entrant.loaded);
    const double ns = record.time_ns->median;
    if (search_.best_ns == 0 || ns < search_.best_ns) search_.best_ns = ns;
  }
  entrant.loaded.reset();
  record.wall_time_ns = std::llround(1e9 * (SteadySeconds() - start));
  return std::move(record);
}

Record CaseRunner::RunPair(const Case& subject, Rival& rival) {
  const double start = SteadySeconds();
  search_ = {};
  kept_.reset();
  Entrant host = Begin(subject);
  Entrant guest = Begin(rival.subject);
  guest.host = &host;
  // A baseline and a challenge need the reference each time.
  const bool checks = !rival.were_checked || settings_.baseline || settings_.challenge;
  const auto both_ok = [&] { return IsOk(host.record) && IsOk(guest.record); };
  for (Entrant* entrant : {&host, &guest}) {
    if (both_ok()) Fail(checks ? Check(*entrant) : LoadUnchecked(*entrant), entrant->record);
  }
  if (both_ok() && checks) {
    Entrant& next = rival.is_base ? host : guest;
    Fail(CheckAgainst(rival.is_base ? guest : host, next), next.record);
  }
  if (both_ok()) Fail(TimePair(host, guest, rival.ratio_error), host.record);
  host.record.wall_time_ns = guest.record.wall_time_ns =
      std::llround(1e9 * (SteadySeconds() - start) / 2);
  rival.record = std::move(guest.record);
  return std::move(host.record);
}

absl::Status CaseRunner::Open() {
  if (driver_ != nullptr) return absl::OkStatus();
  Enter(kOpeningPhase);
  absl::StatusOr<std::unique_ptr<Driver>> driver =
      OpenDriver(device_, {.cupti = settings_.cupti && !settings_.in_process && IsTiming()});
  if (!driver.ok()) return absl::InternalError(driver.status().message());
  driver_ = *std::move(driver);
  if (!driver_->Warning().empty()) events_.on_warning(driver_->Warning());
  pool_ = std::make_unique<ThreadPool>(std::min(UsableProcessors(), kMostHostThreads));
  return absl::OkStatus();
}

absl::Status CaseRunner::Allocate(Entrant& entrant) {
  const Case& subject = entrant.subject;
  const Program& program = *subject.generation->program;
  const int64_t needed = RequiredBytes(program, BaselineFor(program) != nullptr);
  GM_ASSIGN_OR_RETURN(const int64_t free, driver_->FreeBytes());
  if (needed > free) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it needs ", Gibibytes(needed), " with its reference, and the device has ",
                     Gibibytes(free), " free of ", Gibibytes(device_.hardware.memory_bytes)));
  }
  entrant.loaded =
      std::make_unique<LoadedCase>(*driver_, *pool_, program, subject.GenerationFolder(),
                                   /*guarded=*/!settings_.in_process);
  return absl::OkStatus();
}

bool CaseRunner::CanBorrow(const Entrant& entrant) {
  const Entrant* host = entrant.host;
  return host != nullptr && entrant.loaded->HasInterfaceOf(*host->loaded) &&
         entrant.subject.run->input.kind == host->subject.run->input.kind;
}

absl::StatusOr<CheckResult> CaseRunner::LoadReference(const CheckContext& context,
                                                      Entrant& entrant) {
  const Case& subject = context.subject;
  const Program& program = *subject.generation->program;
  const std::string reference = search_.subject.empty() ? "" : ReferenceOf(subject);
  if (std::exchange(kept_reference_, reference) == reference && kept_ != nullptr) {
    entrant.loaded = std::move(kept_);
    entrant.loaded->SwitchTo(program, subject.GenerationFolder());
    GM_RETURN_IF_ERROR(entrant.loaded->RestoreRandomInputs());
    return CheckResult();
  }
  kept_.reset();
  GM_RETURN_IF_ERROR(Allocate(entrant));
  dispatches_ = {};
  GM_ASSIGN_OR_RETURN(CheckResult result, CheckDispatches(context, dispatches_));
  if (result.IsWrong()) return result;
  // A challenge runs the reference again, on other inputs.
  if (CanBorrow(entrant) && !settings_.challenge &&
      ReferenceOf(subject) == ReferenceOf(entrant.host->subject)) {
    entrant.loaded->Borrow(*entrant.host->loaded);
    return CheckResult();
  }
  Enter("running the reference");
  GM_ASSIGN_OR_RETURN(result, entrant.loaded->RunReference(settings_.seed, context.sample_seed));
  return result.In("in the reference, ");
}

absl::Status CaseRunner::Check(Entrant& entrant) {
  Record& record = entrant.record;
  if (kept_ == nullptr && entrant.host == nullptr)
    sample_seed_ = settings_.sample_seed.value_or(std::random_device()());
  const auto enter = [this](absl::string_view phase) { Enter(phase); };
  const CheckContext context = {*driver_, *pool_, entrant.subject, settings_, sample_seed_, enter};
  GM_ASSIGN_OR_RETURN(CheckResult result, LoadReference(context, entrant));
  if (Reject(result, record)) return absl::OkStatus();
  LoadedCase& loaded = *entrant.loaded;

  Enter("checking");
  GM_RETURN_IF_ERROR(LoadProgram(entrant));
  GM_ASSIGN_OR_RETURN(result, CheckProgram(context, loaded, entrant.candidates[0], record));
  if (record.error_norms) record.error_norms->dispatches = dispatches_.checked;
  record.check->used = std::max(record.check->used, dispatches_.used);
  // Where kernels compete, one that cannot be checked must not win.
  if (settings_.challenge && !result.IsRight()) result.kind = CheckResult::Kind::kWrong;
  if (Reject(result, record)) return absl::OkStatus();
  record.verified = result.IsRight();
  record.check->unchecked = result.why;
  entrant.is_checked = true;
  if (const BaselineKind* kind = BaselineFor(*entrant.subject.generation->program)) {
    Enter("checking the baseline");
    BaselineResult& peer = record.baseline.emplace();
    std::optional<Candidate> baseline =
        CheckedBaseline(loaded, LoadBaseline(*kind, loaded, peer), peer);
    if (baseline) entrant.candidates.push_back(*std::move(baseline));
  }
  return absl::OkStatus();
}

absl::Status CaseRunner::CheckAgainst(Entrant& base, Entrant& next) {
  const auto has_none = [](const Entrant& entrant) {
    return entrant.subject.generation->program->reference.kind == ReferenceKind::kNone;
  };
  Record& record = next.record;
  if (!has_none(base) || !has_none(next) || record.verified ||
      !next.loaded->HasInterfaceOf(*base.loaded))
    return absl::OkStatus();
  Enter("checking against the base build");
  GM_ASSIGN_OR_RETURN(const CheckResult result,
                      CheckAgainstBase(*base.loaded, base.record, next.candidates[0], record));
  record.verified = result.IsRight();
  record.check->unchecked = result.IsWrong() ? "" : result.why;
  Reject(result, record);
  return absl::OkStatus();
}

absl::Status CaseRunner::LoadProgram(Entrant& entrant) const {
  GM_ASSIGN_OR_RETURN(entrant.candidates.emplace_back(), entrant.loaded->LoadProgram());
  if (device_.backend == Backend::kCpu) return absl::OkStatus();
  const Case& subject = entrant.subject;
  entrant.record.loaded_from = LoadedFrom(subject.generation->program->executable,
                                          subject.GenerationFolder(), entrant.candidates[0].work);
  return absl::OkStatus();
}

absl::Status CaseRunner::LoadUnchecked(Entrant& entrant) {
  Enter("loading");
  GM_RETURN_IF_ERROR(Allocate(entrant));
  if (CanBorrow(entrant)) {
    entrant.loaded->Borrow(*entrant.host->loaded);
  } else {
    GM_RETURN_IF_ERROR(entrant.loaded->FillInputs(settings_.seed));
  }
  GM_RETURN_IF_ERROR(LoadProgram(entrant));
  return entrant.loaded->Run(entrant.candidates[0]);
}

// The inputs that a case is timed on are a part of its ID, so no flag changes them.
absl::Status CaseRunner::PrepareForTiming(Entrant& entrant) {
  Enter("timing");
  LoadedCase& loaded = *entrant.loaded;
  if (entrant.subject.run->input.kind == InputKind::kZeros) {
    GM_RETURN_IF_ERROR(loaded.ZeroInputs());
  } else {
    GM_ASSIGN_OR_RETURN(const GivenValues given, ReadGivenValues(entrant.subject, {}));
    GM_RETURN_IF_ERROR(loaded.SetInputs(given.inputs));
  }
  for (const Candidate& candidate : entrant.candidates) {
    GM_ASSIGN_OR_RETURN(entrant.contenders.emplace_back(), loaded.PrepareForTiming(candidate));
  }
  return absl::OkStatus();
}

absl::Status CaseRunner::Time(Entrant& entrant) {
  GM_RETURN_IF_ERROR(PrepareForTiming(entrant));
  const ExecutionConfig& execution = entrant.subject.run->execution;
  MeasureSettings settings = {RulesOf(execution), execution.cache,
                              entrant.subject.generation->program->repeat_count};
  settings.rules.give_up_above_ns = kHopeless * search_.best_ns;
  GM_ASSIGN_OR_RETURN(Measurement measurement,
                      MeasureByOwnMethod(*driver_, entrant.contenders, settings));
  return Conclude(entrant, std::move(measurement), settings.rules);
}

absl::Status CaseRunner::Count(Entrant& entrant) {
  GM_RETURN_IF_ERROR(LoadUnchecked(entrant));
  GM_RETURN_IF_ERROR(PrepareForTiming(entrant));
  Enter("reading counters");
  const Contender& contender = entrant.contenders[0];
  const auto prepare = [&] {
    return PrepareSample(*driver_, contender.restore, entrant.subject.run->execution.cache);
  };
  const absl::StatusOr<std::shared_ptr<CaseCounters>> counted =
      driver_->Count(prepare, contender.work);
  // That kind of error is the device's.
  if (absl::IsInternal(counted.status())) return counted.status();
  entrant.record.counters = counted.value_or(std::make_shared<CaseCounters>(
      CaseCounters{.problem = std::string(counted.status().message())}));
  return absl::OkStatus();
}

absl::Status CaseRunner::TimePair(Entrant& host, Entrant& guest, double ratio_error) {
  GM_RETURN_IF_ERROR(PrepareForTiming(host));
  GM_RETURN_IF_ERROR(PrepareForTiming(guest));
  std::vector<Contender> all = {host.contenders[0], guest.contenders[0]};
  const bool shares = !IsTimedByTool(all[0]) && CanBorrow(guest);
  Candidate visitor;
  if (shares) {
    GM_ASSIGN_OR_RETURN(visitor, guest.loaded->LoadProgramOn(*host.loaded));
    GM_RETURN_IF_ERROR(guest.loaded->Run(visitor));
    GM_ASSIGN_OR_RETURN(all[1], guest.loaded->PrepareForTiming(visitor));
  }
  for (const Entrant* entrant : {&host, &guest})
    all.insert(all.end(), entrant->contenders.begin() + 1, entrant->contenders.end());

  const MeasureSettings settings = PairSettingsOf(
      host.subject.run->execution, host.subject.generation->program->repeat_count, ratio_error);
  GM_ASSIGN_OR_RETURN(Measurement measurement, MeasureByOwnMethod(*driver_, all, settings));

  size_t program = 0;
  size_t baseline = 2;
  for (Entrant* entrant : {&host, &guest}) {
    // Each is checked on outputs of its own.
    if (shares && entrant->is_checked)
      GM_RETURN_IF_ERROR(entrant->loaded->Run(entrant->candidates[0]));
    const size_t baselines = entrant->contenders.size() - 1;
    GM_RETURN_IF_ERROR(
        Conclude(*entrant, ShareOf(measurement, program++, baseline, baselines), settings.rules));
    baseline += baselines;
  }
  return absl::OkStatus();
}

absl::Status CaseRunner::Conclude(Entrant& entrant, Measurement measurement,
                                  const SamplingRules& rules) {
  const Case& subject = entrant.subject;
  Record& record = entrant.record;
  const Contender& contender = entrant.contenders[0];
  const bool by_tool = IsTimedByTool(contender);  // It leaves no outputs to check.
  if (entrant.is_checked && !by_tool) {
    Enter("checking after timing");
    GM_ASSIGN_OR_RETURN(CheckResult result,
                        entrant.loaded->CheckAfterTiming(entrant.candidates[0]));
    // Zeros in place of what was verified are no better for being within a wide tolerance.
    if (record.verified && !result.IsRight() && settings_.inputs.empty())
      result.kind = CheckResult::Kind::kWrong;
    if (Reject(result.In("right at first, but after repeated runs "), record))
      return absl::OkStatus();
  }
  record.timing = {.method = by_tool ? contender.work[0].name : driver_->GetTimer().Method(),
                   .cache = by_tool ? CacheState::kWarm : subject.run->execution.cache,
                   .repeat_count = subject.generation->program->repeat_count,
                   .target_error = rules.target_error,
                   .threads = driver_->Threads()};
  DiscountOwnProcesses(PythonProcess::CountOnGpu(), measurement.conditions);
  AddTimes(std::move(measurement), *subject.generation->program, subject.run->device, record);
  if (!settings_.challenge || by_tool) return absl::OkStatus();

  Enter("challenging");
  GM_ASSIGN_OR_RETURN(const CheckResult result,
                      Challenge(*driver_, *entrant.loaded, entrant.candidates[0], record));
  if (Reject(result, record)) {
    record.samples_ns.clear();
    record.time_ns.reset();
  }
  return absl::OkStatus();
}

const BaselineKind* CaseRunner::BaselineFor(const Program& program) const {
  return settings_.baseline ? ChooseBaseline(program, device_.backend, settings_.baseline_libraries)
                            : nullptr;
}

absl::StatusOr<Candidate> CaseRunner::LoadBaseline(const BaselineKind& kind, LoadedCase& loaded,
                                                   BaselineResult& result) {
  result.name = kind.name;
  std::unique_ptr<BaselineLibrary>& library = libraries_[&kind];
  if (library == nullptr) {
    GM_ASSIGN_OR_RETURN(library, kind.open(*driver_));
  }
  return loaded.LoadBaseline(*library, result);
}

void CaseRunner::Enter(absl::string_view phase) {
  phase_ = std::string(phase);
  events_.on_phase(phase);
}

}  // namespace gridmark
