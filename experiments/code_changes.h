// How the kernels differ that a paired run has timed.
#pragma once

#include "experiments/code/diff_output.h"
#include "results/compare/compare.h"

namespace gridmark {

struct CountChange {
  std::string name;
  int64_t before = 0;
  int64_t after = 0;
};

struct KernelChange {
  KernelDiff code;
  std::optional<Difference> time;  // Of all its launches in its case.
  // "registers", "spill_bytes", "shared_bytes" and "instructions", changed or not, if they are
  // known.
  std::vector<CountChange> totals;
  std::vector<CountChange> instruction_mix;  // The opcodes that changed, the largest change first.
  std::string diff;                          // Of the assembly, in the unified format.
};

// The kernels that are not the same: those of the most urgent case first, and within a case by the
// time that they lost, or gained if it improved. Code that cannot be disassembled adds a warning.
std::vector<KernelChange> FindKernelChanges(const Bundle& base, const Bundle& next,
                                            Comparison& comparison);

// For a terminal: the first few, each with the first `diff_lines` of its assembly.
std::string KernelChangesText(const std::vector<KernelChange>& changes, int diff_lines);

Json KernelChangesJson(const std::vector<KernelChange>& changes);

}  // namespace gridmark
