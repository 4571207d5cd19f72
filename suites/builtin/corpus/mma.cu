// Products on matrix units: mma.sync on NVIDIA, and MFMA on AMD. B is stored as n x k.
// gridmark: no-sdk
#include "gpu.cuh"

constexpr int kTile = 128;
constexpr int kDepth = 32;
constexpr int kPitch = kDepth + 8;  // Spreads the rows of a tile over the banks.

// 16 x 16 sums, spread over the lanes that execute together.
#if defined(__AMDGCN__)
constexpr int kLanes = 64;
struct Fragment {
  using Shorts = short __attribute__((ext_vector_type(4)));
  using Floats = float __attribute__((ext_vector_type(4)));
  static constexpr int kSize = 4;
  static DEVICE int Row(int i) { return Thread() % kLanes / 16 * 4 + i; }
  static DEVICE int Column(int) { return Thread() % 16; }

  DEVICE void Add(const Bf16* a, const Bf16* b) {
    const int at = Column(0) * kPitch + Row(0);
    sums = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(*reinterpret_cast<const Shorts*>(a + at),
                                                     *reinterpret_cast<const Shorts*>(b + at), sums,
                                                     0, 0, 0);
  }
  Floats sums;
};
#else
constexpr int kLanes = 32;
struct Fragment {
  static constexpr int kSize = 8;
  static DEVICE int Row(int i) { return Lane() / 4 + i / 2 % 2 * 8; }
  static DEVICE int Column(int i) { return Lane() % 4 * 2 + i % 2 + i / 4 * 8; }

  static DEVICE unsigned Pair(const Bf16* tile, int down, int right) {
    return *reinterpret_cast<const unsigned*>(tile + (Row(0) + down) * kPitch + Column(0) + right);
  }

  DEVICE void Add(const Bf16* a, const Bf16* b) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float* c = sums + half * 4;
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
          "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(Pair(a, 0, 0)), "r"(Pair(a, 8, 0)), "r"(Pair(a, 0, 8)), "r"(Pair(a, 8, 8)),
            "r"(Pair(b, half * 8, 0)), "r"(Pair(b, half * 8, 8)));
    }
  }
  float sums[kSize];
};
#endif

DEVICE Pack<Bf16, 8> Widen(Pack<Bf16, 8> values) { return values; }
DEVICE Pack<Bf16, 8> Widen(Pack<Fp8, 8> values) {
  Pack<Bf16, 8> wide;
  for (int i = 0; i < 8; ++i) wide[i] = {static_cast<unsigned short>(BitsOf(values[i]) >> 16)};
  return wide;
}

// One tile of C. The pointers are to the first rows of its operands.
template <typename T>
DEVICE void MultiplyTile(const T* a, const T* b, Bf16* c, int n, int k) {
  constexpr int kRows = kTile / (kThreads / kLanes / 2);  // Of one warp, which has 64 columns.
  __shared__ __attribute__((aligned(16))) Bf16 tiles[2][kTile * kPitch];
  const int top = Thread() / kLanes / 2 * kRows;
  const int left = Thread() / kLanes % 2 * 64;
  Fragment fragments[kRows / 16][4] = {};
  for (int start = 0; start < k; start += kDepth) {
    for (int i = Thread() * 8; i < kTile * kDepth; i += kThreads * 8) {
      const int from = i / kDepth * k + start + i % kDepth;
      const int to = i / kDepth * kPitch + i % kDepth;
      Store(tiles[0] + to, Widen(Load<8>(a + from)));
      Store(tiles[1] + to, Widen(Load<8>(b + from)));
    }
    Sync();
#pragma unroll
    for (int step = 0; step < kDepth; step += 16) {
#pragma unroll
      for (int i = 0; i < kRows / 4; ++i) {
        fragments[i / 4][i % 4].Add(tiles[0] + (top + i / 4 * 16) * kPitch + step,
                                    tiles[1] + (left + i % 4 * 16) * kPitch + step);
      }
    }
    Sync();
  }
#pragma unroll
  for (int i = 0; i < kRows / 4; ++i) {
#pragma unroll
    for (int j = 0; j < Fragment::kSize; ++j) {
      c[(top + i / 4 * 16 + Fragment::Row(j)) * n + left + i % 4 * 16 + Fragment::Column(j)] =
          ToBf16(fragments[i / 4][i % 4].sums[j]);
    }
  }
}

template <typename T>
KERNEL mma_matmul(const T* a, const T* b, Bf16* c, int n, int k) {
  const int top = BlockY() * kTile;
  const int left = BlockX() * kTile;
  MultiplyTile(a + top * k, b + left * k, c + top * n + left, n, k);
}

// Each 128 rows go through the weights of their expert.
template <int N, int K>
KERNEL grouped_matmul(const Bf16* a, const Bf16* weights, const int* experts, Bf16* c, int m) {
  const int top = BlockY() * kTile;
  const int left = BlockX() * kTile;
  if (top >= m) return;
  MultiplyTile(a + top * K, weights + (experts[BlockY()] * N + left) * K, c + top * N + left, N, K);
}

template <int N, int K>
KERNEL grouped_matmul_plain(const Bf16* a, const Bf16* weights, const int* experts, Bf16* c,
                            int m) {
  FOR_EACH(i, m * N) {
    const Bf16* column = weights + (experts[i / N / kTile] * N + i % N) * K;
    float sum = 0;
    for (int j = 0; j < K; ++j) sum += a[i / N * K + j] * column[j];
    c[i] = ToBf16(sum);
  }
}
