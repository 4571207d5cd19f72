#include "runners/check/loaded_case.h"

#include <algorithm>
#include <tuple>

#include "runners/drivers/load_executable.h"
#include "support/hash.h"

namespace gridmark {
namespace {

// Any integer may be a right result, so each run gets its own poison: an element that is never
// written cannot match in all of them.
constexpr uint8_t kCheckPoison = 0x9B;
constexpr uint8_t kTimingPoison = 0x6D;

uint8_t PoisonFor(const Buffer& buffer, uint8_t integer_poison) {
  return IsFloat(buffer.type) ? kFloatPoison : integer_poison;
}

bool IsSeeded(const Buffer& buffer) {
  return buffer.role == BufferRole::kInput || buffer.role == BufferRole::kInOut;
}

bool IsWritten(const Buffer& buffer) {
  return buffer.role == BufferRole::kOutput || buffer.role == BufferRole::kInOut;
}

bool AreAlike(const Buffer& a, const Buffer& b) {
  return std::tie(a.role, a.type, a.shape, a.min, a.max, a.is_unsigned, a.file) ==
         std::tie(b.role, b.type, b.shape, b.min, b.max, b.is_unsigned, b.file);
}

// What a set-up launch wrote must last, so no other program may use that scratch memory.
bool KeepsScratch(const Executable& executable) {
  return std::ranges::any_of(executable.launches, &Launch::setup);
}

}  // namespace

int64_t RequiredBytes(const Program& program, bool with_baseline) {
  int64_t total = 0;
  const auto add = [&](const Buffer& buffer) { total += buffer.ByteSize() + 2 * kGuardBytes; };
  for (const Buffer& buffer : program.executable.buffers) {
    add(buffer);
    if (buffer.role == BufferRole::kInOut) add(buffer);
    if (with_baseline && IsWritten(buffer)) add(buffer);
  }
  // Each Checker keeps the reference's outputs. One that asks only for finite values rarely runs
  // it.
  const int64_t copies = 1 + std::ranges::count_if(program.reference.stresses, [](const Stress& s) {
                           return s.strictness != Strictness::kFinite;
                         });
  for (const Buffer& buffer : program.reference.executable.buffers) {
    if (buffer.role != BufferRole::kInput) add(buffer);
    if (IsWritten(buffer)) total += copies * buffer.ByteSize();
  }
  return total;
}

LoadedCase::LoadedCase(Driver& driver, ThreadPool& pool, const Program& program,
                       std::filesystem::path folder, bool guarded)
    : driver_(driver),
      pool_(pool),
      program_(&program),
      folder_(std::move(folder)),
      memory_(driver, pool, guarded) {}

absl::Status LoadedCase::FillInputs(uint64_t seed) {
  seed_ = seed;
  const std::vector<Buffer>& buffers = program_->executable.buffers;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (!IsSeeded(buffers[i])) continue;
    GM_ASSIGN_OR_RETURN(inputs_[i], memory_.Allocate(buffers[i]));
    GM_RETURN_IF_ERROR(FillInput(i));
  }
  return absl::OkStatus();
}

absl::Status LoadedCase::FillInput(int index) {
  const Buffer& buffer = program_->executable.buffers[index];
  return buffer.file.empty()
             ? memory_.FillFromSeed(inputs_.at(index), buffer, index, seed_)
             : memory_.FillFromFile(inputs_.at(index), buffer, folder_ / buffer.file);
}

absl::StatusOr<CheckResult> LoadedCase::RunReference(uint64_t seed, uint32_t sample_seed) {
  sample_seed_ = sample_seed;
  GM_RETURN_IF_ERROR(FillInputs(seed));
  reference_ = {
      &program_->reference, [this] { return RunOnce(reference_work_, kReferencePoison); }, {}};
  GM_ASSIGN_OR_RETURN(reference_work_, Load(program_->reference.executable, reference_.addresses));
  GM_RETURN_IF_ERROR(StartCheckers());
  reference_allocations_ = memory_.allocations();
  return memory_.CheckGuards();
}

void LoadedCase::Borrow(LoadedCase& host) {
  seed_ = host.seed_;
  sample_seed_ = host.sample_seed_;
  inputs_ = host.inputs_;
  judge_ = &host;
}

