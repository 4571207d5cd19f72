// Pairs the runs of two compilers, compile configs, targets or devices by the model that they ran.
// Their IDs differ, and a record has no ID of its model, so this reads their names.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "definitions/record.h"
#include "support/status.h"

namespace gridmark {

// The parts of "gemm_64_f16 sm_90a/splitk by triton tuned cold with zeros @ h100". A part that the
// record does not tell is empty. Another tool's benchmark is all model, but for its compiler and
// its device.
struct RunParts {
  std::string model;      // "gemm_64_f16"
  std::string execution;  // With the inputs: "cold with zeros". Empty for the default ones.
  std::string compiler;   // "triton"
  std::string config;     // The compile config: "splitk" or "default".
  bool tuned = false;     // Its schedules came from a tuning database.
  std::string target;     // "sm_90a"
  std::string device;     // "h100", or "h100 (moved)" after --on-device.

  // What two runs must share to be a pair: "gemm_64_f16 cold with zeros".
  std::string Work() const;
};

// Splits a run record, or a compile record, which has no execution and no device. Only `name` is
// needed, and `target`, `compiler` and `device` are used if they are set. Give the name of the
// run's compile record if it is at hand: without it, the name of a compile config or of a compiler
// is taken to end at its first space.
RunParts SplitRun(const Record& record, absl::string_view generation_name = {});

struct ModelSides {
  std::vector<Record> base;
  std::vector<Record> next;
  // What each side has that the other has not, as in "compiler=triton". Both may be empty.
  std::string base_label;
  std::string next_label;
};

// Copies the selected runs of each list with their compile records, and gives each the name and the
// ID of its Work(), so that `Compare` pairs them. That needs `force`. A model of one side only
// stays. The lists may be the same, and one without runs is paired by its compilations.
//
// A selector is empty, or has terms with commas between them, all of which must hold. A term is
// KEY=NAME, with the key `device`, `compiler`, `target`, `config` or `schedules` (`tuned` or
// `untuned`), or a bare NAME that only one key has. A device is also known by its product name.
//
// It is an error if a selector selects nothing, if no model is on both sides, or if a side has two
// different runs of one Work(). The message then says how to choose.
absl::StatusOr<ModelSides> PairByModel(absl::Span<const Record> base, absl::Span<const Record> next,
                                       absl::string_view base_selector = {},
                                       absl::string_view next_selector = {});

}  // namespace gridmark
