#pragma once

#include <set>

#include "experiments/code/instruction.h"

namespace gridmark {

// A listing for each kernel. One that cannot be disassembled gets none, and the cause is added to
// `warnings`. Give it all kernels at once: starting nvdisasm takes as long as 15,000 instructions,
// and each distinct instruction is decoded only once.
std::vector<std::optional<Disassembly>> Disassemble(
    const std::vector<const codegen::MachineKernel*>& kernels, std::set<std::string>& warnings);

}  // namespace gridmark
