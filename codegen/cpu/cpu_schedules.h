// The schedules of the CPU's matmul.
#pragma once

#include "codegen/plan/schedule_space.h"

namespace gridmark::codegen {

inline constexpr int kSumBytes = 4;  // An f32 or an i32.

// The part of the result that the innermost loop keeps in registers: 6 x 16 with AVX2. Its sums
// take three quarters of the vector registers, which leaves some for a row of B and a factor of A.
struct RegisterTile {
  explicit RegisterTile(const Hardware& hardware);

  int cols() const { return vectors * lanes; }

  int vectors = 2;  // In a row.
  int rows;
  int lanes;
};

std::unique_ptr<ScheduleSpace> CreateCpuSpace(const Hardware& hardware);

}  // namespace gridmark::codegen
