// Right and deliberately broken kernels. Unless a comment says otherwise, a block handles one
// element, and `extra` points to an int64_t.
#include "tests/runners/kernels/kernel.h"

namespace {

int64_t Parameter(void* extra) { return *static_cast<int64_t*>(extra); }

float Widen(float value) { return value; }
float Widen(uint16_t bf16) { return __builtin_bit_cast(float, uint32_t{bf16} << 16); }

// `in` is A, `out` is C, and the shape is fixed: 2 x (24 x 40) x (40 x 16).
template <typename T>
float Dot(const T* a, const T* b, int64_t block, bool transpose_a, bool transpose_b) {
  constexpr int kM = 24, kN = 16, kK = 40;
  const int64_t item = block / (kM * kN), row = block / kN % kM, column = block % kN;
  float sum = 0;
  for (int k = 0; k < kK; ++k) {
    sum += Widen(a[item * kM * kK + (transpose_a ? k * kM + row : row * kK + k)]) *
           Widen(b[item * kK * kN + (transpose_b ? column * kK + k : k * kN + column)]);
  }
  return sum;
}

}  // namespace

GM_KERNEL(twice, float, float) { out[block] = 2 * in[block]; }
GM_KERNEL(copy, float, float) { out[block] = in[block]; }
GM_KERNEL(accumulate, float, float) { out[block] += in[block]; }
GM_KERNEL(copy_i32, int32_t, int32_t) { out[block] = in[block]; }

GM_KERNEL(twice_through_shared, float, float) {
  auto* last = reinterpret_cast<volatile float*>(shared + Parameter(extra)) - 1;
  *last = in[block];
  out[block] = 2 * *last;
}

// Rows of 16. `extra` is the sample of rows, and a block handles one element of one of them.
GM_KERNEL(twice_sampled_rows, float, float) {
  const int64_t at = static_cast<int32_t*>(extra)[block / 16] * 16 + block % 16;
  out[at] = 2 * in[at];
}

// Block 0 takes the given number of nanoseconds.
GM_KERNEL(spin, float, float) {
  const int64_t start = NowNs();
  out[block] = 2 * in[block];
  for (const int64_t end = start + Parameter(extra); block == 0 && NowNs() < end;) {
  }
}

// These go wrong at the given element.
GM_KERNEL(one_wrong, float, float) {
  out[block] = 2 * in[block] + (block == Parameter(extra) ? 0.01F : 0);
}
GM_KERNEL(one_unwritten, float, float) {
  if (block != Parameter(extra)) out[block] = 2 * in[block];
}
GM_KERNEL(one_unwritten_i32, int32_t, int32_t) {
  if (block != Parameter(extra)) out[block] = in[block];
}
GM_KERNEL(one_nan, float, float) {
  out[block] = block == Parameter(extra) ? __builtin_nanf("") : 2 * in[block];
}
GM_KERNEL(stray_write, float, float) {
  out[block] = 2 * in[block];
  if (block == 0) out[Parameter(extra)] = in[Parameter(extra)];
}

GM_KERNEL(stray_write_on_input, float, float) {
  out[block] = 2 * in[block];
  if (block == 0 && in[0] == static_cast<float>(Parameter(extra))) out[-1] = 0;
}

// Makes the given number of loads, each of which waits for the one before and is from another line
// of the cache. `in` has 2^16 elements.
GM_KERNEL(chase, float, float) {
  uint32_t line = 0;
  for (int64_t i = 0, count = Parameter(extra); i < count; ++i) {
    line = (line * 1005 + 1 + (in[line * 32] > 2 ? 1 : 0)) % 2048;
  }
  out[0] = in[line * 32];
}

// Right only the first time.
GM_KERNEL(overwrite_input, float, float) {
  out[block] = 2 * in[block];
  in[block] = 0;
}

// Writes to the given address, which is not mapped.
GM_KERNEL(fault, float, float) { *reinterpret_cast<volatile float*>(Parameter(extra)) = 1; }

// `extra` is B.
GM_KERNEL(matmul, float, float) {
  out[block] = Dot(in, static_cast<float*>(extra), block, false, false);
}
GM_KERNEL(matmul_transposed_a, float, float) {
  out[block] = Dot(in, static_cast<float*>(extra), block, true, false);
}
GM_KERNEL(matmul_transposed_b_accumulate, float, float) {
  out[block] += Dot(in, static_cast<float*>(extra), block, false, true);
}
GM_KERNEL(matmul_bf16, uint16_t, float) {
  out[block] = Dot(in, static_cast<uint16_t*>(extra), block, false, false);
}
