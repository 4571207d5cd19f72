#include "codegen/amd/amd_instructions.h"

#include <algorithm>
#include <cassert>

#include "codegen/hardware.h"

namespace gridmark::codegen {

// Depths and cycles are from AMD's Matrix Instruction Calculator, and for CDNA 4, which that lacks,
// from chapter 7 of its ISA guide.
AmdInstruction AmdInstruction::For(MatrixGeneration generation, ElementType type, bool tf32) {
  const bool is_f32 = type == ElementType::kF32;
  const bool is_fp8 = type == ElementType::kFp8;
  const bool is_byte = ByteWidth(type) == 1;
  const auto mfma = [&](int k, double speed) {
    return AmdInstruction{.type = type, .k = k, .k_groups = 4, .speed = speed};
  };
  switch (generation) {
    case MatrixGeneration::kCdna2:
      return is_f32 ? mfma(4, 1.0 / 4) : mfma(16, 1);
    case MatrixGeneration::kCdna3:
      if (is_f32 && tf32)
        return {.type = type, .k = 8, .k_groups = 4, .speed = 1.0 / 2, .is_tf32 = true};
      if (is_byte) return {.type = type, .k = 32, .k_groups = 4, .speed = 2, .is_fnuz = is_fp8};
      return is_f32 ? mfma(4, 1.0 / 8) : mfma(16, 1);
    case MatrixGeneration::kCdna4:
      if (is_byte) return mfma(is_fp8 ? 128 : 64, 2);
      return is_f32 ? mfma(4, 1.0 / 16) : mfma(32, 1);
    case MatrixGeneration::kRdna3:
      return {.type = type, .k = 16, .k_groups = 1, .speed = 1};
    default:
      assert(generation == MatrixGeneration::kRdna4);
      return {.type = type, .k = 16, .k_groups = 2, .speed = is_byte ? 2.0 : 1.0};
  }
}

int AmdInstruction::Depth() const { return std::max(k, k_groups * kChunkBytes / ByteWidth(type)); }

}  // namespace gridmark::codegen
