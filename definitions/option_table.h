// The table of CompileOptions' fields. A suite's parser, the JSON form and so every hash, the key
// that merges equal kernels, tuning, and the warning about an unused option all follow from it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "definitions/compile_config.h"

namespace gridmark {

enum class OptionRole {
  kSchedule,      // A part of a matmul's schedule. A tuning database's entry replaces all of these.
  kInstructions,  // Which instructions multiply, whatever the schedule.
  kPrecision,     // What may be rounded, so the check depends on it too.
  kTiming,        // How the program is measured.
  kInput,         // In what form another compiler gets the model.
};

// One field of CompileOptions, whatever its type. Values are as in its JSON form.
struct OptionField {
  std::function<bool(const CompileOptions&)> is_set;  // Whether it differs from its default.
  std::function<Json(const CompileOptions&)> get;
  std::function<void(CompileOptions&, const Json&)> set;  // Throws on a value of another type.
  std::function<void(const CompileOptions& from, CompileOptions& to)> copy;
};

struct OptionSpec {
  // Whether it is set to something that a compiler would have to act on.
  bool IsRequested(const CompileOptions& options) const;

  // Whether another compiler must be handed it, or else refuse it.
  bool Steers() const { return role != OptionRole::kPrecision && role != OptionRole::kTiming; }

  std::string name;
  OptionField field;
  OptionRole role = OptionRole::kSchedule;
  // What a user may give: one of `choices` if there are any, else an integer from 1 to `max` if
  // that is above zero, else a boolean.
  std::vector<std::string> choices;
  int max = 0;
  bool one_is_off = false;  // Any compiler that lacks the feature obeys a value of 1.
};

// In the order of their JSON form.
absl::Span<const OptionSpec> AllOptions();

// `options` with the schedule's options taken from `schedule`, whether they are set there or not.
CompileOptions WithSchedule(CompileOptions options, const CompileOptions& schedule);

}  // namespace gridmark
