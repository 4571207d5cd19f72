// Judges outputs for one set of inputs, and runs the reference as often as that takes.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "runners/check/comparison.h"

namespace gridmark {

// A reference that is loaded on a device.
struct LoadedReference {
  const Reference* definition = nullptr;
  std::function<absl::Status()> run;     // On the inputs as they then are. It waits.
  std::vector<DeviceAddress> addresses;  // Of its buffers.
};

// What a program left, by the index of its buffer.
struct ActualOutput {
  DeviceAddress address;
  uint8_t poison;
};
using ActualOutputs = std::map<int, ActualOutput>;

// The first wrong output decides, or else the first that should have been checked and was not.
CheckResult CombineVerdicts(const std::vector<OutputVerdict>& verdicts, CheckFigures& figures);

// It keeps what the reference gave, so the device must hold the same inputs at each call.
//
// It starts with one noisy run, and doubles their number before it calls anything wrong. So a right
// program costs little, and one that flips a rare tie is not rejected.
class Checker {
 public:
  Checker(Driver& driver, ThreadPool& pool, const LoadedReference& reference, uint32_t sample_seed,
          Strictness strictness = Strictness::kFull);

  // Makes the plain run of the reference and the first noisy one, unless that has been done.
  absl::Status Prepare();

  // From now on, holds the output `buffer` against these elements instead of the reference's.
  absl::Status Expect(int buffer, absl::string_view elements);

  bool HasExpectedOutputs() const;

  absl::StatusOr<CheckResult> Check(const ActualOutputs& actual, CheckFigures& figures);

 private:
  struct Output {
    const OutputCheck* check;
    const Buffer* buffer;
    DeviceMemory plain;
    DeviceMemory given;
    Spread spread;
  };

  absl::StatusOr<CheckResult> Compare(const ActualOutputs& actual, CheckFigures& figures);
  absl::StatusOr<OutputVerdict> CompareOne(const Output& output, const ActualOutput& actual);
  absl::StatusOr<bool> IsAllFinite(const ActualOutputs& actual);
  absl::StatusOr<bool> ResampleOddPositions(const ActualOutputs& actual);
  absl::Status AddNoisyRun();
  absl::Status Run(int noisy_run);
  OutputRows RowsOf(const Output& output) const;
  std::optional<int> FindBuffer(BufferRole role) const;

  Driver& driver_;
  ThreadPool& pool_;
  const LoadedReference& reference_;
  const Strictness strictness_;
  std::vector<Output> outputs_;
  std::vector<int32_t> sample_;
  std::set<int32_t> ever_sampled_;
  bool is_prepared_ = false;
  int noisy_runs_ = 0;
  double noisy_seconds_ = 0;
};

}  // namespace gridmark