void LoadedCase::SwitchTo(const Program& program, std::filesystem::path folder) {
  program_ = &program;
  folder_ = std::move(folder);
  memory_.KeepFirst(reference_allocations_);
}

absl::StatusOr<Candidate> LoadedCase::LoadProgram() {
  addresses_.clear();
  GM_ASSIGN_OR_RETURN(Candidate candidate, Load(program_->executable, addresses_));
  candidate.is_under_test = true;
  return candidate;
}

bool LoadedCase::HasInterfaceOf(const LoadedCase& other) const {
  const std::vector<Buffer>& own = program_->executable.buffers;
  const std::vector<Buffer>& others = other.program_->executable.buffers;
  for (size_t i = 0; i < own.size(); ++i) {
    if (IsInterface(own[i]) && (i >= others.size() || !AreAlike(own[i], others[i]))) return false;
  }
  return std::ranges::count_if(own, IsInterface) == std::ranges::count_if(others, IsInterface);
}

absl::StatusOr<Candidate> LoadedCase::LoadProgramOn(const LoadedCase& host) {
  const Executable& own = program_->executable;
  const Executable& hosts = host.program_->executable;
  const bool shares_scratch = !KeepsScratch(own) && !KeepsScratch(hosts);
  std::vector<DeviceAddress> addresses = addresses_;
  for (size_t i = 0; i < std::min(own.buffers.size(), hosts.buffers.size()); ++i) {
    const Buffer& buffer = own.buffers[i];
    const bool fits = shares_scratch && buffer.role == BufferRole::kScratch &&
                      hosts.buffers[i].role == BufferRole::kScratch &&
                      buffer.ByteSize() <= hosts.buffers[i].ByteSize();
    if (IsInterface(buffer) || fits) addresses[i] = host.addresses_[i];
  }
  return Bind(own, addresses, host.inputs_);
}

absl::Status LoadedCase::Run(const Candidate& candidate) {
  return RunOnce(candidate, kTimingPoison);
}

absl::StatusOr<Candidate> LoadedCase::LoadBaseline(BaselineLibrary& library,
                                                   BaselineResult& result) {
  Candidate candidate;
  const std::vector<Buffer>& buffers = program_->executable.buffers;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (!IsWritten(buffers[i])) continue;
    GM_ASSIGN_OR_RETURN(candidate.outputs[i], memory_.Allocate(buffers[i]));
  }
  GM_ASSIGN_OR_RETURN(BaselineWork loaded,
                      library.Load(*program_, {inputs_, candidate.outputs, folder_}, result));
  candidate.work = std::move(loaded.work);
  candidate.setup = std::move(loaded.setup);
  for (const auto& [output, input] : loaded.initial_values)
    candidate.initial_values[output] = inputs_.at(input);
  return candidate;
}

absl::StatusOr<CheckResult> LoadedCase::RunAndCheck(const Candidate& candidate,
                                                    CheckFigures& figures) {
  GM_RETURN_IF_ERROR(RunOnce(candidate, kCheckPoison, candidate.is_under_test));
  return Check(*judge_->checker_, candidate, kCheckPoison, figures);
}

absl::StatusOr<CheckResult> LoadedCase::RunAndCheckOther(const Candidate& candidate,
                                                         CheckFigures& figures) {
  GM_RETURN_IF_ERROR(RunOnce(candidate, kCheckPoison));
  return judge_->checker_->Check(OutputsOf(candidate, kCheckPoison), figures);
}

absl::StatusOr<CheckResult> LoadedCase::RunAndCheckStressed(const Candidate& candidate,
                                                            size_t stress, CheckFigures& figures) {
  for (const StressedInput& input : program_->reference.stresses[stress].inputs) {
    Buffer buffer = program_->executable.buffers[input.buffer];
    buffer.min = input.min;
    buffer.max = input.max;
    replaced_.insert(input.buffer);
    GM_RETURN_IF_ERROR(
        memory_.FillFromSeed(inputs_.at(input.buffer), buffer, input.buffer, seed_, input.whole));
  }
  GM_RETURN_IF_ERROR(RunOnce(candidate, kCheckPoison));
  GM_ASSIGN_OR_RETURN(CheckResult result,
                      Check(judge_->stress_checkers_[stress], candidate, kCheckPoison, figures));
  GM_RETURN_IF_ERROR(RestoreRandomInputs());
  return result;
}

