#include "runners/workers/worker.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "support/json.h"

namespace gridmark {
namespace {

// The parent sends the index of a case. The child answers with JSON objects that have one of these
// keys, the record last.
constexpr char kPhase[] = "phase";
constexpr char kWarning[] = "warning";
constexpr char kRival[] = "rival";
constexpr char kRecord[] = "record";

// Opening the driver does not count against a case, and has at least this long.
constexpr double kOpenTimeoutSeconds = 120;
// A longer time between two polls means that the job was suspended, which is no hang.
constexpr double kLongestStepSeconds = 1;

}  // namespace

Worker::Worker(const std::vector<Case>& cases, HostDevice device, RunSettings settings,
               std::function<void(absl::string_view)> on_warning)
    : cases_(cases),
      device_(std::move(device)),
      settings_(std::move(settings)),
      on_warning_(std::move(on_warning)) {
  if (settings_.in_process) {
    local_ = std::make_unique<CaseRunner>(device_, settings_,
                                          CaseEvents{[](absl::string_view) {}, on_warning_});
  }
}

absl::Status Worker::Begin(size_t index) {
  current_ = index;
  if (Rival* rival = cases_[index].rival) rival->record.reset();
  if (local_ != nullptr) return absl::OkStatus();
  phase_ = "starting";
  RestartClock();
  // A child that died while idle is no fault of this case.
  if (child_ != nullptr && child_->channel().Send(absl::StrCat(index))) return absl::OkStatus();
  child_.reset();
  phase_ = kOpeningPhase;
  GM_ASSIGN_OR_RETURN(child_, ChildProcess::Start([this](LineChannel& parent) { Serve(parent); }));
  child_->channel().Send(absl::StrCat(index));
  return absl::OkStatus();
}

std::optional<Record> Worker::Poll() {
  if (!busy()) return std::nullopt;
  if (local_ != nullptr) return Finish(local_->Run(cases_[*current_]));
  while (const std::optional<std::string> message = child_->channel().Receive(0)) {
    if (std::optional<Record> record = Handle(*message)) return record;
  }
  if (child_->channel().closed()) return Fail(RecordStatus::kCrash, "the worker " + child_->Stop());
  const double previous_poll = std::exchange(last_poll_, SteadySeconds());
  spent_ += std::min(last_poll_ - previous_poll, kLongestStepSeconds);
  if (spent_ < Timeout()) return std::nullopt;
  return Fail(RecordStatus::kTimeout, absl::StrCat("stopped at the limit of ", Timeout(), " s"));
}

void Worker::Serve(LineChannel& parent) const {
  const auto sender = [&parent](const char* key) {
    return [&parent, key](absl::string_view text) {
      parent.Send(DumpJson({{key, std::string(text)}}));
    };
  };
  CaseRunner runner(device_, settings_, {sender(kPhase), sender(kWarning)});
  size_t index = 0;
  while (absl::SimpleAtoi(parent.Receive(-1).value_or(""), &index)) {
    const Record record = runner.Run(cases_[index]);
    if (const Rival* rival = cases_[index].rival; rival != nullptr && rival->record) {
      parent.Send(DumpJson({{kRival, *rival->record}}));
    }
    parent.Send(DumpJson({{kRecord, record}}));
  }
}

std::optional<Record> Worker::Handle(const std::string& message) {
  const Json json = ParseJson(message).value_or(Json());
  const auto text = [&](const char* key) { return FromJson<std::string>(json[key]).value_or(""); };
  if (json.contains(kPhase)) {
    if (phase_ == kOpeningPhase) RestartClock();
    phase_ = text(kPhase);
    return std::nullopt;
  }
  if (json.contains(kWarning)) {
    on_warning_(text(kWarning));
    return std::nullopt;
  }
  if (Rival* rival = cases_[*current_].rival; rival != nullptr && json.contains(kRival)) {
    if (absl::StatusOr<Record> record = FromJson<Record>(json[kRival]); record.ok()) {
      rival->record = *std::move(record);
    }
    return std::nullopt;
  }
  absl::StatusOr<Record> record = FromJson<Record>(json.contains(kRecord) ? json[kRecord] : Json());
  if (record.ok()) return Finish(*std::move(record));
  return Fail(RecordStatus::kCrash, "the worker's answer is garbled");
}

Record Worker::Fail(RecordStatus status, absl::string_view what) {
  Record record =
      FailedRecord(cases_[*current_], status, absl::StrCat("while ", phase_, ": ", what));
  record.seed = settings_.seed;
  return Finish(std::move(record));
}

Record Worker::Finish(Record record) {
  const auto finish = [this](Record& one) {
    one.device.product = device_.hardware.product_name;
    if (device_.backend != Backend::kCpu) one.device.uuid = device_.uuid;
    // Even a kernel that was only wrong may have written anywhere.
    if (ExitCodeOf(one.status) != ExitCode::kOk) child_.reset();
  };
  finish(record);
  // A process can sample the instructions of only one case.
  if (settings_.counters) child_.reset();
  if (Rival* rival = cases_[*current_].rival; rival != nullptr && rival->record)
    finish(*rival->record);
  current_.reset();
  return record;
}

void Worker::RestartClock() {
  spent_ = 0;
  last_poll_ = SteadySeconds();
}

double Worker::Timeout() const {
  const double seconds = settings_.TimeoutFor(cases_[*current_].run->execution.timeout_s);
  return phase_ == kOpeningPhase ? std::max(seconds, kOpenTimeoutSeconds) : seconds;
}

}  // namespace gridmark
