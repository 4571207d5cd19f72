// LLVM's disassemblers, for AMD's GPUs and for CPUs. They are those of the LLVM that Gridmark
// links, so no program in PATH matters.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codegen/binary/machine_kernel.h"

namespace gridmark::codegen {

// Where control goes after an instruction.
enum class Flow {
  kNext,
  kBranch,    // To its target or to the next.
  kJump,      // To its target.
  kCall,      // To its target, and then to the next.
  kIndirect,  // To a place that only the run knows.
  kEnd,
};

struct DecodedInstruction {
  std::string text;  // With single spaces. A branch has only its name.
  int size = 0;
  Flow flow = Flow::kNext;
  // Both are bytes from its own start.
  std::optional<int64_t> target;
  std::optional<int64_t> data;  // What an operand relative to the program counter points at.
  bool loads = false;
  bool stores = false;
};

class Decoder {
 public:
  // For the processor and the lanes of `kernel`. It is an error if LLVM does not know it.
  static absl::StatusOr<std::unique_ptr<Decoder>> For(const MachineKernel& kernel);

  // "LLVM 22.1.0"
  static std::string Version();

  virtual ~Decoder() = default;

  // The first instruction of `bytes`. Nothing if they start with none.
  virtual std::optional<DecodedInstruction> Decode(absl::string_view bytes) const = 0;
};

}  // namespace gridmark::codegen
