// A program on a device, with its inputs and the outputs that its reference gave for them.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "definitions/execution_config.h"
#include "definitions/program.h"
#include "runners/baselines/baselines.h"
#include "runners/check/case_memory.h"
#include "runners/check/checker.h"
#include "runners/drivers/driver.h"
#include "runners/timing/measure.h"

namespace gridmark {

// A program or a baseline, and where it leaves its results.
struct Candidate {
  Work work;
  Work setup;                            // Runs before `work`, and again only if the inputs change.
  std::map<int, DeviceAddress> outputs;  // By the index of the program's buffer.
  // What is copied to an output before each run.
  std::map<int, DeviceAddress> initial_values;
  bool is_under_test = false;  // What an attached profiler should look at.
};

// The device memory that LoadedCase takes, at most.
int64_t RequiredBytes(const Program& program, bool with_baseline);

// The errors of its functions are those of the driver.
class LoadedCase {
 public:
  // `program` must have passed ValidateProgram, and `folder` holds its files.
  LoadedCase(Driver& driver, ThreadPool& pool, const Program& program, std::filesystem::path folder,
             bool guarded);

  // Fills the inputs from the seed and runs the reference. Call it first, once.
  absl::StatusOr<CheckResult> RunReference(uint64_t seed, uint32_t sample_seed);

  // In place of RunReference, for a program that is only timed. Nothing can then be checked.
  absl::Status FillInputs(uint64_t seed);

  // In place of either: uses the inputs of `host`, and its reference if that has run. `host` has
  // the same interface and reference, and must outlive this.
  void Borrow(LoadedCase& host);

  // Of input and in-out buffers. Never written by a kernel.
  const std::map<int, DeviceAddress>& inputs() const { return inputs_; }

  absl::StatusOr<Candidate> LoadProgram();

  // Whether the other's program takes and gives the same buffers, with the same random values.
  bool HasInterfaceOf(const LoadedCase& other) const;

  // The program once more, working on the inputs and outputs of `host`, and on its scratch memory
  // where that fits. Where a buffer lies moves a kernel's time, and this takes that out of a
  // comparison. Both have the same interface, and have called LoadProgram.
  absl::StatusOr<Candidate> LoadProgramOn(const LoadedCase& host);

  // Runs the candidate once, without a check.
  absl::Status Run(const Candidate& candidate);

  // Drops all candidates, and goes on with a program that has the same reference.
  void SwitchTo(const Program& program, std::filesystem::path folder);

  // The library must serve the program. It gets outputs of its own.
  absl::StatusOr<Candidate> LoadBaseline(BaselineLibrary& library, BaselineResult& result);

  // Poisons the candidate's outputs, runs it once on the random inputs, and checks it.
  absl::StatusOr<CheckResult> RunAndCheck(const Candidate& candidate, CheckFigures& figures);

  // The same for another case's candidate, which has the same interface and seed. It is held
  // against this case's reference, whatever that is.
  absl::StatusOr<CheckResult> RunAndCheckOther(const Candidate& candidate, CheckFigures& figures);

  // As RunAndCheck, on the inputs of one of the reference's stresses. Then puts the random ones
  // back.
  absl::StatusOr<CheckResult> RunAndCheckStressed(const Candidate& candidate, size_t stress,
                                                  CheckFigures& figures);

  // The same on the inputs as they now are. An output is held against its elements in `expected`,
  // or else against the reference's.
  absl::StatusOr<CheckResult> RunAndCheckAgainst(const Candidate& candidate,
                                                 const std::map<int, std::string>& expected,
                                                 CheckFigures& figures);

  // These replace the elements of some or all inputs, and put the random ones back.
  absl::Status SetInputs(const std::map<int, std::string>& elements);
  absl::Status ZeroInputs();
  absl::Status RestoreRandomInputs();

  // Poisons the outputs again, and sets up anew if the inputs have changed. `candidate` must
  // outlive the result.
  absl::StatusOr<Contender> PrepareForTiming(const Candidate& candidate);

  // Checks the guard zones, and what the last sample left if the reference applies to it.
  absl::StatusOr<CheckResult> CheckAfterTiming(const Candidate& candidate);

  // Gives the inputs other random values, and runs the reference on them.
  absl::Status Reseed(uint64_t seed);

  // A hash of the inputs as they now are on the device.
  absl::StatusOr<std::string> HashInputs();

 private:
  absl::Status FillInput(int index);
  ActualOutputs OutputsOf(const Candidate& candidate, uint8_t integer_poison) const;
  absl::StatusOr<Candidate> Load(const Executable& executable,
                                 std::vector<DeviceAddress>& addresses);
  absl::StatusOr<Candidate> Bind(const Executable& executable,
                                 const std::vector<DeviceAddress>& addresses,
                                 const std::map<int, DeviceAddress>& inputs);
  absl::StatusOr<DeviceAddress> AllocateOwn(const Buffer& buffer);
  absl::Status RunOnce(const Candidate& candidate, uint8_t integer_poison, bool profiled = false);
  absl::Status Poison(const Candidate& candidate, uint8_t integer_poison);
  absl::Status Restore(const Candidate& candidate);
  absl::StatusOr<CheckResult> Check(Checker& checker, const Candidate& candidate,
                                    uint8_t integer_poison, CheckFigures& figures);
  absl::Status StartCheckers();

  Driver& driver_;
  ThreadPool& pool_;
  const Program* program_;
  std::filesystem::path folder_;
  CaseMemory memory_;
  uint64_t seed_ = 0;
  uint32_t sample_seed_ = 0;
  std::map<int, DeviceAddress> inputs_;
  std::vector<DeviceAddress> addresses_;  // Of all the program's buffers.
  std::set<int> replaced_;                // The inputs that do not hold the seed's values.
  bool needs_setup_ = false;              // The inputs have been replaced at some time.
  Candidate reference_work_;
  LoadedReference reference_;
  size_t reference_allocations_ = 0;
  std::optional<Checker> checker_;
  std::deque<Checker> stress_checkers_;
  LoadedCase* judge_ = this;  // Whose reference and checkers are used.
};

}  // namespace gridmark
