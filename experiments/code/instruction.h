// Machine instructions of any vendor, in the terms that decide a kernel's time.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "codegen/binary/decoder.h"

namespace gridmark {

enum class InstructionClass {
  kMatrix,
  kGlobalLoad,
  kGlobalStore,
  kAsyncCopy,  // Between global and shared memory, past the registers: cp.async, TMA.
  kSharedLoad,
  kSharedStore,
  kSpill,  // A thread's stack, and the lanes that hold AMD's scalar spills.
  kAtomic,
  kConstantLoad,
  kBarrier,  // It waits for other threads.
  kWait,     // It waits for the thread's own earlier instructions.
  kFloat,    // This and the next two are arithmetic.
  kSpecial,  // Transcendental functions and conversions.
  kInteger,  // With logic, comparisons and addresses.
  kMove,     // Also between lanes.
  kControl,
};
inline constexpr size_t kInstructionClasses = static_cast<size_t>(InstructionClass::kControl) + 1;

// "global_load"
absl::string_view ClassName(InstructionClass kind);

// What all instructions of one encoding share.
struct MachineOperation {
  std::string text;    // Without the target of a branch.
  std::string opcode;  // With its modifiers: "LDG.E.128".
  InstructionClass kind = InstructionClass::kInteger;
  int bytes = 0;        // That each thread moves to or from memory. Zero if it is not known.
  double products = 0;  // Multiplications of a matrix instruction, for each warp. Likewise.
  int vector_bits = 0;  // On x86, how many bits of floats it adds, multiplies or divides at once.
  codegen::Flow flow = codegen::Flow::kNext;
  std::optional<int64_t> target;  // In bytes from the instruction's own start.
};

// Fills in the opcode, the class and the sizes. Here `decoded.loads` and `stores` matter only for a
// CPU. `lanes_hold_spills` says that an AMD kernel spills scalar registers.
MachineOperation Classify(const codegen::DecodedInstruction& decoded, Backend backend,
                          bool lanes_hold_spills = false);

struct Instruction {
  std::shared_ptr<const MachineOperation> operation;
  uint32_t offset = 0;  // In bytes from the kernel's start, as in its table of source lines.
  // NVIDIA only: the bits with which the assembler schedules it, such as its stall and scoreboards.
  uint32_t schedule = 0;

  const MachineOperation* operator->() const { return operation.get(); }
};

// A kernel's instructions in order, without the padding after them.
using Disassembly = std::vector<Instruction>;

// The position of the instruction that the one at `index` branches to, if that is in the kernel.
std::optional<size_t> TargetOf(const Disassembly& listing, size_t index);

// Instructions and labels, without addresses, so that a small change gives a small difference.
std::vector<std::string> AssemblyLines(const Disassembly& listing);

// Whether one becomes the other when its registers, and the slots that hold the addresses of
// variables, are given other numbers throughout.
bool DifferOnlyInNames(const Disassembly& base, const Disassembly& next, Backend backend);

}  // namespace gridmark
