// Where a kernel probably spends its time, as far as its branches tell.
#pragma once

#include <map>

#include "experiments/code/instruction.h"

namespace gridmark {

struct InstructionMix {
  void Add(const MachineOperation& operation);

  int64_t Count(InstructionClass kind) const { return counts[static_cast<size_t>(kind)]; }
  // That one thread moves, as far as the widths are known.
  int64_t Bytes(InstructionClass kind) const;
  // Loads, stores, copies, spills and atomics.
  int64_t MemoryCount() const;
  int64_t ArithmeticCount() const;

  int64_t total = 0;
  std::array<int64_t, kInstructionClasses> counts = {};
  // How many accesses of a class move so many bytes for each thread. Zero stands for unknown.
  std::map<std::pair<InstructionClass, int>, int64_t> widths;
  double products = 0;  // Of the matrix instructions, for each warp.
};

struct HotLoop {
  // If not, the kernel has no loop that outweighs the rest, and this is all that lies in none.
  bool is_loop = false;
  std::vector<size_t> instructions;  // Positions in the listing, without those of inner loops.
  InstructionMix mix;
  int64_t inner_instructions = 0;  // How many the inner loops have.
};

// The loop with the most matrix work, or else the one that runs the most instructions if each
// branch goes either way as often and each loop runs 16 times. A loop that only waits for a barrier
// is part of the one around it.
HotLoop FindHotLoop(const Disassembly& listing);

}  // namespace gridmark
