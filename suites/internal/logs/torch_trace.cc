#include "suites/internal/logs/torch_trace.h"

#include <algorithm>
#include <istream>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "suites/internal/logs/torch_operators.h"
#include "support/json.h"

namespace gridmark::internal {
namespace {

constexpr size_t kMaxTorchInputs = 64;
constexpr size_t kMaxTorchRank = 64;

struct TorchEvent {
  size_t thread = 0;
  double start = 0;
  double duration = 0;
  int64_t line = 0;
  const TorchOperator* op = nullptr;
  const std::vector<TorchInput>* inputs = nullptr;
};

// Keeps the events of known operators, and nothing else, as a trace may have gigabytes. The keys of
// `args` are from torch/csrc/autograd/profiler_kineto.cpp.
class TorchEventReader final : public nlohmann::json_sax<Json> {
 public:
  explicit TorchEventReader(LogFile& file) : file_(file) {}

  std::vector<TorchEvent>& events() { return events_; }
  const std::string& error() const { return error_; }

  bool null() override { return Text(""); }
  bool boolean(bool value) override { return Text(value ? "True" : "False"); }
  bool number_integer(int64_t value) override { return Integer(value); }
  bool number_unsigned(uint64_t value) override {
    return Integer(static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX)));
  }
  bool number_float(double value, const std::string&) override { return Time(value); }
  bool string(std::string& value) override { return Text(value); }
  bool binary(Json::binary_t&) override { return true; }

  bool start_object(size_t) override {
    if (++depth_ == event_depth_) {
      event_ = {.line = file_.line()};
      thread_.clear();
      inputs_.clear();
      is_operator_ = true;
    }
    return true;
  }

  bool end_object() override {
    if (depth_-- == event_depth_ && event_.op != nullptr && is_operator_) {
      event_.thread = threads_.try_emplace(thread_, threads_.size()).first->second;
      event_.inputs = &*distinct_inputs_.insert(inputs_).first;
      events_.push_back(event_);
    }
    return true;
  }

  bool start_array(size_t) override {
    if (depth_ == 0 || (depth_ == 1 && key_ == Key::kEvents)) event_depth_ = depth_ + 2;
    ++depth_;
    return true;
  }

  bool end_array() override {
    if (--depth_ == event_depth_ - 2) event_depth_ = kNoEvents;
    if (IsAtInput(0)) ++input_;
    return true;
  }

  bool key(std::string& name) override {
    static constexpr std::pair<absl::string_view, Key> kKeys[] = {
        {"name", Key::kName},
        {"cat", Key::kCategory},
        {"ph", Key::kPhase},
        {"pid", Key::kThread},
        {"tid", Key::kThread},
        {"ts", Key::kStart},
        {"dur", Key::kDuration},
        {"traceEvents", Key::kEvents},
        {"Input Dims", Key::kDims},
        {"Input dims", Key::kDims},
        {"Input type", Key::kTypes},
        {"Input Strides", Key::kStrides},
        {"Concrete Inputs", Key::kValues}};
    key_ = Key::kOther;
    input_ = 0;
    for (const auto& [known, key] : kKeys) {
      if (known == name) key_ = key;
    }
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    // The library's text has the place, and may end in a token of any length.
    const std::string text = JsonErrorText(error);
    error_ = text.substr(0, text.find("; last read"));
    if (const size_t cause = error_.find(": "); cause != std::string::npos)
      error_.erase(0, cause + 2);
    return false;
  }

 private:
  enum class Key {
    kOther,
    kEvents,
    kName,
    kCategory,
    kPhase,
    kThread,
    kStart,
    kDuration,
    kDims,
    kStrides,
    kTypes,
    kValues
  };
  static constexpr int64_t kNoEvents = -100;

  // Whether the next value is an element of a list in `args`, or that many lists deeper.
  bool IsAtInput(int deeper) const { return depth_ == event_depth_ + 2 + deeper; }

  TorchInput& Input() {
    const size_t index = std::min(input_, kMaxTorchInputs);
    if (index >= inputs_.size()) inputs_.resize(index + 1);
    return inputs_[index];
  }

  bool Time(double value) {
    if (depth_ == event_depth_ && key_ == Key::kStart) event_.start = value;
    if (depth_ == event_depth_ && key_ == Key::kDuration) event_.duration = value;
    return true;
  }