absl::StatusOr<CheckResult> LoadedCase::RunAndCheckAgainst(
    const Candidate& candidate, const std::map<int, std::string>& expected, CheckFigures& figures) {
  Checker checker(driver_, pool_, judge_->reference_, sample_seed_);
  for (const auto& [index, elements] : expected)
    GM_RETURN_IF_ERROR(checker.Expect(index, elements));
  GM_RETURN_IF_ERROR(RunOnce(candidate, kCheckPoison));
  return Check(checker, candidate, kCheckPoison, figures);
}

absl::Status LoadedCase::SetInputs(const std::map<int, std::string>& elements) {
  for (const auto& [index, bytes] : elements) {
    replaced_.insert(index);
    needs_setup_ = true;
    GM_RETURN_IF_ERROR(driver_.Upload(inputs_.at(index), bytes.data(), std::ssize(bytes)));
  }
  return absl::OkStatus();
}

absl::Status LoadedCase::ZeroInputs() {
  for (const auto& [index, address] : inputs_) {
    // Stored indices decide what work the kernel does.
    if (!program_->executable.buffers[index].file.empty()) continue;
    replaced_.insert(index);
    needs_setup_ = true;
    GM_RETURN_IF_ERROR(driver_.Fill(address, 0, program_->executable.buffers[index].ByteSize()));
  }
  return absl::OkStatus();
}

absl::Status LoadedCase::RestoreRandomInputs() {
  for (const int index : std::exchange(replaced_, {})) {
    needs_setup_ = true;
    GM_RETURN_IF_ERROR(FillInput(index));
  }
  return absl::OkStatus();
}

absl::StatusOr<Contender> LoadedCase::PrepareForTiming(const Candidate& candidate) {
  GM_RETURN_IF_ERROR(Poison(candidate, kTimingPoison));
  if (needs_setup_) GM_RETURN_IF_ERROR(Enqueue(candidate.setup));
  return Contender{candidate.work, [this, &candidate] { return Restore(candidate); }};
}

absl::StatusOr<CheckResult> LoadedCase::CheckAfterTiming(const Candidate& candidate) {
  const bool accumulated = program_->repeat_count > 1 && !candidate.initial_values.empty();
  if (!replaced_.empty() || accumulated) return memory_.CheckGuards();
  CheckFigures unused;
  return Check(*judge_->checker_, candidate, kTimingPoison, unused);
}

absl::Status LoadedCase::Reseed(uint64_t seed) {
  seed_ = seed;
  for (const auto& [index, address] : inputs_) replaced_.insert(index);
  GM_RETURN_IF_ERROR(RestoreRandomInputs());
  return StartCheckers();
}

absl::StatusOr<std::string> LoadedCase::HashInputs() {
  std::string hashes;
  for (const auto& [index, address] : inputs_) {
    const int64_t size = program_->executable.buffers[index].ByteSize();
    GM_ASSIGN_OR_RETURN(const std::string bytes, DownloadBytes(driver_, address, size));
    hashes += Sha256Hex(bytes);
  }
  return hashes;
}

absl::StatusOr<Candidate> LoadedCase::Load(const Executable& executable,
                                           std::vector<DeviceAddress>& addresses) {
  for (int i = 0; i < std::ssize(executable.buffers); ++i) {
    if (executable.buffers[i].role == BufferRole::kInput) {
      addresses.push_back(inputs_.at(i));
    } else {
      GM_ASSIGN_OR_RETURN(addresses.emplace_back(), AllocateOwn(executable.buffers[i]));
    }
  }
  return Bind(executable, addresses, inputs_);
}

