// A CodeDiff for terminals, pull requests and scripts. `problems` are those of GateProblems.
#pragma once

#include "definitions/json_fwd.h"
#include "experiments/code/code_diff.h"

namespace gridmark {

// Without `all`, it leaves out the kernels that are the same, and the end of a long list.
std::string DiffTable(const CodeDiff& diff, const std::vector<std::string>& problems, bool all);

// It fits into one of GitHub's comments.
std::string DiffMarkdown(const CodeDiff& diff, const std::vector<std::string>& problems);

Json DiffJson(const CodeDiff& diff, const std::vector<std::string>& problems);

Json ReasonsJson(const std::vector<CodeReason>& reasons);

// Joined with semicolons.
std::string ReasonsText(const std::vector<CodeReason>& reasons);

// "3 matrix, 6 global_load (4 of 128 bits, 2 of 32), 2 barrier"
std::string MixText(const InstructionMix& mix);

// The unified difference of the assembly, from the program `diff`. Empty if a side's is not known.
absl::StatusOr<std::string> AssemblyDiff(const KernelDiff& kernel);

}  // namespace gridmark