  bool Integer(int64_t value) {
    if (depth_ == event_depth_ && key_ == Key::kThread) absl::StrAppend(&thread_, value, "/");
    if (is_operator_ && IsAtInput(1) && (key_ == Key::kDims || key_ == Key::kStrides)) {
      std::vector<int64_t>& list = key_ == Key::kDims ? Input().dims : Input().strides;
      if (list.size() < kMaxTorchRank) list.push_back(value);
    }
    return Time(static_cast<double>(value));
  }

  bool Text(absl::string_view text) {
    if (depth_ == event_depth_) {
      if (key_ == Key::kThread) absl::StrAppend(&thread_, text, "/");
      if (key_ == Key::kPhase) is_operator_ &= text == "X";
      // A range on the GPU's timeline may repeat the name of one on the CPU's.
      if (key_ == Key::kCategory) is_operator_ &= text != "gpu_user_annotation";
      if (key_ == Key::kName) {
        event_.op = FindTorchOperator(text);
        is_operator_ &= event_.op != nullptr;
      }
    } else if (is_operator_ && IsAtInput(0)) {
      if (key_ == Key::kTypes) Input().type = std::string(text);
      if (key_ == Key::kValues) Input().value = std::string(text);
      ++input_;
    }
    return true;
  }

  LogFile& file_;
  std::vector<TorchEvent> events_;
  std::map<std::string, size_t> threads_;
  std::set<std::vector<TorchInput>> distinct_inputs_;
  std::string error_;

  int64_t depth_ = 0;                // Of the open arrays and objects.
  int64_t event_depth_ = kNoEvents;  // That of an event's own keys.
  Key key_ = Key::kOther;
  size_t input_ = 0;

  TorchEvent event_;
  std::string thread_;
  std::vector<TorchInput> inputs_;
  bool is_operator_ = false;  // As far as the event's keys have shown.
};

LoggedCall CallOfTorchEvent(const TorchEvent& event, bool is_in_linear) {
  LoggedCall call;
  if (event.op->read == nullptr) {
    call.LeaveOut("aten::", event.op->name);
  } else if (event.inputs->empty()) {
    call.LeaveOut("no shapes are recorded; profile with record_shapes=True");
  } else {
    event.op->read({*event.inputs, is_in_linear}, call);
  }
  // A profiler also records calls that raise an error, and sometimes another call's arguments.
  if (!call.error.empty())
    return {.left_out = absl::StrCat("aten::", event.op->name, ", as ", call.error)};
  return call;
}

// Of the events that lie within one another, the outermost counts. But one that delegates gives way
// to those in it, and so does one that calls itself again, as under autocast.
absl::Status CountTorchEvents(std::vector<TorchEvent>& events, ShapeTally& tally) {
  std::ranges::sort(events, {}, [](const TorchEvent& event) {
    return std::tuple(event.thread, event.start, -event.duration, !event.op->delegates, event.line);
  });
  const auto is_within = [](const TorchEvent& inner, const TorchEvent& outer) {
    return inner.thread == outer.thread && inner.start < outer.start + outer.duration;
  };
  const TorchEvent* linear = nullptr;
  for (size_t i = 0; i < events.size();) {
    const TorchEvent& event = events[i++];
    if (event.op->name == "linear") linear = &event;
    if (i < events.size() && is_within(events[i], event) &&
        (event.op->delegates || events[i].op == event.op))
      continue;
    const bool is_in_linear = linear != nullptr && is_within(event, *linear);
    GM_RETURN_IF_ERROR(tally.Add(CallOfTorchEvent(event, is_in_linear), event.line));
    while (i < events.size() && is_within(events[i], event)) ++i;
  }
  return absl::OkStatus();
}

}  // namespace

bool IsTraceHead(absl::string_view head) {
  head = absl::StripLeadingAsciiWhitespace(head);
  if (absl::StartsWith(head, "{")) return absl::StrContains(head, "\"traceEvents\"");
  // The format allows the list of events alone.
  return absl::ConsumePrefix(&head, "[") &&
         absl::StartsWith(absl::StripLeadingAsciiWhitespace(head), "{") &&
         absl::StrContains(head, "\"ph\"");
}

absl::Status ReadTorchTrace(LogFile& file, const std::string& name, ShapeTally& tally) {
  TorchEventReader reader(file);
  std::istream stream(&file);
  const bool is_parsed = Json::sax_parse(stream, &reader);
  GM_RETURN_IF_ERROR(file.status());
  if (!is_parsed) return BadInput(name, ":", file.line(), ": ", reader.error());
  return CountTorchEvents(reader.events(), tally);
}

}  // namespace gridmark::internal