absl::StatusOr<Candidate> LoadedCase::Bind(const Executable& executable,
                                           const std::vector<DeviceAddress>& addresses,
                                           const std::map<int, DeviceAddress>& inputs) {
  Candidate candidate;
  for (int i = 0; i < std::ssize(executable.buffers); ++i) {
    const Buffer& buffer = executable.buffers[i];
    if (IsWritten(buffer) || buffer.copy_of) candidate.outputs[i] = addresses[i];
    if (buffer.role == BufferRole::kInOut) candidate.initial_values[i] = inputs.at(i);
    if (buffer.copy_of) candidate.initial_values[i] = addresses[*buffer.copy_of];
  }
  GM_ASSIGN_OR_RETURN(
      Work steps, LoadExecutable(driver_, executable, program_->repeat_count, folder_, addresses));
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool is_setup = i < executable.launches.size() && executable.launches[i].setup;
    (is_setup ? candidate.setup : candidate.work).push_back(std::move(steps[i]));
  }
  return candidate;
}

absl::StatusOr<DeviceAddress> LoadedCase::AllocateOwn(const Buffer& buffer) {
  GM_ASSIGN_OR_RETURN(DeviceAddress address, memory_.Allocate(buffer));
  if (buffer.role == BufferRole::kConstant) {
    GM_RETURN_IF_ERROR(memory_.FillFromFile(address, buffer, folder_ / buffer.file));
  } else if (buffer.role == BufferRole::kScratch) {
    GM_RETURN_IF_ERROR(driver_.Fill(address, kFloatPoison, buffer.ByteSize()));
  }
  return address;
}

absl::Status LoadedCase::RunOnce(const Candidate& candidate, uint8_t integer_poison,
                                 bool profiled) {
  GM_RETURN_IF_ERROR(Poison(candidate, integer_poison));
  GM_RETURN_IF_ERROR(Restore(candidate));
  GM_RETURN_IF_ERROR(Enqueue(candidate.setup));
  if (profiled) driver_.SetProfiled(true);
  absl::Status status = Enqueue(candidate.work);
  status.Update(driver_.Synchronize());
  if (profiled) driver_.SetProfiled(false);
  return status;
}

absl::Status LoadedCase::Poison(const Candidate& candidate, uint8_t integer_poison) {
  for (const auto& [index, address] : candidate.outputs) {
    const Buffer& buffer = program_->executable.buffers[index];
    GM_RETURN_IF_ERROR(driver_.Fill(address, PoisonFor(buffer, integer_poison), buffer.ByteSize()));
  }
  return absl::OkStatus();
}

absl::Status LoadedCase::Restore(const Candidate& candidate) {
  for (const auto& [index, values] : candidate.initial_values) {
    GM_RETURN_IF_ERROR(driver_.Copy(candidate.outputs.at(index), values,
                                    program_->executable.buffers[index].ByteSize()));
  }
  return absl::OkStatus();
}

absl::StatusOr<CheckResult> LoadedCase::Check(Checker& checker, const Candidate& candidate,
                                              uint8_t integer_poison, CheckFigures& figures) {
  GM_ASSIGN_OR_RETURN(CheckResult guards, memory_.CheckGuards());
  if (guards.IsWrong()) return guards;
  GM_ASSIGN_OR_RETURN(CheckResult result,
                      checker.Check(OutputsOf(candidate, integer_poison), figures));
  // Atomics can make a right kernel differ from itself.
  if (result.IsWrong() && program_->reference.kind == ReferenceKind::kNone &&
      !checker.HasExpectedOutputs()) {
    return CheckResult::Unchecked(
        "its outputs differ from run to run, as they do after a race or a write to an 'in' "
        "buffer: " +
        result.why);
  }
  return result;
}

ActualOutputs LoadedCase::OutputsOf(const Candidate& candidate, uint8_t integer_poison) const {
  ActualOutputs actual;
  for (const auto& [index, address] : candidate.outputs) {
    actual[index] = {address, PoisonFor(program_->executable.buffers[index], integer_poison)};
  }
  return actual;
}

// The reference runs before the program, which may damage the inputs.
absl::Status LoadedCase::StartCheckers() {
  stress_checkers_.clear();
  for (const Stress& stress : program_->reference.stresses) {
    stress_checkers_.emplace_back(driver_, pool_, reference_, sample_seed_, stress.strictness);
  }
  return checker_.emplace(driver_, pool_, reference_, sample_seed_).Prepare();
}

}  // namespace gridmark
