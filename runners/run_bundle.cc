#include "runners/run_bundle.h"

#include <map>
#include <set>

#include "definitions/device_plans.h"
#include "runners/bundle/changes.h"
#include "runners/bundle/given_values.h"
#include "runners/workers/placement.h"
#include "runners/workers/scheduler.h"
#include "support/file.h"

namespace gridmark {
namespace {

class BundleRunner {
 public:
  BundleRunner(const Bundle& bundle, const RunSettings& settings, const RunEvents& events,
               const PriorWork& prior)
      : settings_(settings), events_(events), hasher_(settings) {
    for (const Case& subject : CasesOf(bundle)) cases_.emplace(subject.run->id, subject);
    for (const Record& record : prior.records) {
      if (Counts(record)) earlier_[{record.kind, record.id, record.fingerprint}] = &record;
    }
    if (prior.unchanged_in) {
      for (const Case& old : CasesOf(*prior.unchanged_in)) old_cases_.emplace(old.run->id, old);
    }
  }

  absl::Status Run(const Bundle& bundle) {
    // All that can refuse the run comes before its first record.
    GM_RETURN_IF_ERROR(VerifyBundleFiles(bundle));
    std::vector<Record> settled;
    settled.reserve(bundle.manifest.generations.size());
    for (const BundleGeneration& generation : bundle.manifest.generations) {
      settled.push_back(CompileRecord(generation));
    }
    std::vector<Case> open;
    for (const Case& subject : CasesOf(bundle)) {
      std::optional<Record> record = Settle(subject);
      record ? settled.push_back(*std::move(record)) : open.push_back(subject);
    }
    GM_RETURN_IF_ERROR(VerifyFlags(open));
    GM_ASSIGN_OR_RETURN(const Host host, HostFor(open, settings_));
    if (events_.should_stop()) return absl::CancelledError("interrupted");

    std::vector<Case> placed;
    std::vector<std::vector<size_t>> placements;
    for (const Case& subject : open) {
      auto devices =
          DevicesFor(subject, host, settings_, [this](absl::string_view note) { NoteOnce(note); });
      if (devices.ok()) {
        placed.push_back(subject);
        placements.push_back(*std::move(devices));
      } else {
        settled.push_back(
            SkippedRecord(subject, kSkipNoDevice, std::string(devices.status().message())));
      }
    }
    for (Record& record : settled) GM_RETURN_IF_ERROR(Emit(std::move(record)));
    return RunOnDevices(placed, placements, host.devices, settings_,
                        {[this](Record record) { return Emit(std::move(record)); },
                         [this](absl::string_view note) { NoteOnce(note); }, events_.should_stop});
  }

 private:
  using Key = std::tuple<RecordKind, absl::string_view, absl::string_view>;

  // Whether a record of an earlier run can stand for one of this run.
  bool Counts(const Record& record) const {
    if (!settings_.commit.empty() && record.commit != settings_.commit) return false;
    if (record.kind != RecordKind::kRun) return true;
    const bool untimed = record.status == RecordStatus::kOk && record.samples_ns.empty();
    if (untimed && !settings_.check_only) return false;
    const auto subject = cases_.find(record.id);
    return subject != cases_.end() && hasher_.Matches(record, subject->second);
  }

  absl::Status VerifyFlags(const std::vector<Case>& cases) const {
    if (!settings_.save_outputs.empty()) {
      GM_RETURN_IF_ERROR(CreateDirectories(settings_.save_outputs));
    }
    if (settings_.inputs.empty() && settings_.expected.empty()) return absl::OkStatus();
    for (const Case& subject : cases) {
      if (IsPythonCase(subject))
        return BadInput(subject.run->name, ": --inputs and --expect do not apply to a Python case");
      GM_RETURN_IF_ERROR(
          WithContext(subject.run->name, ReadGivenValues(subject, settings_).status()));
    }
    return absl::OkStatus();
  }

  // The record of a case that needs no device.
  std::optional<Record> Settle(const Case& subject) const {
    const BundleGeneration& generation = *subject.generation;
    const auto earlier = earlier_.find({RecordKind::kRun, subject.run->id, generation.fingerprint});
    if (earlier != earlier_.end() && earlier->second->status != RecordStatus::kSkipped) {
      return *earlier->second;
    }
    if (!generation.program) {
      Record compiled = CompileRecord(generation);
      return FailedRecord(subject, compiled.status, std::move(compiled.error));
    }
    if (generation.program->compile_only) {
      return SkippedRecord(subject, kSkipNoLaunch,
                           "a file of kernels is only compiled, unless a suite gives a kernel its "
                           "'grid', 'block' and 'arguments'");
    }
    if (const absl::Status fits = CheckLaunchLimits(generation, subject.run->device); !fits.ok()) {
      return FailedRecord(subject, RecordStatus::kCrash,
                          absl::StrCat(fits.message(), "; compile the suite for this device"));
    }
    const auto old = old_cases_.find(subject.run->id);
    if (old != old_cases_.end() && MeasuresTheSame(old->second, subject)) {
      return SkippedRecord(
          subject, kSkipUnchanged,
          "its binary and settings are the same in " + old->second.folder->string());
    }
    const Executable& executable = generation.program->executable;
    if (executable.launches.empty() && !executable.iree && !IsPythonCase(subject)) {
      return SkippedRecord(subject, kSkipNoKernels, "the model compiles to no kernel");
    }
    return std::nullopt;
  }

  absl::Status Emit(Record record) {
    const auto earlier = earlier_.find({record.kind, record.id, record.fingerprint});
    if (earlier != earlier_.end() && earlier->second->status == record.status) {
      return events_.on_record(*earlier->second, /*is_new=*/false);
    }
    Stamp(settings_.commit, record);
    if (record.kind == RecordKind::kRun)
      record.settings_hash = hasher_.Hash(cases_.at(record.id), record.status);
    return events_.on_record(record, /*is_new=*/true);
  }

  void NoteOnce(absl::string_view note) {
    if (notes_.emplace(note).second) events_.on_note(note);
  }

  const RunSettings& settings_;
  const RunEvents& events_;
  const SettingsHasher hasher_;
  std::map<absl::string_view, Case> cases_;
  std::map<Key, const Record*> earlier_;
  std::map<absl::string_view, Case> old_cases_;
  std::set<std::string> notes_;
};

}  // namespace

absl::Status RunBundle(const Bundle& bundle, const RunSettings& settings, const RunEvents& events,
                       const PriorWork& prior) {
  return BundleRunner(bundle, settings, events, prior).Run(bundle);
}

}  // namespace gridmark
